//! What a run does about the edges of a [handover](rx_model::stored::Handovers), whose keys are about to change.

use std::borrow::Cow;

use bstr::{BStr, BString, ByteSlice};
use rx_base::Result;
use rx_model::layout::{self, Ends};
use rx_model::stored::Transaction;
use smallvec::SmallVec;

use super::view::GraphView;
use crate::graph::adjacency::{NodeId, Shape};

/// Edges written by hand may rest on each other in a circle, so their ends are followed only this far.
const DEEPEST: usize = 6;

/// An edge that must be rewritten before a run's writes can be made, with the ends by which a handover lists it.
pub type Unsettled = (BString, Ends<BString>);

impl<'a> GraphView<'a> {
    /// The key that an element has once the handovers are done.
    pub(crate) fn lasting_key(&self, node: NodeId) -> Cow<'a, [u8]> {
        if self.structure.handovers.is_empty() { self.key(node) } else { self.key_to_be(node, DEEPEST) }
    }

    fn key_to_be(&self, node: NodeId, depth: usize) -> Cow<'a, [u8]> {
        let key = self.key(node);
        let is_stored = depth > 0 && !self.overlay.borrow().edges.contains_key(&node);
        let (Shape::Edge(edge), Some(id), true) = (self.base_shape(node), layout::edge_id(&key), is_stored) else {
            return key;
        };
        let [from, to] = edge.ends.map(|end| self.base.nodes.name(end).as_bstr());
        let derived = |from: &[u8], to: &[u8]| layout::derived_edge_id(from, self.base.labels.name(edge.label), to);
        let is_derived =
            self.structure.handovers.stored_ends(from, to).iter().any(|(from, to)| derived(from, to) == id);
        let [from, to] = edge.ends.map(|end| self.key_to_be(end, depth - 1));
        Vec::from(layout::edge_key(&from, &if is_derived { derived(&from, &to) } else { id.into() })).into()
    }

    /// The stored edges that have this id once the handovers are done.
    pub(crate) fn stored_edges_with_id(&self, id: &[u8]) -> Result<SmallVec<[NodeId; 2]>> {
        let (handovers, listed) = (&self.structure.handovers, self.base.edges_with_id(id));
        if handovers.is_empty() || !layout::looks_derived(id) {
            return Ok(listed.collect());
        }
        let has_id = |edge: &NodeId| *self.id(*edge) == *id;
        let mut found: SmallVec<_> = listed.filter(has_id).collect();
        let mut open: Vec<_> = handovers.heirs().filter_map(|heir| Some((self.base.nodes.find(heir)?, 0))).collect();
        while let Some((node, depth)) = open.pop().filter(|_| found.is_empty()) {
            for edge in self.base.stored_edges(node) {
                self.meter.tick(50)?;
                found.extend(Some(edge).filter(has_id));
                open.extend((self.base.has_nested_ends() && depth < DEEPEST).then_some((edge, depth + 1)));
            }
        }
        Ok(found)
    }

    fn stored_ends(&self, edge: &[u8]) -> Option<Ends<BString>> {
        Transaction::default().ends(&self.keys, edge)
    }

    /// Notes the edges that are in the way of a new one, and says whether there are any.
    pub(crate) fn note_rivals(&self, ends: Ends<&BStr>, id: Option<&[u8]>) -> bool {
        let is_member = |set: &[u8], member: &[u8]| self.keys.is_member(set, member);
        let rivals = self.structure.handovers.rivals(ends, id, &|edge| self.stored_ends(edge), &is_member);
        let has_rivals = !rivals.is_empty();
        self.overlay.borrow_mut().rivals.extend(rivals);
        has_rivals
    }

    /// The edges of handovers that the run writes, builds on, or has found in its way. A client's run is made again once
    /// they have been rewritten, so that its ids and its permissions are those of the end state.
    pub fn unsettled(&self) -> Vec<Unsettled> {
        let (overlay, handovers) = (self.overlay.borrow(), &self.structure.handovers);
        if handovers.is_empty() {
            return Vec::new();
        }
        let is_member = |set: &[u8], member: &[u8]| self.keys.is_member(set, member);
        let listed = |edge: BString| {
            let ends = self.stored_ends(&edge)?;
            (handovers.listing(&edge, ends.borrowed(), &is_member) != [None; 2]).then_some((edge, ends))
        };
        let new_ends = overlay.edges.values().flat_map(|edge| edge.ends).map(|end| self.key(end)[..].into());
        let touched = overlay.transaction.written_keys().cloned().chain(new_ends);
        touched.filter_map(listed).chain(overlay.rivals.iter().cloned()).collect()
    }
}
