//! The edges that G.LINK declares: a hash's field, or a set or list beside it, names the other end.

use std::ops::Range;
use std::time::Instant;

use bstr::{BStr, BString, ByteSlice};
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use rx_host::{Cursor, Host};
use rx_model::document::{Document, Kind, Role, stored_fields};
use rx_model::feed::{Ends, Interest, Settings};
use rx_model::protocol::LinkCounts;
use rx_model::search::KeyList;
use rx_model::stored::layout::{self, LINK_DEFINITION};
use rx_model::stored::{Keys, LinkDefinition, LinkSource};

use super::{Adjacency, NodeId, Shape, Side};

/// A larger set is not read on every write to it, but when its edges are next needed.
const SMALL_SET: usize = 128;

#[derive(Default)]
pub struct Declared {
    definitions: IndexMap<BString, Vec<LinkDefinition>, RandomState>,
    /// Hashes, each with a label, whose edges may be out of date.
    stale: IndexSet<(BString, BString), RandomState>,
    /// Labels whose definitions have changed.
    backfills: IndexMap<BString, Backfill, RandomState>,
}

/// The hashes that are still to be looked at for a label.
struct Backfill {
    nodes: Range<NodeId>,
    /// A scan of the keys, if some under the definitions' prefixes may not be listed.
    scan: Option<Cursor>,
}

impl Backfill {
    /// None at the end.
    fn next(&mut self, host: &Host, adjacency: &Adjacency) -> Option<KeyList> {
        let is_vertex = |node: &NodeId| adjacency.vertices.contains(*node) || adjacency.guests.contains(*node);
        if let Some(node) = self.nodes.find(is_vertex) {
            return Some([adjacency.nodes.name(node)].into_iter().collect());
        }
        let (keys, has_more) = self.scan.as_ref()?.keys(host);
        self.scan.take_if(|_| !has_more);
        Some(keys)
    }
}

