//! Sorting, and the plain barrier.

use std::cmp::Ordering;

use rx_base::Result;
use rx_model::value::Numeric;

use super::Table;
use super::range::rebuilt;
use crate::plan::arguments::token;
use crate::plan::site::Site;
use crate::run::Run;
use crate::run::arithmetic::Operator;
use crate::run::by::By;
use crate::run::crowd::Crowd;
use crate::run::pipeline::{Built, barrier, map};
use crate::run::value::Value;

pub const STEPS: Table = &[("order", order), ("barrier", gather)];

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Rising,
    Falling,
    Shuffled,
}

const ORDERS: &[(&str, Order)] = &[("asc", Order::Rising), ("desc", Order::Falling), ("shuffle", Order::Shuffled)];

fn order(site: &mut Site) -> Built {
    let (is_local, []) = site.scope() else { return Err(site.misused()) };
    let mut criteria = Vec::new();
    for call in site.modulators(&["by"]) {
        criteria.push(
            match (&call.arguments[..], call.arguments.last().and_then(|last| token(last, "Order", ORDERS))) {
                ([_], Some(order)) => (By::Identity, order),
                ([by, _], Some(order)) => (site.by(by)?, order),
                _ => (site.by_of(call)?, Order::Rising),
            },
        );
    }
    if criteria.is_empty() {
        criteria.push((By::Identity, Order::Rising));
    } else if criteria.iter().any(|(_, order)| *order == Order::Shuffled) {
        site.random(site.call.at)?;
    }
    if !is_local {
        return barrier(move |run, traversers| {
            sorted(run, &criteria, traversers, |by, traverser| by.of(run, traverser))
        });
    }
    map(move |run, traverser| {
        let sort = |items| sorted(run, &criteria, items, |by, item| by.of_value(run, traverser, item));
        match &traverser.value {
            Value::Set(items) => Value::list(sort(items.iter().cloned().collect())?, run.meter),
            other => rebuilt(run, other, sort),
        }
        .map(Some)
    })
}

/// Leaves out the items of which a `by()` can take nothing.
fn sorted<T>(
    run: &Run,
    criteria: &[(By, Order)],
    items: Vec<T>,
    take: impl Fn(&By, &T) -> Result<Option<Value>>,
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    for item in items {
        let key = |(by, order): &(By, Order)| {
            if *order == Order::Shuffled {
                Ok(Some(Value::long(fastrand::i64(..))))
            } else {
                take(by, &item).map(|key| {
                    key.map(|key| {
                        if let Value::Token(token) = key {
                            Value::text(token.name())
                        } else {
                            key.sort_key().into_owned()
                        }
                    })
                })
            }
        };
        if let Some(keys) = criteria.iter().map(key).collect::<Result<Option<Vec<Value>>>>()? {
            run.meter.push(&mut rows, (keys, item))?;
        }
    }
    run.meter.hold(size_of_val(&rows[..]))?;
    // Unwinding is the only way out of a sort.
    let mut outcome = Ok(());
    let compare = |(a, _): &(Vec<Value>, T), (b, _): &(Vec<Value>, T)| {
        if let Err(error) = run.meter.tick(4 + a[0].weight() / 32) {
            outcome = Err(error);
            std::panic::resume_unwind(Box::new(()));
        }
        let mut decided = criteria.iter().zip(a.iter().zip(b)).map(|((_, order), (a, b))| {
            if *order == Order::Falling { run.graph.order(b, a) } else { run.graph.order(a, b) }
        });
        decided.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    };
    let finished = rx_base::guard(|| {
        rows.sort_by(compare);
        Ok(())
    });
    outcome.and(finished).map(|()| rows.into_iter().map(|(_, item)| item).collect())
}

fn gather(site: &mut Site) -> Built {
    let normalizes = match site.arguments() {
        [only] if token(only, "Barrier", &[("normSack", ())]).is_some() => true,
        [size] => site.integer(size).map(|_| false)?,
        _ => site.exactly::<0>().map(|_| false)?,
    };
    barrier(move |run, traversers| {
        let mut traversers = Crowd::of(run, traversers)?;
        if normalizes {
            let weight = |sack: Value, bulk: u64| {
                sack.real()
                    .map(|weight| weight * bulk as f64)
                    .ok_or_else(|| sack.unfit("barrier", "numbers in the sacks"))
            };
            let total: f64 =
                traversers.iter().map(|traverser| weight(traverser.sack(), traverser.bulk)).sum::<Result<f64>>()?;
            for traverser in &mut traversers {
                traverser.carried_mut().sack =
                    Value::Number(Operator::Div.numbers(
                        &Numeric::Double(weight(traverser.sack(), traverser.bulk)?),
                        &Numeric::Double(total),
                    )?);
            }
        }
        Ok(traversers)
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::check;

    #[test]
    fn an_order_has_a_direction() {
        check(&[("g.V().has('age').order().by('age', desc).limit(2).id()", "cy, ann")]);
    }
}
