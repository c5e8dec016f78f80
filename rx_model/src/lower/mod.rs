//! From the syntax tree to a [`Condition`].

mod elements;
mod spatial;
mod words;

use std::cell::RefCell;
use std::ops::Bound::{Excluded, Included, Unbounded};

use bstr::{BString, ByteSlice};
use foldhash::HashMap;
use rx_base::glob::Glob;
use rx_base::{Error, Meter, Result, shown};
use serde_json::value::RawValue;
use sjiboleth::{At, Comparator, Expr, List, Operand, Predicate, SyntaxError, TimeFunction};
pub use spatial::Neighbours;
pub use words::MAX_PHRASE;

use crate::condition::{Condition, Field, Test};
use crate::document::VALUE_FIELD;
use crate::text::{Language, fold_case};
use crate::value::{Comparand, Interval, Number, Untyped};
use crate::vector::VectorIndexes;

pub type Parameters = HashMap<BString, BString>;

/// What a query's text leaves open.
#[derive(Clone, Copy)]
pub struct Lowering<'a> {
    pub text: &'a [u8],
    pub parameters: &'a Parameters,
    pub language: Option<Language>,
    pub vectors: &'a VectorIndexes,
    /// Unix milliseconds.
    pub now: i64,
    /// Collects the comparisons that depend on `now`.
    pub moving: &'a RefCell<Vec<MovingBound>>,
    pub meter: &'a Meter,
}

/// A time that a field is compared with, and that moves with the clock.
#[derive(Clone, Debug)]
pub struct MovingBound {
    pub field: Field,
    /// Unix seconds, as of the lowering.
    pub seconds: f64,
    pub pace: Pace,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// NOW, give or take a duration.
    Steady,
    /// TODAY, give or take a duration.
    Daily,
    /// Any other use of the clock, such as a time less NOW.
    Irregular,
}

const DAY: i64 = 86_400;

impl MovingBound {
    /// When, after `now`, the bound next reaches or passes a field's `value`. Both times are Unix milliseconds.
    pub fn next_crossing(&self, value: &[u8], now: i64) -> Option<i64> {
        let ahead = Untyped(value).time()?.approximate() - self.seconds;
        let today = now - now.rem_euclid(1000 * DAY);
        (ahead >= 0.0).then(|| match self.pace {
            Pace::Daily => today.saturating_add(((ahead / DAY as f64).ceil().max(1.0) * 1000.0 * DAY as f64) as i64),
            _ => now.saturating_add(((ahead * 1000.0) as i64).max(1)),
        })
    }
}

fn pace(operand: &Operand) -> Option<Pace> {
    let Operand::Time(_, function, arguments) = operand else { return None };
    let paces: Vec<Option<Pace>> = arguments.iter().map(pace).collect();
    match (function, &paces[..]) {
        (TimeFunction::Now, _) => Some(Pace::Steady),
        (TimeFunction::Today, _) => Some(Pace::Daily),
        (TimeFunction::Add, [pace, None] | [None, pace]) | (TimeFunction::Subtract, [pace, None]) => *pace,
        (TimeFunction::Unix | TimeFunction::Seconds, [pace]) => *pace,
        _ => paces.iter().any(Option::is_some).then_some(Pace::Irregular),
    }
}

/// Lowers a traversal, `set()` or `rule()`, which need more than a document.
pub type Outside<'a> = dyn FnMut(&Expr) -> Result<Condition> + 'a;

