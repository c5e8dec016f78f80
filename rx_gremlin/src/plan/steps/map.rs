//! Steps that turn a traverser's value into others.

use bstr::ByteSlice;
use rx_base::{Error, Result};

use super::Table;
use crate::plan::arguments::token;
use crate::plan::site::Site;
use crate::run::formula::Formula;
use crate::run::pipeline::{Built, flat_map, map, map_value, stateless};
use crate::run::value::{Map, Text, Value};

pub const STEPS: Table = &[
    ("map", first_result),
    ("flatMap", all_results),
    ("constant", constant),
    ("unfold", |site| site.exactly::<0>().and_then(|_| flat_map(|run, traverser| traverser.value.unfolded(run.meter)))),
    ("project", project),
    ("index", index),
    ("math", math),
    ("loops", loops),
    ("sack", sack),
];

fn first_result(site: &mut Site) -> Built {
    let [argument] = site.exactly()?;
    let traversal = site.child(argument)?;
    map(move |run, traverser| traversal.first(run, traverser))
}

fn all_results(site: &mut Site) -> Built {
    let [argument] = site.exactly()?;
    let traversal = site.child(argument)?;
    stateless(move |run, traverser, next| {
        traversal.run(run, traverser.single(), &mut |result| next.push(run, run.adopt(&traverser, result)?))
    })
}

fn constant(site: &mut Site) -> Built {
    let [argument] = site.exactly()?;
    let value = site.value(argument)?;
    map_value(move |_, _| Ok(value.clone()))
}

fn project(site: &mut Site) -> Built {
    let (names, ring) = (site.names(site.arguments())?, site.ring()?);
    if names.is_empty() || names.iter().collect::<foldhash::HashSet<_>>().len() < names.len() {
        return Err(site.refuse("needs one or more names, each only once"));
    }
    map(move |run, traverser| {
        let mut entries = Map::default();
        for (index, name) in names.iter().enumerate() {
            entries.extend(ring.at(index).of(run, traverser)?.map(|value| (Value::Text(name.clone()), value)));
        }
        Value::map(entries, run.meter).map(Some)
    })
}

fn index(site: &mut Site) -> Built {
    site.exactly::<0>()?;
    let mut as_map = false;
    for call in site.modulators(&["with"]) {
        let choice = if let [_, indexer] = &call.arguments[..] {
            token(indexer, "WithOptions", &[("list", false), ("map", true)])
        } else {
            None
        };
        as_map = choice.ok_or_else(|| site.misuse_of(call))?;
    }
    map_value(move |run, value| {
        let numbered =
            value.unfolded(run.meter)?.into_iter().enumerate().map(|(index, item)| (Value::int(index), item));
        if as_map {
            return Value::map(numbered.collect(), run.meter);
        }
        Value::list(
            numbered.map(|(index, item)| Value::list(vec![item, index], run.meter)).collect::<Result<_>>()?,
            run.meter,
        )
    })
}

fn math(site: &mut Site) -> Built {
    let [argument] = site.exactly()?;
    let text = site.name(argument)?;
    let formula = Formula::parse(&text.to_str_lossy()).map_err(|rest| {
        site.error(argument.at, format!("the formula makes no sense from {} on", rx_base::shown(rest)))
    })?;
    let names: Vec<Option<Text>> =
        formula.variables.iter().map(|name| (name != "_").then(|| name.as_bytes().into())).collect();
    site.program.setup.tracks_labels |= names.iter().any(Option::is_some);
    let ring = site.ring()?;
    map(move |run, traverser| {
        run.meter.tick(formula.len())?;
        let mut numbers = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let value = match name {
                Some(name) => ring.at(index).of_value(run, traverser, &run.required(traverser, name)?)?,
                None => ring.at(index).of(run, traverser)?,
            };
            match value {
                None => return Ok(None),
                Some(value) => numbers.push(value.real().ok_or_else(|| value.unreadable("math", "a number"))?),
            }
        }
        Ok(Some(Value::double(formula.evaluate(&numbers))))
    })
}

fn loops(site: &mut Site) -> Built {
    let name = site.arguments().first().map(|name| site.name(name)).transpose()?;
    map(move |_, traverser| {
        match (traverser.loops().iter().rfind(|(known, _)| name.is_none() || *known == name), &name) {
            (None, Some(name)) => Err(Error::invalid(format!("there is no repeat() named {}", rx_base::shown(name)))),
            (found, _) => Ok(Some(Value::int(found.map_or(0, |(_, count)| *count as usize)))),
        }
    })
}

fn sack(site: &mut Site) -> Built {
    let operator = match site.arguments() {
        [] => return map(|_, traverser| Ok(Some(traverser.sack()))),
        [operator] => site.operator(operator)?,
        _ => return Err(site.misused()),
    };
    let [by] = site.bys()?;
    site.program.setup.sack.get_or_insert_default();
    stateless(move |run, mut traverser, next| {
        let Some(operand) = by.of(run, &traverser)? else { return Ok(crate::run::pipeline::Flow::More) };
        traverser.carried_mut().sack = operator.apply(traverser.sack(), operand, run.meter)?;
        next.push(run, traverser)
    })
}
