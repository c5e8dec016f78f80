//! What a comparison asks of one value, in a form that the index can look up.

use std::ops::{Bound, RangeBounds};

use bstr::{BString, ByteSlice};
use rx_base::glob::Glob;
use rx_base::{Meter, Result};
use serde::{Deserialize, Serialize};

use super::Tags;
use crate::document::Role;
use crate::place::{Relation, Shape};
use crate::text::fold_case;
use crate::value::{Comparand, Interval, Number, Untyped};

/// What one of a field's values must be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Test {
    Present,
    /// Any [opaque](crate::binary) value, which is all that the index knows of one.
    Opaque,
    OneOf(Choices),
    Texts(Interval<BString>),
    Numbers(Interval<Number>),
    /// In Unix seconds.
    Times(Interval<Number>),
    /// A range between ISO 8601 strings, given both ways. A value that is no time is compared as text.
    Dated {
        times: Interval<Number>,
        texts: Interval<BString>,
    },
    Like {
        glob: Glob,
        ignore_case: bool,
    },
    Tags(Tags),
    Shape(Box<(Relation, Shape)>),
}

/// Values of which a stored one must [equal](Untyped::equals) one. Each list is sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub texts: Vec<BString>,
    numbers: Vec<Number>,
    /// Parameters that are plain decimals, each with its value.
    decimals: Vec<(Number, BString)>,
}

impl Choices {
    /// Times are passed over, since one is a [range](Test::Times).
    pub fn new(comparands: impl IntoIterator<Item = Comparand>) -> Self {
        let mut choices = Self::default();
        for comparand in comparands {
            match comparand {
                Comparand::Number(number) => choices.numbers.push(number),
                Comparand::Bool(truth) => {
                    choices.texts.extend(Untyped::BOOLEANS[usize::from(truth)].map(BString::from))
                }
                Comparand::Text(text) => choices.texts.push(text),
                Comparand::Untyped(text) => match Untyped(&text).number().filter(|_| Untyped(&text).is_plain_decimal())
                {
                    Some(number) => choices.decimals.push((number, text)),
                    None => choices.texts.push(text),
                },
                Comparand::Time(_) => {}
            }
        }
        choices.texts.sort_unstable();
        choices.numbers.sort_unstable();
        choices.decimals.sort_unstable();
        choices
    }

    /// A value that is among the choices and not among their texts reads as one of these.
    pub fn numbers(&self) -> impl Iterator<Item = Number> {
        self.numbers.iter().copied().chain(self.decimals.iter().map(|(number, _)| *number))
    }

    pub fn are_texts(&self) -> bool {
        self.numbers.is_empty() && self.decimals.is_empty()
    }

    pub fn contains(&self, value: Untyped) -> bool {
        if self.texts.binary_search_by(|text| text.as_bytes().cmp(value.0)).is_ok() {
            return true;
        }
        let Some(number) = (!self.are_texts()).then(|| value.number()).flatten() else { return false };
        let from = self.decimals.partition_point(|(known, _)| *known < number);
        let mut alike = self.decimals[from..].iter().take_while(|(known, _)| *known == number);
        self.numbers.binary_search(&number).is_ok() || alike.any(|(_, text)| value.equals(&Comparand::Untyped(text)))
    }
}

/// Converts each bound that the interval has.
pub fn try_bounds<A, B, E>((low, high): &Interval<A>, convert: impl Fn(&A) -> Result<B, E>) -> Result<Interval<B>, E> {
    let [low, high] = [low, high].map(|bound| match bound {
        Bound::Included(value) => convert(value).map(Bound::Included),
        Bound::Excluded(value) => convert(value).map(Bound::Excluded),
        Bound::Unbounded => Ok(Bound::Unbounded),
    });
    Ok((low?, high?))
}

fn converted<T>(bounds: &Interval<Comparand>, convert: impl Fn(&Comparand) -> Option<T>) -> Option<Interval<T>> {
    try_bounds(bounds, |bound| convert(bound).ok_or(())).ok()
}

impl Test {
    pub fn one_of(comparands: impl IntoIterator<Item = Comparand>) -> Self {
        Self::OneOf(Choices::new(comparands))
    }

    /// The values that [compare](Untyped::compare) as within these bounds. None if the two are of kinds that no one test
    /// can hold.
    pub fn within((low, high): Interval<Comparand>) -> Option<Self> {
        let settled = |bound| if let Comparand::Untyped(text) = bound { Comparand::of_bound(text) } else { bound };
        let bounds = (low.map(settled), high.map(settled));
        let texts =
            converted(&bounds, |bound| if let Comparand::Text(text) = bound { Some(text.clone()) } else { None });
        let iso_time =
            |bound: &Comparand| if let Comparand::Text(text) = bound { Untyped(text).iso_time() } else { None };
        if let Some(texts) = texts {
            return match converted(&bounds, iso_time) {
                Some(times) => Some(Self::Dated { times, texts }),
                None => converted(&bounds, |bound| iso_time(bound).is_none().then_some(())).map(|_| Self::Texts(texts)),
            };
        }
        let number = |bound: &Comparand| if let Comparand::Number(number) = bound { Some(*number) } else { None };
        let time = |bound: &Comparand| match bound {
            Comparand::Time(seconds) => Some(*seconds),
            _ => number(bound).map(crate::value::time::number_seconds).or_else(|| iso_time(bound)),
        };
        let truths =
            || converted(&bounds, |bound| if let Comparand::Bool(truth) = bound { Some(*truth) } else { None });
        let booleans = |truths: Interval<bool>| {
            Self::one_of([false, true].into_iter().filter(|truth| truths.contains(truth)).map(Comparand::Bool))
        };
        converted(&bounds, number)
            .map(Self::Numbers)
            .or_else(|| converted(&bounds, time).map(Self::Times))
            .or_else(|| truths().map(booleans))
    }

    pub fn passes(&self, role: Role, value: &[u8], meter: &Meter) -> Result<bool> {
        meter.tick(3)?;
        Ok(match self {
            Self::Present => true,
            Self::Opaque => role == Role::Opaque,
            _ if role == Role::Branch => false,
            Self::OneOf(choices) => choices.contains(Untyped(value)),
            _ if role == Role::Opaque => false,
            Self::Like { glob, ignore_case: false } => glob.matches(value, meter)?,
            Self::Like { glob, ignore_case: true } => {
                meter.tick(value.len())?;
                glob.matches(&fold_case(value), meter)?
            }
            _ if !role.is_scalar() => false,
            Self::Tags(tags) => tags.are_in(value, meter)?,
            Self::Shape(shape) => shape.1.has(shape.0, value, meter)?,
            Self::Texts(texts) => is_within(value, texts),
            Self::Numbers(numbers) => Untyped(value).number().is_some_and(|number| numbers.contains(&number)),
            Self::Times(times) => Untyped(value).time().is_some_and(|time| times.contains(&time)),
            Self::Dated { times, texts } => {
                Untyped(value).time().map_or_else(|| is_within(value, texts), |time| times.contains(&time))
            }
        })
    }
}

fn is_within(value: &[u8], (low, high): &Interval<BString>) -> bool {
    let [low, high] = [low, high].map(|bound| bound.as_ref().map(|text| text.as_bytes()));
    RangeBounds::<[u8]>::contains(&(low, high), value)
}
