//! Hops that end in `dedup()`. Only the first traverser to reach a vertex can come out, so each hop leaves a vertex once.
//! The order of the results is the same, and a `limit` after them still ends the work.

use rx_base::Result;
use rx_base::seen::Seen;
use smallvec::SmallVec;

use crate::graph::adjacency::{Link, NodeId, Side};
use crate::run::Run;
use crate::run::pipeline::{Built, Flow, Next, each, stateful};
use crate::run::traverser::Traverser;
use crate::run::value::Text;
use crate::run::view::Labels;

/// Each takes a bit for every vertex and edge.
pub const MOST_HOPS: usize = 8;

#[derive(Clone)]
pub struct Leg {
    pub sides: &'static [Side],
    pub labels: Vec<Text>,
}

#[derive(Default)]
struct Reached {
    /// For each leg, where it has led.
    seen: SmallVec<[Seen; 3]>,
    count: u64,
}

type Legs<'a> = [(&'static [Side], Labels<'a>)];

/// With `is_counted`, the step stands for the `dedup()` too, and passes on only the number of its results.
pub fn build(name: String, legs: Vec<Leg>, is_counted: bool) -> Built {
    stateful(
        move |run, Reached { seen, count }, traverser, next| {
            let node = traverser.value.node().ok_or_else(|| traverser.value.unfit(&name, "a vertex"))?;
            while seen.len() < legs.len() {
                let bound = run.graph.base.nodes.bound();
                run.meter.afford(Seen::bytes(bound)).map(|()| seen.push(Seen::new(bound)))?;
            }
            let legs: SmallVec<[_; 3]> = legs.iter().map(|leg| (leg.sides, run.graph.labels(&leg.labels))).collect();
            match is_counted {
                true => count_from(run, &legs, seen, node).map(|new| (*count += new, Flow::More).1),
                false => walk(run, &legs, seen, (node, &traverser), next),
            }
        },
        |run, reached: &mut Reached, next| match std::mem::take(reached).count {
            0 => Ok(Flow::More),
            count => next.push(run, run.crowd_of(count)),
        },
    )
}

fn walk(
    run: &Run,
    legs: &Legs,
    seen: &mut [Seen],
    (node, traverser): (NodeId, &Traverser),
    next: &mut Next,
) -> Result<Flow> {
    let ([(sides, labels), legs @ ..], [reached, seen @ ..]) = (legs, seen) else {
        return next.push(run, traverser.clone());
    };
    each(*sides, |&side| {
        run.graph.links(node, side, labels, |edge, other| {
            run.meter.tick(1)?;
            // A write further on could give a vertex new edges after it has been left.
            let Some(node) = other.node().filter(|&node| reached.insert(node) || run.program.writes) else {
                return Ok(Flow::More);
            };
            walk(run, legs, seen, (node, &Traverser { via: Some(edge), ..run.split(traverser, other) }), next)
        })
    })
}

/// Breadth first, since no order is needed.
fn count_from(run: &Run, legs: &Legs, seen: &mut [Seen], start: NodeId) -> Result<u64> {
    let (mut frontier, mut count) = (vec![start], 0);
    for (at, ((sides, labels), reached)) in legs.iter().zip(seen).enumerate() {
        let is_last = at + 1 == legs.len();
        for node in std::mem::take(&mut frontier) {
            for &side in *sides {
                run.graph.link_lists(node, side, labels, |links: &[Link]| {
                    let others = links.iter().map(|link| link.other);
                    // A vertex that this run has added is beyond the bound, and its link comes alone.
                    if is_last && links.len() > 1 {
                        count += reached.insert_all(others);
                    } else if is_last {
                        count += others.filter(|&other| reached.insert(other)).count() as u64;
                    } else {
                        frontier.extend(others.filter(|&other| reached.insert(other)));
                    }
                    run.meter.tick(2 + links.len() / 4)
                })?;
            }
        }
    }
    Ok(count)
}
