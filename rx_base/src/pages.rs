//! An array whose clones are snapshots.
//!
//! The items lie in pages behind `Arc`. A clone shares all pages, and a write copies the one page that it touches if
//! that is shared. So another thread can read a clone at leisure while the original changes. Growing never moves the
//! whole array either.

use std::ops::{Index, IndexMut};

use triomphe::Arc;

/// The items in a page. A clone takes time for each page, and the first write to a page for each item.
const PAGE: usize = 512;

/// All pages but the last are full. The last may have room beyond the length, which holds default values.
#[derive(Clone)]
pub struct Pages<T> {
    pages: Vec<Arc<[T]>>,
    length: usize,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), length: 0 }
    }
}

impl<T> Pages<T> {
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The items in runs, with default ones behind the last.
    pub fn slices(&self) -> impl Iterator<Item = &[T]> {
        self.pages.iter().map(|page| &page[..])
    }
}

impl<T: Clone + Default> Pages<T> {
    /// New items are the default. Those that are cut off must have been reset to it.
    #[inline]
    pub fn resize(&mut self, length: usize) {
        let room = self.pages.last().map_or(0, |last| (self.pages.len() - 1) * PAGE + last.len());
        self.length = length;
        // A spare page keeps a length at the boundary from making and freeing one on every write.
        if length > room || room - length > 2 * PAGE || length == 0 {
            self.fit_pages();
        }
    }

    #[cold]
    fn fit_pages(&mut self) {
        // A small array has one small page.
        let (count, size) = (self.length.div_ceil(PAGE), self.length.next_power_of_two().clamp(4, PAGE));
        self.pages.truncate(count);
        if let Some(first) = self.pages.first_mut().filter(|first| first.len() < size) {
            let items = unshared(first).iter_mut().map(std::mem::take);
            *first = items.chain(std::iter::repeat_with(T::default)).take(size).collect();
        }
        self.pages.resize_with(count, || std::iter::repeat_with(T::default).take(size).collect());
        if count < self.pages.capacity() / 4 || count == 0 {
            self.pages.shrink_to_fit();
        }
    }
}

/// Room for at least so many items that fills a block of the server's allocator, which has four sizes for each doubling.
pub fn roomy_capacity(items: usize, item_bytes: usize) -> usize {
    let bytes = items * item_bytes;
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(32)) / item_bytes
}

/// Copies the page first if a clone has it too.
#[inline]
pub fn unshared<T: Clone>(page: &mut Arc<[T]>) -> &mut [T] {
    #[cold]
    fn copy<T: Clone>(page: &mut Arc<[T]>) {
        *page = page.iter().cloned().collect();
    }
    if !page.is_unique() {
        copy(page);
    }
    Arc::get_mut(page).expect("the page has no other owner")
}

impl<T> Index<usize> for Pages<T> {
    type Output = T;

    #[inline]
    fn index(&self, at: usize) -> &T {
        &self.pages[at / PAGE][at % PAGE]
    }
}

impl<T: Clone> IndexMut<usize> for Pages<T> {
    #[inline]
    fn index_mut(&mut self, at: usize) -> &mut T {
        &mut unshared(&mut self.pages[at / PAGE])[at % PAGE]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_keeps_its_items_while_the_original_grows_changes_and_shrinks() {
        let (mut rng, mut pages, mut plain) = (fastrand::Rng::with_seed(1), Pages::<u32>::default(), Vec::new());
        let mut snapshots = Vec::new();
        for _ in 0..300 {
            let length = rng.usize(..5 * PAGE) >> rng.usize(..12);
            (length..plain.len()).for_each(|at| pages[at] = 0);
            pages.resize(length);
            plain.resize(length, 0);
            for at in (0..length).step_by(rng.usize(1..700)) {
                plain[at] = rng.u32(..);
                pages[at] = plain[at];
            }
            snapshots.push((pages.clone(), plain.clone()));
        }
        for (pages, plain) in snapshots {
            assert!((0..pages.len()).map(|at| pages[at]).eq(plain));
        }
    }
}
