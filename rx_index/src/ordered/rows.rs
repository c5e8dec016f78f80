//! Rows in the order of their values, and then of their ids.

use std::collections::BTreeSet;
use std::ops::Range;

use rx_base::Result;
use rx_base::names::Names;
use smallvec::SmallVec;

use super::entries::{Entries, Entry, Snapshot};
use super::tuple::{END, has_null};

/// The cells of each of a row's entries, sorted and distinct. A row with several values in a column has several.
pub type Tuples = SmallVec<[Vec<u8>; 1]>;

#[derive(Clone, Default)]
struct Row {
    tuples: SmallVec<[Box<[u8]>; 1]>,
    /// The last check that met the row, or during which it was written.
    seen_in: u32,
}

/// One declared index. Only one thread writes it, and others may scan its snapshots.
#[derive(Default)]
pub struct Ordered {
    entries: Entries,
    rows: Names<Row>,
    /// In a unique index, the tuples without NULL that several rows have.
    contested: Option<BTreeSet<Vec<u8>>>,
    check: u32,
}

fn entry(tuple: &[u8], id: &[u8]) -> Entry {
    let mut entry = SmallVec::from_elem(END, tuple.len() + 1 + id.len());
    entry[..tuple.len()].copy_from_slice(tuple);
    entry[tuple.len() + 1..].copy_from_slice(id);
    entry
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

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn ids(&self) -> impl Iterator<Item = &[u8]> {
        self.rows.ids().map(|row| self.rows.name(row))
    }

    pub fn contains(&self, id: &[u8]) -> bool {
        self.rows.find(id).is_some()
    }

    /// Whether the row has exactly these tuples. It then counts as seen by the running check.
    pub fn confirm(&mut self, id: &[u8], tuples: &Tuples) -> bool {
        self.rows.find(id).map_or(tuples.is_empty(), |row| self.confirm_row(row, tuples))
    }

    fn confirm_row(&mut self, row: u32, tuples: &Tuples) -> bool {
        let row = &mut self.rows[row];
        row.seen_in = self.check;
        row.tuples.iter().map(|tuple| &tuple[..]).eq(tuples.iter().map(|tuple| &tuple[..]))
    }

    /// Replaces a row. Without tuples it is removed.
    pub fn put(&mut self, id: &[u8], tuples: &Tuples) {
        self.replace(id, tuples, true);
    }

    /// Unless `may_be_shared`, the caller has made sure that no other row has a tuple that this one gains.
    pub fn replace(&mut self, id: &[u8], tuples: &Tuples, may_be_shared: bool) {
        let hash = self.rows.hash(id);
        let known = self.rows.find_hashed(hash, id);
        if known.map_or(tuples.is_empty(), |row| self.confirm_row(row, tuples)) {
            return;
        }
        let place = known.unwrap_or_else(|| self.rows.add(hash, id));
        let old = std::mem::take(&mut self.rows[place].tuples);
        for lost in old.iter().filter(|old| tuples.binary_search_by(|tuple| tuple[..].cmp(old)).is_err()) {
            self.entries.remove(&entry(lost, id));
            if self.contested.as_ref().is_some_and(|contested| contested.contains(&lost[..])) {
                self.recount(lost);
            }
        }
        for gained in tuples.iter().filter(|tuple| old.binary_search_by(|old| old[..].cmp(tuple)).is_err()) {
            self.entries.insert(&entry(gained, id));
            if may_be_shared {
                self.recount(gained);
            }
        }
        self.rows[place] = Row { tuples: tuples.iter().map(|tuple| tuple[..].into()).collect(), seen_in: self.check };
        if tuples.is_empty() {
            self.rows.remove(place);
        }
    }

    fn recount(&mut self, tuple: &[u8]) {
        let is_shared = self.contested.is_some() && !has_null(tuple) && self.holders(tuple).nth(1).is_some();
        if let Some(contested) = &mut self.contested {
            _ = if is_shared { contested.insert(tuple.to_vec()) } else { contested.remove(tuple) };
        }
    }

    /// The ids of the rows with this tuple, the smallest first.
    pub fn holders(&self, tuple: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        self.entries.endings(entry(tuple, b""))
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
        visit: impl FnMut(&[u8]) -> Result<bool>,
    ) -> Result<bool> {
        self.entries.scan(range, is_descending, visit)
    }

    /// The entries as they are now, for a scan that goes on while the rows change.
    pub fn snapshot(&mut self) -> Snapshot {
        self.entries.snapshot()
    }

    pub fn begin_check(&mut self) {
        self.check = self.check.wrapping_add(1);
    }

    /// The rows that were neither confirmed nor written since the check began.
    pub fn unseen(&self) -> impl Iterator<Item = &[u8]> {
        self.rows.ids().filter(|&row| self.rows[row].seen_in != self.check).map(|row| self.rows.name(row))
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
