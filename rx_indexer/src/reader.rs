//! Reads a key for the feed, and remembers when to look at it again.

use bstr::{BString, ByteSlice};
use foldhash::{HashMap, HashSet};
use rx_host::{Host, Key};
use rx_model::document::{Document, Kind};
use rx_model::feed::{Cause, Databases, Ends, State};
use rx_model::stored::layout::{self, FROM, LABEL, TO};
use rx_model::timetable::Timetable;

use crate::settings::Configuration;

/// A key is large from this weight on: its bytes, and 32 for each element.
const LARGE: usize = 4096;
/// After it is read, a large key rests for a millisecond for each this much of its weight. Reading and indexing it
/// then take a few percent of the time, however often it is written.
const WEIGHT_PER_MILLISECOND: usize = 500;

const SMALL_HASH: usize = 128;

#[derive(Default)]
pub struct Watchlist {
    /// The next deadline of a key or of one of its fields.
    deadlines: Timetable,
    with_field_deadlines: HashSet<BString>,
    /// The hashes whose fields' deadlines are unknown, since they were read in a slot that this node did not serve.
    unasked: HashSet<BString>,
    /// When a large key may be read again without a query asking for it.
    resting: Timetable,
    /// The resting keys that have been written.
    deferred: HashSet<BString>,
    /// The sizes of the large keys. That of a key over the limit is the limit.
    pub large: HashMap<BString, usize>,
}

#[derive(Default)]
pub struct Reader {
    pub configuration: Configuration,
    pub watchlists: Databases<Watchlist>,
    /// Whether a hash must be asked for the deadlines of its fields with a command.
    has_field_deadlines: bool,
    /// All that has been read for the index so far.
    pub bytes_read: u64,
    document: Document,
    ends: [BString; 3],
}

/// What is known about a key before it is read.
#[derive(Clone, Copy)]
pub struct Occasion {
    pub cause: Cause,
    pub may_have_field_deadlines: bool,
    /// Whether a large key's content can wait.
    pub may_defer: bool,
}

impl Occasion {
    pub fn thorough(cause: Cause) -> Self {
        Self { cause, may_have_field_deadlines: true, may_defer: false }
    }
}

impl Reader {
    pub fn new(host: &Host, configuration: Configuration) -> Self {
        Self { configuration, has_field_deadlines: host.has_hidden_field_deadlines(), ..Self::default() }
    }

    pub fn look_for_field_deadlines(&mut self, host: &Host) {
        self.has_field_deadlines = self.has_field_deadlines || host.has_hidden_field_deadlines();
    }

    /// What `key` holds in the selected database `db`, and why that is published.
    pub fn read(&mut self, host: &Host, db: u32, key: &[u8], now: i64, occasion: Occasion) -> (State<'_>, Cause) {
        let list = self.watchlists.entry(db).or_default();
        // The views cannot be blamed for what they have not been told yet.
        let is_behind =
            || list.deferred.contains(key.as_bstr()) || list.deadlines.get(key).is_some_and(|time| time <= host.now());
        let cause = if occasion.cause == Cause::Check && is_behind() { Cause::Write } else { occasion.cause };
        // A replica keeps a key that is due until its primary deletes it. If the primary extends it instead, that
        // write brings it back.
        let opened = host.open(key);
        let is_due = opened.as_ref().and_then(Key::deadline).is_some_and(|deadline| deadline < now);
        let Some(opened) = opened.filter(|_| !is_due) else {
            // The server's clock stands still during a command. It will expire the key when it is next opened.
            list.forget(key, is_due.then_some(now));
            return (State::Missing, if cause == Cause::Check { Cause::Write } else { cause });
        };
        let (kind, deadline) = (opened.kind, opened.deadline());
        let is_covered = kind.is_document() && self.configuration.settings.scope.covers(key);
        if is_covered && occasion.may_defer && list.resting.get(key).is_some() {
            list.deadlines.set(key, deadline);
            if !list.deferred.contains(key.as_bstr()) {
                list.deferred.insert(key.into());
            }
            return (State::Deferred(kind), cause);
        }
        let must_ask = self.has_field_deadlines
            && (occasion.may_have_field_deadlines || list.with_field_deadlines.contains(key.as_bstr()));
        list.forget(key, deadline.filter(|_| is_covered || matches!(kind, Kind::Hash | Kind::Set | Kind::SortedSet)));
        let Configuration { max_bytes, max_elements, .. } = self.configuration;
        let fits = is_covered && opened.length() <= if kind == Kind::String { max_bytes } else { max_elements };
        let state = match fits.then(|| opened.read(&mut self.document, max_bytes)).flatten() {
            Some(elements) => {
                let (size, weight) = (self.document.size(), self.document.size() + 24 * elements);
                self.bytes_read += size as u64;
                if weight >= LARGE {
                    list.note_large(key, size, now + (weight / WEIGHT_PER_MILLISECOND) as i64);
                }
                State::Indexed(self.document.borrowed())
            }
            None if is_covered => {
                list.note_large(key, max_bytes, now + if fits { max_bytes / WEIGHT_PER_MILLISECOND } else { 0 } as i64);
                State::TooLarge(kind)
            }
            None => edge(&opened, key, &mut self.ends).map_or(State::Unindexed(kind), State::Edge),
        };
        // Asking takes as long as reading the hash does, so a large one that is not read waits for the server.
        let can_ask = matches!(state, State::Indexed(_)) || opened.length() <= SMALL_HASH;
        let field_deadline = match (kind == Kind::Hash).then(|| opened.first_field_deadline()) {
            Some(Some(first)) if first.is_none_or(|first| first >= now) => first,
            Some(known) if can_ask && (known.is_some() || must_ask) => match opened.next_field_deadline(now) {
                Ok(Some(next)) => next,
                Err(_) => (list.unasked.insert(key.into()), None).1,
                // All its fields are due, so the hash is gone, though the server may not have noticed.
                Ok(None) => return (State::Missing, Cause::Write),
            },
            _ => None,
        };
        if let Some(first) = field_deadline {
            list.with_field_deadlines.insert(key.into());
            list.deadlines.set(key, Some(first.min(deadline.unwrap_or(first))));
        }
        (state, cause)
    }

