//! Settings, which are ordinary server configuration.

use std::ffi::{CStr, c_char, c_int, c_longlong, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use bstr::BString;
use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};
use rx_base::{Error, Result, guard};

use crate::guard::guard_event;
use crate::module::{checked, module};
use crate::string::{self, Owned};
use crate::{Event, Host, Registration, api};

pub struct NumberSetting {
    name: &'static CStr,
    default: u64,
    max: u64,
    flags: u32,
    value: AtomicU64,
}

impl NumberSetting {
    /// A setting from 1 to `max`, or from 0 if that is its default.
    pub const fn new(name: &'static CStr, default: u64, max: u64) -> Self {
        Self { name, default, max, flags: 0, value: AtomicU64::new(default) }
    }

    /// A size, which may be given with a unit such as `mb`.
    pub const fn bytes(name: &'static CStr, default: u64, max: u64) -> Self {
        Self { flags: raw::REDISMODULE_CONFIG_MEMORY, ..Self::new(name, default, max) }
    }

    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }

    /// The error for `what` having passed this limit.
    pub fn exceeded(&self, what: &str) -> Error {
        Error::limit(what, self.get(), &format!("{}.{}", crate::module::name(), self.name.to_string_lossy()))
    }

    pub fn check(&self, size: usize, what: &str) -> Result<()> {
        if size as u64 > self.get() { Err(self.exceeded(what)) } else { Ok(()) }
    }
}

/// A setting whose default is empty.
pub struct TextSetting {
    name: &'static CStr,
    flags: u32,
    get: fn() -> BString,
    set: fn(&[u8]) -> Result<()>,
    /// The server borrows what the getter returns, so the last one stays here.
    shown: AtomicPtr<RedisModuleString>,
}

impl TextSetting {
    pub const fn new(name: &'static CStr, get: fn() -> BString, set: fn(&[u8]) -> Result<()>) -> Self {
        Self { name, flags: 0, get, set, shown: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// Keeps the value out of SLOWLOG and MONITOR.
    pub const fn sensitive(mut self) -> Self {
        self.flags |= raw::REDISMODULE_CONFIG_SENSITIVE;
        self
    }

    /// Keeps the setting out of `CONFIG GET pattern`.
    pub const fn hidden(mut self) -> Self {
        self.flags |= raw::REDISMODULE_CONFIG_HIDDEN;
        self
    }
}

// SAFETY, for the rest of this file: each callback gets back the static that it was registered with, and runs under
// the server's lock.
pub(crate) fn register(host: &Host, module: &'static Registration) -> Result<()> {
    for &setting in module.numbers {
        let (name, data) = (setting.name.as_ptr(), std::ptr::from_ref(setting).cast_mut().cast());
        let (default, max) = (setting.default as i64, setting.max as i64);
        let status = unsafe {
            api!(RedisModule_RegisterNumericConfig)(
                host.context(),
                name,
                default,
                setting.flags,
                default.min(1),
                max,
                Some(get_number),
                Some(set_number),
                Some(apply),
                data,
            )
        };
        checked(status, "a setting")?;
    }
    for &setting in module.texts {
        let (name, data) = (setting.name.as_ptr(), std::ptr::from_ref(setting).cast_mut().cast());
        let status = unsafe {
            api!(RedisModule_RegisterStringConfig)(
                host.context(),
                name,
                c"".as_ptr(),
                setting.flags,
                Some(get_text),
                Some(set_text),
                Some(apply),
                data,
            )
        };
        checked(status, "a setting")?;
    }
    checked(unsafe { api!(RedisModule_LoadConfigs)(host.context()) }, "the value of a setting")
}

unsafe extern "C" fn get_number(_: *const c_char, data: *mut c_void) -> c_longlong {
    unsafe { &*data.cast::<NumberSetting>() }.get() as c_longlong
}

unsafe extern "C" fn set_number(
    _: *const c_char,
    value: c_longlong,
    data: *mut c_void,
    _: *mut *mut RedisModuleString,
) -> c_int {
    unsafe { &*data.cast::<NumberSetting>() }.value.store(value as u64, Relaxed);
    0
}

unsafe extern "C" fn get_text(_: *const c_char, data: *mut c_void) -> *mut RedisModuleString {
    let setting = unsafe { &*data.cast::<TextSetting>() };
    guard_event(|| {
        let shown = std::mem::ManuallyDrop::new(Owned::new(&(setting.get)()));
        drop(unsafe { Owned::adopt(setting.shown.swap(shown.0, Relaxed)) });
        Ok(())
    });
    setting.shown.load(Relaxed)
}

unsafe extern "C" fn set_text(
    _: *const c_char,
    value: *mut RedisModuleString,
    data: *mut c_void,
    problem: *mut *mut RedisModuleString,
) -> c_int {
    let setting = unsafe { &*data.cast::<TextSetting>() };
    let Err(error) = guard(|| (setting.set)(unsafe { string::bytes(value) })) else { return 0 };
    // The server frees the message.
    unsafe { *problem = std::mem::ManuallyDrop::new(Owned::new(error.problem().as_bytes())).0 };
    1
}

unsafe extern "C" fn apply(context: *mut RedisModuleCtx, _: *mut c_void, _: *mut *mut RedisModuleString) -> c_int {
    guard_event(|| (module().on_event)(&unsafe { Host::new(context) }, Event::Configured));
    0
}
