//! Reading keys. No read here checks ACLs or counts as a use of the key.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use bstr::BString;
use redis_module::raw::{self, RedisModuleCtx, RedisModuleKey, RedisModuleScanCursor, RedisModuleString};
use rx_model::document::{Document, Kind, VALUE_FIELD};
use rx_model::search::KeyList;
use rx_model::stored::Keys;

use crate::guard::guard_event;
use crate::string::{self, Owned};
use crate::{Calling, Host, Reply, api};

/// A key that exists. Nothing may write while one is open.
pub struct Key<'a> {
    host: &'a Host,
    handle: *mut RedisModuleKey,
    name: Owned,
    pub kind: Kind,
}

impl Host {
    /// Opening a key that is past its deadline expires it, which notifies the indexer at once.
    pub fn open(&self, key: &[u8]) -> Option<Key<'_>> {
        self.open_as_named(&self.placed(key)?)
    }

    /// Takes the name of a definition or a rule set as the server has it, with the tag of its slot.
    pub fn open_as_named(&self, key: &[u8]) -> Option<Key<'_>> {
        let quiet =
            raw::REDISMODULE_OPEN_KEY_NOTOUCH | raw::REDISMODULE_OPEN_KEY_NOSTATS | raw::REDISMODULE_OPEN_KEY_NONOTIFY;
        let name = Owned::new(key);
        // SAFETY: the context is valid, and `Key` closes the handle.
        let handle =
            unsafe { api!(RedisModule_OpenKey)(self.context, name.0, (raw::REDISMODULE_READ | quiet) as c_int) };
        if handle.is_null() {
            return None;
        }
        let kind = match unsafe { api!(RedisModule_KeyType)(handle) } as isize {
            raw::REDISMODULE_KEYTYPE_STRING => Kind::String,
            raw::REDISMODULE_KEYTYPE_HASH => Kind::Hash,
            raw::REDISMODULE_KEYTYPE_LIST => Kind::List,
            raw::REDISMODULE_KEYTYPE_SET => Kind::Set,
            raw::REDISMODULE_KEYTYPE_ZSET => Kind::SortedSet,
            _ => Kind::Other,
        };
        Some(Key { host: self, handle, name, kind })
    }

    /// Whether any hash has a field with a deadline of its own, on a server with no quick way to ask a hash.
    pub fn has_hidden_field_deadlines(&self) -> bool {
        // SAFETY: the pointer is only read.
        let can_ask = unsafe { raw::RedisModule_HashFieldMinExpire }.is_some();
        let counts_any = |count: &[u8]| {
            [&b"keys_with_volatile_items="[..], b"subexpiry="]
                .iter()
                .any(|name| count.strip_prefix(*name).is_some_and(|number| number != b"0"))
        };
        !can_ask
            && matches!(self.call(Calling::Read, "INFO", ["keyspace"]), Ok(Reply::Bytes(info)) if info.split(|byte| b",\r".contains(byte)).any(counts_any))
    }

    /// Writes a field without telling anyone, as a careless module might. Tests use it to make the index drift.
    pub fn write_field_silently(&self, key: &[u8], field: &[u8], value: &[u8]) {
        let [key, field, value] = [key, field, value].map(Owned::new);
        // SAFETY: the handle is closed here, and the list of fields ends with a null.
        unsafe {
            let handle = api!(RedisModule_OpenKey)(self.context, key.0, raw::REDISMODULE_WRITE as c_int);
            api!(RedisModule_HashSet)(handle, 0, field.0, value.0, null::<c_char>());
            api!(RedisModule_CloseKey)(handle);
        }
    }
}

type Visitor<'a> = &'a mut dyn FnMut(&[u8], &[u8]);

