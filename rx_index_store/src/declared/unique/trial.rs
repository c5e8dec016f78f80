//! Writes that have not been made yet, held against the unique indexes.

use bstr::{BString, ByteSlice};
use foldhash::HashMap;
use rx_host::Host;
use rx_model::{Error, Result};

use crate::declared::catalog::Catalog;
use crate::declared::engine::tuple::has_null;
use crate::declared::index::Index;
use crate::declared::record::Record;

pub fn violation(index: &[u8]) -> Error {
    Error::Server(format!("Unique index violation: {}", index.as_bstr()))
}

pub struct Trial<'a> {
    pub host: &'a Host,
    catalog: &'a Catalog,
    /// The catalog's database.
    pub db: u32,
    /// The index that takes every staged key as a member.
    pub joining: Option<&'a [u8]>,
    staged: HashMap<BString, Record>,
    unverified: Vec<BString>,
    /// The staged keys that have had a tuple of an index.
    claims: HashMap<(&'a [u8], Vec<u8>), Vec<BString>>,
}

impl<'a> Trial<'a> {
    pub fn new(host: &'a Host, catalog: &'a Catalog, db: u32) -> Self {
        let (joining, staged, unverified, claims) = Default::default();
        Self { host, catalog, db, joining, staged, unverified, claims }
    }

    /// What a key of the selected database holds, with the staged writes.
    pub fn read(&self, key: &[u8]) -> Record {
        match self.staged.get(key.as_bstr()) {
            Some(record) => record.clone(),
            None => Record::read(self.host, key, self.catalog.unique().map(|index| &*index.definition)),
        }
    }

    /// Runs `work` in the database that is written.
    pub fn there<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.db == self.host.db() { work() } else { self.host.in_db(self.db, work) }
    }

    pub fn stage(&mut self, key: &[u8], record: Record) {
        self.staged.insert(key.into(), record);
        self.unverified.push(key.into());
    }

    /// Forgets the staged writes.
    pub fn reset(&mut self) {
        (self.staged, self.unverified, self.claims) = Default::default();
    }

    /// Fails if the writes that were staged since the last call, made together, break an index.
    pub fn verify(&mut self) -> Result<()> {
        for key in std::mem::take(&mut self.unverified) {
            for index in self.catalog.unique().filter(|index| index.covers(&key) || self.joining == Some(&index.name)) {
                for tuple in self.staged[&key]
                    .row(&key, &index.definition)
                    .complete(&key)?
                    .into_iter()
                    .filter(|tuple| !has_null(tuple))
                {
                    if self.there(|| Ok(self.is_taken(index, &tuple, &key)))? {
                        return Err(violation(&index.name));
                    }
                    self.claims.entry((&index.name, tuple)).or_default().push(key.clone());
                }
            }
        }
        Ok(())
    }

    /// Among duplicates that are there already, the smallest key holds the value and may keep it.
    fn is_taken(&self, index: &'a Index, tuple: &Vec<u8>, key: &BString) -> bool {
        let has_it = |other: &[u8]| self.read(other).row(other, &index.definition).tuples.binary_search(tuple).is_ok();
        let mut claimants = self.claims.get(&(&index.name[..], tuple.clone())).into_iter().flatten();
        claimants.any(|other| other != key && has_it(other))
            || index.rows.holders(tuple).find(|holder| holder == key || has_it(holder)).is_some_and(|holder| {
                holder != *key
                    || (index.read(self.host, key).tuples.binary_search(tuple).is_err()
                        && index.rows.holders(tuple).any(|other| other != *key && has_it(&other)))
            })
    }
}
