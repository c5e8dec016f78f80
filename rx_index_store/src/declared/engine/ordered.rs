//! Rows in the order of their values, and then of their ids.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included};
use std::ops::Range;
use std::sync::Arc;

use crossbeam_skiplist::SkipSet;
use foldhash::HashMap;
use rx_model::Result;
use smallvec::SmallVec;

use super::tuple::{END, has_null, split};

/// The cells of each of a row's entries, sorted and distinct. A row with several values in a column has several.
pub type Tuples = SmallVec<[Vec<u8>; 1]>;

struct Row {
    entries: SmallVec<[Arc<[u8]>; 1]>,
    /// The last check that met the row, or during which it was written.
    seen_in: u32,
}

#[derive(Default)]
pub struct Ordered {
    entries: SkipSet<Arc<[u8]>>,
    rows: HashMap<Box<[u8]>, Row>,
    /// In a unique index, the tuples without NULL that several rows have.
    contested: Option<BTreeSet<Vec<u8>>>,
    check: u32,
}

fn tuple_of(entry: &[u8]) -> &[u8] {
    let (tuple, _) = split(entry);
    &tuple[..tuple.len() - 1]
}

impl Ordered {
    pub fn new(is_unique: bool) -> Self {
        let mut ordered = Self::default();
        ordered.contested = is_unique.then(BTreeSet::new);
        ordered
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = &[u8]> {
        self.rows.keys().map(|id| &id[..])
    }

    pub fn contains(&self, id: &[u8]) -> bool {
        self.rows.contains_key(id)
    }

    /// Whether the row has exactly these tuples. It then counts as seen by the running check.
    pub fn confirm(&mut self, id: &[u8], tuples: &Tuples) -> bool {
        let Some(row) = self.rows.get_mut(id) else { return tuples.is_empty() };
        row.seen_in = self.check;
        row.entries.iter().map(|entry| tuple_of(entry)).eq(tuples.iter().map(|tuple| &tuple[..]))
    }

    /// Replaces a row. Without tuples it is removed.
    pub fn put(&mut self, id: &[u8], tuples: &Tuples) {
        if self.confirm(id, tuples) {
            return;
        }
        let (kept, lost): (Vec<_>, _) = self
            .rows
            .remove(id)
            .into_iter()
            .flat_map(|row| row.entries)
            .partition(|entry| tuples.binary_search_by(|tuple| tuple[..].cmp(tuple_of(entry))).is_ok());
        for entry in lost {
            self.entries.remove(&entry[..]);
            self.recount(tuple_of(&entry));
        }
        let mut kept = kept.into_iter().peekable();
        let entries: SmallVec<_> = tuples
            .iter()
            .map(|tuple| kept.next_if(|entry| tuple_of(entry) == tuple).unwrap_or_else(|| self.add(tuple, id)))
            .collect();
        if !entries.is_empty() {
            self.rows.insert(id.into(), Row { entries, seen_in: self.check });
        } else if self.rows.capacity() > 4 * self.rows.len() + 64 {
            self.rows.shrink_to_fit();
        }
    }

    fn add(&mut self, tuple: &[u8], id: &[u8]) -> Arc<[u8]> {
        let entry: Arc<[u8]> = [tuple, &[END], id].concat().into();
        self.entries.insert(entry.clone());
        self.recount(tuple);
        entry
    }

    fn recount(&mut self, tuple: &[u8]) {
        let is_shared = self.contested.is_some() && !has_null(tuple) && self.holders(tuple).nth(1).is_some();
        if let Some(contested) = &mut self.contested {
            _ = if is_shared { contested.insert(tuple.to_vec()) } else { contested.remove(tuple) };
        }
    }

    /// The ids of the rows with this tuple, the smallest first.
    pub fn holders(&self, tuple: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        let start: Arc<[u8]> = [tuple, &[END]].concat().into();
        let entries = self.entries.range(start.clone()..);
        entries.map_while(move |entry| entry.value().strip_prefix(&start[..]).map(<[u8]>::to_vec))
    }

    /// Each row that has a unique value which a smaller id holds, with that id.
    pub fn duplicates(&self) -> impl Iterator<Item = (Vec<u8>, Vec<u8>)> {
        self.contested.iter().flatten().flat_map(|tuple| {
            let mut holders = self.holders(tuple);
            let first = holders.next().unwrap_or_default();
            holders.map(move |id| (id, first.clone()))
        })
    }

    /// Visits the entries in a range for as long as `visit` returns true, and says whether it always did.
    pub fn scan(
        &self,
        range: &Range<Vec<u8>>,
        is_descending: bool,
        mut visit: impl FnMut(&[u8]) -> Result<bool>,
    ) -> Result<bool> {
        let mut next = if is_descending {
            self.entries.upper_bound(Excluded(&range.end[..]))
        } else {
            self.entries.lower_bound(Included(&range.start[..]))
        };
        while let Some(entry) = next.filter(|entry| range.start[..] <= entry[..] && entry[..] < range.end[..]) {
            if !visit(&entry)? {
                return Ok(false);
            }
            next = if is_descending { entry.prev() } else { entry.next() };
        }
        Ok(true)
    }

    pub fn begin_check(&mut self) {
        self.check = self.check.wrapping_add(1);
    }

    /// The rows that were neither confirmed nor written since the check began.
    pub fn unseen(&self) -> impl Iterator<Item = &[u8]> {
        self.rows.iter().filter(|(_, row)| row.seen_in != self.check).map(|(id, _)| &id[..])
    }
}

/// Freeing a large index would hold the server.
impl Drop for Ordered {
    fn drop(&mut self) {
        if self.rows.len() > 10_000 {
            let parts = (std::mem::take(&mut self.entries), std::mem::take(&mut self.rows));
            rayon::spawn(move || drop(parts));
        }
    }
}