// SAFETY, for each call in this block: the handle is open.
impl Key<'_> {
    /// The number of elements, or of a string's bytes.
    pub fn length(&self) -> usize {
        unsafe { api!(RedisModule_ValueLength)(self.handle) }
    }

    /// The length, less the fields of a small hash that are due and that the server has not removed yet.
    pub fn live_length(&self) -> usize {
        const SMALL: usize = 128;
        let may_be_due = |first: Option<i64>| first.is_some_and(|first| first <= self.host.now());
        if self.kind != Kind::Hash || !self.first_field_deadline().is_none_or(may_be_due) {
            return self.length();
        }
        let mut live = 0;
        self.each(|_, _| {
            live += 1;
            live < SMALL
        });
        if live < SMALL { live } else { self.length() }
    }

    /// Unix milliseconds.
    pub fn deadline(&self) -> Option<i64> {
        Some(unsafe { api!(RedisModule_GetAbsExpire)(self.handle) }).filter(|&deadline| deadline >= 0)
    }

    /// The earliest deadline of a field, which may have passed, if the server has a quick way to tell.
    pub fn first_field_deadline(&self) -> Option<Option<i64>> {
        unsafe {
            raw::RedisModule_HashFieldMinExpire.map(|first| Some(first(self.handle)).filter(|&deadline| deadline >= 0))
        }
    }

    pub fn field(&self, name: &[u8]) -> Option<BString> {
        let (name, mut value) = (Owned::new(name), null_mut::<RedisModuleString>());
        unsafe {
            api!(RedisModule_HashGet)(self.handle, 0, name.0, &raw mut value, null::<c_char>());
            Owned::adopt(value).map(|value| value.bytes().into())
        }
    }

    /// Visits a string's value, a list's elements, a hash's fields or a set's members, as field and value, for about
    /// as long as `visit` returns true. A member is a field.
    pub fn each(&self, mut visit: impl FnMut(&[u8], &[u8]) -> bool) {
        match self.kind {
            Kind::Other => {}
            Kind::String => {
                let mut length = 0;
                let start =
                    unsafe { api!(RedisModule_StringDMA)(self.handle, &mut length, raw::REDISMODULE_READ as c_int) };
                visit(VALUE_FIELD, unsafe { string::slice(start.cast(), &length) });
            }
            Kind::List => {
                let element = |index| unsafe { Owned::adopt(api!(RedisModule_ListGet)(self.handle, index as _)) };
                (0..self.length()).map_while(element).all(|element| visit(VALUE_FIELD, element.bytes()));
            }
            Kind::Hash | Kind::Set | Kind::SortedSet => {
                let (cursor, mut goes_on) = (Cursor::default(), true);
                while goes_on && self.scan(&cursor, &mut |field, value| goes_on = goes_on && visit(field, value)) {}
            }
        }
    }

    /// Visits some elements, and says whether there are more.
    pub fn scan(&self, cursor: &Cursor, mut visit: Visitor) -> bool {
        unsafe extern "C" fn found(
            _: *mut RedisModuleKey,
            field: *mut RedisModuleString,
            value: *mut RedisModuleString,
            data: *mut c_void,
        ) {
            guard_event(|| unsafe {
                (*data.cast::<Visitor>())(
                    string::bytes(field),
                    if value.is_null() { b"" } else { string::bytes(value) },
                );
                Ok(())
            });
        }
        unsafe { api!(RedisModule_ScanKey)(self.handle, cursor.0, Some(found), (&raw mut visit).cast()) != 0 }
    }

    /// Reads the key into `document`, and gives the number of elements seen, or none if it has over `max_bytes`.
    pub fn read(&self, document: &mut Document, max_bytes: usize) -> Option<usize> {
        document.reset(self.kind);
        let (mut bytes, mut elements) = (0, 0);
        self.each(|field, value| {
            bytes += value.len() + if self.kind == Kind::Hash { field.len() } else { 0 };
            elements += 1;
            if bytes <= max_bytes {
                document.push(field, value);
            }
            bytes <= max_bytes
        });
        let entries = self.host.attach_entries(self.name.bytes(), document, max_bytes.checked_sub(bytes)?)?;
        Some(elements + entries)
    }

    /// Closes the key and asks the server for the first deadline of a field after `now`. Gives none if no field is left.
    /// A node of a cluster can ask only about the slots that it serves.
    pub fn next_field_deadline(self, now: i64) -> rx_model::Result<Option<Option<i64>>> {
        let mut arguments: Vec<BString> = vec![self.name.bytes().into(), "FIELDS".into(), BString::default()];
        self.each(|field, _| {
            arguments.push(field.into());
            true
        });
        // The scan may hide the fields that are due, and asking about none is an error.
        if arguments.len() == 3 {
            return Ok(None);
        }
        arguments[2] = (arguments.len() - 3).to_string().into();
        let host = self.host;
        drop(self);
        let deadline = |reply| if let Reply::Integer(deadline) = reply { Some(deadline) } else { None };
        let deadlines = host.call(Calling::Read, "HPEXPIRETIME", arguments)?.into_items();
        let deadlines: Vec<i64> = deadlines.into_iter().filter_map(deadline).collect();
        // A field that stays has the deadline -1. One that is due may still be shown, since the server's clock stands
        // still during a command, and then the hash must be read again.
        let next = deadlines.iter().filter(|&&deadline| deadline >= 0).map(|&deadline| deadline.max(now)).min();
        Ok(deadlines.iter().any(|&deadline| deadline == -1 || deadline >= now).then_some(next))
    }
}

impl Drop for Key<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is open.
        unsafe { api!(RedisModule_CloseKey)(self.handle) }
    }
}

impl Keys for Host {
    fn describe(&self, key: &[u8]) -> Option<(Kind, usize)> {
        let key = self.open(key)?;
        Some((key.kind, key.live_length())).filter(|&described| described != (Kind::Hash, 0))
    }

    fn fields<const N: usize>(&self, key: &[u8], names: [&[u8]; N]) -> [Option<BString>; N] {
        let key = self.open(key).filter(|key| key.kind == Kind::Hash);
        names.map(|name| key.as_ref()?.field(name))
    }

    fn all_fields(&self, key: &[u8]) -> Vec<(BString, BString)> {
        let mut fields = Vec::new();
        if let Some(key) = self.open(key).filter(|key| key.kind == Kind::Hash) {
            key.each(|field, value| {
                fields.push((field.into(), value.into()));
                true
            });
        }
        fields
    }
}

/// A place in a scan of one database or one key. A scan sees all that is there from its start to its end, and may
/// see it twice.
pub struct Cursor(*mut RedisModuleScanCursor);

impl Default for Cursor {
    fn default() -> Self {
        // SAFETY: `Drop` frees it.
        Self(unsafe { api!(RedisModule_ScanCursorCreate)() })
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // SAFETY: the cursor is this value's own.
        unsafe { api!(RedisModule_ScanCursorDestroy)(self.0) }
    }
}

impl Cursor {
    /// The next few keys of the selected database, and whether there are more.
    pub fn keys(&self, host: &Host) -> (KeyList, bool) {
        const BUCKETS: usize = 64;
        unsafe extern "C" fn found(
            _: *mut RedisModuleCtx,
            name: *mut RedisModuleString,
            _: *mut RedisModuleKey,
            data: *mut c_void,
        ) {
            guard_event(|| unsafe {
                (*data.cast::<KeyList>()).push(string::bytes(name));
                Ok(())
            });
        }
        let mut keys = KeyList::default();
        // SAFETY: the context is valid, and `keys` outlives each call.
        let more = (0..BUCKETS)
            .all(|_| unsafe { api!(RedisModule_Scan)(host.context, self.0, Some(found), (&raw mut keys).cast()) != 0 });
        (keys, more)
    }
}
