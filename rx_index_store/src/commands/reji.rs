//! The REJI commands: indexes on strings that hold JSON.

use bstr::BString;
use rx_base::{Error, Result, shown};
use rx_host::{Calling, Reply};
use rx_index::ordered::schema::{Column, Definition, Source, Type};
use rx_model::layout::unreserved;
use rx_model::stored::Escaped;
use rx_module::{Args, Caller, Task};
use serde::Deserialize;

use super::access::{is_seen, reading, require_complete};
use super::define::build;
use super::gathered::{Rows, listed};
use super::mapreduce::value;
use crate::declared::state::VIEW;
use crate::declared::waiting::{Needs, ready};
use crate::unique;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Described {
    name: BString,
    columns: Vec<BString>,
    #[serde(default)]
    unique: serde_json::Value,
    #[serde(default)]
    prefix: BString,
}

pub async fn create(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let first = args.bytes("the definition")?;
    let (name, mut columns, mut is_unique, mut prefix) = if args.is_empty() {
        let Described { name, columns, unique, prefix } = serde_json::from_slice(first)
            .map_err(|error| Error::invalid(format!("the definition is not valid: {error}")))?;
        let is_unique = match unique.as_str().map_or_else(|| unique.to_string(), str::to_lowercase).as_str() {
            "true" => true,
            "false" | "null" => false,
            _ => return Err(Error::invalid("\"unique\" must be true or false")),
        };
        (name, columns, is_unique, Args::new(&[&prefix]).prefix("the prefix")?)
    } else {
        (first.into(), Vec::new(), false, BString::default())
    };
    while !args.is_empty() {
        if args.keyword("UNIQUE") {
            is_unique = true;
        } else if args.keyword("PREFIX") {
            prefix = args.prefix("the prefix")?;
        } else {
            args.expect("COLUMNS")?;
            columns.extend(std::iter::from_fn(|| args.optional()).map(BString::from));
        }
    }
    let columns = columns.into_iter().map(|name| Column { name: Escaped(name), kind: Type::String, nocase: false });
    build(task, &name, Definition::new(Source::Json, Some(prefix), is_unique, columns.collect()), |index| {
        Ok(Reply::lines(index.rows.duplicates().map(|(key, _)| key).collect::<std::collections::BTreeSet<_>>()))
    })
    .await
}

fn store(task: &Task, caller: &Caller, mut args: Args, condition: &[&[u8]]) -> Result<Reply> {
    let (key, json) = (unreserved(args.bytes("the key")?, "a record")?, args.bytes("the record")?);
    let lifetime = if args.keyword("EX") { vec![b"EX", args.bytes("the seconds")?] } else { Vec::new() };
    args.finish()?;
    match unique::call(task, &caller.user, &[&[b"SET", key, json], condition, &lifetime].concat())? {
        Reply::Null => Err(Error::Server("Key is not unique".into())),
        _ => Ok(Reply::Ok),
    }
}

pub async fn put(task: &Task, args: Args<'_>) -> Result<Reply> {
    let caller = &ready(task, Needs::default().writing()).await?;
    store(task, caller, args, &[])
}

pub async fn put_new(task: &Task, args: Args<'_>) -> Result<Reply> {
    let caller = &ready(task, Needs::default().writing()).await?;
    store(task, caller, args, &[b"NX"])
}

/// The keys of the records with a value for each column.
fn find(task: &Task, caller: &Caller, mut args: Args) -> Result<Vec<Vec<u8>>> {
    let mut view = VIEW.write(task)?;
    let index = view.catalog(task).get(args.bytes("the name")?)?;
    let definition = &index.definition;
    if definition.source != Source::Json {
        return Err(Error::invalid(format!("{} is no JSON index: use IDX.SELECT", shown(&index.name))));
    }
    let mut cells = vec![None; definition.columns.len()];
    while let Some(name) = args.optional() {
        let at = definition
            .column(name)
            .ok_or_else(|| Error::invalid(format!("the index has no column {}", shown(name))))?;
        let cell = definition.columns[at].operand(args.bytes(&format!("the value of {}", shown(name)))?)?;
        if cells[at].replace(cell).is_some() {
            return Err(Error::invalid(format!("the column {} is given twice", shown(name))));
        }
    }
    if let Some(at) = cells.iter().position(Option::is_none) {
        return Err(Error::invalid(format!("missing the column {}", shown(&definition.columns[at].name.0))));
    }
    require_complete(task, caller, index)?;
    let (tuple, mut keys): (Vec<u8>, _) = (cells.into_iter().flatten().flatten().collect(), Vec::new());
    if definition.unique {
        task.require_whole_slots()?;
    }
    for key in index.rows.holders(&tuple).take(if definition.unique { 1 } else { usize::MAX }) {
        caller.meter.hold(640 + key.len())?;
        keys.extend(is_seen(task, caller, index, &key)?.then_some(key));
    }
    Ok(keys)
}

/// Replies with the `result` for each key that is found.
fn look_up(task: &Task, caller: &Caller, args: Args, result: impl Fn(&[u8]) -> Result<Reply>) -> Result<Reply> {
    let row =
        |key: Vec<u8>| result(&key).and_then(|result| caller.meter.hold(result.size()).map(|()| (key.into(), result)));
    Ok(Rows::rising(find(task, caller, args)?.into_iter().map(row).collect::<Result<_>>()?, u64::MAX)
        .reply(task, listed))
}

pub async fn keys(task: &Task, args: Args<'_>) -> Result<Reply> {
    reading(task, Needs::index(args.rest()[0]), |caller| look_up(task, caller, args, |key| Ok(Reply::bytes(key)))).await
}

pub async fn get(task: &Task, args: Args<'_>) -> Result<Reply> {
    reading(task, Needs::index(args.rest()[0]), |caller| look_up(task, caller, args, |key| value(task, caller, key)))
        .await
}

/// One by one, since in a cluster the keys lie in several slots.
fn delete_all(task: &Task, caller: &Caller, keys: &[impl AsRef<[u8]>]) -> Result<Reply> {
    keys.iter().try_for_each(|key| caller.user.check(task, "DEL", [key]))?;
    for (at, key) in keys.iter().enumerate() {
        task.call(Calling::in_series(at), "DEL", [key])?;
    }
    Ok(Reply::Ok)
}

pub async fn delete(task: &Task, args: Args<'_>) -> Result<Reply> {
    let caller = &ready(task, Needs::index(args.rest()[0]).writing()).await?;
    delete_all(task, caller, &find(task, caller, args)?)
}

pub async fn delete_keys(task: &Task, args: Args<'_>) -> Result<Reply> {
    args.rest().iter().try_for_each(|key| task.claim(unreserved(key, "a record")?))?;
    delete_all(task, &Caller::new(task)?, args.rest())
}
