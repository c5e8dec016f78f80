//! The link sets: reading them, and making them agree with the edges' hashes.

use bstr::{BStr, BString};
use foldhash::HashSet;
use rx_host::Host;
use rx_model::Result;
use rx_model::document::Kind;
use rx_model::feed::Ends;
use rx_model::stored::layout::{self, Link};
use rx_model::stored::{Keys, Transaction, Write};

pub fn ends(host: &Host, edge: &[u8]) -> Option<Ends<BString>> {
    Transaction::default().ends(host, edge)
}

fn members(host: &Host, set: &[u8]) -> Vec<BString> {
    let mut members = Vec::new();
    if let Some(set) = host.open(set).filter(|set| set.kind == Kind::Set) {
        set.each(|member, _| (members.push(member.into()), true).1);
    }
    members
}

/// The edges that a key's link set lists at it, in order. An edge from the key to itself is there once.
pub fn edges_at(host: &Host, key: &[u8]) -> Vec<BString> {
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

fn write(command: &'static str, (set, member): (BString, BString)) -> Write {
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
pub fn mend_edge(host: &Host, edge: &[u8], is_thorough: bool) -> Vec<Write> {
    let own = members(host, &layout::links_key(edge));
    let listed = |wanted: Link| {
        own.iter().filter_map(|member| Link::parse(member)).filter(move |(link, _)| *link == wanted).map(|(_, end)| end)
    };
    let actual = ends(host, edge);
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
pub fn mend_set(host: &Host, set: &[u8]) -> Vec<Write> {
    let Some(owner) = layout::links_owner(set) else { return Vec::new() };
    let is_stray = |member: &BString| {
        let edge = Link::parse(member).map(|(link, other)| if link.leads_to_edge() { other } else { owner });
        !edge
            .and_then(|edge| ends(host, edge).map(|ends| Link::all_of(edge, &ends.from, &ends.to)))
            .is_some_and(|links| links.iter().any(|link| link.0 == set && link.1 == *member))
    };
    members(host, set).into_iter().filter(is_stray).map(|member| write("SREM", (set.into(), member))).collect()
}
