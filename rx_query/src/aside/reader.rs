//! Reads keys from the pool as they were at the moment of a snapshot.
//!
//! The server has no old versions of a key. But the journal tells which keys have been written since the snapshot, and
//! any other still holds what it held then. So as long as a run asks for no key that has been written, all is well, and
//! nothing needs to be kept.
//!
//! If it does ask for one, it has to start again on a new snapshot. Under steady writes that would happen every time, so
//! from then on the reader keeps all that it reads in a [`Memo`], and lets a spoilt run go on to its end to fill that.
//! Before the next snapshot it reads again the keys of the memo that have been written. The next run then finds nearly all
//! that it needs there, as of its own moment, however much is written while it runs.

use std::cell::{Cell, RefCell};

use bstr::BString;
use foldhash::HashSet;
use rx_base::{Error, Meter, Result, Stop};
use rx_host::{Bookmark, Gate, Host};
use rx_model::search::KeyList;

use super::memo::{Found, Memo, Read};
use crate::journal::Journal;

/// The most written keys that are noted, or read again, in one entry through the gate.
const AT_ONCE: usize = 128;

pub struct Reader<'a> {
    gate: &'a Gate,
    journal: &'a Journal,
    meter: &'a Meter,
    memo: RefCell<Memo>,
    /// The reads after which it begins to keep what it reads.
    reads_left: Cell<u64>,
    /// Whether this attempt has read a key that was written after its snapshot.
    is_spoilt: Cell<bool>,
    /// Ends this attempt's run.
    interruption: RefCell<Stop>,
    /// Why the keys can no longer be read. A read has no way to fail, so it finds nothing and sets this.
    failure: RefCell<Option<Error>>,
}

impl<'a> Reader<'a> {
    pub fn new(gate: &'a Gate, journal: &'a Journal, meter: &'a Meter) -> Self {
        let (memo, is_spoilt, interruption, failure) = Default::default();
        Self { gate, journal, meter, memo, reads_left: Cell::new(u64::MAX), is_spoilt, interruption, failure }
    }

    /// Runs `work` inside the gate, with the memo knowing of every write so far.
    fn enter<T>(&self, mut work: impl FnMut(&Host, &mut Memo) -> T) -> Result<T> {
        let memo = &mut *self.memo.borrow_mut();
        loop {
            let entered = self.gate.enter(|host| {
                let written = self.journal.take()?;
                if written.len() > AT_ONCE {
                    return Ok(Err(written));
                }
                memo.note_written(&written);
                Ok(Ok(work(host, memo)))
            });
            match entered.unwrap_or(Err(Error::Outdated))? {
                Ok(done) => return Ok(done),
                // The main thread need not wait for this.
                Err(written) => memo.note_written(&written),
            }
        }
    }

    /// Begins an attempt, and runs `take` at its moment.
    pub fn begin<T>(&self, mut take: impl FnMut(&Host) -> Result<T>) -> Result<T> {
        self.is_spoilt.set(false);
        self.interruption.take();
        loop {
            self.meter.tick(100)?;
            let taken = self.enter(|host, memo| {
                if memo.stale_count() > AT_ONCE {
                    memo.refresh_one(host);
                    return None;
                }
                (0..memo.stale_count()).for_each(|_| memo.refresh_one(host));
                memo.anticipate(host);
                memo.begin_attempt();
                Some(take(host))
            });
            if let Some(taken) = taken?
                && self.has_expired_nothing()?
            {
                return taken;
            }
        }
    }

    /// The clock of Redis 7.0 goes on while the gate is open, so a read can expire the key that it asks for. The journal
    /// has that only at the next opening.
    fn has_expired_nothing(&self) -> Result<bool> {
        if !self.memo.borrow().has_doubts() {
            return Ok(true);
        }
        self.gate.leave();
        self.enter(|_, _| ()).map(|()| self.memo.borrow_mut().clear_doubts())
    }

    /// A run that has made this many reads is going over the same keys again, and can leave the server in peace.
    pub fn keep_after(&self, reads: u64) {
        self.reads_left.set(self.reads_left.get().min(reads));
    }

    /// The signal that this attempt's run must heed.
    pub fn interruption(&self) -> Stop {
        self.interruption.borrow().clone()
    }

    /// The keys that have been written since the reader was made, apart from the reserved ones.
    pub fn written(&self) -> Vec<BString> {
        self.memo.borrow().written()
    }

    /// Whether all that this attempt has read is of the moment of its snapshot.
    pub fn is_consistent(&self) -> Result<bool> {
        self.failure.take().map_or(Ok(()), Err)?;
        let is_consistent = self.has_expired_nothing()? && !self.is_spoilt.get();
        if !is_consistent {
            self.keep_after(0);
        }
        Ok(is_consistent)
    }

    pub fn read(&self, key: &[u8], read: &Read) -> Found {
        let keeps = self.reads_left.replace(self.reads_left.get().saturating_sub(1)) == 0;
        if let Some(found) = keeps.then(|| self.memo.borrow().recall(key, read)).flatten() {
            return found;
        }
        let found = self.fetch(key, read).unwrap_or_else(|error| {
            self.interruption.borrow().raise(self.failure.borrow_mut().get_or_insert(error).clone());
            Found::default()
        });
        let mut memo = self.memo.borrow_mut();
        let is_written = memo.is_written(key);
        memo.note_if_missing(key, read, &found);
        if keeps {
            memo.keep(key, read, &found, is_written);
        }
        if is_written && !self.is_spoilt.replace(true) && !keeps {
            self.interruption.borrow().raise(Error::Outdated);
        }
        found
    }

    fn fetch(&self, key: &[u8], read: &Read) -> Result<Found> {
        let whole = self.enter(|host, _| (!read.is_large(host, key)).then(|| read.perform(host, key)))?;
        whole.map_or_else(|| self.fetch_in_pieces(key), Ok)
    }

    /// What this gives for a key that is written meanwhile means nothing.
    fn fetch_in_pieces(&self, key: &[u8]) -> Result<Found> {
        let (mut found, mut bookmark, mut has_more) = (Found::default(), Bookmark::default(), true);
        while has_more {
            let mut piece = KeyList::default();
            has_more = self.enter(|host, memo| {
                let opened = host.open(key).inspect(|key| found.kind = Some(key.kind));
                found.length = opened.as_ref().map_or(0, |key| key.length());
                opened.is_some_and(|key| key.go_on(&mut bookmark, &mut |field, value| piece.extend([field, value])))
                    && !memo.is_written(key)
            })?;
            found.pairs.extend(piece.iter());
            self.meter.tick(piece.len())?;
        }
        // A scan may give a field twice if the server moves the key's table meanwhile.
        if found.pairs.len() > 2 * found.length {
            let mut seen = HashSet::default();
            found.pairs =
                found.pairs.pairs().filter(|(field, _)| seen.insert(*field)).flat_map(<[&[u8]; 2]>::from).collect();
        }
        Ok(found)
    }
}
