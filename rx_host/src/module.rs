//! Loading a module.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleInfoCtx};
use rx_base::{Error, Result, guard};

use crate::guard::guard_event;
use crate::string::one_line;
use crate::{
    Event, Export, Filter, Host, Notification, NumberSetting, Reply, Signature, TextSetting, Watch, api, warn,
};

/// Named figures, for INFO and for a status command.
pub type Report = Vec<(String, Reply)>;

/// Gets a message with the id of the node that has sent it.
pub type OnMessage = fn(&Host, &[u8], &[u8]) -> Result<()>;

type OnCommand = fn(&Host, usize, &[&[u8]]) -> Result<Reply>;
type Placing = for<'k> fn(&Host, &'k [u8]) -> Option<Cow<'k, [u8]>>;

/// All that a module registers with the server, and the functions that the server's callbacks lead to.
pub struct Registration {
    pub commands: Vec<Signature>,
    /// Gets the command's place in `commands`, and its arguments.
    pub on_command: OnCommand,
    pub exports: &'static [Export],
    pub numbers: &'static [&'static NumberSetting],
    pub texts: &'static [&'static TextSetting],
    pub watch: &'static [Watch],
    pub on_event: fn(&Host, Event) -> Result<()>,
    /// Called once [`Host::watch_keys`] has been.
    pub on_key: Option<fn(&Host, Notification) -> Result<()>>,
    pub filter: Option<Filter>,
    pub info: Option<fn(&Host) -> Result<Report>>,
    /// The type of message on the cluster bus that is this module's, and what receives those.
    pub bus: (u8, OnMessage),
    /// In a cluster, gives the name under which this node has a key, or none if it cannot have it.
    pub place_in_cluster: Placing,
}

/// Declares the library's entry points and its allocator. It takes the module's name, its version, and a function that makes its
/// [`Registration`].
#[macro_export]
macro_rules! entry_points {
    ($name:expr, $version:expr, $registration:expr) => {
        #[cfg(not(test))]
        #[global_allocator]
        static ALLOCATOR: $crate::Allocator = $crate::Allocator;

        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn RedisModule_OnLoad(
            context: *mut std::ffi::c_void,
            _: *mut std::ffi::c_void,
            arguments: i32,
        ) -> i32 {
            let (name, version, registration) = ($name, $version, $registration);
            // SAFETY: the server passes the context of this load.
            unsafe { $crate::load(context, arguments, name, version, registration) }
        }

        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C" fn RedisModule_OnUnload(_: *mut std::ffi::c_void) -> i32 {
            $crate::unload()
        }
    };
}

static NAME: OnceLock<&'static CStr> = OnceLock::new();
static MODULE: OnceLock<Registration> = OnceLock::new();
/// For the callbacks that get no context from the server.
static DETACHED: AtomicPtr<RedisModuleCtx> = AtomicPtr::new(std::ptr::null_mut());

pub(crate) fn module() -> &'static Registration {
    MODULE.get().expect("the server calls back only after loading")
}

pub(crate) fn own_context() -> *mut RedisModuleCtx {
    DETACHED.load(Relaxed)
}

/// The name of the module that this library is.
pub fn name() -> &'static str {
    NAME.get().and_then(|name| name.to_str().ok()).unwrap_or("mercator")
}

/// # Safety
///
/// `context` is the one that the server passed to `RedisModule_OnLoad`.
pub unsafe fn load(
    context: *mut c_void,
    arguments: i32,
    name: &'static CStr,
    version: i32,
    registration: fn() -> Registration,
) -> i32 {
    if !own_context().is_null() {
        return i32::from(!unsafe { crate::repeated::load(context.cast()) });
    }
    // Nothing can be allocated before this call.
    if !unsafe { init(context.cast(), name, version) } {
        return 1;
    }
    crate::locked::note_main_thread();
    let host = unsafe { Host::new(context.cast()) };
    let loaded = guard(|| {
        NAME.get_or_init(|| name);
        std::panic::set_hook(Box::new(|panic| warn(&panic.to_string())));
        register(&host, arguments, MODULE.get_or_init(registration))
    });
    loaded.map_or_else(|error| (warn(&error.to_string()), 1).1, |()| 0)
}

/// Refuses, since threads and the tables that other modules hold would outlive the code. Only a stand-in may go.
pub fn unload() -> i32 {
    i32::from(!crate::repeated::is_unloading())
}

/// Gives the module its name, and this library the server's functions.
pub(crate) unsafe fn init(context: *mut RedisModuleCtx, name: &CStr, version: c_int) -> bool {
    unsafe { raw::Export_RedisModule_Init(context, name.as_ptr(), version, 1) == 0 }
}

fn register(host: &Host, arguments: i32, module: &'static Registration) -> Result<()> {
    if unsafe { raw::RedisModule_GetModuleUserACLString }.is_none() {
        return Err(Error::invalid("Mercator needs Redis 7.0.6 or later, or Valkey"));
    }
    if arguments > 0 {
        return Err(Error::invalid(format!(
            "there are no load arguments: use settings, as in `{}.name value`",
            name()
        )));
    }
    crate::valkey::detect(host);
    crate::host::detect_cluster(host);
    // Having no data type, the modules are indifferent to how an RDB is read.
    let options = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
        | raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED
        | crate::valkey::options();
    // SAFETY: the context is that of the load, where these calls belong.
    unsafe {
        api!(RedisModule_SetModuleOptions)(host.context(), options as c_int);
        if module.info.is_some() {
            api!(RedisModule_RegisterInfoFunc)(host.context(), Some(info));
        }
    }
    crate::command::register(host, &module.commands)?;
    crate::settings::register(host, module)?;
    module.exports.iter().try_for_each(|export| export.register(host))?;
    if module.on_key.is_some() {
        crate::valkey::register(host)?;
    }
    // The server does not take back a subscription when a load fails, so these come last.
    if module.filter.is_some() {
        crate::divert::register(host);
    }
    crate::bus::register(host);
    module.watch.iter().for_each(|&watch| host.watch(watch));
    DETACHED.store(unsafe { api!(RedisModule_GetDetachedThreadSafeContext)(host.context()) }, Relaxed);
    crate::repeated::await_first_turn(host);
    Ok(())
}

pub(crate) fn checked(status: c_int, what: &str) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::invalid(format!("the server refused {what}"))) }
}

unsafe extern "C" fn info(context: *mut RedisModuleInfoCtx, for_crash_report: c_int) {
    guard_event(|| {
        // SAFETY: INFO runs under the lock, and `context` is valid throughout.
        unsafe {
            let Some(report) = module().info.filter(|_| for_crash_report == 0) else { return Ok(()) };
            if api!(RedisModule_InfoAddSection)(context, c"".as_ptr()) != 0 {
                return Ok(());
            }
            for (field, value) in report(&Host::new(own_context()))? {
                let value: CString = one_line(&value.to_string());
                api!(RedisModule_InfoAddFieldCString)(context, one_line(&field).as_ptr(), value.as_ptr());
            }
        }
        Ok(())
    });
}
