//! Steps that let a traverser pass or not.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use rx_base::{Error, Result};
use rx_model::plain::any;

use super::Table;
use crate::graph::adjacency::NodeId;
use crate::plan::site::Site;
use crate::run::by::By;
use crate::run::pipeline::{Built, Flow, Traversal, filter, map_value, pass, stateful};
use crate::run::traverser::Traverser;
use crate::run::value::Value;

pub const STEPS: Table = &[
    ("filter", |site| traversal_filter(site, true)),
    ("not", |site| traversal_filter(site, false)),
    ("and", |site| connective(site.compiler.children(&site.call.arguments)?, false)),
    ("or", |site| connective(site.compiler.children(&site.call.arguments)?, true)),
    ("is", is),
    ("dedup", dedup),
    ("identity", |site| site.exactly::<0>().and_then(|_| pass())),
    ("discard", |site| site.exactly::<0>().and_then(|_| filter(|_, _| Ok(false)))),
    ("coin", coin),
    ("timeLimit", time_limit),
    ("fail", fail),
];

fn traversal_filter(site: &mut Site, wanted: bool) -> Built {
    let [argument] = site.exactly()?;
    let traversal = site.child(argument)?;
    filter(move |run, traverser| Ok(traversal.yields(run, traverser)? == wanted))
}

pub fn connective(parts: Vec<Traversal>, is_or: bool) -> Built {
    filter(move |run, traverser| Ok(any(&parts, |part| Ok(part.yields(run, traverser)? == is_or))? == is_or))
}

fn is(site: &mut Site) -> Built {
    let [argument] = site.exactly()?;
    let predicate = site.test(argument)?;
    filter(move |run, traverser| predicate.holds(run, &traverser.value))
}

#[derive(Default)]
struct Seen {
    nodes: HashSet<NodeId>,
    others: HashSet<Value>,
}

/// Lets the first traverser pass for each value that `key` gives.
fn distinct_by(key: impl Fn(&crate::run::Run, &Traverser) -> Result<Option<Value>> + 'static) -> Built {
    stateful(
        move |run, seen: &mut Seen, traverser, next| {
            let is_new = match key(run, &traverser)? {
                None => false,
                Some(Value::Vertex(node) | Value::Edge(node)) => seen.nodes.insert(node),
                Some(other) => seen.others.insert(other),
            };
            if is_new { next.push(run, Traverser { bulk: 1, ..traverser }) } else { Ok(Flow::More) }
        },
        |_, _, _| Ok(Flow::More),
    )
}

pub fn distinct() -> Built {
    distinct_by(|_, traverser| Ok(Some(traverser.value.clone())))
}

fn dedup(site: &mut Site) -> Built {
    let (is_local, labels) = site.scope();
    let (labels, [by]) = (site.names(labels)?, site.bys()?);
    site.program.setup.tracks_labels |= !labels.is_empty();
    match by {
        _ if is_local => {
            map_value(|run, value| Value::set(value.unfolded(run.meter)?.into_iter().collect(), run.meter))
        }
        By::Identity if labels.is_empty() => distinct(),
        by if labels.is_empty() => distinct_by(move |run, traverser| by.of(run, traverser)),
        by => distinct_by(move |run, traverser| {
            let parts: Option<Vec<Value>> = labels
                .iter()
                .map(|label| by.of_value(run, traverser, &run.required(traverser, label)?))
                .collect::<Result<_>>()?;
            parts.map(|parts| Value::list(parts, run.meter)).transpose()
        }),
    }
}

fn coin(site: &mut Site) -> Built {
    site.random(site.call.at)?;
    let [argument] = site.exactly()?;
    let chance = site.value(argument)?.real().ok_or_else(|| site.misused())?;
    crate::run::pipeline::stateless(move |run, traverser, next| {
        let heads = (0..traverser.bulk)
            .try_fold(0, |heads, _| run.meter.tick(1).map(|()| heads + u64::from(fastrand::f64() < chance)))?;
        if heads == 0 { Ok(Flow::More) } else { next.push(run, Traverser { bulk: heads, ..traverser }) }
    })
}

fn time_limit(site: &mut Site) -> Built {
    site.require_repeatable(site.call.at, "how fast the server is")?;
    let [argument] = site.exactly()?;
    let limit = Duration::from_millis(site.integer(argument)?.max(0) as u64);
    stateful(
        move |run, start: &mut Option<Instant>, traverser, next| {
            if start.get_or_insert_with(Instant::now).elapsed() < limit {
                next.push(run, traverser)
            } else {
                Ok(Flow::Stop)
            }
        },
        |_, _, _| Ok(Flow::More),
    )
}

fn fail(site: &mut Site) -> Built {
    let message = site.arguments().first().map(|message| site.name(message)).transpose()?;
    let error =
        Error::invalid(format!("the traversal reached fail({})", message.map(rx_base::shown).unwrap_or_default()));
    filter(move |_, _| Err(error.clone()))
}
