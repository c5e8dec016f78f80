//! A WHERE clause, as a test of a row's cells.

use std::borrow::Cow;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;

use rx_base::glob::Glob;
use rx_base::{Error, Meter, Result, shown};
use rx_model::any;
use rx_model::condition::try_bounds;
use rx_model::lower::{Lowering, interval};
use rx_model::text::fold_case;
use rx_model::value::{Comparand, Interval, Number, Untyped, time};
use sjiboleth::{Comparator, Expr, Field, List, Operand, Predicate};

use super::intervals::{Intervals, LOWEST_VALUE};
use super::schema::{Column, Definition, Type};
use super::tuple::{self, END, NULL, Value, past};

pub enum Filter {
    /// The cell of this column is one of these.
    Within(usize, Intervals),
    Like {
        column: usize,
        glob: Glob,
        folds: bool,
    },
    Not(Box<Filter>),
    And(Vec<Filter>),
    Or(Vec<Filter>),
    Xor(Vec<Filter>),
}

impl Filter {
    pub fn new(definition: &Definition, lowering: &Lowering, expr: &Expr) -> Result<Self> {
        let each = |operands: &[Expr]| -> Result<Vec<Self>> {
            operands.iter().map(|operand| Self::new(definition, lowering, operand)).collect()
        };
        Ok(match expr {
            Expr::All => Self::And(Vec::new()),
            Expr::Compare(field, predicate) => {
                Self::comparison(definition, lowering, column(definition, field)?, predicate)?
            }
            Expr::Not(inner) => Self::new(definition, lowering, inner)?.not(),
            Expr::And { include, exclude } => {
                Self::And(each(include)?.into_iter().chain(each(exclude)?.into_iter().map(Self::not)).collect())
            }
            Expr::Or(operands) => Self::Or(each(operands)?),
            Expr::Xor(operands) => Self::Xor(each(operands)?),
            Expr::Word(at, word) => {
                let problem = format!("WHERE takes comparisons of columns, not the bare word {}", shown(word));
                return Err(lowering
                    .error(*at, problem)
                    .hint("quote a value that has spaces, or search for words with RXQUERY")
                    .into());
            }
            _ => {
                return Err(Error::invalid(
                    "WHERE takes comparisons of columns: words, sets and traversals need RXQUERY",
                ));
            }
        })
    }

    fn not(self) -> Self {
        match self {
            Self::Within(column, cells) => Self::Within(column, cells.complement()),
            other => Self::Not(Box::new(other)),
        }
    }

    fn comparison(definition: &Definition, lowering: &Lowering, column: usize, predicate: &Predicate) -> Result<Self> {
        let described = &definition.columns[column];
        let range = |bounds: Interval<&Operand>| ranges(described, lowering, bounds);
        let within = |ranges: Vec<_>| Self::Within(column, Intervals::new(ranges));
        let (negated, filter) = match predicate {
            Predicate::Null { negated } => (*negated, within(vec![Intervals::point(vec![NULL])])),
            Predicate::Order(comparator, operand) => {
                (*comparator == Comparator::NotEqual, within(range(interval(*comparator, operand))?))
            }
            Predicate::In { negated, values } => {
                let operands = match values {
                    List::Written(operands) => {
                        lowering.refuse_bracketed_list(operands).map(|()| Cow::Borrowed(operands))?
                    }
                    List::Parameter(at, name) => {
                        Cow::Owned(lowering.members(*at, name)?.into_iter().map(spelled).collect())
                    }
                };
                let points = operands.iter().map(|operand| range((Included(operand), Included(operand))));
                (*negated, within(points.collect::<Result<Vec<_>>>()?.concat()))
            }
            Predicate::Between { negated, low, high } => (*negated, within(range((Included(low), Included(high)))?)),
            Predicate::Like { .. } if described.kind != Type::String => {
                return Err(Error::invalid(format!(
                    "LIKE needs a STRING, and the column {} is {}",
                    shown(&described.name.0),
                    described.kind.name()
                )));
            }
            Predicate::Like { negated, ignore_case, pattern } => {
                let (pattern, folds) = (lowering.bytes(pattern)?, *ignore_case && !described.nocase);
                lowering.meter.hold(16 * pattern.len())?;
                let glob =
                    if folds || described.nocase { Glob::like(&fold_case(&pattern)) } else { Glob::like(&pattern) };
                let prefix = if folds { Vec::new() } else { glob.prefix() };
                let end = tuple::successor(&prefix).map_or(vec![END], |next| tuple::texts(&[&next]));
                let starts = within(vec![tuple::texts(&[&prefix])..end]);
                let is_range = glob.is_prefix() && !folds;
                (*negated, if is_range { starts } else { Self::And(vec![starts, Self::Like { column, glob, folds }]) })
            }
        };
        Ok(if negated { Self::And(vec![Self::Within(column, Intervals::values()), filter.not()]) } else { filter })
    }

