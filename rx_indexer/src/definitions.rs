//! Keeps a copy of each `^def:…` hash, and writes it back if the server evicts it.

use std::time::{Duration, Instant};

use bstr::{BString, ByteSlice};
use foldhash::HashMap;
use rx_host::{Calling, Host};
use rx_model::Result;
use rx_model::feed::{Change, Databases};
use rx_model::stored::Keys;
use rx_model::stored::layout::DEFINITION;

/// Writing back at once, again and again, would only make the server evict everything else.
const BACK_OFF: Duration = Duration::from_millis(100);

struct Copy {
    fields: Vec<(BString, BString)>,
    is_evicted: bool,
}

#[derive(Default)]
pub struct Definitions {
    copies: Databases<HashMap<BString, Copy>>,
    pub has_evicted: bool,
    written_at: Option<Instant>,
}

impl Definitions {
    pub fn follow(&mut self, event: &Change) {
        self.copies.follow(event);
        if let Change::Evicted { db, key } = event
            && let Some(copy) = self.copies.get_mut(db).and_then(|copies| copies.get_mut(*key))
        {
            (copy.is_evicted, self.has_evicted) = (true, true);
        }
    }

    /// For a build, which finds the others again.
    pub fn keep_only_evicted(&mut self) {
        self.copies.values_mut().for_each(|copies| copies.retain(|_, copy| copy.is_evicted));
    }

    pub fn keys(&self) -> impl Iterator<Item = (u32, BString)> {
        self.copies.iter().flat_map(|(&db, copies)| copies.keys().map(move |key| (db, key.clone())))
    }

    /// Whether a key of the selected database is to be published. The views never hear that a definition was evicted.
    pub fn admit(&mut self, host: &Host, db: u32, key: &[u8]) -> bool {
        if !key.starts_with(DEFINITION) {
            return true;
        }
        let (copies, fields) = (self.copies.entry(db).or_default(), host.all_fields(key));
        if !fields.is_empty() {
            copies.insert(key.into(), Copy { fields, is_evicted: false });
        } else if copies.get(key.as_bstr()).is_some_and(|copy| copy.is_evicted) {
            return false;
        } else {
            copies.remove(key.as_bstr());
        }
        true
    }

    /// `is_needed` is for a command that is about to read the definitions.
    pub fn write_back(&mut self, host: &Host, is_needed: bool) -> Result<()> {
        let is_resting = !is_needed && self.written_at.is_some_and(|then| then.elapsed() < BACK_OFF);
        if !self.has_evicted || is_resting || !host.may_write() {
            return Ok(());
        }
        (self.has_evicted, self.written_at) = (false, Some(Instant::now()));
        for (&db, copies) in self.copies.iter_mut() {
            for (key, copy) in copies.iter_mut().filter(|(_, copy)| copy.is_evicted) {
                copy.is_evicted = false;
                let fields = copy.fields.iter().flat_map(|(field, value)| [field, value]);
                host.in_db(db, || host.call(Calling::Consequence, "HSET", [key].into_iter().chain(fields)))?;
            }
        }
        Ok(())
    }
}
