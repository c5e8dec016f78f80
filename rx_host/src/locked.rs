//! State that the server's lock protects.

use std::cell::{LazyCell, Ref, RefCell, RefMut};

use rx_model::{Error, Result};

use crate::Host;

/// A static that is reached only with a [`Host`]. It is no thread-local, because another module may write a key,
/// and so call Mercator, from a thread of its own that holds the lock.
pub struct Locked<T>(LazyCell<RefCell<T>>);

// SAFETY: a host proves that no other thread is inside, and the borrows end before the host does. What is kept here
// may hold an `Rc`, whose clones cannot be sent to a thread that runs without the lock.
unsafe impl<T> Sync for Locked<T> {}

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
