//! Writes that have not been made yet, held against the unique indexes.

use std::cell::RefCell;
use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};
use foldhash::HashMap;
use rx_base::{Error, Result};
use rx_host::Host;
use rx_index::ordered::rows::Tuples;
use rx_index::ordered::schema::Source;
use rx_index::ordered::tuple::has_null;

use crate::declared::catalog::Catalog;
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
    unverified: BTreeSet<BString>,
    /// What keys have in each index, with the staged writes.
    tuples: RefCell<HashMap<(&'a [u8], BString), Tuples>>,
    /// The staged keys that have had a tuple of an index.
    claims: HashMap<(&'a [u8], Vec<u8>), Vec<BString>>,
}

impl<'a> Trial<'a> {
    pub fn new(host: &'a Host, catalog: &'a Catalog, db: u32) -> Self {
        let (joining, staged, unverified, tuples, claims) = Default::default();
        Self { host, catalog, db, joining, staged, unverified, tuples, claims }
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
        self.unverified.insert(key.into());
        self.catalog.unique().for_each(|index| _ = self.tuples.get_mut().remove(&(&index.name[..], key.into())));
    }

    /// Forgets the staged writes.
    pub fn reset(&mut self) {
        (self.staged, self.unverified, self.claims, self.tuples) = Default::default();
    }

    /// Fails if the writes that were staged since the last call, made together, break an index.
    pub fn verify(&mut self) -> Result<()> {
        for key in std::mem::take(&mut self.unverified) {
            for index in self.catalog.unique().filter(|index| index.covers(&key) || self.joining == Some(&index.name)) {
                let tuples = self.staged[&key].row(&key, &index.definition).complete(&key)?;
                let held = if index.covers(&key) {
                    self.there(|| Ok(index.read(self.host, &key).tuples))?
                } else {
                    Tuples::new()
                };
                for tuple in tuples.into_iter().filter(|tuple| !has_null(tuple)) {
                    let had_it = held.binary_search(&tuple).is_ok();
                    if self.there(|| Ok(self.is_taken(index, &tuple, &key, had_it)))? {
                        return Err(violation(&index.name));
                    }
                    self.claims.entry((&index.name, tuple)).or_default().push(key.clone());
                }
            }
        }
        Ok(())
    }

    fn has(&self, index: &'a Index, key: &[u8], tuple: &Vec<u8>) -> bool {
        let mut known = self.tuples.borrow_mut();
        let tuples =
            known.entry((&index.name, key.into())).or_insert_with(|| self.read(key).row(key, &index.definition).tuples);
        tuples.binary_search(tuple).is_ok()
    }

    /// Among duplicates that are there already, a hash may keep its value, so that its other fields can be written. A
    /// record is written whole, and only the smallest key may.
    fn is_taken(&self, index: &'a Index, tuple: &Vec<u8>, key: &BString, had_it: bool) -> bool {
        let is_rival = |other: &[u8]| other != *key && self.has(index, other, tuple);
        let mut claimants = self.claims.get(&(&index.name[..], tuple.clone())).into_iter().flatten();
        match had_it {
            true if index.definition.source == Source::Hash => false,
            true => index.rows.holders(tuple).take_while(|holder| *key != *holder).any(|holder| is_rival(&holder)),
            false => {
                claimants.any(|other| is_rival(other)) || index.rows.holders(tuple).any(|holder| is_rival(&holder))
            }
        }
    }
}
