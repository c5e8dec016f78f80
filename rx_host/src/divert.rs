//! The command filter: it sees a command when it arrives or is queued, and may send it through one of the module's own.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use redis_module::raw::{self, RedisModuleCommandFilterCtx, RedisModuleString};
use rx_base::Result;

use crate::guard::guard_event;
use crate::module::{module, own_context};
use crate::string::{self, Owned};
use crate::{Host, api};

/// Gives the name of a command to put in front, if any. It does not see the module's own calls.
///
/// Its host has no database. It must neither write nor open a key: the server is about to evict, and fails an
/// assertion if a change, such as an expiry, still waits to be replicated then.
pub type Filter = fn(&Host, &Incoming) -> Result<Option<&'static str>>;

/// A command that the server has not looked at yet.
pub struct Incoming(*mut RedisModuleCommandFilterCtx);

// SAFETY, for each call in this block: an `Incoming` is lent only during the filter, and indexes are below the count.
impl Incoming {
    fn strings(&self) -> impl Iterator<Item = *mut RedisModuleString> {
        let count = unsafe { api!(RedisModule_CommandFilterArgsCount)(self.0) };
        (0..count).map(|index| unsafe { api!(RedisModule_CommandFilterArgGet)(self.0, index) })
    }

    pub fn name(&self) -> &[u8] {
        unsafe { string::bytes(api!(RedisModule_CommandFilterArgGet)(self.0, 0)) }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name().eq_ignore_ascii_case(name.as_bytes())
    }

    /// The name and then the arguments.
    pub fn words(&self) -> Vec<&[u8]> {
        self.strings().map(|word| unsafe { string::bytes(word) }).collect()
    }

    /// Redis 7.0 does not tell.
    pub fn client_id(&self) -> Option<u64> {
        unsafe { raw::RedisModule_CommandFilterGetClientId.map(|id| id(self.0)) }
    }

    /// False for the call of a script or a module, where the server tells.
    pub fn is_from_a_connection(&self) -> bool {
        self.client_id().is_none_or(|id| unsafe { api!(RedisModule_GetClientInfoById)(null_mut(), id) } == 0)
    }
}

impl Host {
    /// The places of a command's keys among its `words`, by the server's own table. An unknown command has none, and
    /// neither has one with a wrong number of arguments.
    pub fn places_of_keys(&self, words: &[&[u8]]) -> Vec<usize> {
        let (mut argv, mut count): (Vec<Owned>, c_int) = (words.iter().map(|word| Owned::new(word)).collect(), 0);
        if argv.is_empty() {
            return Vec::new();
        }
        // SAFETY: the array has that many strings. The server gives `count` numbers for the caller to free, or none.
        unsafe {
            let found = api!(RedisModule_GetCommandKeys)(
                self.context(),
                argv.as_mut_ptr().cast(),
                argv.len() as c_int,
                &mut count,
            );
            let places =
                (0..count as usize).take_while(|_| !found.is_null()).map(|at| *found.add(at) as usize).collect();
            api!(RedisModule_Free)(found.cast());
            places
        }
    }
}

pub(crate) fn register(host: &Host) {
    // SAFETY: the context is that of the load.
    unsafe {
        api!(RedisModule_RegisterCommandFilter)(host.context(), Some(filter), raw::REDISMODULE_CMDFILTER_NOSELF as i32)
    };
}

unsafe extern "C" fn filter(command: *mut RedisModuleCommandFilterCtx) {
    guard_event(|| {
        let Some(filter) = module().filter.filter(|_| !own_context().is_null()) else { return Ok(()) };
        // SAFETY: a filter runs under the lock, and the server takes over the name.
        unsafe {
            if let Some(wrapper) = filter(&Host::new(own_context()), &Incoming(command))? {
                let name = ManuallyDrop::new(Owned::new(wrapper.as_bytes()));
                api!(RedisModule_CommandFilterArgInsert)(command, 0, name.0);
            }
        }
        Ok(())
    });
}
