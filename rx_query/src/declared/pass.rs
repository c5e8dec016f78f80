//! Makes the declared edges of one hash with one label equal to what its keys say. It can stop and go on later, since a
//! set may name a great many other ends.

use std::time::Instant;

use bstr::{BString, ByteSlice};
use roaring::RoaringBitmap;
use rx_gremlin::graph::Structure;
use rx_gremlin::graph::adjacency::{Adjacency, NodeId, Side};
use rx_host::{Bookmark, Host};
use rx_model::document::{Document, Kind, Role, stored_fields};
use rx_model::feed::Interest;
use rx_model::layout;
use rx_model::layout::Ends;
use rx_model::search::KeyList;
use rx_model::stored::{Keys, LinkDefinition, LinkSource};
use rx_module::FeedExt;

/// Reads the keys that a hash's definitions name as other ends, some at a time.
pub struct Targets {
    owner: BString,
    /// Those that are still to be read.
    definitions: Vec<LinkDefinition>,
    bookmark: Option<Bookmark>,
}

impl Targets {
    /// A key that is no vertex has none.
    pub fn new<'a>(host: &Host, owner: &[u8], definitions: impl IntoIterator<Item = &'a LinkDefinition>) -> Self {
        let covers = |definition: &&LinkDefinition| {
            owner.starts_with(&definition.from) && !layout::is_reserved(owner) && host.is_hash(owner)
        };
        Self {
            owner: owner.into(),
            definitions: definitions.into_iter().filter(covers).cloned().collect(),
            bookmark: None,
        }
    }

    /// None at the end. A key may come twice.
    pub fn next(&mut self, host: &Host) -> Option<KeyList> {
        let (LinkDefinition { source, to, .. }, mut targets) = (self.definitions.first()?, KeyList::default());
        let mut add = |name: &[u8]| {
            let target = layout::prefixed(to, name);
            targets.extend((!name.is_empty() && !layout::is_reserved(&target)).then_some(target));
        };
        let mut has_more = false;
        match source {
            LinkSource::Field(path) => each_name(host, &self.owner, path, add),
            LinkSource::Set(suffix) => {
                let name = layout::prefixed(&self.owner, suffix);
                if let Some(set) =
                    host.open(&name).filter(|set| matches!(set.kind, Kind::Set | Kind::SortedSet | Kind::List))
                {
                    let mut visit =
                        |member: &[u8], element: &[u8]| add(if set.kind == Kind::List { element } else { member });
                    has_more = set.go_on(self.bookmark.get_or_insert_default(), &mut visit);
                    set.deadline().filter(|_| !has_more).inspect(|_| host.follow_deadline(&name, Interest::Key));
                }
            }
        }
        if !has_more {
            self.definitions.remove(0);
            self.bookmark = None;
        }
        Some(targets)
    }
}

/// Visits the values at a field or a JSON path, as a search sees them. An object is no name, and is visited as its text so
/// that it counts among the values that name no vertex.
fn each_name(host: &Host, owner: &[u8], path: &[u8], mut visit: impl FnMut(&[u8])) {
    let mut document = Document::new(Kind::Hash);
    for field in stored_fields(path) {
        host.fields(owner, [field]).iter().flatten().for_each(|value| document.push(field, value));
    }
    document.entries(|role, field, text| {
        let has_objects = || text.trim_start_with(|c| c == '[' || c.is_whitespace()).starts_with(b"{");
        if field == path && role != Role::Branch && (role != Role::Json || has_objects()) {
            visit(text);
        }
    });
}

/// The owner's declared edges with this label, each as its other end and its node.
pub fn declared_edges<'a>(
    adjacency: &'a Adjacency,
    owner: NodeId,
    label: &[u8],
) -> impl Iterator<Item = (&'a [u8], NodeId)> + use<'a> {
    let links = adjacency.labels.find(label).map_or(&[][..], |label| adjacency.links(owner, Side::Out, label));
    let declared = links.iter().filter(|link| adjacency.edge(link.edge).is_some_and(|edge| edge.is_declared));
    declared.map(|link| (adjacency.nodes.name(link.other), link.edge))
}

/// It must be dropped if one of its keys is written before it is done.
pub struct Pass {
    pub owner: BString,
    pub label: BString,
    targets: Targets,
    /// The edges that the targets have accounted for.
    confirmed: RoaringBitmap,
    /// The others, once all targets have been read.
    gone: Option<Vec<NodeId>>,
}

impl Pass {
    pub fn new(host: &Host, structure: &Structure, owner: &[u8], label: &[u8]) -> Self {
        let targets = Targets::new(host, owner, structure.links.get(label.as_bstr()).into_iter().flatten());
        Self { owner: owner.into(), label: label.into(), targets, confirmed: RoaringBitmap::new(), gone: None }
    }

    /// Works until it is done or the time is up, and says whether it is done.
    pub fn advance(&mut self, host: &Host, adjacency: &mut Adjacency, until: Option<Instant>) -> bool {
        let (from, label) = (self.owner.as_bstr(), self.label.as_bstr());
        let is_late = || until.is_some_and(|until| Instant::now() > until);
        while let Some(targets) = self.targets.next(host) {
            for to in targets.iter().map(ByteSlice::as_bstr) {
                let name = layout::prefixed(layout::DECLARED_EDGE, &layout::derived_edge_id(from, label, to));
                let known = adjacency.nodes.find(&name).filter(|&edge| adjacency.edge(edge).is_some());
                self.confirmed.extend(known.or_else(|| {
                    adjacency.add_edge(&name, Ends { from, label, to }, true);
                    adjacency.nodes.find(&name)
                }));
            }
            if is_late() {
                return false;
            }
        }
        let gone = self.gone.get_or_insert_with(|| {
            let edges = adjacency.nodes.find(from).into_iter().flat_map(|owner| {
                adjacency.labels.find(label).map_or(&[][..], |label| adjacency.links(owner, Side::Out, label))
            });
            let unconfirmed = edges.map(|link| link.edge).filter(|&edge| !self.confirmed.contains(edge));
            unconfirmed.filter(|&edge| adjacency.edge(edge).is_some_and(|edge| edge.is_declared)).collect()
        });
        while let Some(edge) = gone.pop() {
            adjacency.remove(edge);
            if gone.len() % 256 == 1 && is_late() {
                return false;
            }
        }
        true
    }
}
