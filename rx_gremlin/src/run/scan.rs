//! Scans of all vertices or all edges. They keep to the scope, though a key that is named or reached by an edge is a
//! vertex wherever it lies.

use foldhash::HashSet;
use roaring::RoaringBitmap;
use rx_base::{Error, Result};

use super::pipeline::{Flow, each};
use super::view::GraphView;
use crate::graph::adjacency::NodeId;

/// When the index has given way, a scan reads the name of every key in one piece. A client's does that for no more.
const MOST_KEYS_READ: u64 = 100_000;

impl GraphView<'_> {
    /// An edge is in scope if its subject is.
    fn is_in_scope(&self, mut node: NodeId) -> bool {
        let scope = &self.structure.settings.scope;
        if scope.is_all() {
            return true;
        }
        // Edges written by hand may rest on each other in a circle.
        let mut seen = HashSet::default();
        while let Some([subject, _]) =
            self.ends(node).filter(|[subject, _]| self.ends(*subject).is_none() || seen.insert(node))
        {
            node = subject;
        }
        scope.covers(&self.key(node))
    }

    /// The nodes of those keys that are hashes in scope, or may be.
    pub fn nodes_of<'k>(&self, keys: impl Iterator<Item = &'k [u8]>) -> RoaringBitmap {
        let settings = &self.structure.settings;
        let mut nodes: Vec<NodeId> =
            keys.filter(|key| settings.scope.covers(key)).filter_map(|key| self.node(key)).collect();
        nodes.sort_unstable();
        let nodes: RoaringBitmap = nodes.into_iter().collect();
        if settings.has_given_way { nodes } else { nodes & &self.base.vertices }
    }

    /// All vertices in scope, where the adjacency does not list them.
    fn read_vertices(&self) -> Result<RoaringBitmap> {
        let mut nodes = RoaringBitmap::new();
        self.keys.each_name(if self.is_standing { u64::MAX } else { MOST_KEYS_READ }, &mut |keys| {
            nodes |= self.nodes_of(keys.iter());
            self.meter.tick(40 * keys.len()).map_err(Error::without_index)
        })?;
        Ok(nodes)
    }

    /// Visits the vertices that exist now: all, or the `candidates` and those that this run has written.
    pub fn vertices(
        &self,
        candidates: Option<&RoaringBitmap>,
        mut visit: impl FnMut(NodeId) -> Result<Flow>,
    ) -> Result<Flow> {
        let read = (candidates.is_none() && self.structure.settings.has_given_way)
            .then(|| self.read_vertices())
            .transpose()?;
        let stored = candidates.or(read.as_ref()).unwrap_or(&self.base.vertices);
        let written = self.overlay.borrow().vertices.clone() - stored;
        let all = stored.iter().chain(written.into_iter().filter(|&node| self.is_in_scope(node)));
        each(all, |node| if self.is_scanned(node)? { visit(node) } else { Ok(Flow::More) })
    }

    pub fn edges(&self, mut visit: impl FnMut(NodeId) -> Result<Flow>) -> Result<Flow> {
        let written = self.overlay.borrow().edges.keys().collect::<RoaringBitmap>() - &self.base.edges;
        each(self.base.edges.iter().chain(written), |node| match self.is_scanned(node)? && self.is_in_scope(node) {
            true => visit(node),
            false => self.meter.tick(1).map(|()| Flow::More),
        })
    }

    /// The number of vertices or of edges, where that is known without a scan.
    pub fn count(&self, edges: bool) -> Option<u64> {
        let settings = &self.structure.settings;
        let count = match edges {
            true => (settings.scope.is_all() || self.base.guests.is_empty()).then(|| self.base.edges.len()),
            false => (!settings.has_given_way).then(|| self.base.vertices.len()),
        };
        count.filter(|_| self.is_plain.get() && !self.is_confined.get())
    }
}
