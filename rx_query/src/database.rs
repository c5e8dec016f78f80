//! What rx_query keeps of one database, and how that follows the keys.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use bstr::{BStr, BString};
use roaring::RoaringBitmap;
use rx_gremlin::graph::Structure;
use rx_gremlin::graph::adjacency::{NodeId, Shape, Side, swap_bits};
use rx_host::Host;
use rx_model::document::Kind;
use rx_model::feed::{Deadline, Interest, Settings, State};
use rx_model::layout::{self, Ends, is_reserved};
use rx_model::stored::Keys;
use rx_module::FeedExt;

use crate::declared::Declared;
use crate::warmth::Warming;

#[derive(Default)]
pub struct Database {
    pub structure: Structure,
    pub declared: Declared,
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
    pub fn new(settings: Settings) -> Self {
        Self { structure: Structure { settings, ..Structure::default() }, ..Self::default() }
    }

    /// One that is about to be shown every key. It has this one's declared links from the start, and so needs no backfill.
    pub fn successor(&self, settings: Settings) -> Self {
        let mut successor = Self::new(settings);
        successor.structure.links = self.structure.links.clone();
        successor
    }

    /// The bytes that a run may add to the notes. Where that is nothing, this drops them.
    pub fn room_for_notes(&self, host: &Host) -> u64 {
        let room = if self.structure.settings.has_given_way { 0 } else { host.spare_room() };
        (room == 0).then(|| self.structure.adjacency.notes.take());
        room
    }

    pub fn has_graph(&self) -> bool {
        !self.structure.adjacency.edges.is_empty() || !self.structure.links.is_empty()
    }

    pub fn update(&mut self, host: &Host, key: &BStr, state: State, deadline: Deadline) {
        let node = match state {
            State::Edge(ends) => match self.handed_over(host, key, ends) {
                Some(ends) => self.add_edge(host, key, ends.borrowed()),
                None => self.add_edge(host, key, ends),
            },
            _ if layout::is_handovers_key(key) => return self.follow_handovers(host, key),
            _ if is_vertex(key, state) => self.structure.adjacency.add_vertex(key, self.structure.settings.holds(key)),
            _ => self.structure.adjacency.nodes.find(key).inspect(|&node| self.structure.adjacency.remove(node)),
        };
        let is_too_large = match state {
            State::TooLarge(_) => self.structure.settings.holds(key),
            State::Deferred(_) => self.structure.too_large.contains(key),
            _ => false,
        };
        if is_too_large {
            self.structure.too_large.insert(key.into());
        } else if !self.structure.too_large.is_empty() {
            self.structure.too_large.remove(key);
        }
        if let Some(node) = node {
            self.unseen.remove(node);
            _ = if is_too_large && is_vertex(key, state) {
                self.structure.unindexed.insert(node)
            } else {
                self.structure.unindexed.remove(node)
            };
            if deadline != Deadline::None && state.kind() == Some(Kind::Hash) && self.structure.adjacency.contains(node)
            {
                let is_end = self.structure.adjacency.stored_edges(node).next().is_some();
                let interest = if is_end { Interest::Lasting } else { Interest::Key };
                deadline.is_news_to(interest).then(|| host.follow_deadline(key, interest));
            }
        }
        self.declared.follow(host, &mut self.structure, key);
        self.meet_strangers(host);
    }

    /// The true ends of an edge, if they are not those of its hash.
    fn handed_over(&self, host: &Host, edge: &[u8], ends: Ends<&BStr>) -> Option<Ends<BString>> {
        self.structure.handovers.apply(edge, ends, &|set, member| host.is_member(set, member))
    }

    /// The feed publishes a hash of handovers ahead of the edges that were written with it.
    fn follow_handovers(&mut self, host: &Host, hash: &[u8]) {
        for handover in Arc::make_mut(&mut self.structure.handovers).follow(hash, &host.all_fields(hash)) {
            let heir = handover.heir();
            if let Some(traded) = self.structure.adjacency.hand_over(&handover.old, &heir) {
                [&mut self.structure.unindexed, &mut self.unseen].into_iter().for_each(|all| swap_bits(all, traded));
            }
            for key in [&handover.old, &heir] {
                // A backfill goes by nodes, and may now miss one.
                self.declared.follow(host, &mut self.structure, key);
            }
            self.meet_strangers(host);
            handover.new.inspect(|new| host.follow_deadline(new, Interest::Lasting));
        }
    }

