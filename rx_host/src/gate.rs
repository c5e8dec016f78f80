//! Lets another thread read keys while the main thread stands by.
//!
//! The main thread opens a gate from within a callback, and does nothing until it has closed it. So the thread that has
//! entered is alone with the server, as one that holds the server's lock would be. Unlike with that lock, the main thread
//! says when and for how long, and closing waits for one read only.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use redis_module::raw::RedisModuleCtx;

use crate::{Host, handle, wake};

/// The main thread goes on when the other has not entered for about this long.
const LULL: Duration = Duration::from_micros(20);

#[derive(Default)]
enum State {
    #[default]
    Closed,
    Open(*mut RedisModuleCtx),
    /// It will not open again.
    Abandoned,
}

// SAFETY: the context is used only while the mutex is held, and while its own thread waits in `Gate::open`.
unsafe impl Send for State {}

/// One thread opens it, and one other enters.
#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
    /// Cleared before the state changes, so that a thread which enters again and again lets the mutex go.
    is_open: AtomicBool,
    is_wanted: AtomicBool,
    entries: AtomicU64,
}

impl Gate {
    /// Waits until the gate is open, and runs `work`, which must be short. Gives none if it has been abandoned.
    pub fn enter<T>(&self, work: impl FnOnce(&Host) -> T) -> Option<T> {
        let mut state = self.state.lock();
        let context = loop {
            match *state {
                State::Abandoned => return None,
                State::Open(context) if self.is_open.load(Relaxed) => break context,
                _ if !self.is_wanted.swap(true, Relaxed) => wake(),
                _ => self.changed.wait(&mut state),
            }
        };
        self.is_wanted.store(false, Relaxed);
        self.entries.store(self.entries.load(Relaxed) + 1, Relaxed);
        // SAFETY: the callback that the context belongs to cannot go on before this thread lets go of the mutex.
        Some(work(&unsafe { Host::new(context) }))
    }

    /// Gives up the rest of this opening, so that the next entry is at a later one.
    pub fn leave(&self) {
        self.is_open.store(false, Relaxed);
    }

    /// Whether the other thread waits to enter. Its coming has woken the event loop.
    pub fn is_wanted(&self) -> bool {
        self.is_wanted.load(Relaxed)
    }

    /// Lets the other thread in for as long as it keeps coming, but not past `until`.
    ///
    /// The caller must hold no borrow of a [`Locked`](crate::Locked) that the other thread will ask for.
    pub fn open(&self, host: &Host, until: Instant) {
        handle::close(host);
        self.is_open.store(true, Relaxed);
        self.set(State::Open(host.context()));
        loop {
            let entries = self.entries.load(Relaxed);
            std::thread::sleep(LULL);
            let is_idle = self.entries.load(Relaxed) == entries && !self.is_wanted();
            if is_idle || !self.is_open.load(Relaxed) || Instant::now() > until {
                break;
            }
        }
        self.is_open.store(false, Relaxed);
        *self.state.lock() = State::Closed;
        if self.is_wanted() {
            wake();
        }
    }

    /// Turns the other thread away, now and for good.
    pub fn abandon(&self) {
        self.set(State::Abandoned);
    }

    fn set(&self, state: State) {
        *self.state.lock() = state;
        self.changed.notify_one();
    }
}
