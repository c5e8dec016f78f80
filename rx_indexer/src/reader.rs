//! Reads a key for the feed, and remembers when to look at it again.

use bstr::{BString, ByteSlice};
use foldhash::{HashMap, HashSet};
use rx_base::timetable::Timetable;
use rx_host::{Host, Key};
use rx_model::document::{Document, Kind};
use rx_model::feed::{Cause, Databases, Deadline, Interest, State};
use rx_model::layout::{self, Ends, FROM, LABEL, TO};
use rx_model::vector::VectorIndexes;
use rx_module::ClusterExt;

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
    /// The hashes whose fields' deadlines are unknown, and the JSON documents whose text is, since they were read in a slot that this node did not serve.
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
    /// The vectors of these are taken out of the documents.
    pub vectors: Databases<VectorIndexes>,
    /// Whether a hash must be asked for the deadlines of its fields with a command.
    has_field_deadlines: bool,
    /// Whether there are rules, which need what a key holds even when the index has given way.
    pub reads_for_rules: bool,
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
    /// Whether it is read because it is due, and so has had its deadline followed.
    pub is_due: bool,
}

/// What the feed publishes of a key.
pub struct Reading<'a> {
    pub state: State<'a>,
    pub cause: Cause,
    pub deadline: Deadline,
}

/// Every field of a hash is due, so the hash is gone, though the server may not have noticed.
pub struct Emptied;

impl Occasion {
    pub const DUE: Self = Self { cause: Cause::Write, may_have_field_deadlines: true, may_defer: false, is_due: true };

    pub fn thorough(cause: Cause) -> Self {
        Self { cause, may_have_field_deadlines: true, may_defer: false, is_due: false }
    }
}

impl Reader {
    pub fn new(host: &Host, configuration: Configuration) -> Self {
        Self { configuration, has_field_deadlines: host.has_hidden_field_deadlines(), ..Self::default() }
    }

    pub fn look_for_field_deadlines(&mut self, host: &Host) {
        self.has_field_deadlines = self.has_field_deadlines || host.has_hidden_field_deadlines();
    }

    /// Whether the content of a key is published.
    pub fn reads(&self, key: &[u8]) -> bool {
        let settings = &self.configuration.settings;
        (!settings.has_given_way || self.reads_for_rules) && settings.scope.covers(key)
    }

