//! Ids in the order of what they stand for, without a second copy of it.
//!
//! An entry holds its group and the first bytes of its sort key. Where those tie, the caller compares the rest.

use std::cmp::Ordering;

const CHUNK: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, packed(4))]
pub struct Entry {
    head: u64,
    pub id: u32,
}

/// The group in as few bytes as keep the groups in order, and as much of `start` as fits behind it.
fn head(group: u32, start: u64) -> u64 {
    match u64::from(group) {
        group @ ..0xFE => group << 56 | start >> 8,
        group @ ..0x1_0000 => 0xFE << 56 | group << 40 | start >> 24,
        group => 0xFF << 56 | group << 24 | start >> 40,
    }
}

impl Entry {
    pub fn new(group: u32, start: u64, id: u32) -> Self {
        Self { head: head(group, start), id }
    }
}

/// The first bytes of `text`, as a number that sorts as they do.
pub fn start_of(text: &[u8]) -> u64 {
    let mut start = [0; 8];
    let length = text.len().min(8);
    start[..length].copy_from_slice(&text[..length]);
    u64::from_be_bytes(start)
}

/// A chunk, and a place in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(usize, usize);

#[derive(Default)]
pub struct Sorted {
    /// None is empty.
    chunks: Vec<Vec<Entry>>,
    /// The last entry of each chunk, side by side for the search.
    lasts: Vec<Entry>,
}

impl Sorted {
    /// The first entry that is not before `group` and `start`. Among ties, `is_before` decides by the id.
    pub fn seek(&self, group: u32, start: u64, is_before: impl Fn(u32) -> bool) -> Position {
        self.seek_head(head(group, start), is_before)
    }

    fn seek_head(&self, head: u64, is_before: impl Fn(u32) -> bool) -> Position {
        let is_before = |entry: &Entry| match { entry.head }.cmp(&head) {
            Ordering::Equal => is_before(entry.id),
            order => order.is_lt(),
        };
        let chunk = self.lasts.partition_point(is_before);
        Position(chunk, self.chunks.get(chunk).map_or(0, |entries| entries.partition_point(is_before)))
    }

    fn place_of(&self, entry: Entry, compare: impl Fn(u32) -> Ordering) -> Position {
        self.seek_head(entry.head, |other| other != entry.id && compare(other).then(other.cmp(&entry.id)).is_lt())
    }

    /// `compare` says how the entry with another id stands to this one.
    pub fn insert(&mut self, entry: Entry, compare: impl Fn(u32) -> Ordering) {
        let Position(mut chunk, mut at) = self.place_of(entry, compare);
        if chunk == self.chunks.len() && self.chunks.last().is_some_and(|last| last.len() < CHUNK) {
            (chunk, at) = (chunk - 1, self.chunks[chunk - 1].len());
        } else if chunk == self.chunks.len() {
            self.chunks.push(Vec::new());
            self.lasts.push(entry);
        }
        let entries = &mut self.chunks[chunk];
        if entries.len() == entries.capacity() {
            entries.reserve_exact(CHUNK / 8);
        }
        entries.insert(at, entry);
        self.lasts[chunk] = entries[entries.len() - 1];
        if entries.len() > CHUNK {
            let upper = entries.split_off(CHUNK / 2);
            entries.shrink_to_fit();
            self.lasts.insert(chunk, entries[entries.len() - 1]);
            self.chunks.insert(chunk + 1, upper);
        }
    }

    pub fn get(&self, Position(chunk, at): Position) -> Option<Entry> {
        self.chunks.get(chunk)?.get(at).copied()
    }

    pub fn contains(&self, entry: Entry, compare: impl Fn(u32) -> Ordering) -> bool {
        self.get(self.place_of(entry, compare)) == Some(entry)
    }

    pub fn remove(&mut self, entry: Entry, compare: impl Fn(u32) -> Ordering) {
        let position @ Position(chunk, at) = self.place_of(entry, compare);
        assert_eq!(self.get(position), Some(entry), "an entry is not in its place");
        let entries = &mut self.chunks[chunk];
        entries.remove(at);
        if entries.capacity() > 2 * entries.len() + CHUNK / 8 {
            entries.shrink_to_fit();
        }
        let length = entries.len();
        match self.chunks.get_mut(chunk + 1).filter(|next| length + next.len() <= CHUNK / 2).map(std::mem::take) {
            Some(next) => {
                self.chunks[chunk].extend(next);
                self.chunks.remove(chunk + 1);
                self.lasts.remove(chunk);
            }
            None if length == 0 => drop((self.chunks.remove(chunk), self.lasts.remove(chunk))),
            None => self.lasts[chunk] = self.chunks[chunk][length - 1],
        }
    }

    pub fn len(&self) -> usize {
        self.chunks.iter().map(Vec::len).sum()
    }

    fn slices(&self, from: Position, to: Position) -> impl Iterator<Item = &[Entry]> {
        let chunks = self.chunks.iter().enumerate().skip(from.0).take(if from < to { to.0 + 1 - from.0 } else { 0 });
        chunks.map(move |(chunk, entries)| {
            &entries[if chunk == from.0 { from.1 } else { 0 }..if chunk == to.0 { to.1 } else { entries.len() }]
        })
    }

    pub fn ids(&self, (from, to): (Position, Position)) -> impl Iterator<Item = u32> {
        self.slices(from, to).flatten().map(|entry| entry.id)
    }

    pub fn count(&self, (from, to): (Position, Position)) -> usize {
        self.slices(from, to).map(<[Entry]>::len).sum()
    }

    /// The entries of `group` whose text begins with `prefix`.
    pub fn with_prefix<'a>(&self, group: u32, prefix: &[u8], text: impl Fn(u32) -> &'a [u8]) -> (Position, Position) {
        let from = self.seek(group, start_of(prefix), |id| text(id) < prefix);
        let last_start = start_of(prefix) | u64::MAX.checked_shr(8 * prefix.len().min(8) as u32).unwrap_or(0);
        (from, self.seek(group, last_start, |id| text(id) < prefix || text(id).starts_with(prefix)))
    }
}
