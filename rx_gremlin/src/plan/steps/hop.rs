//! Moving along edges.

use std::collections::{BTreeMap, BTreeSet};

use rx_base::Result;
use sjiboleth::{Argument, Step};

use super::Table;
use super::frontier::{self, Leg, MOST_HOPS};
use crate::graph::adjacency::{NodeId, Side};
use crate::plan::arguments::token;
use crate::plan::compile::is_call;
use crate::plan::site::Site;
use crate::run::Run;
use crate::run::crowd::Crowd;
use crate::run::pipeline::{self, Built, Flow, barrier, each, stateful, stateless};
use crate::run::program::Hop;
use crate::run::token::DIRECTION;
use crate::run::traverser::Traverser;
use crate::run::value::{Token, Value};

const OUT: &[Side] = &[Side::Out];
const IN: &[Side] = &[Side::In];

pub const STEPS: Table = &[
    ("out", |site| hop(site, OUT, site.arguments(), false)),
    ("in", |site| hop(site, IN, site.arguments(), false)),
    ("both", |site| hop(site, Side::BOTH, site.arguments(), false)),
    ("inout", |site| hop(site, Side::BOTH, site.arguments(), false)),
    ("outE", |site| hop(site, OUT, site.arguments(), true)),
    ("inE", |site| hop(site, IN, site.arguments(), true)),
    ("bothE", |site| hop(site, Side::BOTH, site.arguments(), true)),
    ("to", |site| directed(site).and_then(|(sides, labels)| hop(site, sides, labels, false))),
    ("toE", |site| directed(site).and_then(|(sides, labels)| hop(site, sides, labels, true))),
    ("outV", |site| site.exactly::<0>().and_then(|_| ends(site, OUT))),
    ("inV", |site| site.exactly::<0>().and_then(|_| ends(site, IN))),
    ("bothV", |site| site.exactly::<0>().and_then(|_| ends(site, Side::BOTH))),
    ("toV", |site| site.exactly::<1>().and_then(|_| directed(site)).and_then(|(sides, _)| ends(site, sides))),
    ("otherV", other_end),
    ("by", by_end),
];

pub fn sides(argument: &Argument) -> Option<&'static [Side]> {
    token(argument, "Direction", DIRECTION).map(|direction| match direction {
        Token::Out => OUT,
        Token::In => IN,
        _ => Side::BOTH,
    })
}

fn directed<'t>(site: &Site<'_, '_, 't>) -> Result<(&'static [Side], &'t [Argument])> {
    site.arguments()
        .split_first()
        .and_then(|(direction, labels)| Some((sides(direction)?, labels)))
        .ok_or_else(|| site.misused())
}

fn leg(site: &mut Site, sides: &'static [Side], labels: &[Argument], onto_edges: bool) -> Result<Leg> {
    let mut labels = site.listed_names(labels)?;
    if labels.len() > 1 {
        let mut seen = foldhash::HashSet::default();
        labels.retain(|label| seen.insert(label.clone()));
    }
    // An edge is there only while its far end is, so a hop onto it depends on that end too.
    let onto = sides.iter().filter(|_| onto_edges).map(|&side| Hop::Onto(side, labels.clone()));
    site.note_hop(sides.iter().map(|&side| Hop::Across(side, labels.clone())).chain(onto));
    *site.hops += 1;
    Ok(Leg { sides, labels })
}

/// Makes one step of this hop and those after it, if a plain `dedup()` follows them.
fn up_to_dedup(site: &mut Site, first: &Leg) -> Result<Option<Box<dyn pipeline::Step>>> {
    let sides_of = |step: &Step| {
        [("out", OUT), ("in", IN), ("both", Side::BOTH)]
            .into_iter()
            .find_map(|(name, sides)| is_call(step, &[name]).then_some(sides))
    };
    let is_bare = |step: Option<&&Step>, name| matches!(step, Some(step @ Step::Call(call)) if is_call(step, &[name]) && call.arguments.is_empty());
    let more = site.rest.iter().rev().take(MOST_HOPS - 1).take_while(|step| sides_of(step).is_some()).count();
    let mut after = site.rest.iter().rev().skip(more);
    let (is_distinct, is_counted) = (is_bare(after.next(), "dedup"), is_bare(after.clone().next(), "count"));
    let has_by = after.find(|step| !is_call(step, &["as"])).is_some_and(|step| is_call(step, &["by"]));
    // Sacks may merge on the way, and a step before could give a vertex new edges after it has been left.
    if !is_distinct || has_by || !site.is_rooted || site.program.setup.sack.is_some() || site.tally.effects > 0 {
        return Ok(None);
    }
    let mut legs = vec![first.clone()];
    for _ in 0..more + usize::from(is_counted) {
        let Some(step @ Step::Call(call)) = site.rest.pop() else { break };
        site.count_step()?;
        site.taken.push(step);
        legs.extend(sides_of(step).map(|sides| leg(site, sides, &call.arguments, false)).transpose()?);
    }
    site.note = site.tally.explains.then(|| "leaves each vertex once".into());
    frontier::build(site.call.name.clone(), legs, is_counted).map(Some)
}

