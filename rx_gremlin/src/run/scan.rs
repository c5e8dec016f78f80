//! Scans of all vertices or all edges. They keep to the scope, though a key that is named or reached by an edge is a
//! vertex wherever it lies.

use std::borrow::Cow;

use foldhash::HashSet;
use roaring::{MultiOps, RoaringBitmap};
use rx_base::{Error, Result};
use triomphe::Arc;

use super::pipeline::{Flow, each};
use super::properties::Reading;
use super::view::GraphView;
use crate::graph::adjacency::NodeId;

/// When the index has given way, a scan reads the name of every key in one piece. A client's does that for no more.
const MOST_KEYS_READ: u64 = 100_000;

impl GraphView<'_> {
    /// An edge is in scope if its subject is.
    #[inline]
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
        let live_edges = || self.base.edges.len() - self.base.dormant_edges().len();
        match edges {
            _ if !self.sees_listed() => None,
            true => (settings.scope.is_all() || self.base.guests.is_empty() && self.sees_all).then(live_edges),
            false => (!settings.has_given_way).then(|| self.base.vertices.len()),
        }
    }

    /// Whether the run sees each listed vertex, and no other in scope.
    fn sees_listed(&self) -> bool {
        self.access.is_all() && self.is_whole && !self.has_relinked.get() && !self.is_confined.get()
    }

    /// The listed vertices whose labels pass, if the notes have the labels of nearly all. `test` is asked about one
    /// vertex of each label.
    pub fn labelled(&self, test: impl Fn(NodeId) -> Result<bool>) -> Result<Option<Labelled>> {
        let is_listed = !self.structure.settings.has_given_way;
        let Some(noted) = self.noted(Reading::Label).filter(|_| is_listed) else { return Ok(None) };
        let sets = || self.base.notes.borrow().label_sets.clone().unwrap_or_default();
        let unread = sets().unread;
        // A scan that a limit ends early must not pay for all the others.
        if unread.len() > 64.max(self.base.vertices.len() / 16) {
            return Ok(None);
        }
        unread.iter().try_for_each(|node| self.cell(noted, node).map(drop))?;
        let mut passing = Vec::new();
        for (cell, members) in sets().members {
            let mut kept = RoaringBitmap::new();
            for node in members.iter().take(if cell.is_kept() { 1 } else { usize::MAX }) {
                kept.extend(test(node)?.then_some(node));
            }
            passing.extend((!kept.is_empty()).then(|| if cell.is_kept() { members } else { kept.into() }));
        }
        // There may have been no room to note some.
        Ok(sets().unread.is_empty().then_some(Labelled(passing)))
    }

    /// The number of those that the run sees, where that is known without a scan.
    pub fn count_among(&self, Labelled(sets): &Labelled) -> Option<u64> {
        self.sees_listed().then(|| sets.iter().map(|members| members.len()).sum())
    }
}

/// The vertices of some labels.
pub struct Labelled(Vec<Arc<RoaringBitmap>>);

impl Labelled {
    pub fn all(&self) -> Cow<'_, RoaringBitmap> {
        if let [only] = &self.0[..] { Cow::Borrowed(only) } else { Cow::Owned(self.0.iter().map(|set| &**set).union()) }
    }
}
