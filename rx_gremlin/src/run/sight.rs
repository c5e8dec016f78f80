//! Which elements a run may see. A vertex is visible if it exists and may be read, and an edge if it exists and its ends
//! are visible. The answer is noted for each node, so a hidden element costs the others nothing.

use foldhash::HashSet;
use rx_base::Result;
use rx_model::document::Kind;
use smallvec::SmallVec;

use super::view::GraphView;
use crate::graph::adjacency::{NodeId, Shape};
use crate::graph::notes::Sight;

impl GraphView<'_> {
    /// Whether no element needs to be tested.
    #[inline]
    pub(crate) fn hides_nothing(&self) -> bool {
        self.sees_all && !self.has_relinked.get()
    }

    /// The notes hold only as long as the run has not changed the graph.
    #[inline]
    pub(crate) fn own_sight(&self) -> Option<usize> {
        self.sight.filter(|_| !self.has_relinked.get())
    }

    #[inline]
    pub fn is_visible(&self, node: NodeId) -> Result<bool> {
        Ok(self.hides_nothing() || self.sight_of(node)? & Sight::VISIBLE != 0)
    }

    /// The node's bits in the caller's [`Sight`].
    #[inline]
    pub(crate) fn sight_of(&self, node: NodeId) -> Result<u8> {
        let noted = self.own_sight().map_or(0, |at| self.base.notes.borrow().sights[at].bits.get(node));
        if noted == 0 { self.look_at(node) } else { Ok(noted) }
    }

    fn look_at(&self, node: NodeId) -> Result<u8> {
        let (ends, is_visible) = (self.ends(node), self.is_visible_now(node)?);
        let bits = match (is_visible, ends) {
            (false, _) => Sight::KNOWN,
            (true, Some(_)) => Sight::KNOWN | Sight::VISIBLE,
            (true, None) => Sight::KNOWN | Sight::VISIBLE | Sight::PLAIN,
        };
        // A write tells only the edges next to it.
        let is_simple = ends.is_none_or(|ends| ends.iter().all(|&end| self.ends(end).is_none()));
        if is_simple && node < self.base.nodes.bound() {
            self.note_sight(node, bits);
        }
        Ok(bits)
    }

    pub(crate) fn note_sight(&self, node: NodeId, bits: u8) {
        let notes = &mut *self.base.notes.borrow_mut();
        notes.has_grown = true;
        let place = self.own_sight().and_then(|at| notes.sights[at].bits.place(node, &mut notes.room));
        place.into_iter().for_each(|place| *place = bits);
    }

    fn is_visible_now(&self, node: NodeId) -> Result<bool> {
        let (mut open, mut seen) = (SmallVec::<[NodeId; 4]>::from_slice(&[node]), HashSet::default());
        while let Some(next) = open.pop() {
            self.meter.tick(3)?;
            let ends = self.ends(next);
            if !self.exists(next) || !self.may_read(next, ends)? {
                return Ok(false);
            }
            // Edges written by hand may rest on each other in a circle.
            let is_first = |_: &[NodeId; 2]| next == node && seen.is_empty() || seen.insert(next);
            open.extend(ends.filter(is_first).into_iter().flatten().filter(|&end| end != node));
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
                let is_hidden = rx_model::any(sets, |set| Ok(!self.access.allows(&set, || kind(&set), self.meter)?));
                is_hidden.map(|is_hidden| !is_hidden)
            }
            _ => Ok(true),
        }
    }
}
