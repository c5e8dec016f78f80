//! What a caller may see of a declared index, and the room for a reply.

use rx_base::{Error, Meter, Result};
use rx_host::{Host, Reply};
use rx_index::ordered::schema::Source;
use rx_model::access::Access;
use rx_model::document::Kind;
use rx_model::layout::unreserved;
use rx_module::{Caller, Task, pool};

use crate::declared::index::Index;
use crate::declared::record::left_out;
use crate::declared::waiting::{Needs, ready};

/// A raw index has the permissions of a key of its name.
pub fn check_read(caller: &Caller, index: &Index) -> Result<()> {
    if index.definition.source == Source::Raw { caller.user.check_read(&index.name) } else { Ok(()) }
}

pub fn check_write(caller: &Caller, host: &Host, key: &[u8]) -> Result<()> {
    caller.user.check(host, "HSET", [key, b"", b""])
}

pub fn check_name(name: &[u8]) -> Result<()> {
    if unreserved(name, "an index")?.is_empty() { Err(Error::invalid("an index needs a name")) } else { Ok(()) }
}

/// Fails if the index lacks a row that the caller may know of.
pub fn require_complete(host: &Host, caller: &Caller, index: &Index) -> Result<()> {
    for (id, flaw) in &index.left_out {
        if is_seen(host, caller, index, id)? {
            return Err(left_out(id, flaw));
        }
    }
    Ok(())
}

pub fn is_seen(host: &Host, caller: &Caller, index: &Index, id: &[u8]) -> Result<bool> {
    sees(&caller.user.access, &caller.meter, &index.name, index.definition.source, Some(host), id)
}

/// Whether a caller may know of a row of the index with this name. Without the `host`, a JSON record counts as a string.
pub fn sees(
    access: &Access,
    meter: &Meter,
    index: &[u8],
    source: Source,
    host: Option<&Host>,
    id: &[u8],
) -> Result<bool> {
    match source {
        Source::Raw => Ok(access.shares(index)),
        Source::Hash => access.allows(id, || Kind::Hash, meter),
        Source::Json => access.allows(id, || host.map_or(Kind::String, |host| host.kind_of(id)), meter),
        Source::Keys => access.allows(id, || Kind::Other, meter),
    }
}

/// Runs a scan of a snapshot on the main thread, or in the pool if it takes long. It fails if `maxmemory` has no room for
/// the reply.
pub async fn scanning(
    task: &Task,
    caller: &Caller,
    scan: impl Fn(&Meter) -> Result<Reply> + Send + 'static,
) -> Result<Reply> {
    let room = task.lasting_room();
    let reply = match pool::try_here(task, &caller.meter, false, || scan(&caller.meter)) {
        Err(Error::Costly) => pool::run(task, caller, scan, || Ok(())).await?,
        reply => reply,
    };
    rx_host::afford_reply(reply?, room)
}

/// Runs a command that only reads, once the indexes are ready. It fails if `maxmemory` has no room for the reply.
pub async fn reading(task: &Task, needs: Needs<'_>, read: impl FnOnce(&Caller) -> Result<Reply>) -> Result<Reply> {
    let caller = ready(task, needs).await?;
    let room = task.lasting_room();
    rx_host::afford_reply(read(&caller)?, room)
}
