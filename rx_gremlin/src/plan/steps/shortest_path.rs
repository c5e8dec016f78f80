//! `shortestPath`: all shortest paths from each incoming vertex, the nearest targets first.
//!
//! petgraph gives distances or one path. Gremlin wants every path that ties, produced only as far as it is asked for.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use rx_base::{Error, Result};
use sjiboleth::{ArgumentKind, Step};
use smallvec::SmallVec;

use super::Table;
use super::algorithm::{Edges, options};
use crate::graph::adjacency::{Link, NodeId, Side};
use crate::plan::compile::is_call;
use crate::plan::site::Site;
use crate::run::Run;
use crate::run::by::By;
use crate::run::pipeline::{Built, Flow, Traversal, each, stateless};
use crate::run::value::{Path, Text, Value};

pub const STEPS: Table = &[("shortestPath", build)];

struct Search {
    target: Traversal,
    /// The ids that `target` asks for, if that is all that it does.
    target_ids: Option<Vec<Text>>,
    edges: Edges,
    /// Without it, each edge counts 1.
    distance: Option<By>,
    max_distance: f64,
    includes_edges: bool,
}

/// For each node reached, its distance and the links back towards the origin.
type Reached = HashMap<NodeId, (f64, SmallVec<[Link; 1]>)>;

type Found<'a> = &'a mut dyn FnMut(Vec<NodeId>) -> Result<Flow>;

fn build(site: &mut Site) -> Built {
    site.exactly::<0>()?;
    let edges = Edges::Labelled(Side::BOTH, Vec::new());
    let mut search = Search {
        target: Traversal::default(),
        target_ids: None,
        edges,
        distance: None,
        max_distance: f64::INFINITY,
        includes_edges: false,
    };
    for option in options(site, "ShortestPath", &["target", "edges", "distance", "maxDistance", "includeEdges"])? {
        match option {
            (0, Some(value)) => {
                search.target = site.child(value)?;
                search.target_ids = match &value.kind {
                    ArgumentKind::Chain(chain) => match &chain.steps[..] {
                        [step @ Step::Call(call)] if is_call(step, &["hasId"]) => site.ids(&call.arguments).ok(),
                        _ => None,
                    },
                    _ => None,
                };
            }
            (1, Some(value)) => search.edges = Edges::new(site, value)?,
            (2, Some(value)) => search.distance = Some(site.by(value)?),
            (3, Some(value)) => search.max_distance = site.value(value)?.real().ok_or_else(|| site.misused())?,
            (4, value) => {
                search.includes_edges =
                    value.map_or(Ok(Value::Bool(true)), |value| site.value(value))?.truth() == Some(true)
            }
            _ => return Err(site.misused()),
        }
    }
    stateless(move |run, traverser, next| {
        let origin = traverser.value.node().ok_or_else(|| traverser.value.unfit("shortestPath", "a vertex"))?;
        let mut emit = |nodes: Vec<NodeId>| {
            let objects: Vec<Value> = nodes
                .into_iter()
                .step_by(if search.includes_edges { 1 } else { 2 })
                .map(|node| run.graph.element(node))
                .collect();
            next.push(
                run,
                run.split(
                    &traverser,
                    Value::path(Path { labels: vec![Vec::new(); objects.len()], objects }, run.meter)?,
                ),
            )
        };
        match (search.target_ids.as_deref(), &search.edges, &search.distance) {
            (Some([id]), Edges::Labelled(sides, labels), None) => {
                let backward = Edges::Labelled(
                    if let [only] = sides { &Side::BOTH[only.opposite() as usize..][..1] } else { Side::BOTH },
                    labels.clone(),
                );
                run.graph.vertex(id)?.map_or(Ok(Flow::More), |target| {
                    search.search_both_ends(run, [origin, target], &backward, &mut emit)
                })
            }
            _ => search.search_outward(run, origin, &mut emit),
        }
    })
}

impl Search {
    /// Notes that `node` can be reached over `back` at `distance`, and says whether that is nearer than it was.
    fn relax(&self, reached: &mut Reached, node: NodeId, distance: f64, back: Link) -> bool {
        let (known, links) = reached.entry(node).or_insert((f64::INFINITY, SmallVec::new()));
        let is_nearer = distance < *known;
        if is_nearer {
            *known = distance;
            links.clear();
        }
        // Parallel edges make different paths only where the edges are shown. One node's links arrive together.
        let is_repeat = links
            .iter()
            .rev()
            .take_while(|link| link.other == back.other)
            .any(|link| !self.includes_edges || link.edge == back.edge);
        if distance == *known && !is_repeat {
            links.push(back);
        }
        is_nearer
    }

