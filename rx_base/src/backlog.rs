//! Bounds a queue of batches by their bytes. Queries pass through the same queues and take no room.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[derive(Default)]
pub struct Backlog {
    bytes: Mutex<usize>,
    freed: Condvar,
}

/// Room in the queue, which is free again when this is dropped.
pub struct Room(Arc<Backlog>, usize);

impl Backlog {
    /// A batch is let in while less than this waits. It is also what a query may have to wait behind.
    pub const CAPACITY: usize = 4 << 20;

    fn lock(&self) -> MutexGuard<'_, usize> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn bytes(&self) -> usize {
        *self.lock()
    }

    /// Waits for room, but no longer than `patience`.
    pub fn reserve(self: &Arc<Self>, bytes: usize, patience: Duration) -> Option<Room> {
        let waited = self.freed.wait_timeout_while(self.lock(), patience, |queued| *queued >= Self::CAPACITY);
        let (mut queued, _) = waited.unwrap_or_else(PoisonError::into_inner);
        (*queued < Self::CAPACITY).then(|| {
            *queued += bytes;
            Room(self.clone(), bytes)
        })
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        *self.0.lock() -= self.1;
        self.0.freed.notify_one();
    }
}
