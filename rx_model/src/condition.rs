//! A set expression, reduced to what the index and the plain test need.

use std::cell::Cell;
use std::ops::{Bound, RangeBounds};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Deserializer, Serialize};

use crate::binary::is_opaque;
use crate::document::Role;
use crate::glob::Glob;
use crate::number::Number;
use crate::text::{Pattern, fold_case};
use crate::{Meter, Result, time};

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
            Self::Bucket => crate::stored::layout::bucket(key),
        }
    }
}

pub type Interval<T> = (Bound<T>, Bound<T>);

/// What one of a field's values must be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Test {
    Present,
    /// Any [opaque](crate::binary) value, which is all that the index knows of one.
    Opaque,
    /// Both lists are sorted.
    OneOf {
        texts: Vec<BString>,
        numbers: Vec<Number>,
    },
    Texts(Interval<BString>),
    Numbers(Interval<Number>),
    /// Unix seconds. The value may be in [any form](time::seconds) of a time.
    Times(Interval<Number>),
    Like {
        glob: Glob,
        ignore_case: bool,
    },
}

impl Test {
    pub fn one_of(mut texts: Vec<BString>, mut numbers: Vec<Number>) -> Self {
        texts.sort_unstable();
        numbers.sort_unstable();
        Self::OneOf { texts, numbers }
    }

    pub fn passes(&self, role: Role, value: &[u8], meter: &Meter) -> Result<bool> {
        meter.tick(3)?;
        Ok(match self {
            Self::Present => true,
            Self::Opaque => role == Role::Opaque,
            _ if role == Role::Branch => false,
            Self::OneOf { texts, numbers } => {
                texts.binary_search_by(|text| text.as_bytes().cmp(value)).is_ok()
                    || (!numbers.is_empty()
                        && Number::parse(value).is_some_and(|number| numbers.binary_search(&number).is_ok()))
            }
            _ if role == Role::Opaque => false,
            Self::Like { glob, ignore_case: false } => glob.matches(value, meter)?,
            Self::Like { glob, ignore_case: true } => {
                meter.tick(value.len())?;
                glob.matches(&fold_case(value), meter)?
            }
            _ if !role.is_scalar() => false,
            Self::Texts((low, high)) => {
                let [low, high] = [low, high].map(|bound| bound.as_ref().map(|text| text.as_bytes()));
                RangeBounds::<[u8]>::contains(&(low, high), value)
            }
            Self::Numbers(interval) => Number::parse(value).is_some_and(|number| interval.contains(&number)),
            Self::Times(interval) => time::seconds(value).is_some_and(|time| interval.contains(&time)),
        })
    }
}

impl Condition {
    pub const NOTHING: Self = Self::Or(Vec::new());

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

    pub fn has_givens(&self) -> bool {
        self.any(&mut |part| matches!(part, Self::Given(_)))
    }

    /// Whether it compares a field with an opaque value. The index can only name candidates for that.
    pub fn has_opaque_values(&self) -> bool {
        self.any(&mut |part| match part {
            Self::Compare(Field::Named(_), Test::OneOf { texts, .. }) => texts.iter().any(|text| is_opaque(text)),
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
    const DEEPEST: usize = 8 * crate::lower::MAX_DEPTH;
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
