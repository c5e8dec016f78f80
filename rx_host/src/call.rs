//! Running the server's commands.

use std::ffi::CStr;

use bstr::ByteSlice;
use redis_module::raw::{self, RedisModuleCallReply};
use rx_base::{Error, Result};
use rx_model::layout::Slot;
use smallvec::SmallVec;

use crate::string::{self, Owned, one_line};
use crate::{Host, Reply, api};

/// On whose authority a command runs. Writes replicate as themselves, unless they are local.
#[derive(Clone, Copy, PartialEq)]
pub enum Calling {
    Read,
    /// Follows from a write that the server has already accepted, so nothing may refuse it.
    Consequence,
    /// Refused where a client's write would be: on a replica, over `maxmemory`, or when saving fails.
    Checked,
    /// Is not replicated. The caller undoes it, or replicates another command in its place.
    Local,
}

impl Calling {
    fn format(self) -> &'static CStr {
        match self {
            Self::Read | Self::Local => c"Ev",
            Self::Consequence => c"E!v",
            Self::Checked => c"E!SMv",
        }
    }

    /// For the write at this place among several that are made all or none. Only the first can be refused.
    pub fn in_series(place: usize) -> Self {
        if place == 0 { Self::Checked } else { Self::Consequence }
    }
}

fn owned(arguments: impl IntoIterator<Item = impl AsRef<[u8]>>) -> impl Iterator<Item = Owned> {
    arguments.into_iter().map(|argument| Owned::new(argument.as_ref()))
}

impl Host {
    pub fn is_member(&self, set: &[u8], member: &[u8]) -> bool {
        self.call(Calling::Read, "SISMEMBER", [set, member]) == Ok(Reply::Integer(1))
    }

    pub fn has_keys_in(&self, slot: Slot) -> bool {
        self.call(Calling::Read, "CLUSTER", ["COUNTKEYSINSLOT", &slot.to_string()]) != Ok(Reply::Integer(0))
    }

    pub fn call(
        &self,
        calling: Calling,
        command: &str,
        arguments: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Reply> {
        let mut arguments = arguments.into_iter();
        let key = arguments.next();
        let key = key.as_ref().map(|key| self.placed(key.as_ref()).ok_or(Error::Unsettled)).transpose()?;
        self.call_owned(
            calling.format(),
            command,
            key.iter().map(|key| Owned::new(key)).chain(owned(arguments)).collect(),
        )
    }

    /// Runs a command on one key, by the name that the server has for it, as [`Self::open_as_named`] takes it.
    pub fn call_as_named(&self, calling: Calling, command: &str, key: &[u8]) -> Result<Reply> {
        self.call_with(calling.format(), command, [key])
    }

    /// Sends a command to the replicas and the log without running it.
    pub fn replicate(&self, command: &str, arguments: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<()> {
        let arguments: Vec<Owned> = owned(arguments).collect();
        crate::handle::close(self);
        // SAFETY: `v` takes an array of strings and its length.
        let status = unsafe {
            api!(RedisModule_Replicate)(
                self.context(),
                one_line(command).as_ptr(),
                c"v".as_ptr(),
                arguments.as_ptr(),
                arguments.len(),
            )
        };
        crate::module::checked(status, "to replicate a command")
    }

    /// Has the replicas say how far they are, as WAIT does. By themselves they do so once a second.
    pub fn ask_replicas_to_confirm(&self) {
        if self.may_write() {
            let (name, question, all) = (c"REPLCONF".as_ptr(), c"GETACK".as_ptr(), c"*".as_ptr());
            // SAFETY: `A` keeps it out of the log, and each `c` takes a C string.
            unsafe { api!(RedisModule_Replicate)(self.context(), name, c"Acc".as_ptr(), question, all) };
        }
    }

    /// `format` has flags, among them `E`, and then `v`.
    pub(crate) fn call_with(
        &self,
        format: &CStr,
        command: &str,
        arguments: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Reply> {
        self.call_owned(format, command, owned(arguments).collect())
    }

    fn call_owned(&self, format: &CStr, command: &str, arguments: SmallVec<[Owned; 8]>) -> Result<Reply> {
        let name: SmallVec<[u8; 32]> = command.bytes().chain([0]).collect();
        crate::handle::close(self);
        self.has_replicated.set(self.has_replicated.get() || format.to_bytes().contains(&b'!'));
        // SAFETY: `v` takes an array of strings and its length. The reply is read and then freed.
        unsafe {
            let reply = api!(RedisModule_Call)(
                self.context(),
                name.as_ptr().cast(),
                format.as_ptr(),
                arguments.as_ptr(),
                arguments.len(),
            );
            if reply.is_null() {
                return Err(Error::invalid(format!("{command} failed: {}", std::io::Error::last_os_error())));
            }
            let result = read(reply);
            api!(RedisModule_FreeCallReply)(reply);
            result
        }
    }
}

/// Calls speak RESP2.
unsafe fn read(reply: *mut RedisModuleCallReply) -> Result<Reply> {
    unsafe {
        let mut length = 0;
        let mut bytes = || string::slice(api!(RedisModule_CallReplyStringPtr)(reply, &mut length).cast(), &length);
        Ok(match api!(RedisModule_CallReplyType)(reply) as isize {
            raw::REDISMODULE_REPLY_STRING
                if bytes() == b"OK" && *api!(RedisModule_CallReplyProto)(reply, &mut 0).cast::<u8>() == b'+' =>
            {
                Reply::Ok
            }
            raw::REDISMODULE_REPLY_STRING => Reply::bytes(bytes()),
            raw::REDISMODULE_REPLY_INTEGER => Reply::Integer(api!(RedisModule_CallReplyInteger)(reply)),
            raw::REDISMODULE_REPLY_ERROR => return Err(Error::Server(bytes().to_str_lossy().into_owned())),
            raw::REDISMODULE_REPLY_ARRAY => {
                let elements = (0..api!(RedisModule_CallReplyLength)(reply))
                    .map(|index| read(api!(RedisModule_CallReplyArrayElement)(reply, index)));
                Reply::Array(elements.collect::<Result<_>>()?)
            }
            _ => Reply::Null,
        })
    }
}
