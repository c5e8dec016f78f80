//! Keeps each field's values in order: as bytes, as numbers and as times.

use std::cmp::Ordering;
use std::ops::Bound;

use rx_model::document::Role;
use rx_model::search::start_of;
use rx_model::value::{Interval, Number, Untyped};

use super::values::{Texts, Value};
use super::{Index, Sorted};
use crate::sorted::{Entry, Span};

#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Text,
    Number,
    /// ISO 8601 text.
    Time,
    /// Text that is [prose](super::values), which is costly to compare. So only its first bytes decide its place, and a
    /// span may have more values than were asked for.
    Prose,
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
    pub const ALL: [Self; 4] = [Self::Text, Self::Number, Self::Time, Self::Prose];

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Prose)
    }

    /// What the value is in the domain of numbers or of times, if it has a place there.
    pub fn number(self, value: Value) -> Option<Number> {
        let text = Untyped(value.short_text().filter(|_| value.role.is_scalar())?);
        match self {
            Self::Text | Self::Prose => None,
            Self::Number => text.number(),
            Self::Time => text.iso_time(),
        }
    }

    pub fn has(self, value: Value) -> bool {
        if self.is_text() {
            !matches!(value.role, Role::Branch | Role::Opaque) && value.is_prose == (self == Self::Prose)
        } else {
            self.number(value).is_some()
        }
    }

    fn compare(self, texts: Texts, id: u32, key: SortKey) -> Ordering {
        match key {
            SortKey::Text(_) if self == Self::Prose => Ordering::Equal,
            SortKey::Text(text) => texts.value(id).start.cmp(text),
            SortKey::Number(number) => self.number(texts.value(id)).cmp(&Some(number)),
        }
    }

    /// The entry in this domain of the value with this id and this text, and how other values compare to it.
    pub(super) fn entry(self, texts: Texts, id: u32, text: &[u8]) -> Option<(Entry, impl Fn(u32) -> Ordering)> {
        let value = texts.value(id);
        let key = match self {
            Self::Text | Self::Prose => self.has(value).then_some(SortKey::Text(text))?,
            _ => SortKey::Number(self.number(value)?),
        };
        Some((Entry::new(value.field, key.start(), id), move |other| self.compare(texts, other, key)))
    }
}

impl Index {
    pub fn order(&self, domain: Domain) -> &Sorted {
        &self.orders[domain as usize]
    }

    /// In one of the two domains of text.
    pub fn text_span(&self, domain: Domain, field: u32, (low, high): &Interval<impl AsRef<[u8]>>) -> Span {
        let [low, high] = [low, high].map(|bound| match bound {
            Bound::Excluded(text) if domain == Domain::Prose => Bound::Included(SortKey::Text(text.as_ref())),
            _ => bound.as_ref().map(|text| SortKey::Text(text.as_ref())),
        });
        self.span(domain, field, (low, high))
    }

    /// The same for the texts that begin with `prefix`.
    pub fn prefix_span(&self, domain: Domain, field: u32, prefix: &[u8]) -> Span {
        let text = |id| if domain == Domain::Prose { prefix } else { self.value(id).start };
        self.order(domain).with_prefix(field, prefix, text)
    }

    /// All of a field's values in a domain.
    pub fn whole_span(&self, domain: Domain, field: u32) -> Span {
        self.order(domain).groups(field, field)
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
