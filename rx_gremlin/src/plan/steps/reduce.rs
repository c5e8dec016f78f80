//! Steps that fold all traversers, or a collection's items, into one value.

use rx_base::{Error, Result};
use rx_model::value::{Amount, Numeric, Sum, Untyped};

use super::Table;
use crate::plan::site::Site;
use crate::run::Run;
use crate::run::arithmetic::{Operator, convert, overflow};
use crate::run::batch::Batch;
use crate::run::crowd::add_bulk;
use crate::run::pipeline::{Built, Flow, Takes, batched, map, map_value, reduce};
use crate::run::value::Value;

pub const STEPS: Table = &[
    ("count", count),
    ("fold", fold),
    ("sum", |site| summary(site, Operator::Sum, false)),
    ("mean", |site| summary(site, Operator::Sum, true)),
    ("min", |site| summary(site, Operator::Min, false)),
    ("max", |site| summary(site, Operator::Max, false)),
];

fn count(site: &mut Site) -> Built {
    match site.scope() {
        (true, []) => map_value(|run, value| Ok(Value::long(value.unfolded(run.meter)?.len() as i64))),
        (false, []) => {
            let step = reduce(
                |_, count: &mut u64, traverser| add_bulk(count, traverser.bulk),
                |_, count| Ok(Some(Value::long(count as i64))),
            );
            batched(step, Takes::Number, |_, count: &mut u64, batch, _| {
                add_bulk(count, batch.items.iter().fold(0, |sum, item| item.bulk.saturating_add(sum)))
                    .map(|()| Some(Flow::More))
            })
        }
        _ => Err(site.misused()),
    }
}

fn fold(site: &mut Site) -> Built {
    if site.arguments().is_empty() {
        return reduce(
            |run, items: &mut Vec<Value>, traverser| run.spell_out(items, traverser.value, traverser.bulk),
            |run, items| Value::list(items, run.meter).map(Some),
        );
    }
    let [seed, operator] = site.exactly()?;
    let (seed, operator) = (site.value(seed)?, site.operator(operator)?);
    let start = seed.clone();
    reduce(
        move |run, total: &mut Option<Value>, traverser| {
            let add =
                |total, _| run.meter.tick(4).and_then(|()| operator.apply(total, traverser.value.clone(), run.meter));
            *total = Some((0..traverser.bulk).try_fold(total.take().unwrap_or_else(|| start.clone()), add)?);
            Ok(())
        },
        move |_, total| Ok(Some(total.unwrap_or_else(|| seed.clone()))),
    )
}

/// Nulls are passed over, and give null only if there is nothing else.
#[derive(Default)]
struct Summary {
    total: Option<Value>,
    /// The sum of the untyped values, which is exact.
    untyped: Option<Sum>,
    count: u64,
}

impl Summary {
    fn add(&mut self, run: &Run, operator: Operator, is_mean: bool, value: Value, bulk: u64) -> Result<()> {
        let value = match value {
            Value::Null => return Ok(_ = self.total.get_or_insert_default()),
            Value::Untyped(text) if operator == Operator::Sum => {
                run.meter.tick(text.len() / 4)?;
                if self.untyped.get_or_insert_default().add(Untyped(&text), bulk as i64) {
                    return add_bulk(&mut self.count, bulk);
                }
                return Err(no_number(&Value::Text(text), is_mean));
            }
            Value::Number(number) if operator == Operator::Sum && (is_mean || bulk > 1) => {
                let times = Numeric::Long(bulk as i64);
                let narrow = convert(&times, number.type_name()).ok().filter(|_| !is_mean);
                Value::Number(Operator::Mult.numbers(&number, &narrow.unwrap_or(times))?)
            }
            other if operator == Operator::Sum && !matches!(other, Value::Number(_)) => {
                return Err(no_number(&other, is_mean));
            }
            other => other,
        };
        self.total = Some(match self.total.take() {
            None | Some(Value::Null) => value,
            Some(total) => operator.apply(total, value, run.meter)?,
        });
        add_bulk(&mut self.count, bulk)
    }

    /// Plain numbers are taken from their cells.
    fn add_batch(&mut self, run: &Run, operator: Operator, is_mean: bool, batch: &Batch) -> Result<Option<Flow>> {
        let Some(noted) = batch.column(run, None) else { return Ok(None) };
        // For the least and the most: a number that has been taken in. One that is worse changes nothing.
        let mut taken = f64::NAN;
        for (item, cell) in batch.items.iter().zip(batch.cells(run, noted)?) {
            match (cell.amount(), operator) {
                (Some(amount), Operator::Sum) if item.bulk == 1 => {
                    self.untyped.get_or_insert_default().add_amount(amount);
                    add_bulk(&mut self.count, 1)?;
                }
                (Some(amount), Operator::Min) if amount.approximate() > taken => {}
                (Some(amount), Operator::Max) if amount.approximate() < taken => {}
                (amount, _) => {
                    taken = amount.map_or(f64::NAN, Amount::approximate);
                    self.add(run, operator, is_mean, batch.value(run, item)?, item.bulk)?;
                }
            }
        }
        Ok(Some(Flow::More))
    }

    fn result(self, is_mean: bool) -> Result<Option<Value>> {
        let untyped = self.untyped.map(|sum| sum.total().ok_or_else(overflow)).transpose()?;
        let sum = match (self.total, untyped) {
            (Some(Value::Number(typed)), Some(untyped)) => Operator::Sum.numbers(&typed, &untyped)?,
            (_, Some(sum)) if is_mean => {
                let exact = sum.to_decimal().unwrap_or_default() / self.count;
                return Ok(Some(Value::double(exact.to_scientific_notation().parse().unwrap_or(f64::NAN))));
            }
            (Some(Value::Number(sum)), None) | (_, Some(sum)) => sum,
            (total, None) => return Ok(total),
        };
        Ok(Some(Value::Number(if is_mean {
            Operator::Div.numbers(&sum, &Numeric::Double(self.count as f64))?
        } else {
            sum
        })))
    }
}

fn no_number(value: &Value, is_mean: bool) -> Error {
    value.unreadable(if is_mean { "mean" } else { "sum" }, "numbers")
}

fn summary(site: &mut Site, operator: Operator, is_mean: bool) -> Built {
    match site.scope() {
        (true, []) => map(move |run, traverser| {
            let mut summary = Summary::default();
            traverser
                .value
                .unfolded(run.meter)?
                .into_iter()
                .try_for_each(|item| summary.add(run, operator, is_mean, item, 1))?;
            summary.result(is_mean)
        }),
        (false, []) => {
            let step = reduce(
                move |run, summary: &mut Summary, traverser| {
                    summary.add(run, operator, is_mean, traverser.value, traverser.bulk)
                },
                move |_, summary| summary.result(is_mean),
            );
            batched(step, Takes::Batches, move |run, summary: &mut Summary, batch, _| {
                summary.add_batch(run, operator, is_mean, batch)
            })
        }
        _ => Err(site.misused()),
    }
}
