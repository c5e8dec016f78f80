//! Scans of a database, a little at a time.

use std::ffi::c_void;

use redis_module::raw::{RedisModuleCtx, RedisModuleKey, RedisModuleScanCursor, RedisModuleString};
use rx_model::search::KeyList;

use crate::guard::guard_event;
use crate::{Host, api, string};

/// A place in a scan of one database or one key. A scan sees all that is there from its start to its end, and may
/// see it twice.
pub struct Cursor(pub(crate) *mut RedisModuleScanCursor);

// SAFETY: it is a number in a block of the server's thread-safe allocator, and using it takes a host.
unsafe impl Send for Cursor {}

impl Default for Cursor {
    fn default() -> Self {
        // SAFETY: `Drop` frees it.
        Self(unsafe { api!(RedisModule_ScanCursorCreate)() })
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // SAFETY: the cursor is this value's own.
        unsafe { api!(RedisModule_ScanCursorDestroy)(self.0) }
    }
}

impl Cursor {
    /// The next few keys of the selected database, and whether there are more.
    pub fn keys(&self, host: &Host) -> (KeyList, bool) {
        const BUCKETS: usize = 64;
        unsafe extern "C" fn found(
            _: *mut RedisModuleCtx,
            name: *mut RedisModuleString,
            _: *mut RedisModuleKey,
            data: *mut c_void,
        ) {
            guard_event(|| unsafe {
                (*data.cast::<KeyList>()).push(string::bytes(name));
                Ok(())
            });
        }
        let mut keys = KeyList::default();
        // SAFETY: the context is valid, and `keys` outlives each call.
        let more = (0..BUCKETS).all(|_| unsafe {
            api!(RedisModule_Scan)(host.context(), self.0, Some(found), (&raw mut keys).cast()) != 0
        });
        (keys, more)
    }
}
