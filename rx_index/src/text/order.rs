//! Keeps each field's values in order: as bytes, as numbers and as times.

use std::cmp::Ordering;
use std::ops::Bound;

use rx_model::document::Role;
use rx_model::search::start_of;
use rx_model::value::{Interval, Number, Untyped};

use super::sorted::{Entry, Span};
use super::values::{Texts, Value};
use super::{Index, Sorted};

#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Text,
    Number,
    /// ISO 8601 text.
    Time,
}

#[derive(Clone, Copy)]
enum SortKey<'a> {
    Text(&'a [u8]),
    Number(Number),
}

impl SortKey<'_> {
    fn start(self) -> u64 {
        match self {
            Self::Text(text) => start_of(text),
            Self::Number(number) => number.sortable_bits(),
        }
    }
}

impl Domain {
    pub const ALL: [Self; 3] = [Self::Text, Self::Number, Self::Time];

    /// What the value is in the domain of numbers or of times, if it has a place there.
    pub fn number(self, value: Value) -> Option<Number> {
        let text = Untyped(value.short_text().filter(|_| value.role.is_scalar())?);
        match self {
            Self::Text => None,
            Self::Number => text.number(),
            Self::Time => text.iso_time(),
        }
    }

    pub fn has(self, value: Value) -> bool {
        if self == Self::Text {
            !matches!(value.role, Role::Branch | Role::Opaque)
        } else {
            self.number(value).is_some()
        }
    }

    fn compare(self, texts: Texts, id: u32, key: SortKey) -> Ordering {
        match key {
            SortKey::Text(text) => texts.compare(id, text),
            SortKey::Number(number) => self.number(texts.value(id)).cmp(&Some(number)),
        }
    }

    /// The entry in this domain of the value with this id and this text, and how other values compare to it.
    pub(super) fn entry(self, texts: Texts, id: u32, text: &[u8]) -> Option<(Entry, impl Fn(u32) -> Ordering)> {
        let value = texts.value(id);
        let key = match self {
            Self::Text => self.has(value).then_some(SortKey::Text(text))?,
            _ => SortKey::Number(self.number(value)?),
        };
        Some((Entry::new(value.field, key.start(), id), move |other| self.compare(texts, other, key)))
    }
}

impl Index {
    pub fn order(&self, domain: Domain) -> &Sorted {
        &self.orders[domain as usize]
    }

    pub fn text_span(&self, field: u32, (low, high): &Interval<impl AsRef<[u8]>>) -> Span {
        let [low, high] = [low, high].map(|bound| bound.as_ref().map(|text| SortKey::Text(text.as_ref())));
        self.span(Domain::Text, field, (low, high))
    }

    pub fn number_span(&self, domain: Domain, field: u32, (low, high): Interval<Number>) -> Span {
        self.span(domain, field, (low.map(SortKey::Number), high.map(SortKey::Number)))
    }

    fn span(&self, domain: Domain, field: u32, (low, high): Interval<SortKey>) -> Span {
        let order = self.order(domain);
        let seek = |key: SortKey, past: bool| {
            let tie = if past { Ordering::Less } else { Ordering::Greater };
            order.seek(field, key.start(), |id| domain.compare(self.texts(), id, key).then(tie).is_lt())
        };
        let from = match low {
            Bound::Included(key) => seek(key, false),
            Bound::Excluded(key) => seek(key, true),
            Bound::Unbounded => order.seek(field, 0, |_| false),
        };
        let to = match high {
            Bound::Included(key) => seek(key, true),
            Bound::Excluded(key) => seek(key, false),
            Bound::Unbounded => order.seek(field, u64::MAX, |_| true),
        };
        (from, to)
    }
}
