//! Lets a server start whose configuration loads a module twice.
//!
//! CONFIG REWRITE writes a `loadmodule` line for each module, also for one that an included file loads. A module that
//! refused the second load would stop the server from starting, and one that succeeds must register a name of its own.
//! So the second load registers an empty stand-in, which is unloaded on the first turn of the event loop. The next
//! CONFIG REWRITE then writes no further line.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use redis_module::raw::RedisModuleCtx;

use crate::guard::guard_event;
use crate::string::one_line;
use crate::{Calling, Host, api, module};

static STAND_INS: AtomicUsize = AtomicUsize::new(0);
static HAS_TURNED: AtomicBool = AtomicBool::new(false);
static IS_UNLOADING: AtomicBool = AtomicBool::new(false);

fn name(number: usize) -> String {
    format!("{}-again-{number}", module::name())
}

/// Says whether the load is accepted. A running server refuses a module that it has, as it would any other.
pub(crate) unsafe fn load(context: *mut RedisModuleCtx) -> bool {
    !HAS_TURNED.load(Relaxed) && unsafe { module::init(context, &one_line(&name(STAND_INS.fetch_add(1, Relaxed))), 0) }
}

pub(crate) fn is_unloading() -> bool {
    IS_UNLOADING.load(Relaxed)
}

pub(crate) fn await_first_turn(host: &Host) {
    unsafe extern "C" fn turned(context: *mut RedisModuleCtx, _: *mut c_void) {
        HAS_TURNED.store(true, Relaxed);
        IS_UNLOADING.store(true, Relaxed);
        guard_event(|| {
            // SAFETY: the server passes a context for this call.
            let host = unsafe { Host::new(context) };
            let unload = |number| host.call(Calling::Local, "MODULE", ["UNLOAD", &name(number)]).map(drop);
            (0..STAND_INS.load(Relaxed)).try_for_each(unload)
        });
        IS_UNLOADING.store(false, Relaxed);
    }
    // SAFETY: the context is that of the load, and the timer has no data.
    unsafe { api!(RedisModule_CreateTimer)(host.context(), 0, Some(turned), null_mut()) };
}
