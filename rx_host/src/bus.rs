//! The cluster bus, over which the copies of one module on different nodes send each other bytes.

use std::ffi::c_char;

use redis_module::raw::{self, RedisModuleCtx};

use crate::guard::guard_event;
use crate::module::module;
use crate::string::{self, one_line};
use crate::{Host, Watch, api};

const ID_LENGTH: usize = raw::REDISMODULE_NODE_ID_LEN as usize;

pub(crate) fn register(host: &Host) {
    if crate::is_cluster() {
        // SAFETY: the context is that of the load.
        unsafe { api!(RedisModule_RegisterClusterMessageReceiver)(host.context(), module().bus.0, Some(received)) };
        host.watch(Watch::Loop);
    }
}

impl Host {
    /// Says whether the message is on its way to the node with this id. The bus neither confirms nor repeats it.
    pub fn send_to_node(&self, node: &[u8], message: &[u8]) -> bool {
        let (node, bytes) = (one_line(&String::from_utf8_lossy(node)), message.as_ptr().cast());
        // SAFETY: the server reads a whole id, and copies the message.
        let send = |length| unsafe {
            api!(RedisModule_SendClusterMessage)(self.context(), node.as_ptr(), module().bus.0, bytes, length) == 0
        };
        node.as_bytes().len() == ID_LENGTH && u32::try_from(message.len()).is_ok_and(send)
    }
}

unsafe extern "C" fn received(
    context: *mut RedisModuleCtx,
    sender: *const c_char,
    _: u8,
    bytes: *const u8,
    length: u32,
) {
    guard_event(|| {
        // SAFETY: the server passes a context, a whole id and that many bytes.
        let (host, sender, message) = unsafe {
            (Host::new(context), string::slice(sender.cast(), &ID_LENGTH), string::slice(bytes, &(length as usize)))
        };
        (module().bus.1)(&host, sender, message)
    });
}
