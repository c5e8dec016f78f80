//! Makes WAIT true in a cluster, where another shard may have made a client's write.
//!
//! The server's own WAIT would count this node's replicas, which never get such a write. So for a client that has had
//! one, WAIT is sent through RXCONFIRM. That asks each shard concerned, and gives the least count.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bstr::{BString, ByteSlice};
use foldhash::HashMap;
use rx_base::{Error, Result};
use rx_host::{Calling, Host, Incoming, Locked, Reply};
use rx_module::{Args, ClusterExt, Lead, Task};
use serde::{Deserialize, Serialize};

/// For each client, the other nodes that have written for it.
static PASSED_ON: Locked<HashMap<u64, BTreeSet<BString>>> = Locked::new();

/// A shard waits this long at a time, so that it does not go on for a client that has left.
const ROUND: Duration = Duration::from_millis(500);

pub fn note(host: &Host, client: u64, nodes: Vec<BString>) -> Result<()> {
    PASSED_ON.write(host).map(|mut clients| clients.entry(client).or_default().extend(nodes))
}

pub fn forget(host: &Host, client: u64) -> Result<()> {
    PASSED_ON.write(host).map(|mut clients| drop(clients.remove(&client)))
}

/// Redis 7.0 does not tell whose command it is, so there the WAIT of any client may be sent through.
pub fn divert(host: &Host, incoming: &Incoming) -> Result<Option<&'static str>> {
    if !(incoming.is("WAIT") || incoming.is("WAITAOF")) {
        return Ok(None);
    }
    let clients = PASSED_ON.read(host)?;
    Ok(incoming.client_id().map_or(!clients.is_empty(), |id| clients.contains_key(&id)).then_some("rxconfirm"))
}

/// What a shard has to wait for.
#[derive(Serialize, Deserialize)]
struct Question {
    replicas: u64,
    /// The place in its replication stream, once it has given one.
    offset: Option<u64>,
    patience: Duration,
}

pub async fn lead(lead: Lead<'_>) -> Result<Reply> {
    let (started, arguments) = (Instant::now(), lead.arguments());
    let mut args = Args::new(&arguments);
    if !args.keyword("WAIT") {
        return Err(Error::invalid("WAITAOF cannot confirm what another shard has written for this client: use WAIT"));
    }
    let (replicas, timeout) = (args.count("the number of replicas")?, args.count("the timeout")?);
    args.finish()?;
    let deadline = started.checked_add(Duration::from_millis(timeout)).filter(|_| timeout > 0);
    let membership = lead.task.membership();
    let mut nodes = PASSED_ON.read(lead.task)?.get(&lead.client()).cloned().unwrap_or_default();
    nodes.extend(membership.topology.is_primary().then(|| membership.topology.me.clone()));
    let mut counts = Vec::new();
    for node in nodes {
        let mut offset = None;
        counts.push(loop {
            let time_left = deadline.map_or(ROUND, |deadline| deadline.saturating_duration_since(Instant::now()));
            let reply = lead.ask_node(&node, &Question { replicas, offset, patience: time_left.min(ROUND) }).await?;
            // A node that is no primary any more may have lost the write.
            let Some((at, count)) = reply.map(Reply::unpack::<(u64, u64)>).transpose()? else { break 0 };
            if count >= replicas || (deadline.is_some() && time_left <= ROUND) {
                break count;
            }
            offset = Some(at);
        });
    }
    counts
        .into_iter()
        .min()
        .map(Reply::count)
        .ok_or_else(|| Error::invalid("WAIT cannot be used with replica instances"))
}

/// This primary's place in its replication stream, and how far each of its replicas has confirmed.
fn offsets(host: &Host) -> Result<(u64, Vec<u64>)> {
    let Reply::Bytes(info) = host.call(Calling::Read, "INFO", ["replication"])? else { return Ok((0, Vec::new())) };
    let number = |line: &[u8], name: &str| {
        line.split_once_str(name)?.1.split_str(",").next()?.to_str().ok()?.parse::<u64>().ok()
    };
    let own = info.lines().find_map(|line| number(line, "master_repl_offset:")).unwrap_or(0);
    let online = info.lines().filter(|line| line.contains_str(",state=online,"));
    Ok((own, online.filter_map(|line| number(line, ",offset=")).collect()))
}

/// A shard's part. It replies with the offset, and the number of replicas that have confirmed it.
pub async fn part(task: &Task, _: Args<'_>) -> Result<Reply> {
    let outside = || Error::invalid("RXCONFIRM stands in for WAIT in a cluster, and is not for applications");
    let Question { replicas, offset, patience } = task.input()?.ok_or_else(outside)?;
    let (started, offset) = (Instant::now(), offset.map_or_else(|| offsets(task).map(|(own, _)| own), Ok)?);
    task.ask_replicas_to_confirm();
    task.wake_in(patience.as_millis() as i64 + 1);
    loop {
        let count = offsets(task)?.1.into_iter().filter(|&confirmed| confirmed >= offset).count() as u64;
        if count >= replicas || started.elapsed() >= patience {
            return Ok(Reply::packed(&(offset, count)));
        }
        task.next_turn("").await?;
    }
}