impl Declared {
    /// For an adjacency that is about to be shown every key, and so needs no backfill.
    pub fn only_definitions(&self) -> Self {
        Self { definitions: self.definitions.clone(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.definitions.is_empty()
    }

    pub fn has_label(&self, label: &[u8]) -> bool {
        self.definitions.contains_key(label.as_bstr())
    }

    pub fn is_current(&self) -> bool {
        self.stale.is_empty() && !self.is_backfilling()
    }

    pub fn is_backfilling(&self) -> bool {
        !self.backfills.is_empty()
    }

    /// Follows a change to any key of the selected database.
    pub fn follow(&mut self, host: &Host, adjacency: &mut Adjacency, settings: &Settings, key: &[u8]) {
        if let Some(label) = key.strip_prefix(LINK_DEFINITION) {
            let definitions = LinkDefinition::read(host.all_fields(key)).unwrap_or_default();
            if self.definitions.get(label.as_bstr()).map_or(&[][..], Vec::as_slice) != definitions {
                let is_listed =
                    |link: &LinkDefinition| !settings.has_given_way && settings.scope.covers_all_under(&link.from);
                let scan = (!definitions.iter().all(is_listed)).then(Cursor::default);
                self.definitions.insert(label.into(), definitions);
                self.definitions.retain(|_, definitions| !definitions.is_empty());
                self.backfills.insert(label.into(), Backfill { nodes: 0..adjacency.nodes.bound(), scan });
            }
            return;
        }
        for (label, definitions) in &self.definitions {
            let owners = definitions.iter().flat_map(|definition| {
                let of_set =
                    if let LinkSource::Set(suffix) = &definition.source { key.strip_suffix(&suffix[..]) } else { None };
                [Some(key), of_set].into_iter().flatten().filter(|owner| owner.starts_with(&definition.from))
            });
            for owner in owners.collect::<IndexSet<_, RandomState>>() {
                let is_large = |set: BString| host.describe(&set).is_some_and(|(_, length)| length > SMALL_SET);
                if sets_of(definitions, owner).any(is_large) {
                    self.stale.insert((owner.into(), label.clone()));
                } else {
                    refresh(host, adjacency, owner, label.as_bstr(), definitions);
                }
            }
        }
    }

    /// Works on the backfills, and on the stale edges too if `all`, until they are done or the time is up.
    pub fn catch_up(&mut self, host: &Host, adjacency: &mut Adjacency, all: bool, until: Instant) {
        while Instant::now() < until {
            let (owners, label) = if let Some((label, backfill)) = self.backfills.last_mut() {
                match backfill.next(host, adjacency) {
                    Some(owners) => (owners, label.clone()),
                    None => {
                        self.backfills.pop();
                        continue;
                    }
                }
            } else if let Some((owner, label)) = all.then(|| self.stale.pop()).flatten() {
                ([owner].into_iter().collect(), label)
            } else {
                return;
            };
            let definitions = self.definitions.get(&label).map_or(&[][..], Vec::as_slice);
            owners.iter().for_each(|owner| refresh(host, adjacency, owner, label.as_bstr(), definitions));
        }
    }

    /// The sets that an owner's edges with this label come from.
    pub fn sets(&self, owner: &[u8], label: &[u8]) -> Vec<BString> {
        self.definitions
            .get(label.as_bstr())
            .map(|definitions| sets_of(definitions, owner).collect())
            .unwrap_or_default()
    }

    /// Counts a label's edges at the owners from the node `from` on, until the time is up.
    pub fn count(&self, host: &Host, adjacency: &Adjacency, label: &[u8], from: NodeId, until: Instant) -> LinkCounts {
        let definitions = self.definitions.get(label.as_bstr()).map_or(&[][..], Vec::as_slice);
        let mut counts = LinkCounts { definitions: vec![[0; 2]; definitions.len()], next: None };
        for owner in from..adjacency.nodes.bound() {
            if owner % 256 == 0 && owner > from && Instant::now() > until {
                counts.next = Some(owner);
                break;
            } else if !(adjacency.vertices.contains(owner) || adjacency.guests.contains(owner)) {
                continue;
            }
            let key = adjacency.nodes.name(owner);
            let covering =
                || definitions.iter().enumerate().filter(|(_, definition)| key.starts_with(&definition.from));
            for (index, definition) in covering() {
                // An edge does not say which definition it comes from.
                let own = (covering().count() > 1).then(|| targets(host, key, std::slice::from_ref(definition)));
                for (target, edge) in declared_edges(adjacency, owner, label) {
                    let is_dangling = adjacency.edge(edge).is_some_and(|edge| adjacency.is_absent(edge.ends[1]));
                    let is_own = own.as_ref().is_none_or(|own| own.contains(target.as_bstr()));
                    counts.definitions[index][usize::from(is_dangling)] += u64::from(is_own);
                }
            }
        }
        counts
    }

    /// Whether the owner has exactly the edges that its keys declare, as far as they are meant to be up to date.
    pub fn agrees(&self, host: &Host, adjacency: &Adjacency, key: &[u8]) -> bool {
        self.definitions.iter().all(|(label, definitions)| {
            let edges = adjacency.nodes.find(key).into_iter().flat_map(|owner| declared_edges(adjacency, owner, label));
            let present: HashSet<&[u8]> = edges.map(|(target, _)| target).collect();
            let is_pending =
                self.backfills.contains_key(label) || self.stale.contains(&(BString::from(key), label.clone()));
            is_pending || present == targets(host, key, definitions).iter().map(|target| &target[..]).collect()
        })
    }
}

fn sets_of(definitions: &[LinkDefinition], owner: &[u8]) -> impl Iterator<Item = BString> {
    definitions.iter().filter(|definition| owner.starts_with(&definition.from)).filter_map(|definition| {
        match &definition.source {
            LinkSource::Set(suffix) => Some(layout::prefixed(owner, suffix)),
            LinkSource::Field(_) => None,
        }
    })
}

fn targets(host: &Host, owner: &[u8], definitions: &[LinkDefinition]) -> IndexSet<BString, RandomState> {
    let mut targets = IndexSet::default();
    let is_vertex = || !layout::is_reserved(owner) && host.is_hash(owner);
    for LinkDefinition { source, to, .. } in
        definitions.iter().filter(|definition| owner.starts_with(&definition.from) && is_vertex())
    {
        let mut add = |name: &[u8]| {
            targets.extend(
                Some(layout::prefixed(to, name)).filter(|target| !name.is_empty() && !layout::is_reserved(target)),
            )
        };
        match source {
            LinkSource::Field(path) => each_name(host, owner, path, add),
            LinkSource::Set(suffix) => {
                let name = layout::prefixed(owner, suffix);
                if let Some(set) =
                    host.open(&name).filter(|set| matches!(set.kind, Kind::Set | Kind::SortedSet | Kind::List))
                {
                    set.each(|member, element| {
                        add(if set.kind == Kind::List { element } else { member });
                        true
                    });
                    set.deadline().inspect(|_| host.follow_deadline(&name, Interest::Key));
                }
            }
        }
    }
    targets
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

fn declared_edges<'a>(
    adjacency: &'a Adjacency,
    owner: NodeId,
    label: &[u8],
) -> impl Iterator<Item = (&'a [u8], NodeId)> + use<'a> {
    let links = adjacency.labels.find(label).map_or(&[][..], |label| adjacency.links(owner, Side::Out, label));
    let declared =
        links.iter().filter(|link| matches!(adjacency.nodes[link.edge].shape(), Shape::Edge(edge) if edge.is_declared));
    declared.map(|link| (adjacency.nodes.name(link.other), link.edge))
}

fn refresh(host: &Host, adjacency: &mut Adjacency, owner: &[u8], label: &BStr, definitions: &[LinkDefinition]) {
    let mut missing = targets(host, owner, definitions);
    let present = adjacency.nodes.find(owner).into_iter().flat_map(|owner| declared_edges(adjacency, owner, label));
    let gone: Vec<NodeId> =
        present.filter(|(target, _)| !missing.swap_remove(target.as_bstr())).map(|(_, edge)| edge).collect();
    gone.into_iter().for_each(|edge| adjacency.remove(edge));
    for target in missing {
        let name = layout::prefixed(layout::DECLARED_EDGE, &layout::derived_edge_id(owner, label, &target));
        adjacency.add_edge(&name, Ends { from: owner.as_bstr(), label, to: target.as_bstr() }, true);
    }
}
