//! What REDUCE makes of the rows of a group. A figure of no numbers is 0.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rx_base::{Meter, Result};

use super::frame::{Frame, Member};
use super::options::Reduction;
use crate::arguments::parsed_number;
use crate::replies::{named, refusal};
use crate::search::matches;
use crate::value::Value;

/// Most have the slot of their property.
pub enum Reducer {
    Count,
    /// How a number is taken in, and how the outcome and the count of the numbers give the figure.
    Fold(usize, fn(f64, f64) -> f64, fn(f64, f64) -> f64),
    Deviation(usize),
    Quantile(usize, f64),
    Distinct(usize),
    List(usize),
    Sample(usize, usize),
    /// With the slot to go by, and whether that is descending.
    First(usize, Option<(usize, bool)>),
}

impl Reducer {
    pub fn new(
        Reduction { function, arguments, .. }: &Reduction,
        slot: &mut impl FnMut(&[u8]) -> Result<usize>,
    ) -> Result<Self> {
        let bad = || refusal(format!("Bad arguments for {}", named(function)));
        let within =
            |text: &[u8], most: f64| parsed_number(text).filter(|number| (0.0..=most).contains(number)).ok_or_else(bad);
        let (is, itself) = (|text: &[u8], word: &str| text.eq_ignore_ascii_case(word.as_bytes()), |outcome, _| outcome);
        Ok(match (&function.to_ascii_uppercase()[..], *arguments) {
            (b"COUNT", []) => Self::Count,
            (b"SUM", [of]) => Self::Fold(slot(of)?, |sum, number| sum + number, itself),
            (b"AVG", [of]) => Self::Fold(slot(of)?, |sum, number| sum + number, |sum, count| sum / count),
            (b"MIN", [of]) => Self::Fold(slot(of)?, f64::min, itself),
            (b"MAX", [of]) => Self::Fold(slot(of)?, f64::max, itself),
            (b"STDDEV", [of]) => Self::Deviation(slot(of)?),
            (b"QUANTILE", [of, share] | [of, share, _]) => Self::Quantile(slot(of)?, within(share, 1.0)?),
            (b"COUNT_DISTINCT" | b"COUNT_DISTINCTISH", [of]) => Self::Distinct(slot(of)?),
            (b"TOLIST", [of]) => Self::List(slot(of)?),
            (b"RANDOM_SAMPLE", [of, count]) => Self::Sample(slot(of)?, within(count, 1000.0)? as usize),
            (b"FIRST_VALUE", [of]) => Self::First(slot(of)?, None),
            (b"FIRST_VALUE", [of, by, order, way @ ..])
                if is(by, "BY") && way.iter().all(|way| is(way, "ASC") || is(way, "DESC")) =>
            {
                Self::First(slot(of)?, Some((slot(order)?, way.iter().any(|way| is(way, "DESC")))))
            }
            (_, _) if NAMES.split(' ').any(|name| is(function, name)) => return Err(bad()),
            _ => return Err(refusal(format!("No such reducer: {}", named(function)))),
        })
    }

    /// One value for each group.
    pub fn reduce(&self, frame: &Frame, members: &[Member], groups: usize, meter: &Meter) -> Result<Vec<Value>> {
        meter.tick(2 * members.len()).and_then(|()| meter.afford(48 * (members.len() + groups)))?;
        let each =
            |slot: usize| members.iter().map(move |&(row, group)| (group as usize, frame.get(slot, row as usize)));
        let gathered = |slot| {
            let mut all = vec![Vec::new(); groups];
            for (group, value) in each(slot).filter(|(_, value)| !value.is_absent()) {
                meter.hold(48 * value.items().len()).map(|()| all[group].extend(value.items()))?;
            }
            Result::<_>::Ok(all.into_iter())
        };
        let distinct = |values| IndexSet::<&Value, RandomState>::from_iter::<Vec<_>>(values);
        let numbers = |values: Vec<&Value>| values.into_iter().filter_map(Value::number).collect::<Vec<f64>>();
        Ok(match *self {
            Self::Count => {
                let mut counts = vec![0u32; groups];
                members.iter().for_each(|(_, group)| counts[*group as usize] += 1);
                counts.into_iter().map(|count| Value::Number(count.into())).collect()
            }
            Self::Fold(slot, take_in, finish) => {
                let mut outcomes = vec![(0.0, 0.0); groups];
                for (group, number) in each(slot).filter_map(|(group, value)| Some((group, value.number()?))) {
                    let (outcome, count) = outcomes[group];
                    outcomes[group] = (if count == 0.0 { number } else { take_in(outcome, number) }, count + 1.0);
                }
                outcomes
                    .into_iter()
                    .map(|(outcome, count)| Value::Number(finish(outcome, f64::max(count, 1.0))))
                    .collect()
            }
            Self::Deviation(slot) => gathered(slot)?.map(|values| Value::Number(deviation(&numbers(values)))).collect(),
            Self::Quantile(slot, share) => {
                gathered(slot)?.map(|values| Value::Number(quantile(numbers(values), share))).collect()
            }
            Self::Distinct(slot) => {
                gathered(slot)?.map(|values| Value::Number(distinct(values).len() as f64)).collect()
            }
            Self::List(slot) => {
                gathered(slot)?.map(|values| Value::List(distinct(values).into_iter().cloned().collect())).collect()
            }
            Self::Sample(slot, count) => {
                let sample = |values: Vec<&Value>| {
                    fastrand::choose_multiple(values.iter().map(|&value| value.clone()), count.min(values.len()))
                };
                gathered(slot)?.map(|values| Value::List(sample(values).into())).collect()
            }
            Self::First(slot, by) => {
                let mut firsts: Vec<Option<usize>> = vec![None; groups];
                for (row, group) in members.iter().map(|&(row, group)| (row as usize, group as usize)) {
                    let is_before = |known| {
                        by.is_some_and(|(by, falls)| {
                            matches::order(frame.get(by, row), frame.get(by, known), falls).is_lt()
                        })
                    };
                    firsts[group] = firsts[group].filter(|&known| !is_before(known)).or(Some(row));
                }
                let value = |row: Option<usize>| row.map(|row| frame.get(slot, row)).filter(|value| !value.is_absent());
                firsts.into_iter().map(|row| value(row).map_or(Value::Null, Value::clone)).collect()
            }
        })
    }
}

const NAMES: &str =
    "COUNT SUM AVG MIN MAX STDDEV QUANTILE COUNT_DISTINCT COUNT_DISTINCTISH TOLIST RANDOM_SAMPLE FIRST_VALUE";

/// That of a sample.
fn deviation(numbers: &[f64]) -> f64 {
    let (count, mean) = (numbers.len() as f64, numbers.iter().sum::<f64>() / numbers.len() as f64);
    if count < 2.0 {
        0.0
    } else {
        (numbers.iter().map(|number| (number - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt()
    }
}

/// The least number that this share of them is not above.
fn quantile(mut numbers: Vec<f64>, share: f64) -> f64 {
    let place = ((share * numbers.len() as f64).ceil() as usize).saturating_sub(1);
    if numbers.is_empty() { 0.0 } else { *numbers.select_nth_unstable_by(place, f64::total_cmp).1 }
}
