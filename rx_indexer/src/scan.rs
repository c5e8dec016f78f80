//! A walk over every key of every database, a little at a time.

use rx_base::Result;
use rx_host::{Cursor, Host};
use rx_model::search::KeyList;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Fills all views.
    Build,
    /// Fills only the store, while the other views go on serving.
    Refill,
    Check,
}

pub struct Scan {
    pub purpose: Purpose,
    /// The last is the one being scanned.
    databases: Vec<u32>,
    cursor: Cursor,
    pub seen: u64,
    /// The number of keys when the scan began.
    pub expected: u64,
}

impl Scan {
    pub fn new(host: &Host, purpose: Purpose) -> Result<Self> {
        let databases: Vec<u32> = host.databases().into_iter().rev().collect();
        let expected = databases.iter().map(|&db| host.in_db(db, || Ok(host.db_size()))).sum::<Result<u64>>()?;
        Ok(Self { purpose, databases, cursor: Cursor::default(), seen: 0, expected })
    }

    /// Keys that the scan has not seen may now lie in either database.
    pub fn swapped(&mut self, a: u32, b: u32) {
        if self.databases.last().is_some_and(|&db| db == a || db == b) {
            self.cursor = Cursor::default();
        }
        if self.databases.contains(&a) != self.databases.contains(&b) {
            self.databases.iter_mut().filter(|db| **db == a || **db == b).for_each(|db| *db ^= a ^ b);
        }
    }

    pub fn next(&mut self, host: &Host) -> Result<Option<(u32, KeyList)>> {
        let Some(&db) = self.databases.last() else { return Ok(None) };
        let (keys, more) = host.in_db(db, || Ok(self.cursor.keys(host)))?;
        if !more {
            self.databases.pop();
            self.cursor = Cursor::default();
        }
        self.seen += keys.len() as u64;
        Ok(Some((db, keys)))
    }
}
