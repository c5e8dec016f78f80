//! The links of the graph, in layers. One slot in sixteen of each layer is in the next too.
//!
//! Links only suggest where to look, and no answer depends on their being of one moment. So all snapshots share them, and
//! threads change them in place. A link may lead to a slot that a snapshot does not have, or has for another key.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, MutexGuard};
use rx_base::cache::prefetch;
use smallvec::SmallVec;

pub const MOST_LINKS: usize = 32;
pub const LAYERS: usize = 7;
const NONE: u32 = u32::MAX;
/// With the count of its owners, a page fills a block of 16 KiB.
const ROWS: usize = 127;
const LOCKS: usize = 256;

pub type Neighbours = SmallVec<[u32; MOST_LINKS + 4]>;
/// The links, and then [`NONE`].
type Row = [AtomicU32; MOST_LINKS];

struct Shared {
    /// Where walks begin: the slot in the highest layer.
    entry: AtomicU32,
    locks: [Mutex<()>; LOCKS],
}

#[derive(Clone)]
pub struct Links {
    layers: [Vec<Arc<[Row; ROWS]>>; LAYERS],
    shared: Arc<Shared>,
}

impl Default for Links {
    fn default() -> Self {
        let shared = Shared { entry: NONE.into(), locks: [const { Mutex::new(()) }; LOCKS] };
        Self { layers: Default::default(), shared: Arc::new(shared) }
    }
}

/// The highest layer that a slot is in. Which of sixteen rows goes up varies, since data may come in cycles.
pub fn height(slot: u32) -> usize {
    let goes_up = |layer: &usize| {
        let row = slot >> (4 * layer);
        row % 16 == (row / 16 + 1 + *layer as u32).wrapping_mul(0x9E37_79B1) >> 28
    };
    (0..LAYERS - 1).take_while(goes_up).count()
}

impl Links {
    pub fn resize(&mut self, slots: u32) {
        let page = || Arc::new([const { [const { AtomicU32::new(NONE) }; MOST_LINKS] }; ROWS]);
        for (layer, pages) in self.layers.iter_mut().enumerate() {
            pages.resize_with((slots as usize).div_ceil(ROWS << (4 * layer)), page);
        }
    }

    #[inline]
    fn row(&self, slot: u32, layer: usize) -> &Row {
        let row = (slot >> (4 * layer)) as usize;
        &self.layers[layer][row / ROWS][row % ROWS]
    }

    #[inline]
    pub fn of(&self, slot: u32, layer: usize) -> impl Iterator<Item = u32> {
        self.row(slot, layer).iter().map(|link| link.load(Relaxed)).take_while(|link| *link != NONE)
    }

    #[inline]
    pub fn prefetch(&self, slot: u32, layer: usize) {
        prefetch(self.row(slot, layer));
    }

    /// It is held from reading a slot's links until they are set.
    pub fn lock(&self, slot: u32) -> MutexGuard<'_, ()> {
        self.shared.locks[slot as usize % LOCKS].lock()
    }

    pub fn set(&self, slot: u32, layer: usize, links: &[u32]) {
        let all = links.iter().copied().chain([NONE]);
        self.row(slot, layer).iter().zip(all).for_each(|(link, to)| link.store(to, Relaxed));
    }

    pub fn entry(&self) -> Option<u32> {
        Some(self.shared.entry.load(Relaxed)).filter(|entry| *entry != NONE)
    }

    pub fn set_entry(&self, slot: Option<u32>) {
        self.shared.entry.store(slot.unwrap_or(NONE), Relaxed);
    }

    /// Makes the slot the entry if it is higher than that, and says whether the graph was empty.
    pub fn offer_entry(&self, slot: u32) -> bool {
        let higher = |entry| (entry == NONE || height(entry) < height(slot)).then_some(slot);
        self.shared.entry.fetch_update(Relaxed, Relaxed, higher) == Ok(NONE)
    }
}