    /// Whether it only compares the first column. Every entry in its [ranges](super::plan::ranges) then passes it.
    pub fn is_met_by_ranges(&self) -> bool {
        match self {
            Self::Within(column, _) => *column == 0,
            Self::And(operands) | Self::Or(operands) => operands.iter().all(Self::is_met_by_ranges),
            Self::Not(inner) => inner.is_met_by_ranges(),
            Self::Like { .. } | Self::Xor(_) => false,
        }
    }

    pub fn holds(&self, cells: &[&[u8]], meter: &Meter) -> Result<bool> {
        meter.tick(2)?;
        Ok(match self {
            Self::Within(column, allowed) => allowed.contains(cells[*column]),
            Self::Like { column, glob, folds } => {
                meter.tick(cells[*column].len())?;
                let Value::Text(text) = tuple::value(cells[*column]) else { return Ok(false) };
                glob.matches(&if *folds { fold_case(&text) } else { text }, meter)?
            }
            Self::Not(inner) => !inner.holds(cells, meter)?,
            Self::And(operands) => !any(operands, |operand| Ok(!operand.holds(cells, meter)?))?,
            Self::Or(operands) => any(operands, |operand| operand.holds(cells, meter))?,
            Self::Xor(operands) => {
                operands.iter().try_fold(false, |odd, operand| operand.holds(cells, meter).map(|holds| odd ^ holds))?
            }
        })
    }
}

/// An item of a list as text, since a column reads any value as its own type.
fn spelled(item: Comparand) -> Operand {
    Operand::Quoted(match item {
        Comparand::Text(text) | Comparand::Untyped(text) => text,
        Comparand::Number(number) | Comparand::Time(number) => number.to_string().into(),
        Comparand::Bool(truth) => truth.to_string().into(),
    })
}

/// The cells between two bounds. Against a time, a column of numbers holds times in any unit, and so has several ranges.
fn ranges(column: &Column, lowering: &Lowering, bounds: Interval<&Operand>) -> Result<Vec<Range<Vec<u8>>>> {
    let range = |(low, high): Interval<Vec<u8>>| {
        let start = match low {
            Included(cell) => cell,
            Excluded(cell) => past(&cell),
            Unbounded => LOWEST_VALUE.into(),
        };
        let end = match high {
            Included(cell) => past(&cell),
            Excluded(cell) => cell,
            Unbounded => vec![END],
        };
        lowering.meter.hold(64 + start.len() + end.len()).map(|()| start..end)
    };
    let cells =
        |(low, high): Interval<Number>| range((low.map(|low| column.bound(low)), high.map(|high| column.bound(high))));
    let has_function = [bounds.0, bounds.1]
        .iter()
        .any(|bound| matches!(bound, Included(Operand::Time(..)) | Excluded(Operand::Time(..))));
    if has_function && matches!(column.kind, Type::String | Type::Bool) {
        let (name, kind) = (shown(&column.name.0), column.kind.name());
        return Err(Error::invalid(format!("a time needs a TIME or a number, and the column {name} is {kind}")));
    }
    let as_cells = || try_bounds(&bounds, |operand| column.operand(&lowering.bytes(operand)?));
    let as_times = || {
        try_bounds(&bounds, |operand| match lowering.comparand(operand)? {
            Comparand::Time(seconds) => Ok(seconds),
            _ => lowering.bytes(operand).and_then(|text| Untyped(&text).time().ok_or_else(|| column.mismatch(&text))),
        })
    };
    match (as_cells(), column.kind) {
        (Ok(bounds), _) => Ok(vec![range(bounds)?]),
        (Err(error), Type::String | Type::Bool) => Err(error),
        (_, Type::Time) => Ok(vec![cells(as_times()?)?]),
        _ => time::numbers_within(as_times()?).map(cells).collect(),
    }
}

fn column(definition: &Definition, field: &Field) -> Result<usize> {
    let name = match field {
        Field::Named(name) => name.to_vec(),
        Field::Special(_, name) => [b"$", &name[..]].concat(),
    };
    let numbered = || (0..definition.columns.len()).find(|at| name == format!("${}", at + 1).as_bytes());
    definition.column(&name).or_else(numbered).ok_or_else(|| {
        let known: Vec<String> = definition.columns.iter().map(|column| shown(&column.name.0)).collect();
        Error::invalid(format!("unknown column {}: the index has {}", shown(&name), known.join(", ")))
    })
}
