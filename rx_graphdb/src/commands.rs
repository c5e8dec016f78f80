//! G.SET, G.GET and G.SWEEP.

use std::time::Instant;

use rx_host::{Args, Cursor, Host, Reply, SLICE, Turn, User, afford_reply};
use rx_model::stored::{Transaction, layout, parse_json};
use rx_base::{Error, Limits, Meter, Result};

use crate::lifetimes::{bury, delete_edge, is_unfinished};
use crate::links::is_visible;
use crate::neighbourhood::Neighbourhood;
use crate::triplets::{Loader, Path};
use crate::{MAX_DOCUMENT_BYTES, MAX_MEMORY, MAX_NESTING, TIMEOUT_MS};

/// Lets earlier expiries and renames take effect on the edges, and says whether no other key can be due. Without the
/// indexer there are none to follow.
pub fn catch_up(host: &Host) -> Result<bool> {
    is_caught_up(host, Turn::First)
}

fn is_caught_up(host: &Host, turn: Turn) -> Result<bool> {
    match host.sync(turn, false) {
        Err(Error::MissingModule(_)) => Ok(true),
        readiness => readiness.map(|readiness| readiness.views),
    }
}

fn meter(room: Option<u64>) -> Meter {
    Meter::gauged(Limits::new(TIMEOUT_MS.get(), MAX_MEMORY.get()).within(room), rx_host::allocated_bytes)
}

/// The meter's errors name the settings of rx_query.
fn own_limit(error: Error) -> Error {
    match error {
        Error::Timeout { .. } => TIMEOUT_MS.exceeded("the time in milliseconds"),
        Error::Limit { .. } => MAX_MEMORY.exceeded("the working memory"),
        other => other,
    }
}

pub fn set(host: &Host, mut args: Args) -> Result<Reply> {
    let text = args.bytes("the JSON")?;
    MAX_DOCUMENT_BYTES.check(text.len(), "the document's size")?;
    let user = host.user()?;
    match load(host, &user, text) {
        Err(Error::Costly) => {
            let text = text.to_vec();
            when_built(host, move |host| if host.is_paused() { Ok(None) } else { load(host, &user, &text).map(Some) })
        }
        outcome => outcome,
    }
}

/// Calls `work` from when the adjacency knows every edge until it has a reply.
fn when_built(host: &Host, work: impl Fn(&Host) -> Result<Option<Reply>> + 'static) -> Result<Reply> {
    let meter = meter(None);
    host.run_task(move |host, turn| match is_caught_up(host, turn)? {
        true => work(host),
        false => {
            meter.check_time().map(|()| None).map_err(|_| TIMEOUT_MS.exceeded("the wait for the build in milliseconds"))
        }
    })
}

/// Fails with [`Error::Costly`], and writes nothing, if it has to wait for a build.
fn load(host: &Host, user: &User, text: &[u8]) -> Result<Reply> {
    let (meter, is_caught_up) = (meter(None), catch_up(host)?);
    let admit = |key: &[u8], size: usize| {
        MAX_MEMORY.check(size, "the working memory")?;
        meter.tick(100).map_err(own_limit)?;
        host.claim(key)?;
        // Opening a key that is due expires it, and its old edges must be gone before it gets new ones.
        if !is_caught_up && host.open(key).is_none() {
            catch_up(host)?;
        }
        if !is_caught_up && is_unfinished(host, key)? {
            return Err(Error::Costly);
        }
        bury(host, key)?;
        if layout::is_reserved(key) { Ok(()) } else { user.check_may_learn_of(key) }
    };
    let mut loader = Loader { keys: host, admit: &admit, transaction: Transaction::default(), vertices: 0, edges: 0 };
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
    host.commit(&loader.transaction.plan(host)?, Some(user))?;
    Ok(Reply::map([("vertices", Reply::count(loader.vertices)), ("edges", Reply::count(loader.edges))]))
}

pub fn get(host: &Host, mut args: Args) -> Result<Reply> {
    let key = args.bytes("the key")?.to_vec();
    let depth = if args.is_empty() { 1 } else { args.count("the depth")? };
    args.finish()?;
    let user = host.user()?;
    when_built(host, move |host| {
        if host.open(&key).is_some_and(|key| key.kind != rx_model::document::Kind::Hash) {
            return Err(Error::wrong_type(&key, "hash"));
        }
        let (meter, room) = (meter(host.passing_room()), host.lasting_room());
        let json = Neighbourhood { host, user: &user, meter: &meter }.json(&key, depth).map_err(own_limit)?;
        afford_reply(Reply::optional(json), room).map(Some)
    })
}

pub fn sweep(host: &Host, _: Args) -> Result<Reply> {
    host.user()?.check_all_keys(host, "G.SWEEP")?;
    let (cursor, meter, mut deleted) = (Cursor::default(), meter(None), 0u64);
    let mut open: Vec<bstr::BString> = Vec::new();
    let mut has_more = true;
    host.run_task(move |host, turn| {
        if host.is_replica() {
            return Err(Error::Server(format!("READONLY the server became a replica after {deleted} edges")));
        }
        if turn == Turn::Inline && meter.time_left().is_zero() {
            return Err(TIMEOUT_MS.exceeded(&format!("the time in MULTI or a script, after {deleted} edges,")));
        }
        if host.is_paused() {
            return Ok(None);
        }
        catch_up(host)?;
        let until = Instant::now() + SLICE;
        while Instant::now() < until {
            match open.pop() {
                Some(edge) if !host.is_settled(&edge) || is_visible(host, &edge, |_| Ok(true))? => {}
                Some(edge) => deleted += u64::from(delete_edge(host, &edge, &mut open)?),
                None if has_more => {
                    let keys;
                    (keys, has_more) = cursor.keys(host);
                    open.extend(keys.iter().filter(|key| layout::edge_id(key).is_some()).map(Into::into));
                }
                None => return Ok(Some(Reply::count(deleted))),
            }
        }
        rx_host::wake();
        Ok(None)
    })
}
