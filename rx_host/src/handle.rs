//! The one key handle that a module has open.
//!
//! A handle points at its key's value, and almost any call into the server can free that value: a command may delete
//! it, and opening a key may expire it. So the handle is closed before every such call, and a [`Key`](crate::Key) that
//! is used again opens a new one. While the bytes of a value are lent to a closure the handle cannot be closed, and
//! such a call panics instead, as a second borrow of a `RefCell` would.
//!
//! The statics are only touched under the server's lock.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use redis_module::raw::RedisModuleKey;

use crate::string::Owned;
use crate::{Host, api};

static OPEN: AtomicPtr<RedisModuleKey> = AtomicPtr::new(null_mut());
/// Counts the closings, so that a ticket is good only for the handle that it came with.
static SERIAL: AtomicU64 = AtomicU64::new(0);
static IS_LENT: AtomicBool = AtomicBool::new(false);

/// A claim to the open handle.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(u64);

impl Ticket {
    /// The handle, unless it has been closed since.
    #[inline]
    pub fn handle(self) -> Option<*mut RedisModuleKey> {
        assert_is_not_lent();
        (self.0 == SERIAL.load(Relaxed)).then(|| OPEN.load(Relaxed))
    }

    pub fn give_up(self, host: &Host) {
        if self.0 == SERIAL.load(Relaxed) {
            close(host);
        }
    }
}

#[inline]
fn assert_is_not_lent() {
    assert!(!IS_LENT.load(Relaxed), "the server was called while a key's bytes were lent out");
}

/// Opens a key of the selected database in place of the one that was open. A key that is not there gives no ticket.
pub(crate) fn open(host: &Host, name: &Owned, mode: u32) -> Option<(Ticket, *mut RedisModuleKey)> {
    close(host);
    // SAFETY: the context is valid, and its host closes the handle when it is dropped.
    let handle = unsafe { api!(RedisModule_OpenKey)(host.context(), name.0, mode as c_int) };
    OPEN.store(handle, Relaxed);
    (!handle.is_null()).then(|| (Ticket(SERIAL.load(Relaxed)), handle))
}

/// Comes before anything that lets the server or another module run.
#[inline]
pub(crate) fn close(_: &Host) {
    let handle = OPEN.load(Relaxed);
    if !handle.is_null() {
        assert_is_not_lent();
        OPEN.store(null_mut(), Relaxed);
        SERIAL.store(SERIAL.load(Relaxed) + 1, Relaxed);
        // SAFETY: the handle is open, and nothing has run that could have freed its value.
        unsafe { api!(RedisModule_CloseKey)(handle) }
    }
}

/// Runs `work`, which holds bytes of the open key's value.
pub(crate) fn lending<T>(work: impl FnOnce() -> T) -> T {
    struct Loan;
    impl Drop for Loan {
        fn drop(&mut self) {
            IS_LENT.store(false, Relaxed);
        }
    }
    IS_LENT.store(true, Relaxed);
    let _loan = Loan;
    work()
}
