//! What a caller may see of a declared index, and the room for a reply.

use rx_base::Result;
use rx_host::{Host, Reply};
use rx_index::ordered::schema::Source;
use rx_model::document::Kind;
use rx_module::{Caller, Task};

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

/// Fails if the index lacks a row that the caller may know of.
pub fn require_complete(caller: &Caller, index: &Index) -> Result<()> {
    for (id, flaw) in &index.left_out {
        if sees(caller, index, id)? {
            return Err(left_out(id, flaw));
        }
    }
    Ok(())
}

/// Whether the caller may know of a row.
pub fn sees(Caller { user, meter, .. }: &Caller, index: &Index, id: &[u8]) -> Result<bool> {
    match index.definition.source {
        Source::Raw => Ok(user.access.shares(&index.name)),
        Source::Hash => user.access.allows(id, || Kind::Hash, meter),
        Source::Json => user.access.allows(id, || Kind::String, meter),
        Source::Keys => user.access.allows(id, || Kind::Other, meter),
    }
}

/// Runs a command that only reads, once the indexes are ready. It fails if `maxmemory` has no room for the reply.
pub async fn reading(task: &Task, needs: Needs<'_>, read: impl FnOnce(&Caller) -> Result<Reply>) -> Result<Reply> {
    let caller = ready(task, needs).await?;
    let room = task.lasting_room();
    rx_host::afford_reply(read(&caller)?, room)
}
