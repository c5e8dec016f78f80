//! Keeps the deadlines of the keys that edges, 2i entries or rows must end with, in the hashes `^due:{tag}`.
//!
//! Such things end when their key expires, and stay when it is deleted. But a server that loads an RDB drops expired keys
//! without a word, and a replica hears of an expiry as a deletion. The stored deadline tells which it was: a key that is
//! gone, and whose entry here has passed, has expired. An entry for a key that exists does no harm, however stale.

use bstr::{BString, ByteSlice};
use foldhash::HashMap;
use rx_base::Result;
use rx_host::{Calling, Host};
use rx_model::cluster::Slots;
use rx_model::feed::{Change, Databases};
use rx_model::layout::{self, SLOTS, deadlines_key};
use rx_model::stored::Keys;
use rx_module::ClusterExt;

/// What is known of one database.
#[derive(Default)]
struct Book {
    /// The slots that have a hash.
    slots: Slots,
    /// The keys whose entries may be wrong, and whether each needs one for as long as it has a deadline.
    doubts: HashMap<BString, bool>,
    /// The keys that have gone with no word of an expiry, each with the entry that it had then.
    gone: HashMap<BString, i64>,
    /// Keys that are gone, and whose entries stay until the views have ended their edges.
    lingering: Vec<BString>,
    /// On a replica, how many keys were left here when those that its primary had settled were last dropped.
    kept: usize,
}

#[derive(Default)]
pub struct Register(Databases<Book>);

fn number(text: &[u8]) -> Option<i64> {
    text.to_str().ok()?.parse().ok()
}

fn entry(host: &Host, key: &[u8]) -> Option<i64> {
    let [text] = host.fields(&deadlines_key(layout::slot(key)), [key]);
    number(&text?)
}

fn deadline(host: &Host, key: &[u8]) -> Option<i64> {
    host.open(key)?.deadline()
}

impl Register {
    pub fn has_work(&self) -> bool {
        self.0.values().any(|book| !(book.doubts.is_empty() && book.gone.is_empty() && book.lingering.is_empty()))
    }

    pub fn has_gone_keys(&self) -> bool {
        self.0.values().any(|book| !book.gone.is_empty())
    }

    /// Finds the keys that have expired unseen. It must come before any client can write one again.
    pub fn load(&mut self, host: &Host) -> Result<()> {
        host.databases().into_iter().try_for_each(|db| {
            host.visit(db, || (0..SLOTS).for_each(|slot| self.review(host, db, &deadlines_key(slot))))
        })
    }

    /// The same for one hash of the selected database `db`.
    pub fn review(&mut self, host: &Host, db: u32, hash: &[u8]) {
        let (mut passed, now) = (Vec::new(), host.now());
        let Some(opened) = host.open(hash) else { return };
        opened.each(|key, text| {
            passed.extend(number(text).filter(|&due| due < now).map(|due| (BString::from(key), due)));
            true
        });
        self.note_hash(db, hash, true);
        let book = self.0.entry(db).or_default();
        for (key, due) in passed {
            book.gone.extend(host.open(&key).is_none().then(|| (key.clone(), due)));
            book.doubts.entry(key).or_default();
        }
    }

    pub fn note_hash(&mut self, db: u32, hash: &[u8], exists: bool) {
        let slots = &mut self.0.entry(db).or_default().slots;
        _ = if exists { slots.insert(layout::slot(hash)) } else { slots.remove(layout::slot(hash)) };
    }

    /// Something stored must end with this key of the selected database `db`, which has this deadline.
    pub fn want(&mut self, host: &Host, db: u32, key: &[u8], deadline: i64) {
        if entry(host, key) != Some(deadline) {
            self.0.entry(db).or_default().doubts.insert(key.into(), true);
        }
    }

    /// A key of the selected database `db` has been written, perhaps by a command that took its deadline away.
    pub fn recheck(&mut self, host: &Host, db: u32, key: &[u8]) {
        if let Some(book) = self.0.get_mut(&db).filter(|book| book.may_list(key))
            && entry(host, key).is_some()
        {
            book.doubts.entry(key.into()).or_default();
        }
    }

    pub fn follow(&mut self, host: &Host, event: &Change) -> Result<()> {
        self.0.follow(event);
        let (Change::Deleted { db, key } | Change::Expired { db, key } | Change::Renamed { db, from: key, .. }) =
            *event
        else {
            return Ok(());
        };
        if let Some(book) = self.0.get_mut(&db).filter(|book| book.may_list(key))
            && let Some(due) = host.visit(db, || entry(host, key))?
        {
            let may_have_expired = matches!(event, Change::Deleted { .. }) && host.is_replica();
            book.gone.extend(may_have_expired.then(|| (key.into(), due)));
            book.doubts.entry(key.into()).or_default();
        }
        Ok(())
    }

