//! Clients that wait for their reply while the server goes on with others.

use std::ffi::{c_int, c_void};

use foldhash::HashMap;
use redis_module::raw::{RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};
use rx_base::Result;

use crate::guard::guard_event;
use crate::{Host, MainThread, Reply, api};

/// Each blocked client, and whether its connection has ended.
static IS_GONE: MainThread<HashMap<*mut RedisModuleBlockedClient, bool>> = MainThread::new();

/// The client stays blocked until [`Self::unblock`] is called, which is due even if it has gone.
#[must_use]
pub struct BlockedClient {
    handle: *mut RedisModuleBlockedClient,
    is_timed: bool,
}

impl Host {
    /// Blocks the client of the running command, which must be one that [can block](Self::can_block). With `is_timed`,
    /// the time until its reply counts as the command's in SLOWLOG and in the statistics.
    pub fn block_client(&self, is_timed: bool) -> Result<BlockedClient> {
        let mut clients = IS_GONE.write(self)?;
        // SAFETY: the context is that of a command, and the handle is valid until it is unblocked.
        unsafe {
            let handle = api!(RedisModule_BlockClient)(self.context(), Some(send), None, Some(free), 0);
            api!(RedisModule_SetDisconnectCallback)(handle, Some(disconnected));
            if is_timed {
                api!(RedisModule_BlockedClientMeasureTimeStart)(handle);
            }
            clients.insert(handle, false);
            Ok(BlockedClient { handle, is_timed })
        }
    }
}

impl BlockedClient {
    /// Whether its connection has ended.
    pub fn is_gone(&self, host: &Host) -> bool {
        IS_GONE.read(host).is_ok_and(|clients| clients[&self.handle])
    }

    /// Gives the client its reply, and lets it go on.
    pub fn unblock(self, host: &Host, reply: Result<Reply>) {
        IS_GONE.write(host).into_iter().for_each(|mut clients| _ = clients.remove(&self.handle));
        // SAFETY: the client is still blocked, and `free` gets the box back.
        unsafe {
            if self.is_timed {
                api!(RedisModule_BlockedClientMeasureTimeEnd)(self.handle);
            }
            api!(RedisModule_UnblockClient)(self.handle, Box::into_raw(Box::new(reply)).cast());
        }
    }
}

unsafe extern "C" fn send(context: *mut RedisModuleCtx, _: *mut *mut RedisModuleString, _: c_int) -> c_int {
    guard_event(|| {
        // SAFETY: the data is the box from `unblock`.
        unsafe {
            Host::new(context).send(&*api!(RedisModule_GetBlockedClientPrivateData)(context).cast::<Result<Reply>>())
        };
        Ok(())
    });
    0
}

unsafe extern "C" fn free(_: *mut RedisModuleCtx, data: *mut c_void) {
    // SAFETY: the data is the box from `unblock`.
    drop(unsafe { Box::from_raw(data.cast::<Result<Reply>>()) });
}

unsafe extern "C" fn disconnected(context: *mut RedisModuleCtx, client: *mut RedisModuleBlockedClient) {
    guard_event(|| {
        // SAFETY: the server passes a context for this call.
        let host = unsafe { Host::new(context) };
        IS_GONE.write(&host)?.entry(client).and_modify(|is_gone| *is_gone = true);
        Ok(())
    });
}
