//! G.SET, G.GET and G.SWEEP.

use std::time::Instant;

use bstr::{BStr, BString};
use rx_base::{Error, Limits, Meter, Result};
use rx_host::{Cursor, Reply, User, afford_reply};
use rx_model::document::Kind;
use rx_model::layout::{self, Ends};
use rx_model::protocol::{QueryLimits, Readiness};
use rx_model::stored::{Transaction, parse_json};
use rx_module::{Args, Caller, ClusterExt, SLICE, Task};

use crate::hubs;
use crate::lifetimes::{bury, is_unfinished};
use crate::links::is_visible;
use crate::neighbourhood::Neighbourhood;
use crate::rewrite::delete_edge;
use crate::triplets::{Loader, Path};
use crate::{MAX_DOCUMENT_BYTES, MAX_MEMORY, MAX_NESTING, TIMEOUT_MS};

/// Lets earlier expiries and renames take effect on the edges, and says whether no other key can be due. Without the
/// indexer there are none to follow.
pub fn catch_up(task: &Task) -> Result<bool> {
    publish(task).map(|readiness| readiness.is_none_or(|readiness| readiness.views))
}

fn publish(task: &Task) -> Result<Option<Readiness>> {
    task.publish().map(Some).or_else(|error| if let Error::MissingModule(_) = error { Ok(None) } else { Err(error) })
}

/// Waits until the adjacency knows every edge.
async fn built(task: &Task) -> Result<()> {
    match task.caught_up(false).await {
        Err(Error::MissingModule(_)) => Ok(()),
        Err(Error::Timeout { .. }) => Err(TIMEOUT_MS.exceeded("the wait for the build in milliseconds")),
        readiness => readiness.map(drop),
    }
}

/// The caller, under the settings of this module.
fn caller(task: &Task) -> Result<Caller> {
    Caller::under(task, QueryLimits { timeout_ms: TIMEOUT_MS.get(), memory: MAX_MEMORY.get(), ..QueryLimits::DEFAULT })
}

/// The meter's errors name the settings of rx_query.
fn own_limit(error: Error) -> Error {
    match error {
        Error::Timeout { .. } => TIMEOUT_MS.exceeded("the time in milliseconds"),
        Error::Limit { .. } => MAX_MEMORY.exceeded("the working memory"),
        other => other,
    }
}

pub async fn set(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let text = args.bytes("the JSON")?;
    MAX_DOCUMENT_BYTES.check(text.len(), "the document's size")?;
    let user = caller(task)?.user;
    loop {
        match load(task, &user, text) {
            Err(Error::Outdated) => {
                task.next_turn("").await.map_err(own_limit)?;
                built(task).await?;
                task.unpaused().await.map_err(own_limit)?;
            }
            outcome => return outcome,
        }
    }
}

/// Fails with [`Error::Outdated`], and writes nothing, if it has to wait for a build or for the edges of expired keys.
fn load(task: &Task, user: &User, text: &[u8]) -> Result<Reply> {
    // What is written takes memory in any case, so the room that `maxmemory` leaves does not count.
    let meter = Meter::gauged(Limits::new(TIMEOUT_MS.get(), MAX_MEMORY.get()), rx_host::allocated_by_thread);
    let is_caught_up = catch_up(task)?;
    let admit = |key: &[u8], size: usize| {
        MAX_MEMORY.check(size, "the working memory")?;
        meter.tick(100).map_err(own_limit)?;
        task.claim(key)?;
        // Opening a key that is due expires it, and its old edges must be gone before it gets new ones.
        let is_absent = !is_caught_up && task.open(key).is_none();
        let may_be_late = is_absent && publish(task)?.is_some_and(|readiness| readiness.has_late_expiries);
        if may_be_late || (!is_caught_up && is_unfinished(task, key)?) {
            return Err(Error::Outdated);
        }
        bury(task, key)?;
        if layout::is_reserved(key) { Ok(()) } else { user.check_may_learn_of(key) }
    };
    // The feed takes along the edges that rest on one that has been rewritten.
    let make_way = |ends: Ends<&BStr>, id: Option<&[u8]>| match hubs::make_way(task, ends, id)? {
        true => publish(task).map(drop),
        false => Ok(()),
    };
    let transaction = Transaction::default();
    let mut loader = Loader { keys: &**task, admit: &admit, make_way: &make_way, transaction, vertices: 0, edges: 0 };
    let mut documents =
        parse_json(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text), MAX_NESTING.get() as usize)
            .enumerate()
            .peekable();
    documents.peek().ok_or_else(|| Error::invalid("the JSON is empty"))?;
    while let Some((index, document)) = documents.next() {
        let json = document.map_err(|error| {
            error.map_or_else(
                || MAX_NESTING.exceeded("the nesting of the JSON"),
                |error| Error::invalid(format!("invalid JSON: {error}")),
            )
        })?;
        loader.document(&json, Path::Root((index > 0 || documents.peek().is_some()).then_some(index + 1)))?;
    }
    rx_module::commit(task, &loader.transaction.plan(&**task)?, Some(user))?;
    Ok(Reply::map([("vertices", Reply::count(loader.vertices)), ("edges", Reply::count(loader.edges))]))
}

pub async fn get(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let key = args.bytes("the key")?;
    let depth = if args.is_empty() { 1 } else { args.count("the depth")? };
    args.finish()?;
    let Caller { user, meter, .. } = caller(task)?;
    built(task).await?;
    meter.resume();
    if task.open(key).is_some_and(|key| key.kind != Kind::Hash) {
        return Err(Error::wrong_type(key, "hash"));
    }
    let room = task.lasting_room();
    let json = Neighbourhood { host: task, user: &user, meter: &meter }.json(key, depth).map_err(own_limit)?;
    afford_reply(Reply::optional(json), room)
}

pub async fn sweep(task: &Task, _: Args<'_>) -> Result<Reply> {
    task.user()?.check_all_keys(task, "G.SWEEP")?;
    if !task.can_wait() {
        task.limit_time(TIMEOUT_MS.get());
    }
    let (cursor, mut has_more, mut open, mut deleted) = (Cursor::default(), true, Vec::<BString>::new(), 0u64);
    loop {
        task.unpaused().await?;
        if task.is_replica() {
            return Err(Error::Server(format!("READONLY the server became a replica after {deleted} edges")));
        }
        catch_up(task)?;
        let until = Instant::now() + SLICE;
        while Instant::now() < until {
            match open.pop() {
                Some(edge) if !task.is_settled(&edge) || is_visible(task, &edge, |_| Ok(true))? => {}
                Some(edge) => deleted += u64::from(delete_edge(task, &edge, &mut open)?),
                None if has_more => {
                    let keys;
                    (keys, has_more) = cursor.keys(task);
                    open.extend(keys.iter().filter(|key| layout::edge_id(key).is_some()).map(Into::into));
                }
                None => return Ok(Reply::count(deleted)),
            }
        }
        let too_long = |_| TIMEOUT_MS.exceeded(&format!("the time in MULTI or a script, after {deleted} edges,"));
        task.next_slice("").await.map_err(too_long)?;
    }
}
