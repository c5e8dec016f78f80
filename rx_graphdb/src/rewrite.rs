//! Deletes one edge, or gives it other ends.

use bstr::{BString, ByteSlice};
use rx_base::Result;
use rx_host::{Calling, Host};
use rx_model::layout::{self, Ends, FROM, Link, TO};
use rx_model::stored::Transaction;

use crate::links::{edges_at, ends, handed_over, mend, stored_ends, with_handovers};

/// Takes an edge out of the handovers that list it by these ends.
fn unlist(host: &Host, edge: &[u8], stored: &Ends<BString>) -> Result<()> {
    let sets = with_handovers(host, |handovers| {
        let listing = handovers.listing(edge, stored.borrowed(), &|set, link| host.is_member(set, link));
        listing.map(|handover| handover.map(|handover| handover.set()))
    });
    for (set, link) in sets.into_iter().zip([Link::SubjectToEdge, Link::ObjectToEdge]) {
        set.map(|set| host.call(Calling::Consequence, "SREM", [set, link.to(edge)])).transpose()?;
    }
    Ok(())
}

/// Deletes an edge, and adds those that rest on it to `more`.
pub fn delete_edge(host: &Host, edge: &[u8], more: &mut Vec<BString>) -> Result<bool> {
    let Some(stored) = stored_ends(host, edge) else { return Ok(false) };
    more.extend(edges_at(host, edge));
    unlist(host, edge, &stored)?;
    let mut transaction = Transaction::default();
    transaction.delete(host, edge)?;
    rx_module::commit(host, &transaction.plan(host)?, None).map(|()| true)
}

pub fn delete_edges(host: &Host, mut edges: Vec<BString>) -> Result<()> {
    while let Some(edge) = edges.pop() {
        delete_edge(host, &edge, &mut edges)?;
    }
    Ok(())
}

/// Makes those of the edges that end at `old` end at `new`.
pub fn move_edges(host: &Host, old: &BString, new: &BString, edges: Vec<BString>) -> Result<()> {
    for edge in edges {
        if let Some(Ends { from, label, to }) = ends(host, &edge).filter(|ends| ends.from == *old || ends.to == *old) {
            let [from, to] = [from, to].map(|end| if end == *old { new.clone() } else { end });
            rewrite(host, &edge, &Ends { from, label, to })?;
        }
    }
    Ok(())
}

/// Does to an edge what its handovers say. If it has no hash, a link to it by the ends in `listed` is removed.
pub fn settle(host: &Host, edge: &[u8], listed: Option<&Ends<BString>>) -> Result<()> {
    match stored_ends(host, edge) {
        Some(stored) => handed_over(host, edge, &stored).map_or(Ok(()), |ends| rewrite(host, edge, &ends)),
        None => listed.map_or(Ok(()), |ends| unlist(host, edge, ends)),
    }
}

/// An edge's key holds its subject's tag, and often an id that follows from its ends, so it is renamed too. That
/// takes along the edges that rest on it.
fn rewrite(host: &Host, edge: &[u8], new: &Ends<BString>) -> Result<()> {
    let Some(old) = stored_ends(host, edge) else { return Ok(()) };
    if layout::is_of_a_handover(&new.from) || layout::is_of_a_handover(&new.to) {
        return delete_edges(host, vec![edge.into()]);
    }
    unlist(host, edge, &old)?;
    host.call(Calling::Consequence, "HSET", [edge, FROM, &new.from, TO, &new.to])?;
    let derived = |ends: &Ends<BString>| layout::derived_edge_id(&ends.from, &ends.label, &ends.to);
    let own_id = layout::edge_id(edge).filter(|id| *id != derived(&old));
    let wanted = layout::edge_key(&new.from, &own_id.map_or_else(|| derived(new), BString::from));
    let mut key = BString::from(edge);
    if key != wanted && handed_over(host, &wanted, stored_ends(host, &wanted).as_ref().unwrap_or(new)).is_some() {
        // The edge that has the key is about to leave it. If two hubs have traded names, it wants this one's.
        key = rename(host, &key, &layout::prefixed(&wanted, b"-waiting"))?;
        settle(host, &wanted, Some(new))?;
    }
    mend(host, &rename(host, &key, &wanted)?)
}

/// Gives an edge the key `wanted`, or that with a number behind it if it is taken.
fn rename(host: &Host, edge: &BString, wanted: &BString) -> Result<BString> {
    let numbered = (2..).map(|number: u64| layout::prefixed(wanted, format!("-{number}").as_bytes()));
    let mut names = [wanted.clone()].into_iter().chain(numbered);
    let name = names.find(|name| name == edge || host.open(name).is_none()).unwrap_or_default();
    if name != *edge {
        host.call(Calling::Consequence, "RENAME", [edge.as_bstr(), name.as_bstr()])?;
        mend(host, edge)?;
    }
    Ok(name)
}
