//! The server, as one callback sees it.

use std::ffi::c_void;
use std::ptr::null_mut;

use redis_module::raw::{self, RedisModuleCtx};
use rx_base::{Error, Result};

use crate::api;
use crate::string::one_line;

/// Proof that this thread holds the server's lock.
pub struct Host {
    pub(crate) context: *mut RedisModuleCtx,
    /// Set while a handler runs for a lead, in place of a client.
    pub(crate) part: Option<std::rc::Rc<crate::cluster::Part>>,
    /// Set while a command's handler runs.
    pub(crate) command: Option<&'static crate::Command>,
    /// Set in a child that is about to write a snapshot.
    pub(crate) is_forked: bool,
}

/// A handle refers to the context that opened it.
impl Drop for Host {
    fn drop(&mut self) {
        crate::handle::close(self);
    }
}

// SAFETY, for each call in this block: the context is valid for as long as the host is.
impl Host {
    /// `context` must be that of the running callback.
    pub(crate) unsafe fn new(context: *mut RedisModuleCtx) -> Self {
        Self { context, part: None, command: None, is_forked: false }
    }

    pub(crate) fn has_flag(&self, flags: u32) -> bool {
        unsafe { api!(RedisModule_GetContextFlags)(self.context) as u32 & flags != 0 }
    }

    pub fn is_loading(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING)
    }

    pub fn is_replica(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_SLAVE)
    }

    /// Whether the running command comes from this server's primary.
    pub fn is_replicated(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_REPLICATED)
    }

    /// Whether CLIENT PAUSE, a failover, a shutdown or a cluster that is down forbids writing for now.
    pub fn is_paused(&self) -> bool {
        (unsafe { api!(RedisModule_AvoidReplicaTraffic)() != 0 }) || (crate::is_cluster() && self.membership().is_down)
    }

    /// Whether this is a primary that may write of its own accord.
    pub fn may_write(&self) -> bool {
        !self.is_replica() && !self.is_loading() && !self.is_paused()
    }

    pub fn is_over_maxmemory(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_OOM)
    }

    /// Whether memory is over `maxmemory` with no eviction to make room.
    pub fn is_full(&self) -> bool {
        self.is_over_maxmemory() && !self.has_flag(raw::REDISMODULE_CTX_FLAGS_EVICT)
    }

    /// Whether a MULTI or a script is running.
    pub fn is_in_transaction(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_LUA | raw::REDISMODULE_CTX_FLAGS_MULTI)
    }

    /// False in MULTI, in a script and under another module's call.
    pub fn can_block(&self) -> bool {
        self.part.is_some()
            || !self.has_flag(
                raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
                    | raw::REDISMODULE_CTX_FLAGS_LUA
                    | raw::REDISMODULE_CTX_FLAGS_MULTI,
            )
    }

    pub fn client_id(&self) -> u64 {
        unsafe { api!(RedisModule_GetClientId)(self.context) }
    }

    /// Unix milliseconds.
    pub fn now(&self) -> i64 {
        unsafe { api!(RedisModule_Milliseconds)() }
    }

    pub fn db(&self) -> u32 {
        crate::valkey::selected_in_transaction(self)
            .unwrap_or_else(|| unsafe { api!(RedisModule_GetSelectedDb)(self.context) as u32 })
    }

    /// Only inside [`Self::in_db`], which selects the first database again.
    pub fn select(&self, db: u32) -> bool {
        unsafe { api!(RedisModule_SelectDb)(self.context, db as i32) == 0 }
    }

    /// Runs `work` in another database. The context may be a client's, so its own is always selected again.
    pub fn in_db<T>(&self, db: u32, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Restore<'a>(&'a Host, u32);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.select(self.1);
            }
        }
        let _restore = Restore(self, self.db());
        if self.select(db) { work() } else { Err(Error::invalid(format!("there is no database {db}"))) }
    }

    /// [`Self::in_db`] for work that cannot fail.
    pub fn visit<T>(&self, db: u32, work: impl FnOnce() -> T) -> Result<T> {
        self.in_db(db, || Ok(work()))
    }

    /// The numbers of the databases that hold keys.
    pub fn databases(&self) -> Vec<u32> {
        let size = |db| self.in_db(db, || Ok((db, self.db_size()))).ok();
        (0..).map_while(size).filter(|(_, size)| *size > 0).map(|(db, _)| db).collect()
    }

    pub fn db_size(&self) -> u64 {
        unsafe { api!(RedisModule_DbSize)(self.context) }
    }

    /// Makes the event loop turn again after this long.
    pub fn wake_in(&self, milliseconds: i64) {
        extern "C" fn nothing(_: *mut RedisModuleCtx, _: *mut c_void) {}
        unsafe { api!(RedisModule_CreateTimer)(self.context, milliseconds, Some(nothing), null_mut()) };
    }
}

/// Makes the event loop turn again without sleeping. Any thread may call this.
pub fn wake() {
    extern "C" fn nothing(_: *mut c_void) {}
    // SAFETY: the call is documented as thread-safe.
    unsafe { api!(RedisModule_EventLoopAddOneShot)(Some(nothing), null_mut()) };
}

/// Writes a line to the server's log, from any thread.
pub fn warn(message: &str) {
    let message = one_line(&format!("{}: {message}", crate::module::name()));
    // SAFETY: the server accepts no context here, and the format takes one C string.
    if let Some(log) = unsafe { raw::RedisModule_Log } {
        unsafe { log(null_mut(), c"warning".as_ptr(), c"%s".as_ptr(), message.as_ptr()) }
    }
}
