//! Values under dense ids.

use std::ops::{Index, IndexMut};

use roaring::RoaringBitmap;

use crate::pages::Pages;

/// The lowest free id is used first, so the ids stay dense and memory returns when the values go.
#[derive(Clone, Default)]
pub struct Slab<T> {
    slots: Pages<T>,
    free: RoaringBitmap,
}

impl<T: Clone + Default> Slab<T> {
    /// A number above every id in use.
    pub fn bound(&self) -> u32 {
        self.slots.len() as u32
    }

    pub fn ids(&self) -> impl Iterator<Item = u32> {
        (0..self.bound()).filter(|id| !self.free.contains(*id))
    }

    pub fn insert(&mut self, value: T) -> u32 {
        let id = self.free.min().unwrap_or(self.bound());
        if !self.free.remove(id) {
            self.slots.resize(id as usize + 1);
        }
        self[id] = value;
        id
    }

    pub fn remove(&mut self, id: u32) -> T {
        self.free.insert(id);
        let (value, mut bound) = (std::mem::take(&mut self[id]), self.bound());
        while bound > 0 && self.free.remove(bound - 1) {
            bound -= 1;
        }
        self.slots.resize(bound as usize);
        value
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.slots[id as usize]
    }
}

impl<T: Clone> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.slots[id as usize]
    }
}
