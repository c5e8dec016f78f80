//! The levels of a shallow tree of entries. Parts split when they are full, and join when they are thin.

use rx_base::pages::roomy_capacity;
use triomphe::Arc;

use super::Entry;

const WIDEST: usize = 256;

/// Entries in order. `is_before` holds for those that stand before the entry in question.
pub trait Run: Default {
    /// The number of its entries or parts.
    fn width(&self) -> usize;

    fn last_entry(&self) -> Entry;

    fn add(&mut self, entry: Entry, is_before: &impl Fn(&Entry) -> bool);

    fn take_out(&mut self, entry: Entry, is_before: &impl Fn(&Entry) -> bool);

    fn split_off_half(&mut self) -> Self;

    fn join(&mut self, next: Self);
}

/// The lowest level. Snapshots share a chunk until it changes.
pub type Chunk = Arc<Vec<Entry>>;

impl Run for Chunk {
    fn width(&self) -> usize {
        self.len()
    }

    fn last_entry(&self) -> Entry {
        self[self.len() - 1]
    }

    fn add(&mut self, entry: Entry, is_before: &impl Fn(&Entry) -> bool) {
        let entries = Arc::make_mut(self);
        if entries.len() == entries.capacity() {
            entries.reserve_exact(roomy_capacity(entries.len() + 8, size_of::<Entry>()) - entries.len());
        }
        // These loads overlap, where those of the search would wait for each other.
        std::hint::black_box(entries.iter().step_by(5).fold(0, |all, entry| all ^ entry.id));
        entries.insert(entries.partition_point(is_before), entry);
    }

    fn take_out(&mut self, entry: Entry, is_before: &impl Fn(&Entry) -> bool) {
        let entries = Arc::make_mut(self);
        assert_eq!(entries.remove(entries.partition_point(is_before)), entry, "an entry is not in its place");
        if entries.capacity() > 2 * entries.len() + WIDEST / 8 {
            entries.shrink_to_fit();
        }
    }

    fn split_off_half(&mut self) -> Self {
        let entries = Arc::make_mut(self);
        let upper = entries.split_off(WIDEST / 2);
        entries.shrink_to_fit();
        Arc::new(upper)
    }

    fn join(&mut self, next: Self) {
        Arc::make_mut(self).extend_from_slice(&next);
    }
}

#[derive(Clone, Default)]
pub struct Level<Part> {
    /// None is empty.
    parts: Vec<Part>,
    /// The last entry of each part, side by side for the search.
    lasts: Vec<Entry>,
}

impl<Part> Level<Part> {
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// The first part with an entry that is not before.
    pub fn seek(&self, is_before: &impl Fn(&Entry) -> bool) -> usize {
        self.lasts.partition_point(is_before)
    }
}

impl<Part: Run> Run for Level<Part> {
    fn width(&self) -> usize {
        self.parts.len()
    }

    fn last_entry(&self) -> Entry {
        self.lasts[self.lasts.len() - 1]
    }

    fn add(&mut self, entry: Entry, is_before: &impl Fn(&Entry) -> bool) {
        let mut at = self.seek(is_before);
        // Rising entries leave their parts full.
        if at == self.parts.len() && self.parts.last().is_some_and(|last| last.width() < WIDEST) {
            at -= 1;
        } else if at == self.parts.len() {
            self.parts.push(Part::default());
            self.lasts.push(entry);
        }
        self.parts[at].add(entry, is_before);
        if self.parts[at].width() > WIDEST {
            let upper = self.parts[at].split_off_half();
            self.lasts.insert(at + 1, upper.last_entry());
            self.parts.insert(at + 1, upper);
        }
        self.lasts[at] = self.parts[at].last_entry();
    }

    fn take_out(&mut self, entry: Entry, is_before: &impl Fn(&Entry) -> bool) {
        let at = self.seek(is_before);
        self.parts[at].take_out(entry, is_before);
        let width = self.parts[at].width();
        if width == 0 {
            self.parts.remove(at);
            self.lasts.remove(at);
        } else if self.parts.get(at + 1).is_some_and(|next| width + next.width() <= WIDEST / 2) {
            let next = self.parts.remove(at + 1);
            self.parts[at].join(next);
            self.lasts.remove(at);
        } else {
            self.lasts[at] = self.parts[at].last_entry();
        }
    }

    fn split_off_half(&mut self) -> Self {
        Self { parts: self.parts.split_off(WIDEST / 2), lasts: self.lasts.split_off(WIDEST / 2) }
    }

    fn join(&mut self, next: Self) {
        self.parts.extend(next.parts);
        self.lasts.extend(next.lasts);
    }
}