    fn add_edge(&mut self, host: &Host, key: &BStr, ends: Ends<&BStr>) -> Option<NodeId> {
        let is_new = self.structure.adjacency.add_edge(key, ends, false);
        let node = self.structure.adjacency.nodes.find(key)?;
        let Some(edge) = self.structure.adjacency.edge(node).filter(|_| is_new) else { return Some(node) };
        for (&side, end) in Side::BOTH.iter().zip([ends.from, ends.to]) {
            // An end that has a stored edge already has its deadline kept.
            let is_first = self.structure.adjacency.links(edge.ends[side as usize], side, edge.label).len() == 1;
            if is_first || self.structure.links.contains_key(ends.label) {
                host.follow_deadline(end, Interest::Lasting);
            }
        }
        Some(node)
    }

    /// Works on the declared links: on their backfills, and on the stale edges too if `all`.
    pub fn catch_up(&mut self, host: &Host, all: bool, until: Instant) {
        self.declared.catch_up(host, &mut self.structure, all, until);
        self.meet_strangers(host);
    }

    fn meet_strangers(&mut self, host: &Host) {
        while let Some(node) = self.structure.adjacency.strangers.pop() {
            let name = self.structure.adjacency.is_absent(node).then(|| self.structure.adjacency.nodes.name(node));
            let Some(key) =
                name.filter(|key| !self.structure.settings.holds(key) && !is_reserved(key)).map(BString::from)
            else {
                continue;
            };
            if host.is_hash(&key) {
                self.structure.adjacency.add_vertex(&key, false);
                self.unseen.remove(node);
                host.follow_deadline(&key, Interest::Key);
            }
        }
    }

    pub fn begin_check(&mut self) {
        self.unseen =
            &self.structure.adjacency.vertices | &self.structure.adjacency.edges | &self.structure.adjacency.guests;
    }

    /// The keys that the graph has and the check has not come across.
    pub fn end_check(&mut self) -> impl Iterator<Item = &[u8]> {
        let (unseen, adjacency) = (std::mem::take(&mut self.unseen), &self.structure.adjacency);
        let is_key =
            |node: &NodeId| adjacency.contains(*node) && adjacency.edge(*node).is_none_or(|edge| !edge.is_declared);
        unseen.into_iter().filter(is_key).map(|node| adjacency.nodes.name(node))
    }

    pub fn compare(&mut self, host: &Host, key: &BStr, state: State) -> Option<&'static str> {
        let node = self.structure.adjacency.nodes.find(key).inspect(|&node| _ = self.unseen.remove(node));
        let shape = node.map_or(Shape::Absent, |node| self.structure.adjacency.nodes[node].shape());
        let is_held = self.structure.settings.holds(key);
        let belongs = is_vertex(key, state) && (is_held || node.is_some());
        let has_ends = |node: NodeId, stored: Ends<&BStr>| {
            let handed_over = self.handed_over(host, key, stored);
            self.structure.adjacency.ends(node) == Some(handed_over.as_ref().map_or(stored, Ends::borrowed))
        };
        match (state, node) {
            (State::Edge(ends), Some(node)) if has_ends(node, ends) && self.structure.adjacency.is_linked(node) => None,
            (State::Edge(_), _) => Some("is an edge that the graph lacks, or has with other ends"),
            _ if belongs != (shape == Shape::Vertex) || matches!(shape, Shape::Edge(_)) => {
                Some("is not what the graph takes it for")
            }
            _ if (is_held && matches!(state, State::TooLarge(_))) != self.structure.too_large.contains(key) => {
                Some("has another size than queries assume")
            }
            _ if is_vertex(key, state) && !self.declared.agrees(host, &self.structure, key) => {
                Some("does not have the edges that its links declare")
            }
            _ => None,
        }
    }
}