fn hop(site: &mut Site, sides: &'static [Side], labels: &[Argument], onto_edges: bool) -> Built {
    let first = leg(site, sides, labels, onto_edges)?;
    if let Some(step) = (!onto_edges).then(|| up_to_dedup(site, &first)).transpose()?.flatten() {
        return Ok(step);
    }
    let labels = first.labels;
    // Holding traversers back would change what a side effect has seen by the time that a later step reads it.
    if *site.hops > 2 && site.tally.effects == 0 {
        site.before = Some(merge_equal()?);
    }
    let name = site.call.name.clone();
    stateless(move |run, traverser, next| {
        let node = traverser.value.node().ok_or_else(|| traverser.value.unfit(&name, "a vertex"))?;
        let labels = run.graph.labels(&labels);
        each(sides, |&side| {
            run.graph.links(node, side, &labels, |edge, other| {
                let (value, via) = if onto_edges { (Value::Edge(edge), node) } else { (other, edge) };
                next.push(run, Traverser { via: Some(via), ..run.split(&traverser, value) })
            })
        })
    })
}

/// Lets a hop leave a vertex once for all traversers on it. It holds few at first, so that a limit still ends early.
fn merge_equal() -> Built {
    const FIRST_BATCH: usize = 256;
    stateful(
        |run, (crowd, batches): &mut (Crowd, u32), traverser, next| {
            if traverser.trail.is_some() || run.program.setup.sack.is_some() || run.program.setup.forbids_bulk {
                return next.push(run, traverser);
            }
            crowd.add(run, traverser)?;
            if crowd.len() < FIRST_BATCH << (4 * *batches).min(12) {
                return Ok(Flow::More);
            }
            *batches += 1;
            next.push_all(run, crowd.take())
        },
        |run, (crowd, _), next| next.push_all(run, crowd.take()),
    )
}

fn ends_of(run: &Run, traverser: &Traverser, step: &str) -> Result<(NodeId, [NodeId; 2])> {
    let edge = if let Value::Edge(edge) = traverser.value { Some(edge).zip(run.graph.ends(edge)) } else { None };
    edge.ok_or_else(|| traverser.value.unfit(step, "an edge"))
}

fn ends(site: &mut Site, sides: &'static [Side]) -> Built {
    site.note_hop([Hop::Off]);
    let name = site.call.name.clone();
    stateless(move |run, traverser, next| {
        let (edge, ends) = ends_of(run, &traverser, &name)?;
        each(sides, |&side| {
            next.push(
                run,
                Traverser { via: Some(edge), ..run.split(&traverser, run.graph.element(ends[side as usize])) },
            )
        })
    })
}

fn other_end(site: &mut Site) -> Built {
    site.exactly::<0>()?;
    site.note_hop([Hop::Off]);
    // Only a hop leaves the vertex that it came from on the traverser. After other steps it must be found in the path.
    site.program.setup.tracks_paths |= site.is_first || site.program.setup.tracks_labels;
    stateless(|run, traverser, next| {
        let (edge, [from, to]) = ends_of(run, &traverser, "otherV")?;
        let in_path = || {
            traverser.history().find_map(|trail| if let Value::Vertex(node) = trail.value { Some(node) } else { None })
        };
        let origin = traverser
            .via
            .or_else(in_path)
            .ok_or_else(|| rx_base::Error::invalid("otherV() needs an edge that was reached from a vertex"))?;
        next.push(
            run,
            Traverser {
                via: Some(edge),
                ..run.split(&traverser, run.graph.element(if origin == from { to } else { from }))
            },
        )
    })
}

/// Which end `by(subject)` or `by(object)` names.
pub fn grouped_end(step: &Step) -> Option<Side> {
    let Step::Call(call) = step else { return None };
    end_named(&call.arguments).filter(|_| is_call(step, &["by"]))
}

fn end_named(arguments: &[Argument]) -> Option<Side> {
    let [only] = arguments else { return None };
    let (sjiboleth::ArgumentKind::Bare(word) | sjiboleth::ArgumentKind::Quoted(word)) = &only.kind else { return None };
    [("subject", Side::Out), ("object", Side::In)]
        .into_iter()
        .find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()))
        .map(|(_, side)| side)
}

fn by_end(site: &mut Site) -> Built {
    let Some(side) = end_named(site.arguments()) else { return super::stray(site) };
    barrier(move |run, traversers| {
        let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
        for traverser in traversers {
            run.meter.tick(30)?;
            let node = traverser.value.node();
            let crossed = traverser
                .via
                .and_then(|edge| run.graph.ends(edge))
                .filter(|ends| node.is_some_and(|node| ends.contains(&node)));
            let ends = crossed
                .or_else(|| run.graph.ends(node?))
                .ok_or_else(|| rx_base::Error::invalid("by(subject) and by(object) must follow a hop"))?;
            let [key, other] = [side, side.opposite()].map(|side| run.graph.key(ends[side as usize]));
            groups.entry(key).or_default().insert(other);
        }
        let row = |(key, others): (_, BTreeSet<_>)| {
            Value::list(
                vec![Value::text(key), Value::list(others.into_iter().map(Value::text).collect(), run.meter)?],
                run.meter,
            )
        };
        groups.into_iter().map(|group| Ok(run.traverser(row(group)?))).collect()
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::check;

    #[test]
    fn hops_follow_labels_and_directions() {
        check(&[
            ("g.V('ann').out('knows')", "v[bob], v[cy]"),
            ("g.V('oslo').in().id()", "ann, cy"),
            ("g.V('bob').both().count()", "2"),
            ("g.V('cy').inE('knows').outV().values('age').sum()", "61"),
        ]);
    }
}
