//! What rx_query keeps of one database, and how that follows the keys.

use std::cell::RefCell;
use std::time::Instant;

use bstr::{BStr, BString};
use foldhash::HashSet;
use roaring::RoaringBitmap;
use rx_host::Host;
use rx_model::document::Kind;
use rx_model::feed::{Deadline, Ends, Interest, Settings, State};
use rx_model::stored::Keys;
use rx_model::stored::layout::is_reserved;

use crate::adjacency::{Adjacency, Declared, NodeId, Shape, Side};
use crate::warmth::Warming;

#[derive(Default)]
pub struct Database {
    /// Those that it was built with.
    pub settings: Settings,
    pub adjacency: Adjacency,
    pub declared: Declared,
    /// The listed vertices that the index does not hold.
    pub unindexed: RoaringBitmap,
    pub too_large: HashSet<BString>,
    /// While the server evicts by use: the nodes that runs have started at or left since the last tick.
    pub used: Option<RefCell<RoaringBitmap>>,
    pub warming: Warming,
    /// The nodes that a running check has not come across.
    unseen: RoaringBitmap,
}

fn is_vertex(key: &[u8], state: State) -> bool {
    state.kind() == Some(Kind::Hash) && !is_reserved(key)
}

impl Database {
    pub fn new(settings: Settings, declared: Declared) -> Self {
        Self { settings, declared, ..Self::default() }
    }

    pub fn has_graph(&self) -> bool {
        !self.adjacency.edges.is_empty() || !self.declared.is_empty()
    }

    pub fn update(&mut self, host: &Host, key: &BStr, state: State, deadline: Deadline) {
        let node = match state {
            State::Edge(ends) => self.add_edge(host, key, ends),
            _ if is_vertex(key, state) => self.adjacency.add_vertex(key, self.settings.holds(key)),
            _ => self.adjacency.nodes.find(key).inspect(|&node| self.adjacency.remove(node)),
        };
        let is_too_large = match state {
            State::TooLarge(_) => self.settings.holds(key),
            State::Deferred(_) => self.too_large.contains(key),
            _ => false,
        };
        if is_too_large {
            self.too_large.insert(key.into());
        } else if !self.too_large.is_empty() {
            self.too_large.remove(key);
        }
        if let Some(node) = node {
            self.unseen.remove(node);
            _ = if is_too_large && is_vertex(key, state) {
                self.unindexed.insert(node)
            } else {
                self.unindexed.remove(node)
            };
            if deadline != Deadline::None && state.kind() == Some(Kind::Hash) && self.adjacency.contains(node) {
                let is_end = self.adjacency.stored_edges(node).next().is_some();
                let interest = if is_end { Interest::Lasting } else { Interest::Key };
                deadline.is_news_to(interest).then(|| host.follow_deadline(key, interest));
            }
        }
        self.declared.follow(host, &mut self.adjacency, &self.settings, key);
        self.meet_strangers(host);
    }

    fn add_edge(&mut self, host: &Host, key: &BStr, ends: Ends<&BStr>) -> Option<NodeId> {
        let is_new = self.adjacency.add_edge(key, ends, false);
        let node = self.adjacency.nodes.find(key)?;
        let Some(edge) = self.adjacency.edge(node).filter(|_| is_new) else { return Some(node) };
        for (&side, end) in Side::BOTH.iter().zip([ends.from, ends.to]) {
            // An end that has a stored edge already has its deadline kept.
            let is_first = self.adjacency.links(edge.ends[side as usize], side, edge.label).len() == 1;
            if is_first || self.declared.has_label(ends.label) {
                host.follow_deadline(end, Interest::Lasting);
            }
        }
        Some(node)
    }

    /// Works on the declared links: on their backfills, and on the stale edges too if `all`.
    pub fn catch_up(&mut self, host: &Host, all: bool, until: Instant) {
        self.declared.catch_up(host, &mut self.adjacency, all, until);
        self.meet_strangers(host);
    }

    fn meet_strangers(&mut self, host: &Host) {
        while let Some(node) = self.adjacency.strangers.pop() {
            let name = self.adjacency.is_absent(node).then(|| self.adjacency.nodes.name(node));
            let Some(key) = name.filter(|key| !self.settings.holds(key) && !is_reserved(key)).map(BString::from) else {
                continue;
            };
            if host.is_hash(&key) {
                self.adjacency.add_vertex(&key, false);
                self.unseen.remove(node);
                host.follow_deadline(&key, Interest::Key);
            }
        }
    }

    pub fn begin_check(&mut self) {
        self.unseen = &self.adjacency.vertices | &self.adjacency.edges | &self.adjacency.guests;
    }

    /// The keys that the graph has and the check has not come across.
    pub fn end_check(&mut self) -> impl Iterator<Item = &[u8]> {
        let (unseen, adjacency) = (std::mem::take(&mut self.unseen), &self.adjacency);
        let is_key =
            |node: &NodeId| adjacency.contains(*node) && adjacency.edge(*node).is_none_or(|edge| !edge.is_declared);
        unseen.into_iter().filter(is_key).map(|node| adjacency.nodes.name(node))
    }

    pub fn compare(&mut self, host: &Host, key: &BStr, state: State) -> Option<&'static str> {
        let node = self.adjacency.nodes.find(key).inspect(|&node| _ = self.unseen.remove(node));
        let shape = node.map_or(Shape::Absent, |node| self.adjacency.nodes[node].shape());
        let is_held = self.settings.holds(key);
        let belongs = is_vertex(key, state) && (is_held || node.is_some());
        match (state, node) {
            (State::Edge(ends), Some(node))
                if self.adjacency.ends(node) == Some(ends) && self.adjacency.is_linked(node) =>
            {
                None
            }
            (State::Edge(_), _) => Some("is an edge that the graph lacks, or has with other ends"),
            _ if belongs != (shape == Shape::Vertex) || matches!(shape, Shape::Edge(_)) => {
                Some("is not what the graph takes it for")
            }
            _ if (is_held && matches!(state, State::TooLarge(_))) != self.too_large.contains(key) => {
                Some("has another size than queries assume")
            }
            _ if is_vertex(key, state) && !self.declared.agrees(host, &self.adjacency, key) => {
                Some("does not have the edges that its links declare")
            }
            _ => None,
        }
    }
}
