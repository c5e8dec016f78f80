//! Keeps each field's values in order: as bytes, as numbers and as times.

use std::cmp::Ordering;
use std::ops::Bound;

use rx_model::document::Role;
use rx_model::value::{Interval, Number, Untyped};

use super::sorted::Entry;
use super::{Index, Position, Sorted, ValueName, Values, start_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Text,
    Number,
    /// ISO 8601 text.
    Time,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SortKey<'a> {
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

    /// None if the value has no place in this domain.
    pub fn key(self, value: ValueName<'_>) -> Option<SortKey<'_>> {
        match self {
            Self::Text => (!matches!(value.role, Role::Branch | Role::Opaque)).then_some(SortKey::Text(value.text)),
            _ if !value.role.is_scalar() => None,
            Self::Number => Untyped(value.text).number().map(SortKey::Number),
            Self::Time => Untyped(value.text).iso_time().map(SortKey::Number),
        }
    }

    fn compare(self, values: &Values, id: u32, key: SortKey) -> Ordering {
        self.key(ValueName::parse(values.name(id))).cmp(&Some(key))
    }

    /// The value's entry in this domain, and how other values compare to it.
    pub(super) fn entry(self, values: &Values, id: u32) -> Option<(Entry, impl Fn(u32) -> Ordering)> {
        let value = ValueName::parse(values.name(id));
        let key = self.key(value)?;
        Some((Entry::new(value.field, key.start(), id), move |other| self.compare(values, other, key)))
    }
}

impl Index {
    pub fn order(&self, domain: Domain) -> &Sorted {
        &self.orders[domain as usize]
    }

    pub fn text_span(&self, field: u32, (low, high): &Interval<impl AsRef<[u8]>>) -> (Position, Position) {
        let [low, high] = [low, high].map(|bound| bound.as_ref().map(|text| SortKey::Text(text.as_ref())));
        self.span(Domain::Text, field, (low, high))
    }

    pub fn number_span(&self, domain: Domain, field: u32, (low, high): Interval<Number>) -> (Position, Position) {
        self.span(domain, field, (low.map(SortKey::Number), high.map(SortKey::Number)))
    }

    fn span(&self, domain: Domain, field: u32, (low, high): Interval<SortKey>) -> (Position, Position) {
        let order = self.order(domain);
        let seek = |key: SortKey, past: bool| {
            order.seek(field, key.start(), |id| {
                domain
                    .compare(&self.values, id, key)
                    .then(if past { Ordering::Less } else { Ordering::Greater })
                    .is_lt()
            })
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
