//! Uniqueness against plain writes.
//!
//! A write that a unique index may cover is diverted to a wrapper ([`watch`] says which). The wrapper works out what
//! the write would leave ([`effect`]), tries that against the indexes ([`trial`]), and only then runs it. It may be
//! called in the middle of a rule or a traversal, so it never asks the feed to catch up: it updates the indexes
//! itself, and reads a key again before that key refuses another.

mod effect;
mod grants;
mod preload;
mod trial;
mod uncontested;
mod unknown;
mod watch;
mod writes;

use std::time::Instant;

use bstr::BString;
pub use effect::stage;
pub use grants::check_grants;
pub use preload::serve_preload;
use rx_base::{Error, Limits, Meter, Result, shown};
use rx_host::{Calling, Host, Reply, Responder, User};
use rx_model::protocol;
use rx_module::{Args, ClusterExt, FeedExt, SLICE, Task};
pub use trial::{Trial, violation};
pub use unknown::forget_commands;
pub use watch::{divert, open_transactions, tick, watch};
use writes::{KEY_WRAPPER, Write};

use crate::declared::catalog::Catalog;
use crate::declared::state::VIEW;
use crate::declared::waiting::may_write;

/// Whether the unique indexes of the selected database have all their rows. A caller that waits `helps` to build them.
fn is_ready(host: &Host, helps: bool) -> Result<bool> {
    let mut view = VIEW.write(host)?;
    let catalog = view.catalog(host);
    let is_building = |catalog: &Catalog| catalog.unique().any(|index| index.can_build(host));
    if helps && is_building(catalog) {
        catalog.build(host, Instant::now() + SLICE);
        rx_host::wake();
    }
    Ok(!is_building(catalog))
}

fn building() -> Error {
    Error::Server("TRYAGAIN a unique index is building".into())
}

/// Fails if this shard of a cluster cannot decide about a write to the key now. `is_hidden` is for a wrapper whose keys
/// the server has not seen.
fn check_place(task: &Task, command: &str, key: &[u8], is_hidden: bool) -> Result<()> {
    if !rx_host::is_cluster() {
        Ok(())
    } else if !task.is_settled(key) {
        // Some of the keys to compare with may be on another shard.
        Err(Error::Unsettled)
    } else if is_hidden && !task.can_wait() {
        // The server may be working in another slot.
        let problem = "on a key that a unique index covers cannot run in MULTI or a script";
        Err(Error::invalid(format!("in a cluster, {command} {problem}")))
    } else if watch::awaits_index(task, VIEW.write(task)?.catalog(task), task.db(), key)? {
        Err(Error::Server("TRYAGAIN this shard is about to get the definitions of its indexes".into()))
    } else {
        Ok(())
    }
}

/// The handler of the wrappers.
pub async fn wrapped(task: &Task, args: Args<'_>) -> Result<Reply> {
    let (command, user) = (args.rest(), task.user()?);
    let Some(write) = Write::of(command) else {
        let places = if Write::find(command[0]).is_none() { task.places_of_keys(command) } else { Vec::new() };
        let problem =
            || Error::invalid(format!("{} with these arguments is no write that an index checks", shown(command[0])));
        return if places.is_empty() { Err(problem()) } else { unknown::run(task, &user, command, &places) };
    };
    if rx_host::is_cluster() && task.is_replicated() {
        // It comes with a slot from the shard that took it.
        return task.call(Calling::Consequence, write.name, &command[1..]);
    }
    user.check(task, write.name, &command[1..])?;
    let named = write.database(&command[1..]);
    let db = named.unwrap_or_else(|| task.db());
    if named.is_some() && task.visit(db, || ()).is_err() {
        // The server refuses it in its own words.
        return user.call(task, write.name, &command[1..]);
    }
    write
        .targets(&command[1..])
        .try_for_each(|key| check_place(task, write.name, key, write.wrapper() == KEY_WRAPPER))?;
    while !(task.in_db(db, || is_ready(task, task.is_resumed()))? && may_write(task)?) {
        if !task.can_wait() && rx_host::is_cluster() {
            return Err(building());
        } else if !task.can_wait() {
            task.in_db(db, || is_ready(task, true))?;
        }
        task.next_turn("").await?;
    }
    run(task, &user, write, db, &command[1..])
}

/// Runs a write unless it would break a unique index of `db`, the database that it writes to.
fn run(host: &Host, user: &User, write: &Write, db: u32, arguments: &[&[u8]]) -> Result<Reply> {
    if let ("HSET" | "HMSET", [key, pairs @ ..], 1) = (write.name, arguments, arguments.len() % 2) {
        let rows = uncontested::rows(host, VIEW.write(host)?.catalogs.entry(db).or_default(), key, pairs);
        if let Some(rows) = rows {
            let reply = user.pass_on(host, write.name, arguments)?;
            uncontested::put(VIEW.write(host)?.catalogs.entry(db).or_default(), key, rows);
            return Ok(reply);
        }
    }
    {
        let mut view = VIEW.write(host)?;
        let mut trial = Trial::new(host, view.catalogs.entry(db).or_default(), db);
        stage(&mut trial, write.name, arguments)?;
        trial.verify()?;
    }
    // RENAME frees memory, so its wrapper is admitted even when COPY would not be.
    let reply = if write.wrapper() == KEY_WRAPPER {
        user.call(host, write.name, arguments)
    } else {
        user.pass_on(host, write.name, arguments)
    }?;
    let mut view = VIEW.write(host)?;
    host.visit(db, || write.targets(arguments).for_each(|key| view.catalog(host).refresh(host, key))).map(|()| reply)
}

/// A write for a command of this module, whose own calls are not diverted. The indexes must be ready.
pub fn call(host: &Host, user: &User, command: &[&[u8]]) -> Result<Reply> {
    let write = Write::of(command).ok_or_else(|| Error::Internal("an unknown write".into()))?;
    user.check(host, write.name, &command[1..])?;
    run(host, user, write, host.db(), &command[1..])
}

/// Tries the writes of a graph transaction, one after the other, as the wrappers will meet them.
pub fn serve(host: &Host, message: &[u8], responder: Responder) {
    let try_all = || {
        let writes: Vec<(String, Vec<BString>)> = protocol::decode(message)?;
        if VIEW.write(host)?.catalog(host).unique().next().is_none() {
            return Ok(false);
        }
        let meter = Meter::new(Limits::new(host.query_limits()?.timeout_ms, u64::MAX));
        while !is_ready(host, true)? {
            meter.check().map_err(|error| error.during(|| "while a unique index is building".into()))?;
        }
        let mut view = VIEW.write(host)?;
        let mut trial = Trial::new(host, view.catalog(host), host.db());
        for (command, arguments) in &writes {
            stage(&mut trial, command, &arguments.iter().map(|argument| &argument[..]).collect::<Vec<_>>())?;
            trial.verify()?;
        }
        Ok(true)
    };
    responder.send(try_all());
}
