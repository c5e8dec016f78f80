//! A set expression, reduced to what the index and the plain test need.

mod test;

use std::cell::Cell;
use std::ops::Bound;

use bstr::BString;
use rx_base::Result;
use serde::{Deserialize, Deserializer, Serialize};
pub use test::{Choices, Test, try_bounds};

use crate::binary::is_opaque;
use crate::text::{Fit, Pattern};
use crate::value::{Comparand, Interval};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Condition {
    /// Every string, hash and list in scope.
    All,
    Words(Words),
    Compare(Field, Test),
    /// A set that the caller works out, by its number: a traversal, or `set(key)`.
    Given(u32),
    And(#[serde(deserialize_with = "nested")] Vec<Condition>),
    Or(#[serde(deserialize_with = "nested")] Vec<Condition>),
    Xor(#[serde(deserialize_with = "nested")] Vec<Condition>),
    /// The first without the second.
    Except(#[serde(deserialize_with = "nested")] Box<[Condition; 2]>),
}

/// Words that follow each other in one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Words {
    /// This field and the JSON paths below it, or else any field.
    pub field: Option<BString>,
    pub patterns: Vec<Pattern>,
    /// How many other words may stand between them, in all.
    pub gap: u32,
    /// How much they count for in a ranking.
    pub weight: f64,
}

impl Words {
    /// Whether the patterns after the first are met by the words that follow its match. If so, it gives how many words that
    /// takes, and the worst fit among them and `first`. `fit` takes the number of a pattern and a word.
    #[inline]
    pub fn reach<Word>(
        &self,
        first: Fit,
        following: impl Iterator<Item = Word>,
        mut fit: impl FnMut(usize, Word) -> Result<Option<Fit>>,
    ) -> Result<Option<(usize, Fit)>> {
        let (mut following, mut next, mut skipped, mut worst) = (following, 1, 0, first);
        while next < self.patterns.len() {
            match following.next().map(|word| fit(next, word)).transpose()? {
                Some(Some(fit)) => (next, worst) = (next + 1, worst.min(fit)),
                Some(None) if skipped < self.gap as usize => skipped += 1,
                _ => return Ok(None),
            }
        }
        Ok(Some((next - 1 + skipped, worst)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Field {
    Named(BString),
    Key,
    Bucket,
}

impl Field {
    /// A field as an option such as SORTBY names it.
    pub fn from_option(name: &[u8]) -> Self {
        match name {
            b"$key" => Self::Key,
            b"$bucket" => Self::Bucket,
            name => Self::Named(name.into()),
        }
    }

    /// The value of `$key` or `$bucket`. A key without a colon has no bucket.
    pub fn of_key<'a>(&self, key: &'a [u8]) -> Option<&'a [u8]> {
        match self {
            Self::Named(_) => None,
            Self::Key => Some(key),
            Self::Bucket => crate::layout::bucket(key),
        }
    }
}

impl Condition {
    pub const NOTHING: Self = Self::Or(Vec::new());

    /// The field equals one of the comparands.
    pub fn equal(field: &Field, comparands: Vec<Comparand>) -> Self {
        let instant = |comparand: &Comparand| match *comparand {
            Comparand::Time(time) => Some(Test::Times((Bound::Included(time), Bound::Included(time)))),
            _ => None,
        };
        let mut tests: Vec<Test> = comparands.iter().filter_map(instant).collect();
        tests.extend((tests.len() < comparands.len()).then(|| Test::one_of(comparands)));
        Self::any_of(tests.into_iter().map(|test| Self::Compare(field.clone(), test)).collect())
    }

    /// The field lies within the bounds.
    pub fn within(field: &Field, (low, high): Interval<Comparand>) -> Self {
        let compare = |bounds| Test::within(bounds).map(|test| Self::Compare(field.clone(), test));
        compare((low.clone(), high.clone())).unwrap_or_else(|| {
            Self::And([(low, Bound::Unbounded), (Bound::Unbounded, high)].into_iter().filter_map(compare).collect())
        })
    }

    pub fn except(self, excluded: Self) -> Self {
        Self::Except(Box::new([self, excluded]))
    }

    pub fn all_of(mut operands: Vec<Self>) -> Self {
        match operands.len() {
            0 => Self::All,
            1 => operands.remove(0),
            _ => Self::And(operands),
        }
    }

    pub fn any_of(mut operands: Vec<Self>) -> Self {
        if operands.len() == 1 { operands.remove(0) } else { Self::Or(operands) }
    }

    pub fn operands(&self) -> &[Self] {
        match self {
            Self::And(operands) | Self::Or(operands) | Self::Xor(operands) => operands,
            Self::Except(operands) => &operands[..],
            _ => &[],
        }
    }

    /// Whether `test` holds for this condition or one inside it.
    pub fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self) || self.operands().iter().any(|operand| operand.any(test))
    }

    /// Visits the words in this condition, to change them.
    pub(crate) fn each_words(&mut self, visit: &mut impl FnMut(&mut Words)) {
        let operands = match self {
            Self::Words(words) => return visit(words),
            Self::And(operands) | Self::Or(operands) | Self::Xor(operands) => &mut operands[..],
            Self::Except(operands) => &mut operands[..],
            _ => return,
        };
        operands.iter_mut().for_each(|operand| operand.each_words(visit));
    }

    pub fn has_givens(&self) -> bool {
        self.any(&mut |part| matches!(part, Self::Given(_)))
    }

    /// Whether it compares a field with an opaque value. The index can only name candidates for that.
    pub fn has_opaque_values(&self) -> bool {
        self.any(&mut |part| match part {
            Self::Compare(Field::Named(_), Test::OneOf(choices)) => choices.texts.iter().any(|text| is_opaque(text)),
            _ => false,
        })
    }

    /// Whether the index, or a document of the feed, is not enough to decide it.
    pub fn needs_keys(&self) -> bool {
        self.has_givens() || self.has_opaque_values()
    }

    /// The length of the longest field that it names.
    pub fn longest_field(&self) -> usize {
        match self {
            Self::Compare(Field::Named(name), _) | Self::Words(Words { field: Some(name), .. }) => name.len(),
            _ => self.operands().iter().map(Self::longest_field).max().unwrap_or(0),
        }
    }

    /// The words that count for ranking and highlights: those that are not excluded.
    pub fn wanted_words(&self) -> Vec<&Words> {
        match self {
            Self::Words(words) => vec![words],
            Self::Except(operands) => operands[0].wanted_words(),
            _ => self.operands().iter().flat_map(Self::wanted_words).collect(),
        }
    }
}

/// Conditions also arrive from the network, so their depth is checked before it can exhaust the stack.
fn nested<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    /// Each level of brackets holds a few levels of operators, and a rule's query may stand at the deepest.
    const DEEPEST: usize = 8 * crate::MAX_DEPTH;
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let depth = DEPTH.get();
    if depth >= DEEPEST {
        return Err(serde::de::Error::custom("a condition nests too deeply"));
    }
    DEPTH.set(depth + 1);
    let value = T::deserialize(deserializer);
    DEPTH.set(depth);
    value
}
