//! The graph as one run sees it: the adjacency and the hashes, less what the user may not read, plus its own writes.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use roaring::RoaringBitmap;
use rx_base::{Meter, Result};
use rx_model::access::Access;
use rx_model::cluster::cross_slot;
use rx_model::document::Kind;
use rx_model::layout::{self, Slot, is_reserved};
use rx_model::stored::Keys;
use smallvec::SmallVec;

use super::pipeline::{Flow, each};
use super::value::{Text, Value};
use super::writes::Overlay;
use crate::graph::adjacency::{Adjacency, Link, NodeId, Shape, Side};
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
    /// Whether every link of the adjacency leads to a vertex that is visible.
    pub(crate) is_plain: Cell<bool>,
    /// Whether the adjacency has been shown every key. Only rules run before that, and only those that follow no edge.
    is_whole: bool,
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

/// The labels that a hop follows. None means all.
pub struct Labels<'a> {
    names: &'a [Text],
    ids: SmallVec<[u32; 4]>,
}

impl<'a> GraphView<'a> {
    pub fn new(keys: &'a dyn Graph, access: &'a Access, meter: &'a Meter) -> Self {
        let Outline { structure, is_whole, used, .. } = keys.outline();
        let (base, is_plain) = (&structure.adjacency, Cell::new(structure.adjacency.is_plain() && access.is_all()));
        Self {
            keys,
            structure,
            used,
            base,
            access,
            meter,
            overlay: RefCell::default(),
            is_plain,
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

    pub fn label(&self, node: NodeId) -> Text {
        if let Some(edge) = self.overlay.borrow().edges.get(&node) {
            return edge.label.clone();
        }
        match self.base_shape(node) {
            Shape::Edge(edge) => self.base.labels.name(edge.label).into(),
            _ => self.overlay.borrow().transaction.label(&self.keys, &self.key(node))[..].into(),
        }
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
    fn note_use(&self, node: NodeId) {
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

    /// A vertex is visible if it exists and may be read, and an edge if it exists and its ends are visible.
    pub fn is_visible(&self, node: NodeId) -> Result<bool> {
        if self.is_plain.get() {
            return Ok(true);
        }
        let (mut open, mut seen) = (SmallVec::<[NodeId; 4]>::from_slice(&[node]), HashSet::default());
        while let Some(next) = open.pop() {
            self.meter.tick(3)?;
            let ends = self.ends(next);
            if !self.exists(next) || !self.may_read(next, ends)? {
                return Ok(false);
            }
            // Edges written by hand may rest on each other in a circle.
            open.extend(
                ends.filter(|_| next == node && seen.is_empty() || seen.insert(next))
                    .into_iter()
                    .flatten()
                    .filter(|&end| end != node),
            );
        }
        Ok(true)
    }

    fn may_read(&self, node: NodeId, ends: Option<[NodeId; 2]>) -> Result<bool> {
        match (ends, self.base_shape(node)) {
            _ if self.access.is_all() => Ok(true),
            (None, _) => self.access.allows(&self.key(node), || Kind::Hash, self.meter),
            (Some([from, _]), Shape::Edge(edge)) if edge.is_declared => {
                let sets = self.structure.link_sets(&self.key(from), self.base.labels.name(edge.label));
                // A label may have definitions whose sets are not there, and so have given no edge.
                let kind = |set: &[u8]| self.keys.kind(set).unwrap_or(Kind::Set);
                let is_hidden =
                    rx_model::plain::any(sets, |set| Ok(!self.access.allows(&set, || kind(&set), self.meter)?));
                is_hidden.map(|is_hidden| !is_hidden)
            }
            _ => Ok(true),
        }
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

    pub fn labels<'l>(&self, names: &'l [Text]) -> Labels<'l> {
        Labels { names, ids: names.iter().filter_map(|name| self.base.labels.find(name)).collect() }
    }

    /// Visits the visible edges on one side of a node, each with the element at its other end.
    #[inline]
    pub fn links(
        &self,
        node: NodeId,
        side: Side,
        labels: &Labels,
        mut visit: impl FnMut(NodeId, Value) -> Result<Flow>,
    ) -> Result<Flow> {
        let mut checked = |link: Link| {
            if self.is_cluster() && self.slot_of(link.other) != self.slot_of(node) {
                return Err(cross_slot(&format!("the edge {} joins keys", rx_base::shown(self.key(link.edge)))));
            }
            if self.is_visible(link.edge)? { visit(link.edge, self.element(link.other)) } else { Ok(Flow::More) }
        };
        if !self.is_plain.get() {
            return each(self.unchecked_links(node, side, labels), &mut checked);
        }
        each(self.stored_links(node, side, labels), |links| {
            each(links, |link| match self.is_plain.get() || self.is_visible(link.edge)? {
                true => visit(link.edge, Value::Vertex(link.other)),
                false => Ok(Flow::More),
            })
        })
    }

    /// The same links in bulk, where nothing needs to be tested.
    #[inline]
    pub fn link_lists(
        &self,
        node: NodeId,
        side: Side,
        labels: &Labels,
        mut visit: impl FnMut(&[Link]) -> Result<()>,
    ) -> Result<()> {
        if self.is_plain.get() {
            return self.stored_links(node, side, labels).try_for_each(visit);
        }
        let link =
            |edge, other: Value| visit(&[Link { other: other.node().unwrap_or_default(), edge }]).map(|()| Flow::More);
        self.links(node, side, labels, link).map(drop)
    }

    fn stored_links(&self, node: NodeId, side: Side, labels: &Labels) -> impl Iterator<Item = &'a [Link]> {
        self.note_use(node);
        let (base, is_stored) = (self.base, node < self.base.nodes.bound());
        let all = (is_stored && labels.names.is_empty()).then(|| base.groups(node, side));
        all.into_iter()
            .flatten()
            .chain(labels.ids.iter().filter(move |_| is_stored).map(move |&label| base.links(node, side, label)))
    }

    /// The links of the edges that exist, dormant or not.
    pub(crate) fn unchecked_links(&self, node: NodeId, side: Side, labels: &Labels) -> impl Iterator<Item = Link> {
        let overlay = self.overlay.borrow();
        let is_wanted =
            |link: &&Link| labels.names.is_empty() || labels.names.contains(&overlay.edges[&link.edge].label);
        let written: Vec<Link> =
            overlay.links.get(&(node, side)).into_iter().flatten().filter(is_wanted).copied().collect();
        let stored = self.stored_links(node, side, labels).flatten().copied();
        stored.filter(|link| !self.overlay.borrow().exists.contains_key(&link.edge)).chain(written)
    }

    pub fn property(&self, node: NodeId, name: &[u8]) -> Result<Option<Value>> {
        if let Some((_, values)) = self.computed.borrow().iter().rfind(|(known, _)| **known == *name) {
            return Ok(values.get(&node).cloned());
        }
        self.meter.tick(30)?;
        let property = self.overlay.borrow().transaction.property(&self.keys, &self.key(node), name);
        property.map(|value| Value::from_typed(value, self.meter)).transpose()
    }

    /// The properties with these names, or all if there are no names.
    pub fn properties(&self, node: NodeId, names: &[Text]) -> Result<Vec<(Text, Value)>> {
        if !names.is_empty() {
            return names
                .iter()
                .filter_map(|name| self.property(node, name).map(|value| Some((name.clone(), value?))).transpose())
                .collect();
        }
        let stored = self.overlay.borrow().transaction.properties(&self.keys, &self.key(node));
        self.meter.tick(30 + 20 * stored.len())?;
        let computed = self.computed.borrow();
        let computed =
            computed.iter().filter_map(|(name, values)| Some(Ok((name.clone(), values.get(&node)?.clone()))));
        stored
            .into_iter()
            .map(|(name, value)| Ok((name[..].into(), Value::from_typed(value, self.meter)?)))
            .chain(computed)
            .collect()
    }
}
