//! Makes the writes of a graph transaction.

use bstr::BString;
use rx_base::{Error, Result};
use rx_host::{Calling, Host, Peer, User};
use rx_model::layout::is_reserved;
use rx_model::protocol::{HANDOVERS, HandoverRequest, UNIQUENESS};
use rx_model::stored::{Plan, Write};

/// Takes a [`HandoverRequest`].
pub static GRAPHDB: Peer = Peer::new(HANDOVERS);

/// Makes all the writes or none. Without a user they are the consequence of an earlier write.
pub fn commit(host: &Host, plan: &Plan, user: Option<&User>) -> Result<()> {
    if plan.writes.is_empty() {
        return Ok(());
    }
    if let Some(user) = user {
        permit(host, plan, user)?;
    }
    check_uniqueness(host, plan)?;
    plan.writes.iter().enumerate().try_for_each(|(at, Write { command, arguments })| {
        host.call(user.map_or(Calling::Consequence, |_| Calling::in_series(at)), command, arguments).map(drop)
    })?;
    if plan.ended_hubs.is_empty() { Ok(()) } else { GRAPHDB.call(host, &HandoverRequest::End(plan.ended_hubs.clone())) }
}

/// A unique index would refuse a write only when its turn came.
fn check_uniqueness(host: &Host, plan: &Plan) -> Result<()> {
    static STORE: Peer = Peer::new(UNIQUENESS);
    let writes = || plan.writes.iter().filter(|write| write.command != "SADD" && !is_reserved(&write.arguments[0]));
    if plan.writes.len() > 1 && writes().next().is_some() {
        let ask = |writes: Vec<(&str, &[BString])>| STORE.call::<bool>(host, &writes);
        if STORE.require(host).is_ok() && ask(Vec::new())? {
            ask(writes().map(|write| (write.command, &write.arguments[..])).collect())?;
        }
    }
    Ok(())
}

fn permit(host: &Host, plan: &Plan, user: &User) -> Result<()> {
    if host.is_full() && plan.writes.iter().any(|write| matches!(write.command, "HSET" | "SADD")) {
        return Err(Error::out_of_memory());
    }
    if !user.is_restricted() {
        return Ok(());
    }
    for Write { command, arguments } in plan.writes.iter().filter(|write| !is_reserved(&write.arguments[0])) {
        user.check(host, command, arguments)?;
    }
    plan.ends
        .iter()
        .try_for_each(|end| user.check_may_learn_of(end).and_then(|()| user.check(host, "HSET", [&end[..], b"", b""])))
}
