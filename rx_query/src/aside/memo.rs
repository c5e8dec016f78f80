//! What a query in the pool has read of the keys, and which keys have been written meanwhile.

use std::collections::VecDeque;
use std::time::Instant;

use bstr::{BStr, BString, ByteSlice};
use rx_base::names::Names;
use rx_host::Host;
use rx_model::document::Kind;
use rx_model::layout::is_reserved;
use rx_model::protocol;
use rx_model::search::KeyList;
use rx_model::stored::Keys;
use rx_module::{SLICE, entries};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::live;

/// The most keys that are read in case they will be needed, and the most ways in which each is.
const RECENT: usize = 128;
const READS: usize = 16;

/// One way to read a key.
#[derive(Serialize, Deserialize)]
pub enum Read<'a> {
    Description,
    Fields(#[serde(borrow)] SmallVec<[&'a BStr; 2]>),
    Elements,
    Entries,
    Member(&'a BStr),
}

/// What a read gives. Each kind of read fills in the parts that it has.
#[derive(Default, Serialize, Deserialize)]
pub struct Found {
    pub kind: Option<Kind>,
    /// Of the key, or for a member 1 if it is there.
    pub length: usize,
    pub values: SmallVec<[Option<BString>; 2]>,
    /// Fields and values in turn, or the names and terms of entries.
    pub pairs: KeyList,
}

impl Read<'_> {
    /// Whether it would take too long to do at once.
    pub fn is_large(&self, host: &Host, key: &[u8]) -> bool {
        const LARGE: usize = 2048;
        matches!(self, Self::Elements)
            && host
                .open(key)
                .is_some_and(|key| key.length() > if key.kind == Kind::String { 64 * LARGE } else { LARGE })
    }

    fn has_missed(&self, found: &Found) -> bool {
        found.kind.is_none() && !matches!(self, Self::Entries)
    }

    pub fn perform(&self, host: &Host, key: &[u8]) -> Found {
        let mut found = Found::default();
        match self {
            Self::Description => host
                .describe(key)
                .into_iter()
                .for_each(|(kind, length)| (found.kind, found.length) = (Some(kind), length)),
            Self::Fields(names) => {
                let names: SmallVec<[&[u8]; 2]> = names.iter().map(|name| name.as_bytes()).collect();
                found.values.resize(names.len(), None);
                found.kind = live::read_fields(host, key, &names, &mut found.values);
            }
            Self::Elements => {
                let Some(key) = host.open(key) else { return found };
                found.kind = Some(key.kind);
                key.each(|field, value| {
                    found.pairs.extend([field, value]);
                    true
                });
            }
            Self::Entries => {
                found
                    .pairs
                    .extend(entries::of(host, key, usize::MAX).into_iter().flatten().flat_map(<[BString; 2]>::from));
            }
            Self::Member(member) => {
                found.length = live::is_member(host, key, member).into();
                found.kind = host.open(key).map(|key| key.kind);
            }
        }
        found
    }
}

#[derive(Clone, Default)]
struct Record {
    /// The last attempt during which the key was written.
    written_in: Option<u32>,
    /// Whether it has been written since `found` was read.
    is_stale: bool,
    /// Encoded, and in the order of the ids of their reads.
    found: SmallVec<[(u32, Box<[u8]>); 1]>,
}

/// An attempt is one run, from its snapshot on. The memo lasts through all attempts.
#[derive(Default)]
pub struct Memo {
    keys: Names<Record>,
    /// Encoded.
    reads: Names<()>,
    /// The keys whose records are stale.
    stale: Vec<u32>,
    /// The keys that were written last.
    recent: VecDeque<u32>,
    /// The keys that reads have not found. Unless they were gone before, the reading itself has expired them.
    doubts: Vec<u32>,
    attempt: u32,
}

impl Memo {
    /// Begins an attempt. No record may be stale.
    pub fn begin_attempt(&mut self) {
        self.attempt += 1;
    }