    /// On a primary, the keys that have expired though no view has heard of it.
    pub fn take_expired(&mut self, host: &Host) -> Result<Vec<(u32, BString)>> {
        let mut expired = Vec::new();
        for (&db, book) in self.0.iter_mut().filter(|_| !host.is_replica()) {
            let has_expired = |(key, due): &(BString, i64)| *due < host.now() && entry(host, key) == Some(*due);
            let gone = std::mem::take(&mut book.gone).into_iter();
            host.visit(db, || expired.extend(gone.filter(has_expired).map(|(key, _)| (db, key))))?;
        }
        Ok(expired)
    }

    /// Makes the entries equal the deadlines. `is_busy` says that the views may have edges left to end.
    pub fn write(&mut self, host: &Host, is_busy: bool) -> Result<()> {
        for (&db, book) in self.0.iter_mut() {
            if host.may_write() {
                host.in_db(db, || book.write(host, is_busy))?;
            } else if host.is_replica() && book.doubts.len() + book.gone.len() > 2 * book.kept + 64 {
                host.visit(db, || book.drop_settled(host))?;
            }
        }
        Ok(())
    }

    /// Writes for a snapshot alone what [`Self::write`] has not come to. `written` are keys that no view has seen yet.
    pub fn put_in_snapshot<'k>(&'k self, host: &Host, written: impl Iterator<Item = (u32, &'k [u8])>) -> Result<()> {
        let wanted = self.0.iter().flat_map(|(&db, book)| book.doubts.keys().map(move |key| (db, &key[..])));
        wanted.chain(written).try_for_each(|(db, key)| {
            host.visit(db, || {
                let has_companion =
                    || [layout::links_key, layout::entries_key].iter().any(|name| host.open(&name(key)).is_some());
                let (hash, known) = (deadlines_key(layout::slot(key)), entry(host, key));
                match deadline(host, key) {
                    Some(due) if known != Some(due) && (known.is_some() || has_companion()) => {
                        host.write_field_silently(&hash, key, Some(due.to_string().as_bytes()))
                    }
                    // The key has been deleted before its time, or has lost its deadline.
                    None if known.is_some_and(|due| due > host.now()) => host.write_field_silently(&hash, key, None),
                    _ => {}
                }
            })
        })
    }
}

impl Book {
    fn may_list(&self, key: &[u8]) -> bool {
        !self.slots.is_empty() && self.slots.contains(layout::slot(key))
    }

    fn write(&mut self, host: &Host, is_busy: bool) -> Result<()> {
        /// Those of a mass expiry take several turns of the event loop.
        const AT_ONCE: usize = 500;
        let lingering =
            self.lingering.split_off(self.lingering.len().saturating_sub(if is_busy { 0 } else { AT_ONCE }));
        if !(lingering.is_empty() || self.lingering.is_empty()) {
            rx_host::wake();
        }
        for (key, is_wanted) in
            std::mem::take(&mut self.doubts).into_iter().chain(lingering.into_iter().map(|key| (key, false)))
        {
            let (hash, known) = (deadlines_key(layout::slot(&key)), entry(host, &key));
            let due = deadline(host, &key).filter(|_| is_wanted || known.is_some());
            // When a slot has settled, its hash is reviewed and its keys are published again.
            if due == known || !host.is_settled(&key) {
                continue;
            } else if let Some(due) = due {
                // A client's key of that name and another type must not stop the feed.
                _ = host.call(Calling::Consequence, "HSET", [&hash[..], &key, due.to_string().as_bytes()]);
            } else if is_busy && host.open(&key).is_none() {
                self.lingering.push(key);
            } else {
                host.call(Calling::Consequence, "HDEL", [hash, key])?;
            }
        }
        Ok(())
    }

    /// A replica keeps only what it would have to do if it were promoted now.
    fn drop_settled(&mut self, host: &Host) {
        self.gone.retain(|key, due| entry(host, key) == Some(*due));
        self.doubts.retain(|key, is_wanted| {
            let known = entry(host, key);
            known != deadline(host, key) && (known.is_some() || *is_wanted)
        });
        self.kept = self.doubts.len() + self.gone.len();
    }
}
