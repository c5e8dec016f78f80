//! Begins the [handovers](rx_model::stored::Handovers) of hubs, and works them off.

use std::time::Instant;

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result};
use rx_host::{Calling, Host, Reply, Responder};
use rx_model::document::Kind;
use rx_model::layout::{self, Ends, Link};
use rx_model::protocol::{self, HandoverRequest};
use rx_model::stored::{HUB_DEGREE, Handover, Keys};
use rx_module::ClusterExt;

use crate::links::{HANDOVERS, degree, handed_over, known_edges, stored_ends, with_handovers};
use crate::rewrite::settle;

pub fn serve(host: &Host, message: &[u8], responder: Responder) {
    responder.send(protocol::decode(message).and_then(|request| match request {
        HandoverRequest::End(hubs) => hubs.iter().try_for_each(|hub| begin(host, hub, None)),
        HandoverRequest::Settle(edges) => settle_all(host, &edges),
    }));
}

fn settle_all(host: &Host, edges: &[(BString, Ends<BString>)]) -> Result<()> {
    if !host.may_write() {
        return Err(Error::Server("READONLY this server takes no writes now".into()));
    }
    edges.iter().try_for_each(|(edge, ends)| settle(host, edge, Some(ends)))
}

/// Clears the way for an edge that is about to be written, and says whether anything was in it.
pub fn make_way(host: &Host, ends: Ends<&bstr::BStr>, id: Option<&[u8]>) -> Result<bool> {
    let rivals = with_handovers(host, |handovers| {
        handovers.rivals(ends, id, &|edge| stored_ends(host, edge), &|set, link| host.is_member(set, link))
    });
    if rivals.is_empty() { Ok(false) } else { settle_all(host, &rivals).map(|()| true) }
}

fn size(host: &Host, set: &[u8]) -> usize {
    host.describe(set).filter(|(kind, _)| *kind == Kind::Set).map_or(0, |(_, size)| size)
}

/// Whether the edges of a vertex that has ended or been renamed need a handover. Those that an earlier one has brought
/// do, however few they are.
pub fn is_hub(host: &Host, key: &[u8]) -> bool {
    !layout::is_reserved(key)
        && (size(host, &layout::links_key(key)).max(degree(host, key)) > HUB_DEGREE
            || with_handovers(host, |handovers| !handovers.leading_to(key).is_empty()))
}

/// Hands the edges at `old` over to `new`, or ends them.
pub fn begin(host: &Host, old: &BString, new: Option<&BString>) -> Result<()> {
    let brought: usize =
        with_handovers(host, |all| all.leading_to(old).iter().map(|earlier| size(host, &earlier.set())).sum());
    let number = HANDOVERS.write(host)?.entry(host.db()).or_default().next_number(host.now());
    let (handover, links) = (Handover { number, old: old.clone(), new: new.cloned() }, layout::links_key(old));
    let (set, listed) = (handover.set(), size(host, &links));
    if listed > 0 {
        host.call(Calling::Consequence, "RENAME", [&links, &set])?;
    }
    if listed + brought < degree(host, old) {
        list_known_edges(host, &handover, old)?;
    }
    store(host, &handover, true)
}

/// Puts the edges that the adjacency has at `end`, and whose hashes give the old name, in a handover's set. This takes
/// time for each, and is needed only where the server has evicted a set.
fn list_known_edges(host: &Host, handover: &Handover, end: &[u8]) -> Result<()> {
    let mut arguments = vec![handover.set()];
    for edge in known_edges(host, end).iter() {
        let Some(stored) = stored_ends(host, edge) else { continue };
        let ends = handed_over(host, edge, &stored).unwrap_or(stored);
        let links = [(ends.from, Link::SubjectToEdge), (ends.to, Link::ObjectToEdge)];
        arguments.extend(links.iter().filter(|(end, _)| *end == handover.old).map(|(_, link)| link.to(edge)));
    }
    if arguments.len() > 1 { host.call(Calling::Consequence, "SADD", arguments).map(drop) } else { Ok(()) }
}

fn store(host: &Host, handover: &Handover, is_under_way: bool) -> Result<()> {
    let stored = handover.stored(rx_host::is_cluster());
    let (command, arguments) = if is_under_way { ("HSET", &stored[..]) } else { ("HDEL", &stored[..2]) };
    host.call(Calling::Consequence, command, arguments)?;
    HANDOVERS.write(host)?.entry(host.db()).or_default().put(&stored[0], handover, is_under_way);
    Ok(())
}

/// Writes back a handover whose hash or set the server has evicted. The adjacency has its edges at `heir`.
pub fn restore(host: &Host, handover: &Handover, heir: &[u8]) -> Result<()> {
    if size(host, &handover.set()) == 0 {
        list_known_edges(host, handover, heir)?;
    }
    store(host, handover, true)
}

/// The one to work on. A later one may pass on the edges of an earlier one, and so must outlast it.
fn oldest(host: &Host) -> Option<Handover> {
    with_handovers(host, |handovers| handovers.all().filter(|one| host.is_settled(&one.old)).min().cloned())
}

/// Rewrites edges until there are none left or the time is up.
pub fn work_off(host: &Host, until: Instant) -> Result<()> {
    while let Some(handover) = oldest(host).filter(|_| Instant::now() < until) {
        let set = handover.set();
        let links = match host.call(Calling::Read, "SRANDMEMBER", [&set[..], b"16"]) {
            Ok(Reply::Array(links)) if !links.is_empty() => links,
            _ => {
                store(host, &handover, false)?;
                continue;
            }
        };
        let mut done = vec![set];
        for link in links {
            let Reply::Bytes(link) = link else { continue };
            Link::parse(&link).map_or(Ok(()), |(_, edge)| settle(host, edge, None))?;
            done.push(link.as_bstr().into());
        }
        // Most have gone with their edges, but not those that led to none.
        host.call(Calling::Consequence, "SREM", done)?;
    }
    Ok(())
}
