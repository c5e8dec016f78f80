//! The cluster slots in which the index has keys. A share that takes in all of them need not be tested key by key.

use foldhash::HashMap;
use rx_model::cluster::{Share, Slots};
use rx_model::layout::{Slot, slot};

#[derive(Clone, Default)]
pub struct Occupancy {
    counts: HashMap<Slot, u32>,
    slots: Slots,
}

impl Occupancy {
    pub fn add(&mut self, key: &[u8]) {
        let slot = slot(key);
        *self.counts.entry(slot).or_default() += 1;
        self.slots.insert(slot);
    }

    pub fn remove(&mut self, key: &[u8]) {
        let slot = slot(key);
        if *self.counts.entry(slot).and_modify(|count| *count -= 1).or_default() == 0 {
            self.counts.remove(&slot);
            self.slots.remove(slot);
        }
    }

    pub fn is_within(&self, share: &Share) -> bool {
        share.except.is_empty() && self.slots.is_subset(&share.slots)
    }
}
