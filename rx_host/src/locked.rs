//! State that the server's lock protects.

use std::cell::{Cell, LazyCell, Ref, RefCell, RefMut};

use rx_base::{Error, Result};

use crate::Host;

/// A static that is reached only with a [`Host`]. It is no thread-local, because another module may write a key,
/// and so call Mercator, from a thread of its own that holds the lock.
pub struct Locked<T>(LazyCell<RefCell<T>>);

// SAFETY: a host proves that no other thread is inside, and the borrows end before the host does. So this is a mutex.
unsafe impl<T: Send> Sync for Locked<T> {}

impl<T: Default> Locked<T> {
    #[expect(clippy::new_without_default, reason = "only statics are made")]
    pub const fn new() -> Self {
        Self(LazyCell::new(RefCell::default))
    }

    pub fn read<'a>(&'a self, _: &'a Host) -> Result<Ref<'a, T>> {
        self.0.try_borrow().map_err(|_| reentered())
    }

    pub fn write<'a>(&'a self, _: &'a Host) -> Result<RefMut<'a, T>> {
        self.0.try_borrow_mut().map_err(|_| reentered())
    }
}

fn reentered() -> Error {
    Error::invalid(format!("{} was called from within its own work", crate::module::name()))
}

thread_local!(static IS_MAIN_THREAD: Cell<bool> = const { Cell::new(false) });

/// The server loads modules on its main thread.
pub(crate) fn note_main_thread() {
    IS_MAIN_THREAD.set(true);
}

impl Host {
    /// False while a thread of another module holds the server's lock.
    pub fn is_main_thread(&self) -> bool {
        IS_MAIN_THREAD.get()
    }
}

/// The same as [`Locked`], for state that must not change threads, such as an `Rc`. Other threads get an error.
pub struct MainThread<T>(Locked<T>);

// SAFETY: only one thread ever reaches the value.
unsafe impl<T> Sync for MainThread<T> {}

impl<T: Default> MainThread<T> {
    #[expect(clippy::new_without_default, reason = "only statics are made")]
    pub const fn new() -> Self {
        Self(Locked::new())
    }

    fn here(&self, host: &Host) -> Result<&Locked<T>> {
        let elsewhere = || Error::invalid("this cannot run on a thread of another module");
        host.is_main_thread().then_some(&self.0).ok_or_else(elsewhere)
    }

    pub fn read<'a>(&'a self, host: &'a Host) -> Result<Ref<'a, T>> {
        self.here(host)?.read(host)
    }

    pub fn write<'a>(&'a self, host: &'a Host) -> Result<RefMut<'a, T>> {
        self.here(host)?.write(host)
    }
}
