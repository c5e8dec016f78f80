//! The graph as one run sees it: the adjacency and the hashes, less what the user may not read, plus its own writes.
//!
//! This file names its elements. [`sight`](super::sight) says which are visible, [`links`](super::links) follows edges, and
//! [`properties`](super::properties) reads them.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use bstr::ByteSlice;
use foldhash::HashMap;
use roaring::RoaringBitmap;
use rx_base::{Meter, Result};
use rx_model::access::Access;
use rx_model::cluster::cross_slot;
use rx_model::layout::{self, Slot, is_reserved};
use rx_model::stored::Keys;

use super::program::Program;
use super::value::{Text, Value};
use super::writes::Overlay;
use crate::graph::adjacency::{Adjacency, NodeId, Shape};
use crate::graph::{Graph, Outline, Structure};

/// An element is known by its [`NodeId`]. Those that the adjacency does not have get the ids after its own.
pub struct GraphView<'a> {
    pub keys: &'a dyn Graph,
    pub structure: &'a Structure,
    used: Option<&'a RefCell<RoaringBitmap>>,
    pub base: &'a Adjacency,
    pub access: &'a Access,
    pub meter: &'a Meter,
    pub(crate) overlay: RefCell<Overlay>,
    /// Whether the program has steps that write to the graph.
    pub(crate) may_write: bool,
    /// Whether the run has added or dropped an element.
    pub(crate) has_relinked: Cell<bool>,
    /// Whether the adjacency has no link that the caller must not follow, or that does not end at a vertex.
    pub(crate) sees_all: bool,
    /// The place of the caller's sight among the notes, unless it needs none or there is no room.
    pub(crate) sight: Option<usize>,
    /// Whether properties may come from the notes.
    pub(crate) has_columns: bool,
    /// Whether the adjacency has been shown every key. Only rules run before that, and only those that follow no edge.
    pub(crate) is_whole: bool,
    /// Whether the run is a rule's, whose answer must go on being true.
    pub is_standing: bool,
    /// Whether the edges of a hub that the run drops may be left to a handover.
    pub may_hand_over: bool,
    /// In a cluster, whether the run must stay within one slot, and that slot once it has touched a key.
    pub is_confined: Cell<bool>,
    pub slot: Cell<Option<Slot>>,
    /// Properties that an algorithm has given to vertices for the rest of the run.
    pub computed: RefCell<Vec<(Text, HashMap<NodeId, Value>)>>,
}

impl<'a> GraphView<'a> {
    pub fn new(keys: &'a dyn Graph, access: &'a Access, meter: &'a Meter, program: &Program) -> Self {
        let is_literal = program.setup.is_literal;
        let Outline { structure, is_whole, used, room, is_current, .. } = keys.outline();
        let (base, has_notes) = (&structure.adjacency, room > 0 && is_whole && !is_literal);
        let sees_all = base.has_only_plain_edges() && access.is_all() && !is_literal;
        let mut notes = base.notes.borrow_mut();
        notes.begin_run(room, base.nodes.bound());
        Self {
            keys,
            structure,
            used,
            base,
            access,
            meter,
            overlay: RefCell::default(),
            may_write: program.writes,
            has_relinked: Cell::new(false),
            sees_all,
            sight: (has_notes && !sees_all).then(|| notes.sight(access)),
            has_columns: has_notes && is_current,
            is_whole,
            is_standing: false,
            may_hand_over: false,
            is_confined: Cell::new(false),
            slot: Cell::new(None),
            computed: RefCell::default(),
        }
    }

    /// Whether the graph is a shard of a cluster.
    pub fn is_cluster(&self) -> bool {
        self.structure.settings.is_cluster
    }

    /// Keeps the run to this slot, or fails if it has touched another.
    pub fn confine(&self, slot: Slot) -> Result<()> {
        if self.slot.replace(Some(slot)).is_some_and(|known| known != slot) {
            return Err(cross_slot("this traversal touches keys"));
        }
        self.keys.claim_slot(slot)
    }

    pub(crate) fn touch(&self, key: &[u8]) -> Result<()> {
        if self.is_confined.get() { self.confine(layout::slot(key)) } else { Ok(()) }
    }

    /// An edge lies with its subject. A declared one has no key that would tell.
    pub fn slot_of(&self, node: NodeId) -> Slot {
        layout::slot(&self.key(self.ends(node).map_or(node, |[from, _]| from)))
    }

    /// Whether a scan yields this element, if it is in scope.
    #[inline]
    pub(crate) fn is_scanned(&self, node: NodeId) -> Result<bool> {
        let is_elsewhere = self.is_confined.get() && self.slot.get() != Some(self.slot_of(node));
        if is_elsewhere { self.meter.tick(3).map(|()| false) } else { self.is_visible(node) }
    }