    /// What `key` holds in the selected database `db`, and why that is published.
    pub fn read(&mut self, host: &Host, db: u32, key: &[u8], now: i64, occasion: Occasion) -> Reading<'_> {
        let (is_read, list) = (self.reads(key), self.watchlists.entry(db).or_default());
        // The views cannot be blamed for what they have not been told yet.
        let is_behind =
            || list.deferred.contains(key.as_bstr()) || list.deadlines.get(key).is_some_and(|time| time <= host.now());
        let cause = if occasion.cause == Cause::Check && is_behind() { Cause::Write } else { occasion.cause };
        let missing = |cause| Reading { state: State::Missing, cause, deadline: Deadline::None };
        // A replica keeps a key that is due until its primary deletes it. If the primary extends it instead, that
        // write brings it back.
        let opened = host.open(key);
        let due = opened.as_ref().and_then(Key::deadline);
        let Some(opened) = opened.filter(|_| due.is_none_or(|due| due >= now)) else {
            // The server's clock stands still during a command. It will expire the key when it is next opened.
            list.forget_size(key);
            list.forget_deadlines(key, due.map(|_| now));
            return missing(if cause == Cause::Check { Cause::Write } else { cause });
        };
        let (kind, is_read) = (opened.kind, is_read && opened.kind.is_document());
        let is_held = is_read && !self.configuration.settings.has_given_way;
        let is_followed = is_held || occasion.is_due || layout::is_reserved(key);
        let must_ask = self.has_field_deadlines
            && (occasion.may_have_field_deadlines || list.with_field_deadlines.contains(key.as_bstr()));
        let may_lose_fields =
            || kind == Kind::Hash && opened.first_field_deadline().map_or(must_ask, |first| first.is_some());
        let deadline = match is_followed {
            true if due.is_some() => Deadline::Followed,
            false if due.is_some() || may_lose_fields() => Deadline::Unfollowed,
            _ => Deadline::None,
        };
        // A view that has asked for the deadlines of its fields knows already that the last one has passed.
        if cause == Cause::Check && deadline == Deadline::Unfollowed && kind == Kind::Hash && opened.live_length() == 0
        {
            return missing(Cause::Write);
        }
        if is_read && occasion.may_defer && list.resting.get(key).is_some() {
            if is_followed {
                list.deadlines.set(key, due);
            }
            if !list.deferred.contains(key.as_bstr()) {
                list.deferred.insert(key.into());
            }
            return Reading { state: State::Deferred(kind), cause, deadline };
        }
        list.forget_size(key);
        let Configuration { max_bytes, max_elements, .. } = self.configuration;
        let fits = is_read && (kind.is_one_value() || opened.length() <= max_elements);
        let vectors = self.vectors.get(&db).unwrap_or(VectorIndexes::NONE);
        let state = match fits
            .then(|| rx_module::entries::read_document(host, &opened, vectors, &mut self.document, max_bytes))
            .flatten()
        {
            Some(elements) => {
                let (size, weight) = (self.document.size(), self.document.size() + 24 * elements);
                self.bytes_read += size as u64;
                if weight >= LARGE {
                    list.note_large(key, size, now + (weight / WEIGHT_PER_MILLISECOND) as i64);
                }
                State::Indexed(self.document.borrowed())
            }
            None if is_read => {
                let was_read = fits && kind != Kind::String;
                list.note_large(
                    key,
                    max_bytes,
                    now + if was_read { max_bytes / WEIGHT_PER_MILLISECOND } else { 0 } as i64,
                );
                State::TooLarge(kind)
            }
            None => edge(&opened, key, &mut self.ends).map_or(State::Unindexed(kind), State::Edge),
        };
        if is_followed {
            list.forget_deadlines(key, due);
            let is_served = || !rx_host::is_cluster() || (host.is_settled(key) && host.may_write());
            if state == State::TooLarge(Kind::Json) && !is_served() {
                list.unasked.insert(key.into());
            }
            // Asking takes as long as reading the hash does, so a large one that is not read waits for the server.
            let can_ask = matches!(state, State::Indexed(_)) || opened.length() <= SMALL_HASH;
            if kind == Kind::Hash && list.follow_fields(opened, key, now, can_ask, must_ask).is_err() {
                return missing(Cause::Write);
            }
        }
        Reading { state, cause, deadline }
    }

    /// Follows a key of the selected database `db` for a view, and gives its own deadline.
    pub fn follow(&mut self, host: &Host, db: u32, key: &[u8], interest: Interest) -> Result<Option<i64>, Emptied> {
        let Some(opened) = host.open(key) else { return Ok(None) };
        let (due, list) = (opened.deadline(), self.watchlists.entry(db).or_default());
        if opened.kind.is_document() && self.configuration.settings.holds(key) {
            return Ok(due);
        }
        due.filter(|_| interest != Interest::Fields).inspect(|&due| list.wake_by(key, due));
        if opened.kind == Kind::Hash {
            let can_ask = opened.length() <= SMALL_HASH;
            list.follow_fields(opened, key, host.now(), can_ask, self.has_field_deadlines)?;
        }
        Ok(due)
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

    /// The keys that can now be asked about.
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
    /// Forgets all that was known of the key's deadlines but `deadline`.
    fn forget_deadlines(&mut self, key: &[u8], deadline: Option<i64>) {
        self.deadlines.set(key, deadline);
        if !self.with_field_deadlines.is_empty() {
            self.with_field_deadlines.remove(key.as_bstr());
        }
        if !self.unasked.is_empty() {
            self.unasked.remove(key.as_bstr());
        }
    }

    fn forget_size(&mut self, key: &[u8]) {
        if !self.large.is_empty() && self.large.remove(key.as_bstr()).is_some() {
            self.resting.set(key, None);
            self.deferred.remove(key.as_bstr());
        }
    }

    /// Has the key read again at this time, or before.
    fn wake_by(&mut self, key: &[u8], time: i64) {
        self.deadlines.set(key, Some(self.deadlines.get(key).map_or(time, |known| known.min(time))));
    }

    /// Notes the next deadline of a hash's fields. `must_ask` is for a server that has no quick way to tell.
    fn follow_fields(&mut self, hash: Key, key: &[u8], now: i64, can_ask: bool, must_ask: bool) -> Result<(), Emptied> {
        let next = match hash.next_field_deadline(now, can_ask, must_ask) {
            Ok(next) => next.ok_or(Emptied)?,
            Err(_) => {
                self.unasked.insert(key.into());
                None
            }
        };
        if let Some(next) = next {
            self.with_field_deadlines.insert(key.into());
            self.wake_by(key, next);
        }
        Ok(())
    }

    fn note_large(&mut self, key: &[u8], size: usize, rest_until: i64) {
        self.large.insert(key.into(), size);
        self.resting.set(key, Some(rest_until));
    }
}