    /// Dijkstra's algorithm.
    fn search_outward(&self, run: &Run, origin: NodeId, found: Found) -> Result<Flow> {
        let mut reached = Reached::from_iter([(origin, (0.0, SmallVec::new()))]);
        // The bits of numbers that are not negative sort as the numbers do.
        let mut queue = BinaryHeap::from([Reverse((0f64.to_bits(), origin))]);
        let mut targets_left = self.target_ids.as_ref().map_or(usize::MAX, Vec::len);
        while let Some(&Reverse((bits, _))) = queue.peek().filter(|_| targets_left > 0) {
            // Edges of length 0 can add ways to a node until all nodes at its distance have been seen.
            let (distance, mut settled) = (f64::from_bits(bits), Vec::new());
            while let Some(Reverse((_, node))) =
                queue.peek().is_some_and(|next| next.0.0 == bits).then(|| queue.pop()).flatten()
            {
                if reached[&node].0 < distance {
                    continue;
                }
                settled.push(node);
                self.edges.of(run, node, |edge, other| {
                    let Some(farther) = self
                        .length(run, edge)?
                        .map(|length| distance + length)
                        .filter(|farther| *farther <= self.max_distance)
                    else {
                        return Ok(());
                    };
                    if other != origin && self.relax(&mut reached, other, farther, Link { other: node, edge }) {
                        queue.push(Reverse((farther.to_bits(), other)));
                    }
                    Ok(())
                })?;
            }
            for node in settled {
                if self.target.yields(run, &run.traverser(run.graph.element(node)))? {
                    targets_left = targets_left.saturating_sub(1);
                    if ways_back(run, &reached, node, &mut |way| found(way.iter().rev().copied().collect()))?
                        == Flow::Stop
                    {
                        return Ok(Flow::Stop);
                    }
                }
            }
        }
        Ok(Flow::More)
    }

    /// None for an edge that has no length, which is not followed.
    fn length(&self, run: &Run, edge: NodeId) -> Result<Option<f64>> {
        let Some(by) = &self.distance else { return Ok(Some(1.0)) };
        match by.of(run, &run.traverser(Value::Edge(edge)))?.map(|length| length.real()) {
            None => Ok(None),
            Some(Some(length)) if length >= 0.0 => Ok(Some(length)),
            Some(_) => Err(Error::invalid("shortestPath() needs distances that are numbers from 0 up")),
        }
    }

    /// Breadth first from whichever end has the smaller frontier, until the two meet.
    fn search_both_ends(&self, run: &Run, ends: [NodeId; 2], backward: &Edges, found: Found) -> Result<Flow> {
        let mut reached = ends.map(|end| Reached::from_iter([(end, (0.0, SmallVec::new()))]));
        let (mut frontiers, mut depths) = (ends.map(|end| vec![end]), [0.0; 2]);
        let mut meetings = Vec::from_iter((ends[0] == ends[1]).then_some(ends[0]));
        while meetings.is_empty()
            && frontiers.iter().all(|frontier| !frontier.is_empty())
            && depths[0] + depths[1] + 1.0 <= self.max_distance
        {
            let side = usize::from(frontiers[1].len() < frontiers[0].len());
            depths[side] += 1.0;
            let [near, far] = reached.get_disjoint_mut([side, 1 - side]).expect("there are two sides");
            for node in std::mem::take(&mut frontiers[side]) {
                [&self.edges, backward][side].of(run, node, |edge, other| {
                    // Once the two have met, only other meeting places matter.
                    let meets = far.contains_key(&other);
                    if (meets || meetings.is_empty())
                        && self.relax(near, other, depths[side], Link { other: node, edge })
                    {
                        if meets { &mut meetings } else { &mut frontiers[side] }.push(other);
                    }
                    Ok(())
                })?;
            }
        }
        each(meetings, |meeting| {
            ways_back(run, &reached[0], meeting, &mut |first| {
                ways_back(run, &reached[1], meeting, &mut |second| {
                    found(first.iter().rev().chain(&second[1..]).copied().collect())
                })
            })
        })
    }
}

/// Each way from `node` back to the origin, as nodes with the edges between them.
fn ways_back(
    run: &Run,
    reached: &Reached,
    node: NodeId,
    visit: &mut dyn FnMut(&[NodeId]) -> Result<Flow>,
) -> Result<Flow> {
    let (mut way, mut tried) = (vec![node], vec![0]);
    while let (Some(last), Some(count)) = (way.last(), tried.last_mut()) {
        run.meter.tick(4)?;
        let (distance, links) = &reached[last];
        if links.is_empty() && visit(&way)? == Flow::Stop {
            return Ok(Flow::Stop);
        }
        *count += 1;
        match links.get(*count - 1) {
            // Only edges of length 0 can lead in a circle.
            Some(link) if reached[&link.other].0 == *distance && way.contains(&link.other) => {}
            Some(link) => {
                way.extend([link.edge, link.other]);
                tried.push(0);
            }
            None => {
                way.truncate(way.len().saturating_sub(2));
                tried.pop();
            }
        }
    }
    Ok(Flow::More)
}
