//! `P` and `TextP`.

mod compile;
mod superset;

use std::cmp::Ordering;

use rx_model::Result;
use rx_model::plain::any;
use rx_model::text::Regex;

use super::run::Run;
use super::value::{Set, Text, Value};

pub enum Predicate {
    /// With the operand as it was typed, if that was a bare number.
    Equal(Value, Option<Text>),
    /// Holds where the comparison gives one of these.
    Order(&'static [Ordering], Value),
    /// The operands that equal only themselves, and the others.
    Within(Set, Vec<Value>),
    Text(fn(&[u8], &[u8]) -> bool, Value),
    Regex(Regex, bool),
    TypeOf(&'static str),
    Not(Box<Predicate>),
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
}

/// What is tested.
#[derive(Clone, Copy)]
pub struct Tested<'a> {
    pub value: &'a Value,
    /// The value's text, where it has no recorded type and so may have been meant as a string.
    pub untyped: Option<&'a Text>,
}

/// In `where`, operands are names. This gives what one stands for, or none if the traverser is to be left out.
pub type Resolve<'a> = &'a mut dyn FnMut(&Value) -> Result<Option<Value>>;

impl Predicate {
    pub fn within(operands: Vec<Value>) -> Self {
        let (exact, loose): (Vec<_>, _) = operands
            .into_iter()
            .partition(|operand| matches!(operand, Value::Text(_) | Value::Vertex(_) | Value::Edge(_)));
        Self::Within(exact.into_iter().collect(), loose)
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn holds(&self, run: &Run, value: &Value) -> Result<bool> {
        self.test(run, Tested { value, untyped: None })
    }

    pub fn test(&self, run: &Run, tested: Tested) -> Result<bool> {
        let Tested { value, untyped } = tested;
        let text = value.as_text().or(untyped);
        Ok(match self {
            Self::Equal(operand, typed) => {
                run.graph.equal(value, operand)
                    || (untyped.is_some() && untyped == operand.as_text().or(typed.as_ref()))
            }
            Self::Order(wanted, operand) => {
                run.graph.compare(value, operand).is_some_and(|order| wanted.contains(&order))
            }
            Self::Within(exact, loose) => {
                run.meter.tick(loose.len())?;
                exact.contains(value)
                    || untyped.is_some_and(|text| exact.contains(&Value::Text(text.clone())))
                    || loose.iter().any(|operand| run.graph.equal(value, operand))
            }
            Self::Text(test, operand) => text.zip(operand.as_text()).is_some_and(|(text, operand)| test(text, operand)),
            Self::Regex(regex, wanted) => {
                text.map(|text| regex.is_match(text, run.meter)).transpose()? == Some(*wanted)
            }
            Self::TypeOf(name) => {
                *name == value.type_name()
                    || matches!(
                        (*name, value),
                        ("number", Value::Number(_)) | ("property", Value::Property(_)) | ("map", Value::Tree(_))
                    )
            }
            Self::Not(inner) => !inner.test(run, tested)?,
            Self::And(parts) => !any(parts, |part| Ok(!part.test(run, tested)?))?,
            Self::Or(parts) => any(parts, |part| part.test(run, tested))?,
        })
    }

    /// The test with each operand replaced by what it names. With `use_bags`, an aggregate is asked and not copied.
    pub fn test_named(&self, run: &Run, value: &Value, resolve: Resolve, use_bags: bool) -> Result<Option<bool>> {
        let resolved = match self {
            Self::Equal(name, _) => resolve(name)?.map(|operand| Self::Equal(operand, None)),
            Self::Order(wanted, name) => resolve(name)?.map(|operand| Self::Order(wanted, operand)),
            Self::Text(test, name) => resolve(name)?.map(|operand| Self::Text(*test, operand)),
            Self::Within(names, _) => {
                let mut is_found = false;
                for name in names {
                    let in_bag = name.as_text().filter(|_| use_bags).and_then(|name| run.bag_contains(name, value));
                    is_found |= match in_bag {
                        Some(is_there) => is_there,
                        None => match resolve(name)? {
                            Some(operand) => {
                                run.meter.tick(operand.weight() / 16)?;
                                operand
                                    .items()
                                    .unwrap_or_else(|| vec![operand])
                                    .iter()
                                    .any(|item| run.graph.equal(value, item))
                            }
                            None => return Ok(None),
                        },
                    };
                }
                return Ok(Some(is_found));
            }
            Self::Not(inner) => return Ok(inner.test_named(run, value, resolve, use_bags)?.map(|holds| !holds)),
            Self::And(parts) | Self::Or(parts) => {
                let results: Option<Vec<bool>> =
                    parts.iter().map(|part| part.test_named(run, value, resolve, use_bags)).collect::<Result<_>>()?;
                return Ok(results.map(|results| {
                    if let Self::And(_) = self { !results.contains(&false) } else { results.contains(&true) }
                }));
            }
            Self::Regex(..) | Self::TypeOf(_) => return self.holds(run, value).map(Some),
        };
        resolved.map(|predicate| predicate.holds(run, value)).transpose()
    }

    /// The strings among the operands.
    pub fn names(&self) -> Vec<Text> {
        match self {
            Self::Equal(operand, _) | Self::Order(_, operand) | Self::Text(_, operand) => {
                operand.as_text().cloned().into_iter().collect()
            }
            Self::Within(exact, _) => exact.iter().filter_map(Value::as_text).cloned().collect(),
            Self::Not(inner) => inner.names(),
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::names).collect(),
            Self::Regex(..) | Self::TypeOf(_) => Vec::new(),
        }
    }

    /// For ids, which are strings: a number stands for its digits.
    pub fn on_ids(self) -> Self {
        let id =
            |value: Value| if let Value::Number(number) = &value { Value::text(number.to_string()) } else { value };
        match self {
            Self::Equal(operand, typed) => Self::Equal(typed.map_or_else(|| id(operand), Value::Text), None),
            Self::Within(exact, loose) => Self::within(exact.into_iter().chain(loose).map(id).collect()),
            Self::Not(inner) => inner.on_ids().negated(),
            Self::And(parts) => Self::And(parts.into_iter().map(Self::on_ids).collect()),
            Self::Or(parts) => Self::Or(parts.into_iter().map(Self::on_ids).collect()),
            other => other,
        }
    }
}
