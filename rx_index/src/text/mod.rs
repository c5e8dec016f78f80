//! The automatic index of one database.
//!
//! A key is a list of values. A value is a field with its text, kept once however many keys have it, and a list of
//! terms. Values and terms each know their keys. These lists give phrases their positions, and let a write remove
//! exactly what it replaced.

mod check;
mod fields;
mod level;
mod occupancy;
mod order;
mod packed;
mod postings;
mod repeats;
mod sorted;
mod summary;
mod update;

use std::hint::black_box;

use byteyarn::ByteYarn;
use occupancy::Occupancy;
pub use order::Domain;
pub use packed::Ids;
pub use postings::Keys;
use postings::{Lists, Postings};
use roaring::RoaringBitmap;
use rx_base::names::{Names, Naming};
use rx_base::pages::Pages;
use rx_model::document::{Document, Role};
use rx_model::search::Content;
use rx_model::text::Language;
use smallvec::SmallVec;
pub use sorted::{Position, Sorted, start_of};
use summary::Summary;

/// A value's name is its field's id, its role and its text.
#[derive(Clone, Copy)]
pub struct ValueName<'a> {
    pub field: u32,
    pub role: Role,
    pub text: &'a [u8],
}

impl<'a> ValueName<'a> {
    #[inline]
    fn parse(name: &'a [u8]) -> Self {
        let mut rest = Ids(name);
        let head = rest.next().unwrap_or_default();
        Self { field: head >> 3, role: Role::ALL[head as usize & 7], text: rest.0 }
    }

    pub fn write(self, name: &mut Vec<u8>) {
        name.clear();
        packed::push(name, self.field << 3 | self.role as u32);
        name.extend_from_slice(self.text);
    }
}

/// A value is kept as the length of its name, the name, and its terms.
#[derive(Clone, Default)]
pub struct WithTerms;

impl WithTerms {
    #[inline]
    fn split(stored: &[u8]) -> (&[u8], &[u8]) {
        let mut rest = Ids(stored);
        let length = rest.next().unwrap_or_default();
        rest.0.split_at(length as usize)
    }
}

impl Naming for WithTerms {
    #[inline]
    fn name(stored: &[u8]) -> &[u8] {
        Self::split(stored).0
    }
}

type Values = Names<Postings, WithTerms>;

/// A clone is a snapshot, which shares the pages of the original until one of them changes.
#[derive(Clone, Default)]
pub struct Index {
    /// Each with the ids of its values.
    pub keys: Names<ByteYarn>,
    /// By the id of the key.
    pub summaries: Pages<Summary>,
    pub all: RoaringBitmap,
    pub fields: fields::Fields,
    pub values: Values,
    /// The values of each field, in each [`Domain`] that they belong to.
    orders: [Sorted; 3],
    pub terms: Names<Postings>,
    repeats: repeats::Repeats,
    pub lists: Lists,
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
    scratch: update::Scratch,
}

impl Index {
    pub fn new(language: Option<Language>, is_cluster: bool) -> Self {
        Self { language, slots: is_cluster.then(Occupancy::default), generation: fastrand::u64(..), ..Self::default() }
    }

    #[inline]
    pub fn value(&self, id: u32) -> ValueName<'_> {
        ValueName::parse(self.values.name(id))
    }

    #[inline]
    pub fn values_of(&self, key: u32) -> Ids<'_> {
        Ids(&self.keys[key])
    }

    #[inline]
    pub fn terms_of(&self, value: u32) -> Ids<'_> {
        Ids(WithTerms::split(self.values.stored(value)).1)
    }

    #[inline]
    pub fn keys_with_term(&self, term: u32) -> Keys<'_> {
        self.lists.keys(&self.terms[term])
    }

    #[inline]
    pub fn keys_with_value(&self, value: u32) -> Keys<'_> {
        self.lists.keys(&self.values[value])
    }

    pub fn keys_with_field(&self, field: u32) -> Keys<'_> {
        self.lists.keys(&self.fields[field].keys)
    }

    /// Brings the names and terms of these keys into the processor's cache. Each takes several steps through memory, and
    /// this way the keys take them side by side.
    pub fn fetch(&self, keys: impl Iterator<Item = u32> + Clone) {
        black_box(keys.clone().map(|key| self.keys[key].len() + self.keys.stored(key).len()).sum::<usize>());
        self.values.fetch(&keys.flat_map(|key| self.values_of(key).take(8)).collect::<Vec<_>>());
    }

    /// What the key held when it was indexed.
    pub fn document(&self, key: u32, content: &Content) -> Document {
        let mut document = Document::new(self.summaries[key as usize].kind());
        for value in self.values_of(key).map(|value| self.value(value)).filter(|value| value.role.is_stored()) {
            let field = &self.fields.name(value.field);
            match value.role {
                _ if !content.wants(field) => {}
                Role::Attached => document.attach(field, value.text),
                _ => document.push(field, value.text),
            }
        }
        document
    }
}
