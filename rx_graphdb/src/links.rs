//! The link sets: reading them, and making them agree with the edges' hashes.
//!
//! They are for plain clients, and the server may evict one. So the edges at a key are also asked of the adjacency.

use bstr::{BStr, BString, ByteSlice};
use foldhash::HashSet;
use rx_base::Result;
use rx_host::{Host, Locked, Peer};
use rx_model::document::Kind;
use rx_model::feed::Databases;
use rx_model::layout::{self, Ends, Link};
use rx_model::protocol::{EDGES, EdgeRequest};
use rx_model::search::KeyList;
use rx_model::stored::{Handovers, Keys, Transaction, Write};

/// The handovers under way. They lie apart from the view, since every reading of an edge needs them.
pub static HANDOVERS: Locked<Databases<Handovers>> = Locked::new();

/// Looks at those of the selected database, if there are any.
pub fn with_handovers<T: Default>(host: &Host, look: impl FnOnce(&Handovers) -> T) -> T {
    let all = HANDOVERS.read(host).ok();
    all.and_then(|all| all.get(&host.db()).filter(|handovers| !handovers.is_empty()).map(look)).unwrap_or_default()
}

/// The ends that an edge's hash gives.
pub fn stored_ends(host: &Host, edge: &[u8]) -> Option<Ends<BString>> {
    Transaction::default().ends(host, edge)
}

/// The true ends of an edge, if a handover lists it.
pub fn handed_over(host: &Host, edge: &[u8], stored: &Ends<BString>) -> Option<Ends<BString>> {
    with_handovers(host, |handovers| handovers.apply(edge, stored.borrowed(), &|set, link| host.is_member(set, link)))
}

/// The true ends of an edge.
pub fn ends(host: &Host, edge: &[u8]) -> Option<Ends<BString>> {
    stored_ends(host, edge).map(|stored| handed_over(host, edge, &stored).unwrap_or(stored))
}

fn members(host: &Host, set: &[u8]) -> Vec<BString> {
    let mut members = Vec::new();
    if let Some(set) = host.open(set).filter(|set| set.kind == Kind::Set) {
        set.each(|member, _| {
            members.push(member.into());
            true
        });
    }
    members
}

/// What the adjacency of rx_query knows. It is incomplete during a build, and without that module.
pub static ADJACENCY: Peer = Peer::new(EDGES);

fn ask_adjacency(host: &Host, request: EdgeRequest) -> KeyList {
    ADJACENCY.call(host, &request).unwrap_or_default()
}

/// The number of a key's links to stored edges, as far as the adjacency knows.
pub fn degree(host: &Host, key: &[u8]) -> usize {
    ADJACENCY.call(host, &EdgeRequest::Degree(key.as_bstr())).unwrap_or_default()
}

/// The edges that the adjacency has at a key.
pub fn known_edges(host: &Host, key: &[u8]) -> KeyList {
    ask_adjacency(host, EdgeRequest::At { key: key.as_bstr(), most: usize::MAX })
}

/// The edges that a key's link set lists at it, in order. An edge from the key to itself is there once.
fn listed_edges(host: &Host, key: &[u8]) -> Vec<BString> {
    let members = members(host, &layout::links_key(key));
    let mut edges: Vec<BString> = members
        .iter()
        .filter_map(|member| Link::parse(member))
        .filter(|(link, _)| link.leads_to_edge())
        .map(|(_, edge)| edge.into())
        .collect();
    edges.sort_unstable();
    edges.dedup();
    edges
}

/// The edges at a key that are not among those that are `listed`, since its link set has been evicted or deleted.
fn other_edges(host: &Host, key: &[u8], listed: &[BString]) -> Vec<BString> {
    // The adjacency has not heard of what this module has just written.
    let is_at_key = |edge: &[u8]| ends(host, edge).is_some_and(|ends| ends.from == key || ends.to == key);
    let is_listed = |edge: &[u8]| listed.binary_search_by(|other| other[..].cmp(edge)).is_ok();
    known_edges(host, key).iter().filter(|edge| !is_listed(edge) && is_at_key(edge)).map(BString::from).collect()
}

pub fn unlisted_edges(host: &Host, key: &[u8]) -> Vec<BString> {
    other_edges(host, key, &listed_edges(host, key))
}

/// The edges that have the key as an end, in order.
pub fn edges_at(host: &Host, key: &[u8]) -> Vec<BString> {
    let mut edges = listed_edges(host, key);
    edges.extend(other_edges(host, key, &edges));
    edges.sort();
    edges.dedup();
    edges
}

pub fn has_link_set(host: &Host, key: &[u8]) -> bool {
    host.open(&layout::links_key(key)).is_some()
}

pub fn has_edges(host: &Host, key: &[u8]) -> bool {
    has_link_set(host, key) || !ask_adjacency(host, EdgeRequest::At { key: key.as_bstr(), most: 1 }).is_empty()
}

