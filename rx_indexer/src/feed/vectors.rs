//! Follows the definitions of vector indexes. When one comes or goes, the keys under its prefix are published again.

use std::time::Instant;

use bstr::BString;
use rx_base::Result;
use rx_host::{Cursor, Host};
use rx_model::feed::{Cause, Change};
use rx_model::layout::INDEX_DEFINITIONS;
use rx_model::stored::Keys;
use rx_model::vector::VectorIndexes;

use super::Feed;
use crate::reader::Occasion;

/// The keys of one database that are still to be published again.
#[derive(Default)]
pub struct Rereading {
    prefixes: Vec<BString>,
    cursor: Cursor,
    /// Whether an index has gone. The store then has documents that lack a vector, and no query knows that.
    pub has_dropped: bool,
}

impl Rereading {
    /// For when its keys have moved to another database.
    pub fn start_again(&mut self) {
        self.cursor = Cursor::default();
    }
}

impl Feed {
    fn announce_vectors(&mut self, db: u32, are_whole: bool) {
        let indexes = self.reader.vectors.get(&db).cloned().unwrap_or_default();
        self.announce(&Change::Vectors { db, indexes, are_whole });
    }

    /// Takes up the definitions of the selected database `db`.
    pub(super) fn follow_vector_indexes(&mut self, host: &Host, db: u32) {
        let defined = VectorIndexes::read(&host.all_fields(INDEX_DEFINITIONS));
        let known = self.reader.vectors.insert(db, defined.clone()).unwrap_or_default();
        if known != defined {
            let changed =
                known.0.iter().chain(&defined.0).filter(|index| known.0.contains(index) != defined.0.contains(index));
            let rereading = self.rereadings.entry(db).or_default();
            rereading.prefixes.extend(changed.map(|index| index.prefix.clone()));
            rereading.has_dropped |= known.0.iter().any(|index| !defined.0.contains(index));
            rereading.start_again();
            self.announce_vectors(db, false);
            rx_host::wake();
        }
    }

    /// For a scan that is about to publish every key to a store that has just been reset.
    pub(super) fn begin_vectors(&mut self, host: &Host, is_build: bool) -> Result<()> {
        for db in host.databases() {
            if is_build {
                self.reader
                    .vectors
                    .insert(db, host.visit(db, || VectorIndexes::read(&host.all_fields(INDEX_DEFINITIONS)))?);
            }
            if self.reader.vectors.get(&db).is_some_and(|indexes| !indexes.0.is_empty()) {
                self.announce_vectors(db, false);
                self.rereadings.entry(db).or_default();
            }
        }
        Ok(())
    }

    /// Goes on until the time is up. It waits for a scan that fills the store, since that publishes the keys anyway.
    pub(super) fn reread_vectors(&mut self, host: &Host, until: Instant) -> Result<()> {
        while let Some((&db, rereading)) = self.rereadings.iter().next().filter(|_| Instant::now() <= until) {
            let scanned = (!rereading.prefixes.is_empty()).then(|| host.visit(db, || rereading.cursor.keys(host)));
            let (keys, has_more) = scanned.transpose()?.unwrap_or_default();
            let is_concerned = |key: &&[u8]| rereading.prefixes.iter().any(|prefix| key.starts_with(prefix));
            let concerned: Vec<&[u8]> = keys.iter().filter(is_concerned).filter(|key| self.reader.reads(key)).collect();
            let occasion = Occasion::thorough(Cause::Write);
            host.in_db(db, || concerned.iter().try_for_each(|key| self.publish(host, db, key, host.now(), occasion)))?;
            if !has_more {
                self.rereadings.remove(&db);
                self.announce_vectors(db, true);
                rx_host::wake();
            }
        }
        Ok(())
    }
}
