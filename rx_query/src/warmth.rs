//! Keeps the server from evicting an edge before its vertices.
//!
//! A traversal follows the adjacency and opens no edge, so to LRU and LFU all edges would look unused. On each tick, the
//! edges that runs have come by count as a use of their ends. Then, in turn, every edge is made as warm as its ends,
//! which plain commands may have used.

use std::time::Instant;

use roaring::RoaringBitmap;
use rx_gremlin::graph::adjacency::NodeId;
use rx_host::Host;
use rx_model::layout::{self, links_key};

use crate::database::Database;

#[derive(Default)]
pub struct Warming {
    /// The edges that runs have come by, and that have not been warmed since.
    used: RoaringBitmap,
    /// Where the walks over those edges and over all go on.
    next_used: NodeId,
    next: NodeId,
}

/// Visits each of `edges` once, from `next` on and round to it again, until the time is up.
fn walk(edges: &RoaringBitmap, next: NodeId, until: Instant, mut visit: impl FnMut(NodeId)) -> Option<NodeId> {
    for edge in edges.range(next..).chain(edges.range(..next)) {
        if Instant::now() > until {
            return Some(edge);
        }
        visit(edge);
    }
    None
}

impl Database {
    /// The database must be selected.
    pub fn warm(&mut self, host: &Host, until: Instant) {
        let (adjacency, warming) = (&self.structure.adjacency, &mut self.warming);
        for node in self.used.get_or_insert_default().take().iter().filter(|&node| adjacency.contains(node)) {
            warming.used.extend(adjacency.all_links(node).map(|link| link.edge).chain([node]));
        }
        let (now, mut done) = (Instant::now(), RoaringBitmap::new());
        let stopped_at = walk(&self.warming.used, self.warming.next_used, now + (until - now) * 3 / 4, |node| {
            done.insert(node);
            self.warm_node(host, node, true);
        });
        self.warming.next_used = stopped_at.unwrap_or(0);
        self.warming.used -= done;
        let stopped_at =
            walk(&self.structure.adjacency.edges, self.warming.next, until, |edge| self.warm_node(host, edge, false));
        self.warming.next = stopped_at.unwrap_or(0);
    }

    fn warm_node(&self, host: &Host, node: NodeId, is_used: bool) {
        let adjacency = &self.structure.adjacency;
        if !adjacency.contains(node) {
            return;
        }
        let name = adjacency.nodes.name(node);
        let Some((edge, named)) = adjacency.edge(node).zip(adjacency.ends(node)) else { return host.touch(name) };
        let ends = [named.from, named.to];
        if is_used {
            ends.iter().for_each(|end| host.touch(end));
            self.structure.link_sets(named.from, named.label).iter().for_each(|set| host.touch(set));
        }
        if edge.is_declared {
            return;
        }
        // An edge that has lost an end is left to grow cold.
        let [Some(from), Some(to)] = ends.map(|end| host.open(end).map(|end| (end.warmth(), end.deadline()))) else {
            return;
        };
        let warmth = from.0.max(to.0);
        for key in [name.into(), links_key(name), links_key(named.from), links_key(named.to)] {
            host.warm(&key, warmth);
        }
        for (end, _) in ends.into_iter().zip([from, to]).filter(|(_, (_, deadline))| deadline.is_some()) {
            host.warm(&layout::deadlines_key(layout::slot(end)), warmth);
        }
    }
}
