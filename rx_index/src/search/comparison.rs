//! Comparisons: from a test to spans of a field's ordered values, and from those to keys.

use std::borrow::Cow;
use std::ops::Bound::{Included, Unbounded};

use roaring::RoaringBitmap;
use rx_base::{Meter, Result};
use rx_model::binary::PLACEHOLDER;
use rx_model::condition::{Field, Test};
use rx_model::document::Role;
use rx_model::plain::any;
use rx_model::value::{Interval, Untyped, time};

use super::union::{Union, from_unsorted};
use super::{Set, intersect, retain};
use crate::text::{Domain, Index, Position, ValueName};

pub struct ComparisonPlan<'a> {
    field: u32,
    test: &'a Test,
    /// Values that pass.
    values: Vec<u32>,
    /// Numbers and times in a span pass. Text must still be tested.
    spans: Vec<(Domain, (Position, Position))>,
    /// The number of values in both.
    pub breadth: usize,
}

impl<'a> ComparisonPlan<'a> {
    pub fn new(index: &Index, field: u32, test: &'a Test, meter: &Meter) -> Result<Self> {
        let (mut values, mut spans) = (Vec::new(), Vec::new());
        let numbers = |domain, interval| (domain, index.number_span(domain, field, interval));
        match test {
            Test::Present => {}
            Test::Opaque => {
                let mut name = Vec::new();
                ValueName { field, role: Role::Opaque, text: PLACEHOLDER }.write(&mut name);
                values.extend(index.values.find(&name));
            }
            Test::OneOf(choices) => {
                meter.tick(30 * (choices.texts.len() + choices.numbers().count()))?;
                let mut name = Vec::new();
                for (text, role) in choices
                    .texts
                    .iter()
                    .flat_map(|text| [Role::Plain, Role::Json, Role::Leaf, Role::Attached].map(|role| (text, role)))
                {
                    ValueName { field, role, text }.write(&mut name);
                    values.extend(index.values.find(&name));
                }
                for number in choices.numbers() {
                    let alike = index
                        .order(Domain::Number)
                        .ids(numbers(Domain::Number, (Included(number), Included(number))).1);
                    values.extend(alike.filter(|&value| choices.contains(Untyped(index.value(value).text))));
                }
            }
            Test::Texts(interval) => spans.push((Domain::Text, index.text_span(field, interval))),
            Test::Numbers(interval) => spans.push(numbers(Domain::Number, *interval)),
            Test::Times(times) | Test::Dated { times, .. } => {
                spans.extend(time::numbers_within(*times).map(|interval| numbers(Domain::Number, interval)));
                spans.push(numbers(Domain::Time, *times));
                if let Test::Dated { texts, .. } = test
                    && index.fields[field].times < index.fields[field].values
                {
                    spans.push((Domain::Text, index.text_span(field, texts)));
                }
            }
            Test::Like { ignore_case: true, .. } => {
                spans.push((Domain::Text, index.text_span(field, &(Unbounded, Unbounded) as &Interval<&[u8]>)))
            }
            Test::Like { glob, .. } => spans.push((
                Domain::Text,
                index.order(Domain::Text).with_prefix(field, &glob.prefix(), |id| index.value(id).text),
            )),
        }
        let breadth =
            values.len() + spans.iter().map(|(domain, span)| index.order(*domain).count(*span)).sum::<usize>();
        meter.tick(30 + breadth / 256)?;
        Ok(Self { field, test, values, spans, breadth })
    }

    pub fn estimate(&self, index: &Index) -> u64 {
        let (keys, values) = (index.keys_with_field(self.field), index.fields[self.field].values);
        match self.test {
            Test::Present => keys.len(),
            Test::OneOf(_) | Test::Opaque => self.values.iter().map(|&value| index.keys_with_value(value).len()).sum(),
            _ => (self.breadth as u64 * keys.len()).div_ceil(values.max(1).into()),
        }
    }

    fn passes(&self, index: &Index, value: u32, meter: &Meter) -> Result<bool> {
        let value = index.value(value);
        meter.tick(2)?;
        Ok(value.field == self.field && self.test.passes(value.role, value.text, meter)?)
    }

    pub fn unite<'i>(&self, index: &'i Index, union: &mut Union<'i>, meter: &Meter) -> Result<()> {
        if *self.test == Test::Present {
            union.add(index.keys_with_field(self.field));
        }
        union.extend(self.values.iter().map(|&value| index.keys_with_value(value)), meter)?;
        for &(domain, span) in &self.spans {
            let values = index.order(domain).ids(span);
            if domain != Domain::Text {
                union.extend(values.map(|value| index.keys_with_value(value)), meter)?;
                continue;
            }
            for value in values {
                if self.passes(index, value, meter)? {
                    union.add(index.keys_with_value(value));
                }
            }
        }
        Ok(())
    }

    pub fn run<'i>(&self, index: &'i Index, within: Option<&RoaringBitmap>, meter: &Meter) -> Result<Set<'i>> {
        if let Some(within) = within.filter(|within| within.len() * 8 < self.breadth as u64) {
            return retain(within, meter, |key| any(index.values_of(key), |value| self.passes(index, value, meter)));
        }
        let mut union = Union::default();
        self.unite(index, &mut union, meter)?;
        intersect(union.finish(meter)?, within, meter)
    }
}

/// A comparison on `$key` or `$bucket`.
pub fn by_key<'i>(
    index: &Index,
    field: &Field,
    test: &Test,
    within: Option<&RoaringBitmap>,
    meter: &Meter,
) -> Result<Set<'i>> {
    if let (Field::Key, Test::OneOf(choices)) = (field, test)
        && choices.are_texts()
    {
        let texts = &choices.texts;
        meter.tick(10 * texts.len())?;
        return intersect(
            Cow::Owned(from_unsorted(texts.iter().filter_map(|key| index.keys.find(key)).collect())),
            within,
            meter,
        );
    }
    retain(within.unwrap_or(&index.all), meter, |key| {
        any(field.of_key(index.keys.name(key)), |text| test.passes(Role::Plain, text, meter))
    })
}
