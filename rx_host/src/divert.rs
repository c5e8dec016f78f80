//! The command filter: it sees a command when it arrives or is queued, and may send it through one of the module's own.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use redis_module::raw::{self, RedisModuleCommandFilterCtx, RedisModuleString};
use rx_model::Result;

use crate::guard::guard_event;
use crate::module::{module, own_context};
use crate::string::{self, Owned};
use crate::{Host, api};

/// Gives the name of a command to put in front, if any. It does not see the module's own calls.
///
/// Its host has no database. It must neither write nor open a key: the server is about to evict, and fails an
/// assertion if a change, such as an expiry, still waits to be replicated then.
pub type Filter = fn(&Host, &Incoming) -> Result<Option<&'static str>>;

/// A command that the server has not looked at yet.
pub struct Incoming(*mut RedisModuleCommandFilterCtx);

// SAFETY, for each call in this block: an `Incoming` is lent only during the filter, and indexes are below the count.
impl Incoming {
    fn strings(&self) -> impl Iterator<Item = *mut RedisModuleString> {
        let count = unsafe { api!(RedisModule_CommandFilterArgsCount)(self.0) };
        (0..count).map(|index| unsafe { api!(RedisModule_CommandFilterArgGet)(self.0, index) })
    }

    pub fn name(&self) -> &[u8] {
        unsafe { string::bytes(api!(RedisModule_CommandFilterArgGet)(self.0, 0)) }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name().eq_ignore_ascii_case(name.as_bytes())
    }

    /// The name and then the arguments.
    pub fn words(&self) -> Vec<&[u8]> {
        self.strings().map(|word| unsafe { string::bytes(word) }).collect()
    }

    /// Redis 7.0 does not tell.
    pub fn client_id(&self) -> Option<u64> {
        unsafe { raw::RedisModule_CommandFilterGetClientId.map(|id| id(self.0)) }
    }

    /// False for the call of a script or a module, where the server tells.
    pub fn is_from_a_connection(&self) -> bool {
        self.client_id().is_none_or(|id| unsafe { api!(RedisModule_GetClientInfoById)(null_mut(), id) } == 0)
    }
}

impl Host {
    /// The places of a command's keys among its `words`, by the server's own table. An unknown command has none, and
    /// neither has one with a wrong number of arguments.
    pub fn places_of_keys(&self, words: &[&[u8]]) -> Vec<usize> {
        self.keys_with_flags(words).into_iter().map(|(place, _)| place).collect()
    }

    /// The same for the keys that it may give new content.
    pub fn places_of_written_keys(&self, words: &[&[u8]]) -> Vec<usize> {
        let is_written = |flags: u32| {
            let has = |any: u32| flags & any != 0;
            !has(raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_RM)
                && (has(raw::REDISMODULE_CMD_KEY_UPDATE | raw::REDISMODULE_CMD_KEY_INSERT)
                    || !has(raw::REDISMODULE_CMD_KEY_DELETE))
        };
        self.keys_with_flags(words)
            .into_iter()
            .filter(|(_, flags)| is_written(*flags))
            .map(|(place, _)| place)
            .collect()
    }

    fn keys_with_flags(&self, words: &[&[u8]]) -> Vec<(usize, u32)> {
        let mut argv: Vec<Owned> = words.iter().map(|word| Owned::new(word)).collect();
        if argv.is_empty() {
            return Vec::new();
        }
        let (argc, mut count, mut flags): (_, c_int, *mut c_int) = (argv.len() as c_int, 0, null_mut());
        // SAFETY: the array has that many strings. The server gives two arrays of `count` numbers for the caller to free,
        // or none.
        unsafe {
            let ask = api!(RedisModule_GetCommandKeysWithFlags);
            let places = ask(self.context, argv.as_mut_ptr().cast(), argc, &mut count, &mut flags);
            let key = |at| (*places.add(at) as usize, *flags.add(at) as u32);
            let keys = (0..count as usize).take_while(|_| !places.is_null()).map(key).collect();
            [places, flags].into_iter().for_each(|array| api!(RedisModule_Free)(array.cast()));
            keys
        }
    }
}

pub(crate) fn register(host: &Host) {
    // SAFETY: the context is that of the load.
    unsafe {
        api!(RedisModule_RegisterCommandFilter)(host.context, Some(filter), raw::REDISMODULE_CMDFILTER_NOSELF as i32)
    };
}

unsafe extern "C" fn filter(command: *mut RedisModuleCommandFilterCtx) {
    guard_event(|| {
        let Some(filter) = module().filter.filter(|_| !own_context().is_null()) else { return Ok(()) };
        // SAFETY: a filter runs under the lock, and the server takes over the name.
        unsafe {
            if let Some(wrapper) = filter(&Host::new(own_context()), &Incoming(command))? {
                let name = ManuallyDrop::new(Owned::new(wrapper.as_bytes()));
                api!(RedisModule_CommandFilterArgInsert)(command, 0, name.0);
            }
        }
        Ok(())
    });
}
