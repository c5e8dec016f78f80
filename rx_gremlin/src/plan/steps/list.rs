//! Steps on lists.

use bstr::ByteSlice;
use rx_base::{Meter, Result};
use rx_model::any;

use super::Table;
use crate::plan::site::Site;
use crate::run::arithmetic::Operator;
use crate::run::pipeline::{Built, filter, map, map_value};
use crate::run::value::{Set, Value};

pub const STEPS: Table = &[
    ("combine", |site| binary(site, |a, b, meter| Value::list([a, b].concat(), meter))),
    ("merge", |site| binary(site, |a, b, meter| Value::set(a.into_iter().chain(b).collect(), meter))),
    ("intersect", |site| binary(site, |a, b, meter| Value::set(&set(a) & &set(b), meter))),
    ("difference", |site| binary(site, |a, b, meter| Value::set(&set(a) - &set(b), meter))),
    ("disjunct", |site| binary(site, |a, b, meter| Value::set(&set(a) ^ &set(b), meter))),
    ("product", |site| binary(site, product)),
    ("conjoin", conjoin),
    ("reverse", reverse),
    ("all", |site| quantified(site, false, false)),
    ("any", |site| quantified(site, true, true)),
    ("none", |site| quantified(site, true, false)),
];

fn set(items: Vec<Value>) -> Set {
    items.into_iter().collect()
}

fn product(a: Vec<Value>, b: Vec<Value>, meter: &Meter) -> Result<Value> {
    meter.hold(a.len().saturating_mul(b.len()).saturating_mul(128))?;
    let pairs = a.iter().flat_map(|a| b.iter().map(move |b| Value::list(vec![a.clone(), b.clone()], meter)));
    Value::list(pairs.collect::<Result<_>>()?, meter)
}

fn binary(site: &mut Site, operate: fn(Vec<Value>, Vec<Value>, &Meter) -> Result<Value>) -> Built {
    let [argument] = site.exactly()?;
    let (operand, name, merges) = (site.collection_source(argument)?, site.call.name.clone(), site.is("merge"));
    map(move |run, traverser| {
        let items = |value: &Value| value.listed(run.meter)?.ok_or_else(|| value.unfit(&name, "a list"));
        match (&*traverser.value.opened(run.meter)?, operand.get(run, traverser, &name)?) {
            (a @ Value::Map(_), b @ Value::Map(_)) if merges => Operator::AddAll.apply(a.clone(), b, run.meter),
            (Value::Map(_), b) if merges => Err(b.unfit(&name, "a map")),
            (a, b) => operate(items(a)?, items(&b)?, run.meter),
        }
        .map(Some)
    })
}

fn conjoin(site: &mut Site) -> Built {
    let [delimiter] = site.exactly()?;
    let delimiter = site.optional_name(delimiter)?.ok_or_else(|| site.refuse("needs a delimiter that is not null"))?;
    map_value(move |run, value| {
        let items = value.listed(run.meter)?.ok_or_else(|| value.unfit("conjoin", "a list"))?;
        let parts = items
            .iter()
            .filter(|item| !matches!(item, Value::Null))
            .map(|item| run.printed(item))
            .collect::<Result<Vec<_>>>()?;
        run.meter.hold(2 * (parts.len() * delimiter.len() + value.weight()))?;
        Ok(Value::text(parts.join(&delimiter[..])))
    })
}

fn reverse(site: &mut Site) -> Built {
    site.exactly::<0>()?;
    map_value(|run, value| match (&*value.settled(), value.listed(run.meter)?) {
        (Value::Text(text), None) => Ok(Value::text(
            text.char_indices().rev().flat_map(|(start, end, _)| &text[start..end]).copied().collect::<Vec<u8>>(),
        )),
        (_, Some(items)) => Value::list(items.into_iter().rev().collect(), run.meter),
        (_, None) => Ok(value.clone()),
    })
}

/// Passes a list if whether some item's test gives `sought` is `wanted`.
fn quantified(site: &mut Site, sought: bool, wanted: bool) -> Built {
    let [argument] = site.exactly()?;
    let predicate = site.test(argument)?;
    filter(move |run, traverser| {
        traverser
            .value
            .listed(run.meter)?
            .map_or(Ok(false), |items| Ok(any(&items, |item| Ok(predicate.holds(run, item)? == sought))? == wanted))
    })
}