impl Lowering<'_> {
    pub fn error(&self, at: At, problem: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.text, at, problem)
    }

    pub fn condition(&self, expr: &Expr, outside: &mut Outside) -> Result<Condition> {
        self.in_fields(expr, &[], outside)
    }

    /// Words are searched for in any of `fields`, or anywhere if there are none.
    fn in_fields(&self, expr: &Expr, fields: &[BString], outside: &mut Outside) -> Result<Condition> {
        let mut each = |operands: &[Expr]| -> Result<Vec<Condition>> {
            operands.iter().map(|operand| self.in_fields(operand, fields, outside)).collect()
        };
        Ok(match expr {
            Expr::All => Condition::All,
            Expr::Word(at, word) => self.word(*at, word, fields)?,
            Expr::Phrase(at, phrase) => self.phrase(*at, phrase, fields)?,
            Expr::Parameter(at, name, reading) => self.words_of_parameter(*at, name, *reading, fields)?,
            Expr::Near(inner, gap) => words::with_gap(self.in_fields(inner, fields, outside)?, *gap)?,
            Expr::Weighted(at, inner, weight) => {
                self.weighted(*at, self.in_fields(inner, fields, outside)?, *weight)?
            }
            Expr::InField(fields, inner) => {
                fields
                    .iter()
                    .filter(|field| *field != VALUE_FIELD)
                    .try_for_each(|field| self.refuse_inner_parameter(None, field))?;
                self.in_scope_of(inner, fields)?
            }
            Expr::Compare(field, predicate) => self.comparison(self.field(field)?, predicate)?,
            Expr::Spatial(spatial) => self.spatial(spatial)?,
            Expr::Set(_) | Expr::Rule(_) | Expr::Traversal(_) => outside(expr)?,
            Expr::Not(inner) => Condition::All.except(self.in_fields(inner, fields, outside)?),
            Expr::And { include, exclude } if exclude.is_empty() => Condition::all_of(each(include)?),
            Expr::And { include, exclude } => {
                Condition::all_of(each(include)?).except(Condition::any_of(each(exclude)?))
            }
            Expr::Xor(operands) => Condition::Xor(each(operands)?),
            Expr::Or(operands) => Condition::Or(each(operands)?),
        })
    }

    fn field(&self, field: &sjiboleth::Field) -> Result<Field> {
        match field {
            sjiboleth::Field::Named(name) => Ok(Field::Named(name.clone())),
            sjiboleth::Field::Special(at, name) => match name.as_bytes() {
                b"key" => Ok(Field::Key),
                b"bucket" => Ok(Field::Bucket),
                b"value" => Ok(Field::Named(VALUE_FIELD.into())),
                _ => {
                    let hint = "only $key, $bucket and $value are fields; put any other name in `backticks`";
                    Err(self
                        .error(*at, format!("unknown field {}", shown([b"$", &name[..]].concat())))
                        .hint(hint)
                        .into())
                }
            },
        }
    }

    pub fn comparison(&self, field: Field, predicate: &Predicate) -> Result<Condition> {
        let compare = |test| Condition::Compare(field.clone(), test);
        let value = |operand: &Operand| {
            let value = self.comparand(operand)?;
            if let Comparand::Time(time) = &value {
                self.meter.hold(if let Field::Named(name) = &field { 2 * name.len() } else { 0 })?;
                let bound = |pace| MovingBound { field: field.clone(), seconds: time.approximate(), pace };
                self.moving.borrow_mut().extend(pace(operand).map(bound));
            }
            Ok(value)
        };
        let (negated, condition) = match predicate {
            Predicate::Null { negated: true } => return Ok(compare(Test::Present)),
            Predicate::Null { negated: false } => return Ok(Condition::All.except(compare(Test::Present))),
            Predicate::Order(comparator @ (Comparator::Equal | Comparator::NotEqual), operand) => {
                (*comparator == Comparator::NotEqual, Condition::equal(&field, vec![value(operand)?]))
            }
            Predicate::Order(comparator, operand) => {
                (false, Condition::within(&field, interval(*comparator, value(operand)?)))
            }
            Predicate::In { negated, values: List::Written(operands) } => {
                self.refuse_bracketed_list(operands)?;
                (*negated, Condition::equal(&field, operands.iter().map(value).collect::<Result<_>>()?))
            }
            Predicate::In { negated, values: List::Parameter(at, name) } => {
                (*negated, Condition::equal(&field, self.members(*at, name)?))
            }
            Predicate::Between { negated, low, high } => {
                (*negated, Condition::within(&field, (Included(value(low)?), Included(value(high)?))))
            }
            Predicate::Like { negated, ignore_case, pattern } => {
                let pattern = self.bytes(pattern)?;
                self.meter.hold(16 * pattern.len())?;
                let glob = if *ignore_case { Glob::like(&fold_case(&pattern)) } else { Glob::like(&pattern) };
                (*negated, compare(Test::Like { glob, ignore_case: *ignore_case }))
            }
        };
        Ok(if negated { compare(Test::Present).except(condition) } else { condition })
    }

    pub fn parameter(&self, at: At, name: &BString) -> Result<&BString> {
        let hint = "give it with PARAMS, or quote it to search for it";
        let unknown = || self.error(at, format!("unknown parameter {}", shown(name))).hint(hint);
        let value = self.parameters.get(name).ok_or_else(unknown)?;
        self.meter.hold(value.len())?;
        Ok(value)
    }

    /// Fails if a parameter that has been given stands inside other text, where nothing would take its place.
    pub fn refuse_inner_parameter(&self, at: Option<At>, text: &[u8]) -> Result<()> {
        let names = text.split_str("$").skip(1).map(|rest| {
            rest.strip_prefix(b"{").unwrap_or(rest).split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').next()
        });
        let Some(name) = names.flatten().find(|name| self.parameters.contains_key(name.as_bstr())) else {
            return Ok(());
        };
        let problem = format!("the parameter {} cannot be a part of {}", shown(name), shown(text));
        Err(match at {
            Some(at) => self.error(at, problem).hint("write $q, $q*, $q~, \"$q\" or ANY($q)").into(),
            None => Error::invalid(format!("{problem}: pass the whole value, or quote it")),
        })
    }

    /// The items of a parameter that holds a JSON array. A string is text, and a number is read as a parameter of its own
    /// would be.
    pub fn members(&self, at: At, name: &BString) -> Result<Vec<Comparand>> {
        let json = self.parameter(at, name)?;
        self.meter.hold(if json.trim_ascii_start().starts_with(b"[") { 32 * json.len() } else { 0 })?;
        let member = |json: &RawValue| match json.get().as_bytes() {
            [b'"', ..] => serde_json::from_str::<String>(json.get()).ok().map(|text| Comparand::Text(text.into())),
            [b'[' | b'{' | b'n', ..] => None,
            text if Untyped(text).number().is_some() => Some(Comparand::Untyped(text.into())),
            text => Some(Comparand::of_word(text.into())),
        };
        let items = serde_json::from_slice::<Vec<&RawValue>>(json).ok();
        let problem = || format!("the parameter {} is no JSON array of strings, numbers and booleans", shown(name));
        items.and_then(|items| items.into_iter().map(member).collect()).ok_or_else(|| self.error(at, problem()).into())
    }

    /// `IN ($list)` would ask for the text of the whole array.
    pub fn refuse_bracketed_list(&self, operands: &[Operand]) -> Result<()> {
        match operands {
            [Operand::Parameter(at, name)] if self.members(*at, name).is_ok() => {
                let hint = "write IN $list for its items, or = $list for its text";
                Err(self.error(*at, format!("the parameter {} is a JSON array", shown(name))).hint(hint).into())
            }
            _ => Ok(()),
        }
    }

    /// An operand that is not a time.
    pub fn bytes(&self, operand: &Operand) -> Result<BString> {
        match operand {
            Operand::Quoted(text) => Ok(text.clone()),
            Operand::Bare(text) => self.refuse_inner_parameter(None, text).map(|()| text.clone()),
            Operand::Parameter(at, name) | Operand::Text(at, name) => self.parameter(*at, name).cloned(),
            Operand::Time(at, ..) => Err(self.error(*at, "expected text, not a time").into()),
        }
    }

    pub fn comparand(&self, operand: &Operand) -> Result<Comparand> {
        match operand {
            Operand::Time(at, function, arguments) => self.time(*at, *function, arguments).map(Comparand::Time),
            Operand::Quoted(_) | Operand::Text(..) => self.bytes(operand).map(Comparand::Text),
            Operand::Parameter(..) => self.bytes(operand).map(Comparand::Untyped),
            Operand::Bare(_) => self.bytes(operand).map(Comparand::of_word),
        }
    }

    fn time(&self, at: At, function: TimeFunction, arguments: &[Operand]) -> Result<Number> {
        let argument = |index: usize| -> Result<f64> {
            if let Operand::Time(at, function, arguments) = &arguments[index] {
                return self.time(*at, *function, arguments).map(Number::approximate);
            }
            let text = self.bytes(&arguments[index])?;
            let problem = || self.error(at, format!("{} is neither a number nor an ISO 8601 time", shown(&text)));
            Ok(Untyped(&text).time().ok_or_else(problem)?.approximate())
        };
        let seconds = match function {
            TimeFunction::Now => self.now as f64 / 1000.0,
            TimeFunction::Today => (self.now.div_euclid(1000 * DAY) * DAY) as f64,
            TimeFunction::Add => argument(0)? + argument(1)?,
            TimeFunction::Subtract => argument(0)? - argument(1)?,
            TimeFunction::Unix | TimeFunction::Seconds => argument(0)?,
            TimeFunction::Minutes => argument(0)? * 60.0,
            TimeFunction::Hours => argument(0)? * 3600.0,
            TimeFunction::Days => argument(0)? * DAY as f64,
        };
        if !seconds.is_finite() {
            return Err(self.error(at, "the time is out of range").into());
        }
        // Adding doubles leaves a little noise below the microsecond.
        Ok(Number::Real(if seconds.abs() < 4e9 { (seconds * 1e6).round() / 1e6 } else { seconds }))
    }
}

/// The values that stand so to `value`. For `!=` they are those of `=`, to be left out.
pub fn interval<T: Clone>(comparator: Comparator, value: T) -> Interval<T> {
    match comparator {
        Comparator::Less => (Unbounded, Excluded(value)),
        Comparator::LessOrEqual => (Unbounded, Included(value)),
        Comparator::Greater => (Excluded(value), Unbounded),
        Comparator::GreaterOrEqual => (Included(value), Unbounded),
        Comparator::Equal | Comparator::NotEqual => (Included(value.clone()), Included(value)),
    }
}
