//! What a predicate says of a cell at a glance: of a string by its id, and of a plain number as far as doubles can tell,
//! which is everywhere but at its operands.

use std::cmp::Ordering;

use rx_model::value::{Comparand, Number};
use smallvec::SmallVec;

use super::predicate::Predicate;
use super::value::{Text, Value};

/// A predicate with more operands is not worth it.
const MOST_POINTS: usize = 8;

pub struct Rough {
    /// The operands, rising.
    points: SmallVec<[f64; 2]>,
    /// A bit for each stretch before, between and behind them.
    verdicts: u16,
}

/// The number that untyped numbers are compared with, if the operand is one.
fn point(operand: &Value) -> Option<f64> {
    let number = match operand {
        Value::Number(number) => number.value(),
        Value::Untyped(text) => {
            if let Comparand::Number(number) = Comparand::of_bound(&text[..]) {
                Some(number)
            } else {
                None
            }
        }
        _ => None,
    };
    number.map(Number::approximate).filter(|point| point.is_finite())
}

impl Predicate {
    /// Visits the operands, and says whether it holds just above `low`. None unless it only compares with numbers.
    fn holds_above(&self, low: f64, visit: &mut impl FnMut(f64)) -> Option<bool> {
        let mut order = |operand| {
            let point = point(operand).inspect(|&point| visit(point))?;
            Some(if low < point { Ordering::Less } else { Ordering::Greater })
        };
        match self {
            Self::Equal(operand) => order(operand).map(|_| false),
            Self::Order(wanted, bound) => order(bound).map(|order| wanted.contains(&order)),
            Self::Not(inner) => inner.holds_above(low, visit).map(|holds| !holds),
            Self::And(parts) => parts.iter().try_fold(true, |all, part| Some(all & part.holds_above(low, visit)?)),
            Self::Or(parts) => parts.iter().try_fold(false, |any, part| Some(any | part.holds_above(low, visit)?)),
            _ => None,
        }
    }

    /// The texts that it asks a string to be among, and whether it asks for that or for the opposite.
    pub fn strings(&self) -> Option<(SmallVec<[&Text; 2]>, bool)> {
        match self {
            Self::Equal(operand) => Some(([operand.as_text()?].into_iter().collect(), true)),
            Self::Within(among) if among.operands().nth(MOST_POINTS).is_none() => {
                Some((among.operands().map(Value::as_text).collect::<Option<_>>()?, true))
            }
            Self::Not(inner) => inner.strings().map(|(texts, is_wanted)| (texts, !is_wanted)),
            _ => None,
        }
    }

    pub fn rough(&self) -> Option<Rough> {
        let mut points = SmallVec::<[f64; 2]>::new();
        let lowest = self
            .holds_above(f64::NEG_INFINITY, &mut |point| points.push(point))
            .filter(|_| points.len() <= MOST_POINTS)?;
        points.sort_by(f64::total_cmp);
        let above = points.iter().map(|&point| self.holds_above(point, &mut drop) == Some(true));
        let verdicts = [lowest].into_iter().chain(above).enumerate().map(|(at, holds)| u16::from(holds) << at).sum();
        Some(Rough { points, verdicts })
    }
}

impl Rough {
    #[inline]
    pub fn holds(&self, number: f64) -> Option<bool> {
        let count = |(below, is_met): (u16, bool), &point: &f64| {
            (below + u16::from(point < number), is_met | (point == number))
        };
        let (below, is_met) = self.points.iter().fold((0, false), count);
        (!is_met).then_some(self.verdicts >> below & 1 == 1)
    }
}
