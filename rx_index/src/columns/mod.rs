//! Structures with something for each key, which are made only once queries have needed them.
//!
//! A query that finds none does without, and notes what that has cost it. When such *debts* reach the price of making one,
//! the index's own thread fills it in slices, and from then on every write keeps it up. So no query waits for one, and
//! none is made that would not pay.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use parking_lot::Mutex;

/// The most that one shelf keeps, and the most whose debts it counts.
const MOST: usize = 48;
/// One that no query has used for so many seconds makes room for another.
const IDLE_SECONDS: u64 = 60;

fn seconds() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs()
}

#[derive(Clone)]
pub struct Kept<What, Data> {
    pub what: What,
    pub data: Data,
    /// While it is being filled, the first key that it lacks.
    pub unfilled: Option<u32>,
    last_used: Arc<AtomicU64>,
}

/// What queries tell the index's thread. They read snapshots, which all share this.
struct Wishes<What> {
    /// The oldest first.
    debts: Mutex<Vec<(What, u64)>>,
    due: Mutex<Vec<What>>,
    has_due: AtomicBool,
    must_shed: AtomicBool,
}

#[derive(Clone)]
pub struct Shelf<What, Data> {
    pub kept: Vec<Kept<What, Data>>,
    wishes: Arc<Wishes<What>>,
}

impl<What, Data> Default for Shelf<What, Data> {
    fn default() -> Self {
        let (debts, due, has_due, must_shed) = Default::default();
        Self { kept: Vec::new(), wishes: Arc::new(Wishes { debts, due, has_due, must_shed }) }
    }
}

impl<What: Clone + PartialEq, Data: Default> Shelf<What, Data> {
    /// None unless it is whole.
    pub fn find(&self, is_wanted: impl Fn(&What) -> bool) -> Option<&Data> {
        let kept = self.kept.iter().find(|kept| is_wanted(&kept.what)).filter(|kept| kept.unfilled.is_none())?;
        kept.last_used.store(seconds(), Relaxed);
        Some(&kept.data)
    }

    /// Notes that a query has had to look at `missed` keys one by one. `price` is in the same unit.
    pub fn miss(&self, what: What, missed: u64, price: u64) {
        let mut debts = self.wishes.debts.lock();
        let earlier = debts.iter().position(|(known, _)| *known == what).map_or(0, |at| debts.remove(at).1);
        if earlier + missed >= price {
            self.wishes.due.lock().push(what);
            self.wishes.has_due.store(true, Relaxed);
        } else {
            debts.push((what, earlier + missed));
        }
        if debts.len() > MOST {
            debts.remove(0);
        }
    }

    /// Asks that all be dropped, since memory is short.
    pub fn shed(&self) {
        self.wishes.must_shed.store(true, Relaxed);
    }

    pub fn has_work(&self) -> bool {
        let Wishes { has_due, must_shed, .. } = &*self.wishes;
        has_due.load(Relaxed) || must_shed.load(Relaxed) || self.kept.iter().any(|kept| kept.unfilled.is_some())
    }

    /// Adds those that are due, still to be filled, as far as there is room.
    pub fn grant(&mut self) {
        self.wishes.has_due.store(false, Relaxed);
        let (due, now) = (std::mem::take(&mut *self.wishes.due.lock()), seconds());
        if self.wishes.must_shed.swap(false, Relaxed) {
            return self.kept = Vec::new();
        }
        for what in due {
            if self.kept.len() == MOST {
                self.kept.retain(|kept| kept.last_used.load(Relaxed) + IDLE_SECONDS > now);
            }
            if self.kept.len() < MOST && self.kept.iter().all(|kept| kept.what != what) {
                let last_used = Arc::new(now.into());
                self.kept.push(Kept { what, data: Data::default(), unfilled: Some(0), last_used });
            }
        }
    }
}
