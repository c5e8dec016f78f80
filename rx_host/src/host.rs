//! The server, as one callback sees it.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw::{self, RedisModuleCtx};
use rx_base::{Error, Result};

use crate::api;
use crate::string::one_line;

/// Proof that this thread holds the server's lock.
pub struct Host {
    context: Cell<*mut RedisModuleCtx>,
    /// Set in a child that is about to write a snapshot.
    pub(crate) is_forked: bool,
    /// Whether a command that replicates has been run through this host.
    pub(crate) has_replicated: Cell<bool>,
}

/// A host that lasts from one callback to the next, so that a future can keep a reference to it.
///
/// It is only used on the thread that made it, and that thread runs a module's code only under the server's lock.
/// Between callbacks it has the module's own context, which has no client.
pub struct LastingHost(Host);

impl LastingHost {
    /// A host that is made on a thread of another module must be dropped before that thread's call returns.
    pub fn new(_: &Host) -> Self {
        // SAFETY: the module's own context is valid for good.
        Self(unsafe { Host::new(crate::module::own_context()) })
    }

    /// Runs `work`, during which this host has the client and the database of `present`.
    pub fn act_as<T>(&self, present: &Host, work: impl FnOnce() -> T) -> T {
        struct Leave<'a>(&'a Host, *mut RedisModuleCtx);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                crate::handle::close(self.0);
                self.0.context.set(self.1);
            }
        }
        let _leave = Leave(&self.0, self.0.context.replace(present.context()));
        work()
    }
}

impl std::ops::Deref for LastingHost {
    type Target = Host;

    #[inline]
    fn deref(&self) -> &Host {
        &self.0
    }
}

static IS_CLUSTER: AtomicBool = AtomicBool::new(false);
static ARE_WRITES_HELD: AtomicBool = AtomicBool::new(false);

/// Whether the server is a node of a cluster.
#[inline]
pub fn is_cluster() -> bool {
    IS_CLUSTER.load(Relaxed)
}

pub(crate) fn detect_cluster(host: &Host) {
    IS_CLUSTER.store(host.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER), Relaxed);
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
        Self { context: Cell::new(context), is_forked: false, has_replicated: Cell::new(false) }
    }

    #[inline]
    pub(crate) fn context(&self) -> *mut RedisModuleCtx {
        self.context.get()
    }

    /// Whether a command that replicates has been run through this host.
    pub fn has_replicated(&self) -> bool {
        self.has_replicated.get()
    }

    /// Makes this module count as [paused](Self::is_paused), as it must while its cluster is down.
    pub fn hold_writes(&self, are_held: bool) {
        ARE_WRITES_HELD.store(are_held, Relaxed);
    }

    pub(crate) fn has_flag(&self, flags: u32) -> bool {
        unsafe { api!(RedisModule_GetContextFlags)(self.context()) as u32 & flags != 0 }
    }

    /// Whether the client of the running command speaks RESP3.
    pub fn is_resp3(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_RESP3)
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
        (unsafe { api!(RedisModule_AvoidReplicaTraffic)() != 0 }) || ARE_WRITES_HELD.load(Relaxed)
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
        !self.has_flag(
            raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
                | raw::REDISMODULE_CTX_FLAGS_LUA
                | raw::REDISMODULE_CTX_FLAGS_MULTI,
        )
    }

    pub fn client_id(&self) -> u64 {
        unsafe { api!(RedisModule_GetClientId)(self.context()) }
    }

    /// Unix milliseconds.
    pub fn now(&self) -> i64 {
        unsafe { api!(RedisModule_Milliseconds)() }
    }

    pub fn db(&self) -> u32 {
        crate::valkey::selected_in_transaction(self)
            .unwrap_or_else(|| unsafe { api!(RedisModule_GetSelectedDb)(self.context()) as u32 })
    }

    /// Only inside [`Self::in_db`], which selects the first database again.
    pub fn select(&self, db: u32) -> bool {
        unsafe { api!(RedisModule_SelectDb)(self.context(), db as i32) == 0 }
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
        unsafe { api!(RedisModule_DbSize)(self.context()) }
    }

    /// Makes the event loop turn again after this long.
    pub fn wake_in(&self, milliseconds: i64) {
        extern "C" fn nothing(_: *mut RedisModuleCtx, _: *mut c_void) {}
        unsafe { api!(RedisModule_CreateTimer)(self.context(), milliseconds, Some(nothing), null_mut()) };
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

/// Lowers this thread's priority a little, so that the server's own thread gets a core as soon as it wants one.
pub fn yield_to_server() {
    // SAFETY: the call takes a number. Only on Linux does it apply to one thread, and a failure changes nothing.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::nice(5)
    };
}
