//! What the index can tell of a predicate.

use super::Predicate;
use crate::gremlin::arithmetic::{to_f64, to_i64};
use crate::gremlin::value::Value;
use bstr::BString;
use rx_model::condition::{Condition, Field, Test};
use rx_model::number::Number;
use rx_model::stored::Numeric;
use std::cmp::Ordering;
use std::ops::Bound::{Included, Unbounded};

impl Predicate {
    /// A condition for the index that every hash meets whose `field` passes. It may let in more.
    pub fn superset(&self, field: &[u8]) -> Condition {
        let compare = |test| Condition::Compare(Field::Named(field.into()), test);
        let one_of = |operands: &mut dyn Iterator<Item = &Value>| {
            let (mut texts, mut numbers) = (Vec::<BString>::new(), Vec::new());
            for operand in operands {
                match operand {
                    Value::Text(text) => texts.push(text[..].into()),
                    // The text of a Float is not its exact value, unless that is a small integer.
                    Value::Number(number) if to_i64(number).is_some_and(|integer| integer.abs() < 1 << 24) => {
                        numbers.extend(to_i64(number).map(|integer| Number::Integer(integer.into())))
                    }
                    Value::Number(number) => return near(number, true, true).map_or(compare(Test::Present), &compare),
                    _ => return compare(Test::Present),
                }
            }
            compare(Test::one_of(texts, numbers))
        };
        match self {
            Self::Equal(operand, typed) => Condition::any_of(
                [one_of(&mut [operand].into_iter())]
                    .into_iter()
                    .chain(typed.iter().map(|text| compare(Test::one_of(vec![text[..].into()], Vec::new()))))
                    .collect(),
            ),
            Self::Within(exact, loose) => {
                let loose = loose.iter().map(|operand| one_of(&mut [operand].into_iter()));
                Condition::any_of(loose.chain([one_of(&mut exact.iter())]).collect())
            }
            Self::Order(wanted, Value::Number(number)) => {
                match near(number, wanted.contains(&Ordering::Greater), wanted.contains(&Ordering::Less)) {
                    Some(range) => Condition::Or(vec![
                        compare(range),
                        compare(Test::one_of(vec!["Infinity".into(), "-Infinity".into()], Vec::new())),
                    ]),
                    None => compare(Test::Present),
                }
            }
            Self::And(parts) => Condition::all_of(parts.iter().map(|part| part.superset(field)).collect()),
            Self::Or(parts) => Condition::any_of(parts.iter().map(|part| part.superset(field)).collect()),
            _ => compare(Test::Present),
        }
    }
}

/// A range that begins just below `number`, ends just above it, or both, by more than a Float's rounding.
fn near(number: &Numeric, from: bool, to: bool) -> Option<Test> {
    let real = Some(to_f64(number)).filter(|real| real.abs() < 1e300)?;
    let bound = |is_bounded: bool, sign: f64| {
        if is_bounded { Included(Number::Real(real + sign * (real.abs() * 2e-7 + 1e-44))) } else { Unbounded }
    };
    Some(Test::Numbers((bound(from, -1.0), bound(to, 1.0))))
}
