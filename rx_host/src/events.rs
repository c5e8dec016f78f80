//! What the server announces: events, and writes to keys.

use std::ffi::{CStr, c_char, c_int, c_void};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent, RedisModuleString};
use rx_base::Result;

use crate::guard::guard_event;
use crate::module::module;
use crate::{Host, api, string};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// The event loop has served its clients and is about to wait.
    BeforeSleep,
    AfterSleep,
    /// One database, or all.
    Flushed(Option<u32>),
    Swapped(u32, u32),
    /// A log holds commands, and may begin with a snapshot.
    LoadingBegan {
        is_log: bool,
    },
    /// Comes about ten times a second, between two commands of a log or in the middle of a snapshot.
    LoadingGoesOn,
    LoadingEnded,
    ModuleLoaded,
    /// The server's role has changed, or slots have moved by atomic migration.
    Regrouped,
    Disconnected {
        client: u64,
    },
    /// CONFIG SET has set one of this module's settings.
    Configured,
    /// CONFIG SET has set anything at all.
    ServerConfigured,
    /// The server's own timer, by default ten times a second.
    Tick,
    /// A snapshot is about to be written. A forked child may only read, and write fields silently, which ends with it.
    Saving {
        is_forked: bool,
    },
    /// The command, transaction or script that called [`Host::after_writes`] is over.
    AfterWrites,
}

/// A kind of event to subscribe to.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Watch {
    Loop = raw::REDISMODULE_EVENT_EVENTLOOP,
    Flushes = raw::REDISMODULE_EVENT_FLUSHDB,
    Swaps = raw::REDISMODULE_EVENT_SWAPDB,
    Loading = raw::REDISMODULE_EVENT_LOADING,
    LoadingProgress = raw::REDISMODULE_EVENT_LOADING_PROGRESS,
    Modules = raw::REDISMODULE_EVENT_MODULE_CHANGE,
    Role = raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
    Clients = raw::REDISMODULE_EVENT_CLIENT_CHANGE,
    Config = raw::REDISMODULE_EVENT_CONFIG,
    Ticks = raw::REDISMODULE_EVENT_CRON_LOOP,
    Saves = raw::REDISMODULE_EVENT_PERSISTENCE,
    /// Atomic slot migration. Each number means something else on the other server, which only makes a false alarm.
    RedisMigrations = 18,
    ValkeyMigrations = 19,
}

/// A key was written. The handler must not write, nor keep a borrow that reading a key could meet again.
pub struct Notification<'a> {
    pub db: u32,
    pub key: &'a [u8],
    /// The server's name for what happened, such as `hset` or `expired`.
    pub event: &'a [u8],
}

impl Host {
    /// Has the module's `on_key` called from now on. Keys of a snapshot are left to [`Self::watch_loading`].
    pub fn watch_keys(&self) {
        static ONCE: std::sync::Once = std::sync::Once::new();
        let repeats =
            raw::REDISMODULE_NOTIFY_NEW | raw::REDISMODULE_NOTIFY_OVERWRITTEN | raw::REDISMODULE_NOTIFY_TYPE_CHANGED;
        let unwanted = repeats | raw::REDISMODULE_NOTIFY_KEY_MISS | raw::REDISMODULE_NOTIFY_LOADED;
        // SAFETY: the lock is held. This host may be another module's, so the subscription is made with this one's
        // own context. Asking the server for the classes takes in those of newer servers.
        ONCE.call_once(|| unsafe {
            let classes = api!(RedisModule_GetKeyspaceNotificationFlagsAll)() & !unwanted;
            api!(RedisModule_SubscribeToKeyspaceEvents)(crate::module::own_context(), classes, Some(notified));
        });
    }

    /// Has the module's `on_key` called for each key that is being loaded: as `loaded` from a snapshot, and as usual
    /// for the commands of a log. It says whether it can.
    pub fn watch_loading(&self, is_log: bool) -> bool {
        static ONCE: std::sync::Once = std::sync::Once::new();
        if is_log && crate::valkey::misplaces_clients() {
            // A log's COPY would not be diverted.
            return false;
        } else if is_log {
            self.watch_keys();
        }
        // SAFETY: as in `watch_keys`.
        ONCE.call_once(|| unsafe {
            let context = crate::module::own_context();
            api!(RedisModule_SubscribeToKeyspaceEvents)(context, raw::REDISMODULE_NOTIFY_LOADED, Some(notified));
        });
        true
    }

    /// In long work during a load, lets the server tell its clients now and then that it is loading. That runs their
    /// commands, so the caller must hold no borrow and no key.
    pub fn answer_while_loading(&self) {
        crate::handle::close(self);
        // SAFETY: the context is valid. While the server loads, it ignores the other arguments.
        unsafe { api!(RedisModule_Yield)(self.context(), raw::REDISMODULE_YIELD_FLAG_NONE as c_int, std::ptr::null()) };
    }

