//! The edges that G.LINK declares: a hash's field, or a set beside it, names the other end.

use std::ops::Range;
use std::time::Instant;

use bstr::{BStr, BString, ByteSlice};
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use rx_host::Host;
use rx_model::document::Kind;
use rx_model::feed::Ends;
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
    /// Labels whose definitions have changed, with the nodes that are still to be looked at.
    backfills: IndexMap<BString, Range<NodeId>, RandomState>,
}

impl Declared {
    pub fn is_current(&self) -> bool {
        self.stale.is_empty() && !self.is_backfilling()
    }

    pub fn is_backfilling(&self) -> bool {
        !self.backfills.is_empty()
    }

    /// Follows a change to any key of the selected database.
    pub fn follow(&mut self, host: &Host, adjacency: &mut Adjacency, key: &[u8]) {
        if let Some(label) = key.strip_prefix(LINK_DEFINITION) {
            let definitions = LinkDefinition::read(host.all_fields(key)).unwrap_or_default();
            if self.definitions.get(label.as_bstr()).map_or(&[][..], Vec::as_slice) != definitions {
                self.definitions.insert(label.into(), definitions);
                self.definitions.retain(|_, definitions| !definitions.is_empty());
                self.backfills.insert(label.into(), 0..adjacency.nodes.bound());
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
            let (owner, label) = if let Some((label, nodes)) = self.backfills.last_mut() {
                let is_candidate =
                    |node: &NodeId| *node < adjacency.nodes.bound() && adjacency.vertices.contains(*node);
                match nodes.find(is_candidate) {
                    Some(node) => (BString::from(adjacency.nodes.name(node)), label.clone()),
                    None => {
                        self.backfills.pop();
                        continue;
                    }
                }
            } else if let Some(stale) = all.then(|| self.stale.pop()).flatten() {
                stale
            } else {
                return;
            };
            refresh(host, adjacency, &owner, label.as_bstr(), self.definitions.get(&label).map_or(&[], Vec::as_slice));
        }
    }

    /// The sets that an owner's edges with this label come from.
    pub fn sets(&self, owner: &[u8], label: &[u8]) -> Vec<BString> {
        self.definitions
            .get(label.as_bstr())
            .map(|definitions| sets_of(definitions, owner).collect())
            .unwrap_or_default()
    }

    /// Whether the owner has exactly the edges that its keys declare, as far as they are meant to be up to date.
    pub fn agrees(&self, host: &Host, adjacency: &Adjacency, owner: NodeId) -> bool {
        let key = adjacency.nodes.name(owner);
        self.definitions.iter().all(|(label, definitions)| {
            let present: HashSet<&[u8]> = declared_edges(adjacency, owner, label).map(|(target, _)| target).collect();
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
    let is_vertex = || !layout::is_reserved(owner) && host.describe(owner).is_some_and(|(kind, _)| kind == Kind::Hash);
    for LinkDefinition { source, to, .. } in
        definitions.iter().filter(|definition| owner.starts_with(&definition.from) && is_vertex())
    {
        let mut add = |name: &[u8], _: &[u8]| {
            targets.extend(
                Some(layout::prefixed(to, name)).filter(|target| !name.is_empty() && !layout::is_reserved(target)),
            );
            true
        };
        match source {
            LinkSource::Field(field) => {
                host.fields(owner, [field]).into_iter().flatten().for_each(|name| _ = add(&name, b""))
            }
            LinkSource::Set(suffix) => {
                let set = host
                    .open(&layout::prefixed(owner, suffix))
                    .filter(|set| matches!(set.kind, Kind::Set | Kind::SortedSet));
                set.inspect(|set| set.each(add));
            }
        }
    }
    targets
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
