//! FT.GET, FT.MGET and FT.DEL, which are HGETALL and DEL for the keys of an index.

use rx_base::Result;
use rx_host::Reply;
use rx_module::{Args, Task};

use crate::definition::Definition;
use crate::definition::stored::{self, Unknown};

fn run_for(task: &Task, index: &Definition, command: &str, key: &[u8]) -> Result<Option<Reply>> {
    let user = task.user()?;
    task.claim(key).and_then(|()| user.check(task, command, [key]))?;
    let is_own = !rx_model::layout::is_reserved(key) && index.keys.contains(key, || task.kind_of(key));
    is_own.then(|| user.call(task, command, [key])).transpose()
}

pub async fn get(task: &Task, args: Args<'_>) -> Result<Reply> {
    get_many(task, args).await.map(|replies| replies.into_items().remove(0))
}

pub async fn get_many(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let index = stored::find(task, args.bytes("the index")?, Unknown::Capital)?;
    let fields = |key: &&[u8]| Ok(run_for(task, &index, "HGETALL", key)?.unwrap_or(Reply::Null));
    args.rest().iter().map(fields).collect::<Result<_>>().map(Reply::Array)
}

pub async fn delete(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let index = stored::find(task, args.bytes("the index")?, Unknown::Capital)?;
    Ok(run_for(task, &index, "DEL", args.bytes("the key")?)?.unwrap_or(Reply::Integer(0)))
}