    pub fn note_written(&mut self, keys: &KeyList) {
        for key in keys.iter() {
            let (id, _) = self.keys.intern(key);
            self.recent.truncate(RECENT - 1);
            self.recent.push_front(id);
            let record = &mut self.keys[id];
            record.written_in = Some(self.attempt);
            if !record.found.is_empty() && !std::mem::replace(&mut record.is_stale, true) {
                self.stale.push(id);
            }
        }
    }

    /// Whether the key has been written during this attempt.
    pub fn is_written(&self, key: &[u8]) -> bool {
        !self.keys.is_empty() && self.keys.find(key).is_some_and(|id| self.keys[id].written_in == Some(self.attempt))
    }

    /// The keys that have been written during any attempt, apart from the reserved ones.
    pub fn written(&self) -> Vec<BString> {
        let keys = self.keys.ids().filter(|&id| self.keys[id].written_in.is_some()).map(|id| self.keys.name(id));
        keys.filter(|key| !is_reserved(key)).map(BString::from).collect()
    }

    /// What the read gave at the moment of this attempt's snapshot, even if the key has been written since.
    pub fn recall(&self, key: &[u8], read: &Read) -> Option<Found> {
        let (found, read) = (&self.keys[self.keys.find(key)?].found, self.reads.find(&protocol::encode(read))?);
        protocol::decode(&found[found.binary_search_by_key(&read, |(known, _)| *known).ok()?].1).ok()
    }

    /// `is_stale` is for a key that may have been written while it was read.
    pub fn keep(&mut self, key: &[u8], read: &Read, found: &Found, is_stale: bool) {
        let ((id, _), (read, _)) = (self.keys.intern(key), self.reads.intern(&protocol::encode(read)));
        let record = &mut self.keys[id];
        let place = record.found.partition_point(|(known, _)| *known < read);
        record.found.insert(place, (read, protocol::encode(found)[..].into()));
        if is_stale && !std::mem::replace(&mut record.is_stale, true) {
            self.stale.push(id);
        }
    }

    /// Reads the keys that were written last, in the ways in which others have been read. A query often looks for what is
    /// newest, which its last run could not have asked for, and which may be written again at once.
    pub fn anticipate(&mut self, host: &Host) {
        let reads: Vec<Vec<u8>> = self.reads.ids().take(READS).map(|id| self.reads.name(id).to_vec()).collect();
        let until = Instant::now() + SLICE;
        for id in std::mem::take(&mut self.recent).into_iter().take_while(|_| Instant::now() < until) {
            let key = self.keys.name(id).to_vec();
            for read in reads.iter().filter_map(|read| protocol::decode::<Read>(read).ok()) {
                if !read.is_large(host, &key) && self.recall(&key, &read).is_none() {
                    let found = read.perform(host, &key);
                    self.note_if_missing(&key, &read, &found);
                    self.keep(&key, &read, &found, false);
                }
            }
        }
    }

    pub fn note_if_missing(&mut self, key: &[u8], read: &Read, found: &Found) {
        if read.has_missed(found) {
            self.doubts.push(self.keys.intern(key).0);
        }
    }

    pub fn has_doubts(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// Whether the keys that were not found were not there at the snapshot either. The feed must have published since.
    pub fn clear_doubts(&mut self) -> bool {
        std::mem::take(&mut self.doubts).into_iter().all(|id| self.keys[id].written_in != Some(self.attempt))
    }

    pub fn stale_count(&self) -> usize {
        self.stale.len()
    }

    /// Reads one stale record again.
    pub fn refresh_one(&mut self, host: &Host) {
        let Some(id) = self.stale.pop() else { return };
        let (mut found, mut is_missing) = (std::mem::take(&mut self.keys[id].found), false);
        for (read, encoded) in &mut found {
            let read: Read = protocol::decode(self.reads.name(*read)).expect("a read is kept as it was encoded");
            let fresh = read.perform(host, self.keys.name(id));
            is_missing |= read.has_missed(&fresh);
            *encoded = protocol::encode(&fresh)[..].into();
        }
        self.doubts.extend(is_missing.then_some(id));
        self.keys[id] = Record { found, is_stale: false, ..self.keys[id] };
    }
}
