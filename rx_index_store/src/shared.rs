//! One data server's index, as the store's threads share it.
//!
//! Only the store's thread changes it. A question reads a [`Snapshot`]. While one is out, a change first copies the pages
//! that it touches, so neither waits for the other. Copying costs more than a short wait, though, so a change gives the
//! readers a moment to finish.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use rx_base::backlog::Backlog;
use rx_base::{Result, Stop, guard};
use rx_index::{Source, Upkeep};
use rx_model::protocol::StoreStatus;

/// How long a change waits for readers, as long as the writers behind it are in no danger of waiting too.
const PATIENCE: Duration = Duration::from_millis(20);

/// How long batches and questions may have to wait while columns are made.
const TENDING: Duration = Duration::from_millis(1);

/// The index as it was at one moment.
pub type Snapshot = Arc<Source>;

/// A question that is under way, or one that a snapshot is kept for.
#[derive(Default)]
pub struct Ticket {
    pub withdrawn: Stop,
    pub pinned: Option<Snapshot>,
}

#[derive(Default)]
pub struct Shared {
    source: Mutex<Snapshot>,
    /// The snapshots that changes have left behind. The store's thread frees them, since it keeps count of the memory.
    superseded: Mutex<Vec<Snapshot>>,
    /// The jobs for it that the store's thread has not done yet.
    pub queued: AtomicUsize,
    /// Whether one of them is to make columns.
    pub is_tending: AtomicBool,
    pub tickets: Mutex<HashMap<u64, Ticket>>,
    /// Raised to call off the batches and questions so far. Later ones get another signal.
    pub must_give_way: Mutex<Stop>,
    keys: AtomicU64,
    terms: AtomicU64,
    bytes: AtomicU64,
}

impl Shared {
    /// Only the store's thread can find the index unsettled, since that counts as a job that is [queued](Self::queued).
    pub fn snapshot(&self) -> Snapshot {
        let mut source = self.source.lock();
        if !source.is_settled() {
            self.alter(&mut source, |source| {
                source.settle();
                Ok(())
            });
        }
        source.clone()
    }

    /// For the main thread, which must not wait. The pool may give the store's thread a job at any moment.
    pub fn idle_snapshot(&self) -> Option<Snapshot> {
        (self.queued.load(Acquire) == 0).then(|| self.source.try_lock().map(|source| source.clone()))?
    }

    /// On the store's thread.
    pub fn settle(&self) {
        drop(self.snapshot());
    }

    pub fn is_settled(&self) -> bool {
        self.source.lock().is_settled()
    }

    pub fn status(&self, backlog: &Backlog) -> StoreStatus {
        let [keys, terms, index_memory] = [&self.keys, &self.terms, &self.bytes].map(|figure| figure.load(Relaxed));
        StoreStatus { keys, terms, memory: rx_host::allocated_bytes(), index_memory, backlog: backlog.bytes() as u64 }
    }

    /// Runs on the store's thread, which makes and frees all of an index and so can tell its size.
    fn counting(&self, work: impl FnOnce()) {
        let before = rx_host::allocated_by_thread();
        work();
        let growth = rx_host::allocated_by_thread().wrapping_sub(before);
        self.bytes.store(self.bytes.load(Relaxed).saturating_add_signed(growth as i64), Relaxed);
    }

    /// Puts another index in the place of this one.
    pub fn replace(&self, fresh: Source) {
        *self.source.lock() = Arc::new(fresh);
        self.superseded.lock().clear();
        [&self.keys, &self.terms, &self.bytes].into_iter().for_each(|figure| figure.store(0, Relaxed));
    }

    /// Applies a batch of the feed.
    pub fn apply(&self, batch: &[u8], backlog: &Backlog) {
        self.change(backlog, |source| source.apply(batch));
    }

    /// Works for a moment on the columns that queries have asked for, and says whether there is more to do.
    pub fn tend(&self, backlog: &Backlog) -> bool {
        self.change(backlog, |source| {
            source.tend(Instant::now() + TENDING);
            Ok(())
        });
        self.source.lock().needs_tending()
    }

    /// Takes in the piece of work that is `done`, which is freed here, and gives those that are due.
    pub fn exchange_upkeep(&self, done: Option<Upkeep>, backlog: &Backlog) -> Vec<Upkeep> {
        let mut due = Vec::new();
        if done.is_some() || self.source.lock().needs_upkeep() {
            self.change(backlog, |source| {
                done.into_iter().for_each(|done| source.finish_upkeep(&done));
                due = source.take_upkeep();
                Ok(())
            });
        }
        due
    }

    fn change(&self, backlog: &Backlog, change: impl FnOnce(&mut Source) -> Result<()>) {
        let (mut source, since) = (self.source.lock(), Instant::now());
        while Arc::strong_count(&source) > 1 && since.elapsed() < PATIENCE && backlog.bytes() < Backlog::CAPACITY / 4 {
            std::thread::sleep(Duration::from_micros(50));
        }
        if Arc::strong_count(&source) > 1 {
            self.superseded.lock().push(source.clone());
        }
        self.alter(&mut source, change);
    }

    fn alter(&self, source: &mut Snapshot, change: impl FnOnce(&mut Source) -> Result<()>) {
        self.counting(|| {
            if let Err(error) = guard(|| change(Arc::make_mut(source))) {
                *source = Arc::new(Source::failed(&error));
            }
        });
        let (keys, terms) = source.size();
        self.keys.store(keys, Relaxed);
        self.terms.store(terms, Relaxed);
    }

    /// Frees the snapshots that nobody reads any more, and says whether any is left.
    pub fn tidy_up(&self) -> bool {
        let mut superseded = self.superseded.lock();
        self.counting(|| superseded.retain(|snapshot| Arc::strong_count(snapshot) > 1));
        !superseded.is_empty()
    }
}
