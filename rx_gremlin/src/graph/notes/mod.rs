//! What runs have found out about single nodes, kept for the next: their properties, and who may see them.
//!
//! A run fills in what it reads, and a write [forgets](Notes::forget) what is known of its one node. So notes cost as much
//! as traversals use, nothing is ever built or rebuilt, and all of them can be dropped at any time.

mod column;
mod labels;
mod sparse;

use std::sync::{Arc, Mutex, Weak};

pub use column::{Cell, Column};
pub use labels::LabelSets;
use roaring::RoaringBitmap;
use rx_model::access::Access;
use rx_model::layout::LABEL;
pub use sparse::Sparse;

pub type NodeId = u32;

const MOST_COLUMNS: usize = 64;
/// The bytes that all columns may take: so many, and so many more for each node.
const BUDGET: [u64; 2] = [16 << 20, 96];
const MOST_SIGHTS: usize = 32;
/// What no run has used for so many [ticks](Notes::tick) goes, and when there is no room for another, so many.
const IDLE: [u64; 2] = [36_000, 100];
/// After more writes than this, forgetting them in a snapshot's notes would hold the server.
const MOST_CAUGHT_UP: u64 = 20_000;

/// What the callers with one access see. It has these bits for each node.
#[derive(Clone)]
pub struct Sight {
    access: Access,
    pub bits: Sparse<u8>,
    last_used: u64,
}

impl Sight {
    pub const KNOWN: u8 = 1;
    pub const VISIBLE: u8 = 2;
    /// It is visible, and a vertex.
    pub const PLAIN: u8 = 4;
    /// For each side: all its links there are visible, and lead to vertices.
    pub const CLEAR: [u8; 2] = [8, 16];
    /// For each side: its links there have been looked over, and must be tested one by one.
    pub const MIXED: [u8; 2] = [32, 64];
}

/// The nodes that have been written since a snapshot was taken.
#[derive(Default)]
pub struct Watch(Arc<Mutex<RoaringBitmap>>);

#[derive(Clone, Default)]
pub struct Notes {
    /// The labels of elements are the column `^label`. No column moves during a run.
    pub columns: Vec<Column>,
    /// There as long as that column is.
    pub label_sets: Option<LabelSets>,
    pub sights: Vec<Sight>,
    /// The bytes that the present run may still add.
    pub room: u64,
    /// Whether it has added anything.
    pub has_grown: bool,
    /// Whether a run has found no room for a column since the last tick.
    is_full: bool,
    /// The ticks so far.
    age: u64,
    watches: Vec<Weak<Mutex<RoaringBitmap>>>,
}

impl Notes {
    /// A run begins that may add `room` bytes, on a graph of so many `nodes`.
    pub fn begin_run(&mut self, room: u64, nodes: u32) {
        let taken: u64 = self.columns.iter().map(|column| column.bytes).sum();
        let left = (BUDGET[0] + BUDGET[1] * u64::from(nodes)).saturating_sub(taken);
        (self.room, self.has_grown) = (room.min(left), false);
        self.is_full |= left < BUDGET[0] / 16;
    }

    /// The place of a property's column, unless there are too many.
    pub fn column(&mut self, name: &[u8]) -> Option<usize> {
        let at = self.columns.iter().position(|column| column.name == name).unwrap_or(self.columns.len());
        if at == MOST_COLUMNS {
            self.is_full = true;
            return None;
        } else if at == self.columns.len() {
            self.columns.push(Column::new(name));
        }
        self.columns[at].last_used = self.age;
        Some(at)
    }

    /// The same for a sight. The one that was used least lately makes room.
    pub fn sight(&mut self, access: &Access) -> usize {
        let at = self.sights.iter().position(|sight| sight.access == *access).unwrap_or_else(|| {
            let oldest = (0..self.sights.len()).min_by_key(|&at| self.sights[at].last_used);
            if let (Some(at), MOST_SIGHTS) = (oldest, self.sights.len()) {
                self.sights.swap_remove(at);
            }
            self.sights.push(Sight { access: access.clone(), bits: Sparse::default(), last_used: 0 });
            self.sights.len() - 1
        });
        self.sights[at].last_used = self.age;
        at
    }

    /// Comes about ten times a second, and drops what has not been used for long.
    pub fn tick(&mut self) {
        self.age += 1;
        let since = self.age.saturating_sub(IDLE[usize::from(std::mem::take(&mut self.is_full))]);
        self.columns.retain(|column| column.last_used >= since);
        self.sights.retain(|sight| sight.last_used + IDLE[0] >= self.age);
        self.label_sets.take_if(|_| self.columns.iter().all(|column| column.name != LABEL));
        self.watches.retain(|watch| watch.strong_count() > 0);
    }

    /// The node's hash has been written, or is gone. `is_listed` says that it is now a listed vertex.
    #[inline]
    pub fn forget(&mut self, node: NodeId, is_listed: bool) {
        for column in &mut self.columns {
            let cell = column.forget(node);
            if let Some(sets) = self.label_sets.as_mut().filter(|_| column.name == LABEL) {
                sets.forget(node, cell, is_listed);
            }
        }
        for watch in self.watches.iter().filter_map(Weak::upgrade) {
            watch.lock().into_iter().for_each(|mut written| _ = written.insert(node));
        }
    }

    /// The node, or one that it has a link to, has come, gone or changed its name.
    #[inline]
    pub fn forget_sight(&mut self, node: NodeId) {
        self.sights.iter_mut().for_each(|sight| _ = sight.bits.take(node));
    }

    /// Something has changed that may bear on any node. A snapshot's notes are then of no use either.
    pub fn forget_sights(&mut self) {
        self.sights.clear();
        self.watches.clear();
    }

    /// Is called when a snapshot is taken, whose notes are to be [adopted](Self::adopt).
    pub fn watch(&mut self) -> Watch {
        let watch = Watch::default();
        self.watches.push(Arc::downgrade(&watch.0));
        watch
    }

    /// Takes over the notes that a run has filled in on a snapshot, less what has been written since.
    pub fn adopt(&mut self, snapshot: Self, Watch(watch): Watch, listed: &RoaringBitmap) {
        let is_own = self.watches.iter().any(|own| own.as_ptr() == Arc::as_ptr(&watch));
        let written = Arc::into_inner(watch).and_then(|written| written.into_inner().ok());
        let Some(written) = written.filter(|written| is_own && written.len() <= MOST_CAUGHT_UP) else { return };
        (self.columns, self.label_sets) = (snapshot.columns, snapshot.label_sets);
        written.iter().for_each(|node| self.forget(node, listed.contains(node)));
        if written.is_empty() {
            self.sights = snapshot.sights;
        }
    }
}