/// For an edge that has just gone together with its own link set: what the sets at its ends still say of it.
pub fn stray_links(host: &Host, edge: &[u8]) -> Vec<(BString, BString)> {
    let known = ask_adjacency(host, EdgeRequest::Ends(edge.as_bstr()));
    let [from, to] = known.iter().collect::<Vec<_>>()[..] else { return Vec::new() };
    Link::all_of(edge, from, to).into_iter().take(2).filter(|(set, member)| host.is_member(set, member)).collect()
}

/// Whether the key is a vertex, or an edge whose ends are all there, and `allows` each vertex under it.
pub fn is_visible(host: &Host, key: &[u8], mut allows: impl FnMut(&[u8]) -> Result<bool>) -> Result<bool> {
    let (mut open, mut seen) = (vec![BString::from(key)], HashSet::default());
    while let Some(key) = open.pop() {
        match ends(host, &key) {
            Some(Ends { from, to, .. }) => open.extend([from, to].into_iter().filter(|end| seen.insert(end.clone()))),
            None if layout::is_reserved(&key)
                || !allows(&key)?
                || host.describe(&key).is_none_or(|(kind, _)| kind != Kind::Hash) =>
            {
                return Ok(false);
            }
            None => {}
        }
    }
    Ok(true)
}

pub fn write(command: &'static str, (set, member): (BString, BString)) -> Write {
    Write { command, arguments: vec![set, member] }
}

/// Whether an edge's own set has these ends and nothing else, as it has when the edge is new.
pub fn lists_ends(host: &Host, edge: &[u8], Ends { from, to, .. }: Ends<&BStr>) -> bool {
    let Some(set) = host.open(&layout::links_key(edge)).filter(|set| set.kind == Kind::Set && set.length() == 2) else {
        return false;
    };
    let (due, mut is_right) = ([(Link::EdgeToSubject, &**from), (Link::EdgeToObject, &**to)], true);
    set.each(|member, _| {
        is_right &= Link::parse(member).is_some_and(|link| due.contains(&link));
        is_right
    });
    is_right
}

/// What would make an edge's links agree with its hash, which may be gone. Unless `is_thorough`, the sets at its ends
/// are trusted where its own set is right.
fn mend_edge(host: &Host, edge: &[u8], is_thorough: bool) -> Vec<Write> {
    let own = members(host, &layout::links_key(edge));
    let listed = |wanted: Link| {
        own.iter().filter_map(|member| Link::parse(member)).filter(move |(link, _)| *link == wanted).map(|(_, end)| end)
    };
    let actual = stored_ends(host, edge);
    if actual.as_ref().is_some_and(|ends| handed_over(host, edge, ends).is_some()) {
        // Its links are mended when it is rewritten.
        return Vec::new();
    }
    let is_right = listed(Link::EdgeToSubject).eq(actual.iter().map(|ends| &ends.from[..]))
        && listed(Link::EdgeToObject).eq(actual.iter().map(|ends| &ends.to[..]));
    if is_right && !is_thorough {
        return Vec::new();
    }
    let due: Vec<(BString, BString)> =
        actual.iter().flat_map(|ends| Link::all_of(edge, &ends.from, &ends.to)).collect();
    let had = [Link::EdgeToSubject, Link::EdgeToObject].into_iter().enumerate().flat_map(|(side, link)| {
        listed(link).flat_map(move |end| Link::all_of(edge, end, end).into_iter().skip(side).step_by(2))
    });
    let is_missing = |(set, member): &(BString, BString)| !host.is_member(set, member);
    let mut writes: Vec<Write> = had.filter(|link| !due.contains(link)).map(|link| write("SREM", link)).collect();
    writes.extend(due.into_iter().filter(is_missing).map(|link| write("SADD", link)));
    writes
}

/// What would take the members out of a link set that no edge accounts for.
fn mend_set(host: &Host, set: &[u8]) -> Vec<Write> {
    let Some(owner) = layout::links_owner(set) else { return Vec::new() };
    let is_stray = |member: &BString| {
        let edge = Link::parse(member).map(|(link, other)| if link.leads_to_edge() { other } else { owner });
        !edge
            .and_then(|edge| stored_ends(host, edge).map(|ends| Link::all_of(edge, &ends.from, &ends.to)))
            .is_some_and(|links| links.iter().any(|link| link.0 == set && link.1 == *member))
    };
    members(host, set).into_iter().filter(is_stray).map(|member| write("SREM", (set.into(), member))).collect()
}

/// What would make the links of an edge right, or with `is_thorough` those of a link set too.
pub fn mending(host: &Host, key: &[u8], is_thorough: bool) -> Vec<Write> {
    match layout::edge_id(key) {
        Some(_) => mend_edge(host, key, is_thorough),
        None if is_thorough => mend_set(host, key),
        None => Vec::new(),
    }
}

pub fn mend(host: &Host, key: &[u8]) -> Result<()> {
    rx_module::commit(host, &mending(host, key, true).into(), None)
}
