//! The entries of a declared index, in a skip list that other threads can scan while one thread writes.
//!
//! A node of the list is a block of a few dozen entries in order. With a node for each entry, a search among a million
//! would miss the processor's cache at nearly every step, and take twice as long as that of a sorted set.
//!
//! Time is counted in versions, and each [`Snapshot`] begins a new one. A block knows the version in which it was added
//! and that in which it was retired, so a snapshot passes over the blocks that it should not see. A block that a snapshot
//! sees is never changed. It is retired, and a copy takes its place. So the writer and the readers never want the same
//! block's lock.

use std::collections::VecDeque;
use std::ops::Bound::Included;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use crossbeam_epoch::{self as epoch, Guard};
use crossbeam_skiplist::SkipList;
use parking_lot::RwLock;
use rx_base::Result;
use smallvec::SmallVec;

type Version = u64;
/// When a block that is in use will be retired.
const NEVER: Version = Version::MAX;
/// A block with more entries is split.
const WIDEST: usize = 64;

/// A short entry lies in its block, which spares a search most of its cache misses.
pub type Entry = SmallVec<[u8; 40]>;

/// The first sixteen bytes, as numbers that sort as they do. Most entries differ there, which takes no call to tell.
#[inline]
fn head(bytes: &[u8]) -> (u64, u64) {
    let padded = || {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    };
    let head = u128::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(padded));
    ((head >> 64) as u64, head as u64)
}

/// The place in a block of the first entry that is not before `bytes`.
///
/// A binary search would wait for one line of the cache after another. This looks at every eighth entry, which the
/// processor fetches side by side, and then at those in between.
fn place(entries: &[Entry], bytes: &[u8]) -> usize {
    let wanted = head(bytes);
    let is_before = |entry: &&Entry| head(entry).cmp(&wanted).then_with(|| entry[..].cmp(bytes)).is_lt();
    let start = 8 * entries.iter().skip(7).step_by(8).take_while(is_before).count();
    start + entries[start..].iter().take_while(is_before).count()
}

/// The blocks of any one version divide all possible entries among them. Each has those from its `start` up to the
/// start of the next, and the first starts with no bytes at all.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct BlockKey {
    head: (u64, u64),
    start: Entry,
    added: Version,
}

impl BlockKey {
    fn new(start: Entry, added: Version) -> Self {
        Self { head: head(&start), start, added }
    }
}

struct Block {
    retired: AtomicU64,
    entries: RwLock<Vec<Entry>>,
}

type List = SkipList<BlockKey, Block>;
type Node<'g> = crossbeam_skiplist::base::Entry<'g, 'g, BlockKey, Block>;

/// The blocks of one version, from the one that would hold `bytes` onwards or backwards.
fn blocks<'g>(
    list: &'g List,
    version: Version,
    bytes: &[u8],
    is_descending: bool,
    guard: &'g Guard,
) -> impl Iterator<Item = Node<'g>> + use<'g> {
    let is_seen = move |node: &Node| (node.key().added..node.value().retired.load(Relaxed)).contains(&version);
    let nearest = move |mut node: Option<Node<'g>>, is_descending: bool| {
        while let Some(unseen) = node.as_ref().filter(|node| !is_seen(node)) {
            node = if is_descending { unseen.prev() } else { unseen.next() };
        }
        node
    };
    let key = BlockKey::new(Entry::from_slice(bytes), NEVER);
    let (mut node, mut has_begun) = (nearest(list.upper_bound(Included(&key), guard), true), false);
    // A step back is a new search, so none is taken before it is needed.
    std::iter::from_fn(move || {
        if std::mem::replace(&mut has_begun, true) {
            node = nearest(
                node.as_ref().and_then(|node| if is_descending { node.prev() } else { node.next() }),
                is_descending,
            );
        }
        node.clone()
    })
}

