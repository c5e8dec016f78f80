//! The expiries that are still to be announced, when the server has made more at once than the views can follow.
//!
//! The server expires tens of thousands of keys in one cycle, and each costs the views several times what it cost the
//! server. So the feed takes these in slices. Until it has, they count as keys that are due, and queries wait for them.

use bstr::ByteSlice;
use rx_base::names::Names;
use rx_model::feed::{Change, Databases};

/// The keys of each database. Their order does not matter, since no two are of the same key.
#[derive(Default)]
pub struct LateExpiries(Databases<Names<()>>);

impl LateExpiries {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, db: u32, key: &[u8]) {
        self.0.entry(db).or_default().intern(key);
    }

    /// Says whether the key was among them. Its expiry must then be announced before anything else that happens to it.
    pub fn remove(&mut self, db: u32, key: &[u8]) -> bool {
        let was_late = self.0.get_mut(&db).is_some_and(|keys| keys.find(key).map(|id| keys.remove(id)).is_some());
        self.0.retain(|_, keys| !keys.is_empty());
        was_late
    }

    /// Takes out up to `most` of them.
    pub fn take(&mut self, most: usize, mut announce: impl FnMut(&Change)) {
        for (&db, keys) in self.0.iter_mut() {
            // The highest id is always in use.
            for _ in 0..most.min(keys.len()) {
                announce(&Change::Expired { db, key: keys.name(keys.bound() - 1).as_bstr() });
                keys.remove(keys.bound() - 1);
            }
        }
        self.0.retain(|_, keys| !keys.is_empty());
    }
}
