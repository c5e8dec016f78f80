//! The few vertices that lie on the cheapest paths between two, by Dijkstra's algorithm from both ends.
//!
//! Two searches that meet in the middle see much less of a graph than one does. They add the lengths up in another order,
//! though, and so may round another way. So they only narrow down where the one search has to look.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashSet;
use rx_base::Result;

use super::algorithm::Following;
use crate::graph::adjacency::{Link, NodeId};
use crate::graph::notes::Sparse;
use crate::run::Run;

/// Sums of the same lengths may differ by this share.
const ROUNDING: f64 = 1e-9;

/// Gives the lengths of some edges, with NaN for those that are not to be followed.
type Lengths<'a> = &'a dyn Fn(&[Link], &mut Vec<f64>) -> Result<()>;

/// The search from one end.
#[derive(Default)]
struct Ball {
    /// The bits of each distance, turned so that the default is infinite.
    distances: Sparse<u64>,
    /// The bits of numbers that are not negative sort as the numbers do.
    queue: BinaryHeap<Reverse<(u64, NodeId)>>,
    links_seen: usize,
}

impl Ball {
    #[inline]
    fn distance(&self, node: NodeId) -> f64 {
        f64::from_bits(self.distances.get(node) ^ f64::INFINITY.to_bits())
    }

    fn reach(&mut self, node: NodeId, distance: f64) {
        self.distances
            .place(node, &mut { u64::MAX })
            .into_iter()
            .for_each(|bits| *bits = distance.to_bits() ^ f64::INFINITY.to_bits());
        self.queue.push(Reverse((distance.to_bits(), node)));
    }

    /// Every vertex that is nearer has been left.
    fn radius(&self) -> f64 {
        self.queue.peek().map_or(f64::INFINITY, |next| f64::from_bits(next.0.0))
    }
}

/// It is empty if no path is as short as `most`. `edges` lead away from each of the `ends`.
pub fn corridor(
    run: &Run,
    ends: [NodeId; 2],
    edges: [&Following; 2],
    most: f64,
    measure: Lengths,
) -> Result<HashSet<NodeId>> {
    let (mut balls, mut lengths): ([Ball; 2], _) = Default::default();
    balls.iter_mut().zip(ends).for_each(|(ball, end)| ball.reach(end, 0.0));
    let mut meetings = Vec::from_iter((ends[0] == ends[1]).then_some(ends[0]));
    let mut longest = if meetings.is_empty() { most * (1.0 + ROUNDING) } else { 0.0 };
    loop {
        let side = usize::from(balls[1].links_seen < balls[0].links_seen);
        let [near, far] = balls.get_disjoint_mut([side, 1 - side]).expect("there are two sides");
        let (distance, beyond) = (near.radius(), far.radius());
        if distance + beyond > longest || (distance + beyond).is_infinite() {
            break;
        }
        let Some(Reverse((_, node))) = near.queue.pop().filter(|next| near.distance(next.0.1) == distance) else {
            continue;
        };
        edges[side].of(node, |links| {
            measure(links, &mut lengths)?;
            near.links_seen += links.len() + 4;
            for (link, length) in links.iter().zip(&lengths) {
                let farther = distance + length;
                if farther < near.distance(link.other) {
                    let rest = far.distance(link.other);
                    if farther + rest.min(beyond) <= longest {
                        near.reach(link.other, farther);
                    }
                    if rest.is_finite() && farther + rest <= longest {
                        longest = longest.min((farther + rest) * (1.0 + ROUNDING));
                        run.meter.push(&mut meetings, link.other)?;
                    }
                }
            }
            Ok(())
        })?;
    }
    meetings.retain(|&node| balls[0].distance(node) + balls[1].distance(node) <= longest);
    let mut corridor = HashSet::default();
    for (ball, back) in balls.iter().zip([edges[1], edges[0]]) {
        let (mut open, mut seen) = (meetings.clone(), HashSet::from_iter(meetings.iter().copied()));
        while let Some(node) = open.pop() {
            let farthest = ball.distance(node) + longest * ROUNDING;
            back.of(node, |links| {
                let nearer: Vec<Link> =
                    links.iter().filter(|link| ball.distance(link.other) <= farthest).copied().collect();
                measure(&nearer, &mut lengths)?;
                let leading = nearer
                    .iter()
                    .zip(&lengths)
                    .filter(|(link, length)| ball.distance(link.other) + *length <= farthest);
                open.extend(leading.map(|(link, _)| link.other).filter(|&other| seen.insert(other)));
                Ok(())
            })?;
        }
        corridor.extend(seen);
    }
    Ok(corridor)
}