    /// Whether a key is due or has been put off.
    pub fn has_work(&self, host: &Host) -> bool {
        let is_due = |list: &Watchlist| list.deadlines.first().is_some_and(|time| time <= host.now());
        self.watchlists.values().any(|list| is_due(list) || !list.deferred.is_empty())
    }

    /// A key that must be read again: one that is due, or has rested and been written.
    pub fn next_due(&mut self, now: i64) -> Option<(u32, BString)> {
        self.watchlists.iter_mut().find_map(|(&db, list)| {
            let due = list.deadlines.pop_due(now);
            let rested = || std::iter::from_fn(|| list.resting.pop_due(now)).find(|key| list.deferred.contains(key));
            Some((db, due.or_else(rested)?))
        })
    }

    /// The keys that can now be asked for the deadlines of their fields.
    pub fn take_unasked(&mut self, host: &Host) -> Vec<(u32, BString)> {
        let lists = self.watchlists.iter_mut().filter(|(_, list)| !list.unasked.is_empty() && !host.is_paused());
        lists
            .flat_map(|(&db, list)| list.unasked.extract_if(|key| host.is_settled(key)).map(move |key| (db, key)))
            .collect()
    }

    pub fn deferred(&self) -> Vec<(u32, BString)> {
        self.watchlists.iter().flat_map(|(&db, list)| list.deferred.iter().map(move |key| (db, key.clone()))).collect()
    }

    pub fn release_buffer(&mut self) {
        if self.document.size() > 16 * LARGE {
            self.document = Document::default();
        }
    }
}

fn edge<'a>(opened: &Key, key: &[u8], ends: &'a mut [BString; 3]) -> Option<Ends<&'a bstr::BStr>> {
    layout::edge_id(key).filter(|_| opened.kind == Kind::Hash)?;
    *ends = [opened.field(FROM)?, opened.field(LABEL)?, opened.field(TO)?];
    let [from, label, to] = ends.each_ref().map(|text| text.as_bstr());
    Some(Ends { from, label, to })
}

impl Watchlist {
    /// Forgets all about the key but `deadline`.
    fn forget(&mut self, key: &[u8], deadline: Option<i64>) {
        self.deadlines.set(key, deadline);
        if !self.with_field_deadlines.is_empty() {
            self.with_field_deadlines.remove(key.as_bstr());
        }
        if !self.unasked.is_empty() {
            self.unasked.remove(key.as_bstr());
        }
        if !self.large.is_empty() && self.large.remove(key.as_bstr()).is_some() {
            self.resting.set(key, None);
            self.deferred.remove(key.as_bstr());
        }
    }

    fn note_large(&mut self, key: &[u8], size: usize, rest_until: i64) {
        self.large.insert(key.into(), size);
        self.resting.set(key, Some(rest_until));
    }
}