    /// Has the module's `on_event` called for events of this kind.
    pub fn watch(&self, watch: Watch) {
        let event = RedisModuleEvent { id: watch as u64, dataver: 1 };
        // SAFETY: the context is valid. Subscribing again only replaces the callback.
        unsafe { api!(RedisModule_SubscribeToServerEvent)(self.context(), event, Some(announced)) };
    }

    /// Asks for [`Event::AfterWrites`], in the transaction of the write being notified. Redis 7.0 and replicas
    /// cannot, and give false.
    pub fn after_writes(&self) -> bool {
        unsafe extern "C" fn job(context: *mut RedisModuleCtx, _: *mut c_void) {
            guard_event(|| (module().on_event)(&unsafe { Host::new(context) }, Event::AfterWrites));
        }
        // SAFETY: the context is valid, and the job has no data.
        unsafe {
            raw::RedisModule_AddPostNotificationJob
                .is_some_and(|add| add(self.context(), Some(job), std::ptr::null_mut(), None) == 0)
        }
    }
}

unsafe extern "C" fn announced(
    context: *mut RedisModuleCtx,
    event: RedisModuleEvent,
    subevent: u64,
    data: *mut c_void,
) {
    // SAFETY: the server passes the event's context, and the data that its documentation gives for each event.
    let (mut host, event) = unsafe {
        let event = match (event.id, subevent) {
            (raw::REDISMODULE_EVENT_EVENTLOOP, raw::REDISMODULE_SUBEVENT_EVENTLOOP_BEFORE_SLEEP) => Event::BeforeSleep,
            (raw::REDISMODULE_EVENT_EVENTLOOP, _) => Event::AfterSleep,
            (raw::REDISMODULE_EVENT_FLUSHDB, raw::REDISMODULE_SUBEVENT_FLUSHDB_END) => {
                Event::Flushed((*data.cast::<raw::RedisModuleFlushInfo>()).dbnum.try_into().ok())
            }
            (raw::REDISMODULE_EVENT_SWAPDB, _) => {
                let swap = &*data.cast::<raw::RedisModuleSwapDbInfo>();
                Event::Swapped(swap.dbnum_first as u32, swap.dbnum_second as u32)
            }
            (
                raw::REDISMODULE_EVENT_LOADING,
                raw::REDISMODULE_SUBEVENT_LOADING_ENDED | raw::REDISMODULE_SUBEVENT_LOADING_FAILED,
            ) => Event::LoadingEnded,
            (raw::REDISMODULE_EVENT_LOADING, start) => {
                Event::LoadingBegan { is_log: start == raw::REDISMODULE_SUBEVENT_LOADING_AOF_START }
            }
            (raw::REDISMODULE_EVENT_LOADING_PROGRESS, _) => Event::LoadingGoesOn,
            (raw::REDISMODULE_EVENT_MODULE_CHANGE, raw::REDISMODULE_SUBEVENT_MODULE_LOADED) => Event::ModuleLoaded,
            (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED | 18 | 19, _) => Event::Regrouped,
            (raw::REDISMODULE_EVENT_CLIENT_CHANGE, raw::REDISMODULE_SUBEVENT_CLIENT_CHANGE_DISCONNECTED) => {
                Event::Disconnected { client: (*data.cast::<raw::RedisModuleClientInfo>()).id }
            }
            (raw::REDISMODULE_EVENT_CONFIG, _) => Event::ServerConfigured,
            (raw::REDISMODULE_EVENT_CRON_LOOP, _) => Event::Tick,
            (
                raw::REDISMODULE_EVENT_PERSISTENCE,
                raw::REDISMODULE_SUBEVENT_PERSISTENCE_RDB_START | raw::REDISMODULE_SUBEVENT_PERSISTENCE_AOF_START,
            ) => Event::Saving { is_forked: true },
            (
                raw::REDISMODULE_EVENT_PERSISTENCE,
                raw::REDISMODULE_SUBEVENT_PERSISTENCE_SYNC_RDB_START
                | raw::REDISMODULE_SUBEVENT_PERSISTENCE_SYNC_AOF_START,
            ) => Event::Saving { is_forked: false },
            _ => return,
        };
        (Host::new(context), event)
    };
    host.is_forked = event == Event::Saving { is_forked: true };
    if event == Event::ServerConfigured {
        host.forget_policy();
    }
    guard_event(|| (module().on_event)(&host, event));
}

unsafe extern "C" fn notified(
    context: *mut RedisModuleCtx,
    _: c_int,
    event: *const c_char,
    key: *mut RedisModuleString,
) -> c_int {
    guard_event(|| -> Result<()> {
        // SAFETY: the context, the event's name and the key are valid for the call.
        let (host, event, key) = unsafe { (Host::new(context), CStr::from_ptr(event).to_bytes(), string::bytes(key)) };
        let notification = Notification { db: host.db(), key, event };
        let handled = module().on_key.map_or(Ok(()), |handle| handle(&host, notification));
        crate::valkey::restore_database(&host, event);
        handled
    });
    0
}
