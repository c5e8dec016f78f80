//! Dense ids for byte strings: keys, terms, fields, values and labels.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};

use foldhash::quality::RandomState;
use hashbrown::HashTable;
use roaring::RoaringBitmap;
use smallvec::SmallVec;

/// Gives each name an id and a `T`. A name keeps its id until it is removed, and the lowest free id is
/// used first, so the ids stay dense and memory returns when the names go.
#[derive(Default)]
pub struct Names<T> {
    slots: Vec<(SmallVec<[u8; 16]>, T)>,
    /// Each id stands beside its hash, so that growing the table reads no name.
    table: HashTable<(u32, u32)>,
    free: RoaringBitmap,
    hasher: RandomState,
}

/// Fills both ends of the word, since the table takes its bucket from the low bits and its tag from the high.
pub fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl<T: Default> Names<T> {
    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// A number above every id in use.
    pub fn bound(&self) -> u32 {
        self.slots.len() as u32
    }

    pub fn name(&self, id: u32) -> &[u8] {
        &self.slots[id as usize].0
    }

    pub fn ids(&self) -> impl Iterator<Item = u32> {
        (0..self.bound()).filter(|id| !self.free.contains(*id))
    }

    pub fn hash(&self, name: &[u8]) -> u32 {
        self.hasher.hash_one(name) as u32
    }

    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.find_hashed(self.hash(name), name)
    }

    fn find_hashed(&self, hash: u32, name: &[u8]) -> Option<u32> {
        self.table.find(spread(hash), |&(other, id)| other == hash && self.name(id) == name).map(|&(_, id)| id)
    }

    /// The name's id, and whether it is new.
    pub fn intern(&mut self, name: &[u8]) -> (u32, bool) {
        let hash = self.hash(name);
        if let Some(id) = self.find_hashed(hash, name) {
            return (id, false);
        }
        let id = self.free.min().unwrap_or(self.bound());
        if self.free.remove(id) {
            self.slots[id as usize].0 = SmallVec::from_slice(name);
        } else {
            if self.slots.len() == self.slots.capacity() {
                // Doubling would leave up to half of the largest allocations unused.
                self.slots.reserve_exact(self.slots.len() / 4 + 8);
            }
            self.slots.push((SmallVec::from_slice(name), T::default()));
        }
        self.table.insert_unique(spread(hash), (hash, id), |&(hash, _)| spread(hash));
        (id, true)
    }

    pub fn remove(&mut self, id: u32) -> T {
        let (name, data) = std::mem::take(&mut self.slots[id as usize]);
        if let Ok(entry) = self.table.find_entry(spread(self.hash(&name)), |&(_, other)| other == id) {
            entry.remove();
        }
        self.free.insert(id);
        while !self.slots.is_empty() && self.free.remove(self.bound() - 1) {
            self.slots.pop();
        }
        if self.slots.len() < self.slots.capacity() / 4 {
            self.slots.shrink_to(self.slots.len() * 2);
        }
        if self.table.len() < self.table.capacity() / 8 {
            self.table.shrink_to(self.table.len() * 2, |&(hash, _)| spread(hash));
        }
        data
    }
}

impl<T> Index<u32> for Names<T> {
    type Output = T;

    fn index(&self, id: u32) -> &T {
        &self.slots[id as usize].1
    }
}

impl<T> IndexMut<u32> for Names<T> {
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.slots[id as usize].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_reused_and_memory_returns() {
        let mut names = Names::<u8>::default();
        for number in 0..10_000u32 {
            assert_eq!(names.intern(&number.to_be_bytes()), (number, true));
        }
        names.remove(7);
        assert_eq!(names.find(&7u32.to_be_bytes()), None);
        assert_eq!(names.intern(b""), (7, true));
        assert_eq!(names.intern(b""), (7, false));
        (0..10_000).for_each(|id| assert_eq!(names.remove(id), 0));
        assert!(names.is_empty() && names.slots.capacity() < 4 && names.table.capacity() < 8);
    }
}
