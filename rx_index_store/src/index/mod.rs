//! The automatic index of one database.
//!
//! A key is a list of values. A value is a field with its text, kept once however many keys have it, and a list of
//! terms. Values and terms each know their keys. These lists give phrases their positions, and let a write remove
//! exactly what it replaced.

mod check;
mod occupancy;
mod order;
mod postings;
mod sorted;
mod update;

use foldhash::HashSet;
use occupancy::Occupancy;
pub use order::Domain;
pub use postings::Postings;
use roaring::RoaringBitmap;
use rx_model::document::{Document, Kind, Role};
use rx_model::names::Names;
use rx_model::search::Content;
use rx_model::text::Language;
use smallvec::SmallVec;
pub use sorted::{Position, Sorted, start_of};

#[derive(Default)]
pub struct Key {
    pub values: SmallVec<[u32; 4]>,
    /// The number of words.
    pub length: u32,
    kind: Kind,
    /// Has the bit of each term that occurs more than once, and perhaps others.
    repeats: u16,
}

impl Key {
    fn bit(term: u32) -> u16 {
        1 << (term % u16::BITS)
    }

    /// Lets ranking count most terms without reading the key's values.
    pub fn may_repeat(&self, term: u32) -> bool {
        self.repeats & Self::bit(term) != 0
    }

    fn note_repeats<'a>(&mut self, terms: impl Iterator<Item = &'a u32>) {
        let mut seen = [false; 509];
        self.repeats = 0;
        for &term in terms {
            if std::mem::replace(&mut seen[term as usize % seen.len()], true) {
                self.repeats |= Self::bit(term);
            }
        }
    }
}

#[derive(Default)]
pub struct Value {
    pub keys: Postings,
    pub terms: Box<[u32]>,
}

#[derive(Default)]
pub struct Field {
    pub keys: Postings,
    /// The number of its distinct values.
    pub values: u32,
}

/// A value's name is its field's id, its role and its text.
#[derive(Clone, Copy)]
pub struct ValueName<'a> {
    pub field: u32,
    pub role: Role,
    pub text: &'a [u8],
}

impl<'a> ValueName<'a> {
    fn parse(name: &'a [u8]) -> Self {
        let field = u32::from_le_bytes([name[0], name[1], name[2], name[3]]);
        Self { field, role: Role::ALL[usize::from(name[4])], text: &name[5..] }
    }

    pub fn write(self, name: &mut Vec<u8>) {
        name.clear();
        name.extend_from_slice(&self.field.to_le_bytes());
        name.push(self.role as u8);
        name.extend_from_slice(self.text);
    }
}

#[derive(Default)]
pub struct Index {
    pub keys: Names<Key>,
    pub all: RoaringBitmap,
    pub fields: Names<Field>,
    pub values: Names<Value>,
    /// The values of each field, in each [`Domain`] that they belong to.
    orders: [Sorted; 3],
    pub terms: Names<Postings>,
    /// The terms in order.
    pub dictionary: Sorted,
    /// The terms of each stem. Terms stay as they were written, so that prefixes and phrases are exact.
    pub stems: Names<SmallVec<[u32; 4]>>,
    language: Option<Language>,
    /// Kept only for a node of a cluster.
    pub slots: Option<Occupancy>,
    /// The number of words in all keys.
    pub words: u64,
    /// Tells this index's ids from those of any other.
    pub generation: u64,
    /// The keys that a running check has not come across.
    unseen: RoaringBitmap,
    scratch: Scratch,
}

/// Buffers that each write uses again.
#[derive(Default)]
struct Scratch {
    name: Vec<u8>,
    word: Vec<u8>,
    terms: Vec<u32>,
    lost_values: HashSet<u32>,
    lost_terms: HashSet<u32>,
    lost_fields: HashSet<u32>,
}

impl Index {
    pub fn new(language: Option<Language>, is_cluster: bool) -> Self {
        Self { language, slots: is_cluster.then(Occupancy::default), generation: fastrand::u64(..), ..Self::default() }
    }

    pub fn value(&self, id: u32) -> ValueName<'_> {
        ValueName::parse(self.values.name(id))
    }

    /// What the key held when it was indexed.
    pub fn document(&self, key: u32, content: &Content) -> Document {
        let mut document = Document::new(self.keys[key].kind);
        for value in self.keys[key].values.iter().map(|&value| self.value(value)).filter(|value| value.role.is_stored())
        {
            let field = self.fields.name(value.field);
            match value.role {
                _ if !content.wants(field) => {}
                Role::Attached => document.attach(field, value.text),
                _ => document.push(field, value.text),
            }
        }
        document
    }
}