fn scan(
    list: &List,
    version: Version,
    range: &Range<Vec<u8>>,
    is_descending: bool,
    mut visit: impl FnMut(&[u8]) -> Result<bool>,
) -> Result<bool> {
    let (guard, first) = (&epoch::pin(), if is_descending { &range.end } else { &range.start });
    let last = if is_descending { &range.start } else { &range.end };
    let last_head = head(last);
    let is_beyond = |entry: &[u8]| head(entry).cmp(&last_head).then_with(|| entry.cmp(last)).is_lt() == is_descending;
    for (passed, node) in blocks(list, version, first, is_descending, guard).enumerate() {
        let entries = node.value().entries.read();
        let (before, after) =
            if passed == 0 { entries.split_at(place(&entries, first)) } else { (&entries[..], &entries[..]) };
        let (mut before, mut after) = (before.iter(), after.iter());
        while let Some(entry) = if is_descending { before.next_back() } else { after.next() } {
            if is_beyond(entry) {
                return Ok(true);
            } else if !visit(entry)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// The entries as they were at one moment. Any thread can scan it.
pub struct Snapshot {
    list: Arc<List>,
    version: Arc<Version>,
}

impl Snapshot {
    /// Visits the entries in a range for as long as `visit` returns true, and says whether it always did.
    pub fn scan(
        &self,
        range: &Range<Vec<u8>>,
        is_descending: bool,
        visit: impl FnMut(&[u8]) -> Result<bool>,
    ) -> Result<bool> {
        scan(&self.list, *self.version, range, is_descending, visit)
    }
}

/// The writer's side.
pub struct Entries {
    list: Arc<List>,
    version: Version,
    /// The snapshots that may still be in use, the oldest first.
    snapshots: VecDeque<Weak<Version>>,
    /// The retired blocks that are still in the list, each with the version of its retirement, the oldest first.
    retired: VecDeque<(Version, BlockKey)>,
}

impl Default for Entries {
    fn default() -> Self {
        let list = Arc::new(List::new(epoch::default_collector().clone()));
        Self { list, version: 0, snapshots: VecDeque::new(), retired: VecDeque::new() }
    }
}

impl Entries {
    pub fn snapshot(&mut self) -> Snapshot {
        self.tidy_up();
        let version = Arc::new(self.version);
        self.version += 1;
        self.snapshots.push_back(Arc::downgrade(&version));
        Snapshot { list: self.list.clone(), version }
    }

    /// Forgets the snapshots that have been dropped, and takes out a few of the blocks that none sees any more. Each write
    /// does more of that than it can leave to be done.
    fn tidy_up(&mut self) {
        self.snapshots.retain(|snapshot| snapshot.strong_count() > 0);
        let oldest = self.snapshots.iter().find_map(Weak::upgrade).map_or(NEVER, |version| *version);
        for _ in 0..self.retired.iter().take(4).take_while(|(retired, _)| *retired <= oldest).count() {
            self.retired.pop_front().inspect(|(_, key)| self.unlink(key));
        }
    }

    fn unlink(&self, key: &BlockKey) {
        let guard = &epoch::pin();
        if let Some(node) = self.list.remove(key, guard) {
            // The node itself is freed only some time later.
            *node.value().entries.write() = Vec::new();
            node.release(guard);
        }
    }

    fn link(&self, start: Entry, entries: Vec<Entry>, guard: &Guard) {
        let block = Block { retired: NEVER.into(), entries: entries.into() };
        self.list.insert(BlockKey::new(start, self.version), block, guard).release(guard);
    }

    /// Changes the entries of the block for `entry`, at the place where that is or would be.
    fn change(&mut self, entry: &[u8], change: impl FnOnce(&mut Vec<Entry>, usize)) {
        self.tidy_up();
        let guard = &epoch::pin();
        if self.list.is_empty() {
            self.link(Entry::new(), Vec::new(), guard);
        }
        let node =
            blocks(&self.list, self.version, entry, false, guard).next().expect("the first block is never dropped");
        let (key, newest) = (node.key(), self.snapshots.iter().rev().find_map(Weak::upgrade));
        let is_seen = newest.is_some_and(|newest| *newest >= key.added);
        let mut entries = if is_seen {
            node.value().entries.read().clone()
        } else {
            std::mem::take(&mut *node.value().entries.write())
        };
        let at = place(&entries, entry);
        change(&mut entries, at);
        if entries.len() > WIDEST {
            // Rising entries leave their blocks full.
            let upper = entries.split_off(if at == WIDEST { WIDEST } else { WIDEST / 2 });
            entries.shrink_to_fit();
            self.link(upper[0].clone(), upper, guard);
        }
        let is_wanted = !entries.is_empty() || key.start.is_empty();
        match (is_seen, is_wanted) {
            (false, true) => *node.value().entries.write() = entries,
            (false, false) => self.unlink(key),
            (true, _) => {
                if is_wanted {
                    self.link(key.start.clone(), entries, guard);
                }
                node.value().retired.store(self.version, Relaxed);
                self.retired.push_back((self.version, key.clone()));
            }
        }
    }

    /// Adds an entry that is not there.
    pub fn insert(&mut self, entry: &[u8]) {
        self.change(entry, |entries, at| {
            if entries.len() == entries.capacity() {
                entries.reserve_exact(WIDEST / 8);
            }
            entries.insert(at, Entry::from_slice(entry));
        });
    }

    /// Removes an entry that is there.
    pub fn remove(&mut self, entry: &[u8]) {
        self.change(entry, |entries, at| {
            assert_eq!(&entries.remove(at)[..], entry, "an entry is not in its place");
            if entries.capacity() > 2 * entries.len() + WIDEST / 4 {
                entries.shrink_to_fit();
            }
        });
    }

    /// [`Snapshot::scan`] of the entries as they are now.
    pub fn scan(
        &self,
        range: &Range<Vec<u8>>,
        is_descending: bool,
        visit: impl FnMut(&[u8]) -> Result<bool>,
    ) -> Result<bool> {
        scan(&self.list, self.version, range, is_descending, visit)
    }

    /// What follows `prefix` in each entry that begins with it, in order.
    pub fn endings(&self, prefix: Entry) -> impl Iterator<Item = Vec<u8>> {
        let (length, mut start) = (prefix.len(), prefix);
        std::iter::from_fn(move || {
            let guard = &epoch::pin();
            let first_in = |node: Node| {
                let entries = node.value().entries.read();
                entries
                    .get(place(&entries, &start))
                    .map(|entry| entry.strip_prefix(&start[..length]).map(<[u8]>::to_vec))
            };
            let ending = blocks(&self.list, self.version, &start, false, guard).find_map(first_in)??;
            start.truncate(length);
            start.extend(ending.iter().copied().chain([0]));
            Some(ending)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_snapshot_is_scanned_on_another_thread_as_it_was_while_entries_come_and_go() {
        let (mut rng, mut entries, mut plain) =
            (fastrand::Rng::with_seed(1), Entries::default(), BTreeSet::<Vec<u8>>::new());
        // Whole runs come and go, so that blocks are split and emptied.
        let mut toggle = |entries: &mut Entries, plain: &mut BTreeSet<Vec<u8>>| {
            let (first, is_added) = (rng.u8(..20), rng.bool());
            for bytes in (rng.u8(..40)..rng.u8(100..)).map(|second| vec![first, second]) {
                if is_added && plain.insert(bytes.clone()) {
                    entries.insert(&bytes);
                } else if !is_added && plain.remove(&bytes) {
                    entries.remove(&bytes);
                }
            }
        };
        std::thread::scope(|scope| {
            for round in 0..40 {
                let (snapshot, range) = (entries.snapshot(), vec![3]..vec![17, 5]);
                let mut expected: Vec<_> = plain.range(range.clone()).cloned().collect();
                let is_descending = round % 2 == 1;
                expected.sort_by(|a, b| if is_descending { b.cmp(a) } else { a.cmp(b) });
                scope.spawn(move || {
                    for _ in 0..20 {
                        let mut seen = Vec::new();
                        snapshot
                            .scan(&range, is_descending, |bytes| {
                                seen.push(bytes.to_vec());
                                Ok(true)
                            })
                            .unwrap();
                        assert_eq!(seen, expected);
                    }
                });
                (0..5).for_each(|_| toggle(&mut entries, &mut plain));
                let endings = plain.iter().filter(|bytes| bytes[0] == 7).map(|bytes| bytes[1..].to_vec());
                assert!(entries.endings(vec![7].into()).eq(endings));
            }
        });
        (0..100).for_each(|_| toggle(&mut entries, &mut plain));
        assert!(entries.retired.is_empty() && entries.snapshots.is_empty());
    }
}
