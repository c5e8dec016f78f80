//! Sends a client's command through one of the module's own, which can refuse it.

use std::mem::ManuallyDrop;

use redis_module::raw::{self, RedisModuleCommandFilterCtx};
use rx_model::Result;

use crate::guard::guard_event;
use crate::module::{module, own_context};
use crate::string::{self, Owned};
use crate::{Host, api};

type Wrapper = Option<&'static str>;

/// Sees every command when it arrives or is queued, except the module's own calls. Its host has no database.
#[derive(Clone, Copy)]
pub struct Diversion {
    /// Whether a command of this name is worth a closer look.
    pub may_apply: fn(&Host, &[u8]) -> bool,
    /// The name to put in front of the command and its arguments.
    pub wrapper: fn(&Host, &[&[u8]]) -> Result<Wrapper>,
}

pub(crate) fn register(host: &Host) {
    // SAFETY: the context is that of the load.
    unsafe {
        api!(RedisModule_RegisterCommandFilter)(host.context, Some(filter), raw::REDISMODULE_CMDFILTER_NOSELF as i32)
    };
}

unsafe extern "C" fn filter(command: *mut RedisModuleCommandFilterCtx) {
    guard_event(|| {
        if own_context().is_null() {
            return Ok(());
        }
        // SAFETY: a filter runs under the lock. The indexes are below the count, and the server takes over the name.
        unsafe {
            let host = Host::new(own_context());
            let argument = |index| string::bytes(api!(RedisModule_CommandFilterArgGet)(command, index));
            let name = argument(0);
            module().on_command.inspect(|hear| hear(&host, name));
            let Some(diversion) = module().divert.filter(|diversion| (diversion.may_apply)(&host, name)) else {
                return Ok(());
            };
            let arguments: Vec<&[u8]> = (0..api!(RedisModule_CommandFilterArgsCount)(command)).map(argument).collect();
            if let Some(wrapper) = (diversion.wrapper)(&host, &arguments)? {
                api!(RedisModule_CommandFilterArgInsert)(
                    command,
                    0,
                    ManuallyDrop::new(Owned::new(wrapper.as_bytes())).0,
                );
            }
        }
        Ok(())
    });
}