    pub fn key(&self, node: NodeId) -> Cow<'a, [u8]> {
        match node.checked_sub(self.base.nodes.bound()) {
            None => self.base.nodes.name(node).into(),
            Some(new) => self.overlay.borrow().keys[new as usize].to_vec().into(),
        }
    }

    /// A vertex's id is its key. An edge's is the last part of its key.
    pub fn id(&self, node: NodeId) -> Text {
        let key = self.lasting_key(node);
        layout::edge_id(&key).unwrap_or(&key).into()
    }

    /// The labels that a vertex's `label` is made of, if it has several. Only its `^label` can give it several.
    pub fn several_labels<'l>(&self, node: NodeId, label: &'l [u8]) -> impl Iterator<Item = &'l [u8]> + use<'l> {
        let is_own = || matches!(self.overlay.borrow().transaction.fields(&self.keys, &self.key(node), [layout::LABEL]), [Some(own)] if own == label);
        let has_several = label.contains_str(layout::BETWEEN_LABELS) && self.ends(node).is_none() && is_own();
        has_several.then(|| label.split_str(layout::BETWEEN_LABELS)).into_iter().flatten()
    }

    pub(crate) fn base_shape(&self, node: NodeId) -> Shape {
        if node < self.base.nodes.bound() { self.base.nodes[node].shape() } else { Shape::Absent }
    }

    /// An edge's subject and object. A dropped edge still has them.
    pub fn ends(&self, node: NodeId) -> Option<[NodeId; 2]> {
        let written = self.overlay.borrow().edges.get(&node).map(|edge| edge.ends);
        written.or(if let Shape::Edge(edge) = self.base_shape(node) { Some(edge.ends) } else { None })
    }

    pub fn element(&self, node: NodeId) -> Value {
        if self.ends(node).is_some() { Value::Edge(node) } else { Value::Vertex(node) }
    }

    pub(crate) fn node(&self, key: &[u8]) -> Option<NodeId> {
        let new = || Some(self.base.nodes.bound() + self.overlay.borrow().keys.get_index_of(key)? as u32);
        self.base.nodes.find(key).or_else(new).or_else(|| self.discover(key))
    }

    /// A node for a hash that the adjacency does not list. It has no edges, or it would be there.
    fn discover(&self, key: &[u8]) -> Option<NodeId> {
        let is_unlisted = !(is_reserved(key) || (self.is_whole && self.structure.settings.holds(key)));
        if !(is_unlisted && self.keys.is_hash(key)) {
            return None;
        } else if self.is_standing {
            self.keys.follow_deadline(key);
        }
        let mut overlay = self.overlay.borrow_mut();
        let node = self.base.nodes.bound() + overlay.keys.insert_full(key.into()).0 as u32;
        overlay.exists.insert(node, true);
        Some(node)
    }

    /// For LRU and LFU.
    #[inline]
    pub(crate) fn note_use(&self, node: NodeId) {
        if let Some(used) = self.used.filter(|_| node < self.base.nodes.bound()) {
            used.borrow_mut().insert(node);
        }
    }

    pub(crate) fn exists(&self, node: NodeId) -> bool {
        // A build may have come to an edge before its ends.
        let is_stored =
            || self.base_shape(node) != Shape::Absent || (!self.is_whole && self.keys.is_hash(&self.key(node)));
        self.overlay.borrow().exists.get(&node).copied().unwrap_or_else(is_stored)
    }

    /// The visible vertex or edge with this key.
    pub fn find(&self, key: &[u8]) -> Result<Option<NodeId>> {
        self.meter.tick(5)?;
        self.touch(key)?;
        let node = self.node(key).inspect(|&node| self.note_use(node));
        node.map_or(Ok(None), |node| Ok(self.is_visible(node)?.then_some(node)))
    }

    pub fn vertex(&self, key: &[u8]) -> Result<Option<NodeId>> {
        if is_reserved(key) { Ok(None) } else { self.find(key) }
    }

    /// The visible edges with this id or key.
    pub fn edges_named(&self, name: &[u8]) -> Result<Vec<NodeId>> {
        let written = self.overlay.borrow().by_id.get(name).cloned().unwrap_or_default();
        let by_key = is_reserved(name).then(|| self.node(name)).flatten();
        let mut edges = Vec::new();
        for edge in self.stored_edges_with_id(name)?.into_iter().chain(written).chain(by_key) {
            if !edges.contains(&edge) && self.is_scanned(edge)? {
                edges.push(edge);
            }
        }
        Ok(edges)
    }
}
