//! Lists of the keys that are written while a query waits, or runs in the pool.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rx_base::{Error, Result};
use rx_model::feed::{Cause, Change};
use rx_model::search::KeyList;

struct Entries {
    db: u32,
    /// None when too much has changed to keep track.
    keys: Option<KeyList>,
    most_bytes: usize,
}

/// The keys of one database that the feed has published since the journal was opened, or last read.
#[derive(Clone)]
pub struct Journal(Arc<Mutex<Entries>>);

impl Journal {
    /// Takes out the keys so far, among which some may come twice. Fails with [`Error::Outdated`] after a flush, a swap
    /// or a rebuild, and if the keys have been too many.
    pub fn take(&self) -> Result<KeyList> {
        self.0.lock().keys.as_mut().map(std::mem::take).ok_or(Error::Outdated)
    }
}

/// The journals that some query still holds.
#[derive(Default)]
pub struct Journals(Vec<Weak<Mutex<Entries>>>);

impl Journals {
    /// The new journal holds up to `most_bytes` of keys at a time.
    pub fn open(&mut self, db: u32, most_bytes: usize) -> Journal {
        let entries = Arc::new(Mutex::new(Entries { db, keys: Some(KeyList::default()), most_bytes }));
        self.0.retain(|entries| entries.strong_count() > 0);
        self.0.push(Arc::downgrade(&entries));
        Journal(entries)
    }

    pub fn follow(&mut self, change: &Change) {
        self.0.retain(|entries| entries.upgrade().map(|entries| entries.lock().follow(change)).is_some());
    }
}

impl Entries {
    fn follow(&mut self, change: &Change) {
        match (change, &mut self.keys) {
            (Change::Key { db, key, cause: Cause::Write | Cause::Move, .. }, Some(keys)) if *db == self.db => {
                keys.push(key);
                self.keys.take_if(|keys| keys.bytes() > self.most_bytes);
            }
            (Change::Flushed(db), _) if db.is_none_or(|db| db == self.db) => self.keys = None,
            (Change::Swapped(..) | Change::Reset { .. }, _) => self.keys = None,
            _ => {}
        }
    }
}
