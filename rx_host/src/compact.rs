//! Reads a short string and leaves it as compact as it is.
//!
//! The server packs a number or a short text into the object that it has anyway. The API's one way to read a string,
//! `StringDMA`, unpacks it for good, which makes a counter take twice the memory. A command would count as a hit and as
//! a use of the key. So on the servers whose handles are known to begin as [`Head`] does, the value is taken from the
//! handle, and the API makes a copy of it.

use std::ffi::c_void;
use std::ptr::null_mut;

use redis_module::raw::{RedisModuleKey, RedisModuleString};

use crate::api;
use crate::string::Owned;

/// No server packs a longer string.
pub(crate) const LONGEST: usize = 128;

/// The same from Redis 7.0 to 8, and up to Valkey 9.
#[repr(C)]
struct Head {
    context: *mut c_void,
    db: *mut c_void,
    name: *const RedisModuleString,
    value: *const RedisModuleString,
}

/// `handle` must be open on a string. Gives none on a newer server.
pub(crate) unsafe fn copy(handle: *mut RedisModuleKey) -> Option<Owned> {
    // SAFETY: a handle is larger than its head, and the name shows that the fields lie where they should.
    unsafe {
        let first_unknown = if crate::valkey::is_valkey() { 0x0a_00_00 } else { 0x09_00_00 };
        let head = (api!(RedisModule_GetServerVersion)() < first_unknown).then(|| handle.cast::<Head>().read())?;
        if head.name != api!(RedisModule_GetKeyNameFromModuleKey)(handle) {
            return None;
        }
        let copy = Owned::adopt(api!(RedisModule_CreateStringFromString)(null_mut(), head.value))?;
        // This spells out a number.
        (api!(RedisModule_StringAppendBuffer)(null_mut(), copy.0, c"".as_ptr(), 0) == 0).then_some(copy)
    }
}
