//! Values under dense ids.

use std::ops::{Index, IndexMut};

use roaring::RoaringBitmap;

/// The lowest free id is used first, so the ids stay dense and memory returns when the values go.
#[derive(Default)]
pub struct Slab<T> {
    slots: Vec<T>,
    free: RoaringBitmap,
}

/// Makes `slots` this long, with little to spare. Doubling would leave up to half of the largest allocations unused.
pub fn fit<T: Default>(slots: &mut Vec<T>, length: usize) {
    if length > slots.capacity() {
        slots.reserve_exact(length - slots.len() + length / 16 + 4);
    }
    slots.resize_with(length, T::default);
    if length < slots.capacity() / 4 {
        slots.shrink_to(2 * length);
    }
}

impl<T: Default> Slab<T> {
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
            fit(&mut self.slots, id as usize + 1);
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
        fit(&mut self.slots, bound as usize);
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

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.slots[id as usize]
    }
}
