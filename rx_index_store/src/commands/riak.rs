//! The RX2I commands that attach entries to a key, and read them.

use bstr::BString;
use rx_base::{Error, Result, shown};
use rx_host::{Calling, Reply};
use rx_model::document::Kind;
use rx_model::layout::{self, entries_key};
use rx_module::{Args, Caller, ClusterExt, Task};

use super::access::{check_write, reading};
use super::mapreduce::value;
use crate::declared::entries;
use crate::declared::waiting::{Needs, ready};
use crate::unique;

/// Lets a key that is due expire, and its entries end, before it is written again.
fn settle(task: &Task, key: &[u8]) -> Result<Option<Kind>> {
    entries::bucket(key)?;
    let kind = task.open(key).map(|key| key.kind);
    task.publish()?;
    if task.open(&entries_key(key)).is_some_and(|set| set.kind != Kind::Set) {
        return Err(Error::wrong_type(&entries_key(key), "set"));
    }
    Ok(kind)
}

fn member(name: &[u8], term: &[u8]) -> Result<BString> {
    Ok(layout::entry(name, &entries::term(name, term)?))
}

/// Runs SADD or SREM on the key's entries.
fn change(task: &Task, calling: Calling, command: &str, key: &[u8], members: Vec<BString>) -> Result<Reply> {
    let count = if members.is_empty() {
        Reply::Integer(0)
    } else {
        task.call(calling, command, [entries_key(key)].into_iter().chain(members))?
    };
    // The view must know of the entries before it hears of the next DEL.
    task.publish().map(|_| count)
}

fn store(task: &Task, caller: &Caller, key: &[u8], mut args: Args) -> Result<()> {
    let (value, mut members) = (args.bytes("the value")?, Vec::new());
    while !args.is_empty() {
        args.expect("INDEX")?;
        members.push(member(args.bytes("the name after INDEX")?, args.bytes("the term after INDEX")?)?);
    }
    settle(task, key)?;
    unique::call(task, &caller.user, &[b"SET", key, value])?;
    entries::end(task, key)?;
    change(task, Calling::Consequence, "SADD", key, members).map(drop)
}

pub async fn put(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let caller = &ready(task, Needs::default().writing()).await?;
    store(task, caller, args.bytes("the key")?, args).map(|()| Reply::Ok)
}

pub fn check_bucket(bucket: &[u8]) -> Result<&[u8]> {
    if bucket.contains(&b':') {
        Err(Error::invalid(format!("{} is no bucket: one ends before the first colon", shown(bucket))))
    } else {
        Ok(bucket)
    }
}

pub async fn post(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let caller = &ready(task, Needs::default().writing()).await?;
    let bucket = check_bucket(args.bytes("the bucket")?)?;
    let fresh = || {
        bucket.iter().copied().chain([b':']).chain((0..27).map(|_| fastrand::alphanumeric() as u8)).collect::<Vec<u8>>()
    };
    let is_free = |key: &Vec<u8>| task.open(key).is_none() && (layout::hash_tag(key).is_some() || task.is_settled(key));
    let key = std::iter::repeat_with(fresh).find(is_free).unwrap_or_default();
    task.claim(&key)?;
    store(task, caller, &key, args).map(|()| Reply::bytes(key))
}

/// The key and the name with which RX2I.ADD and RX2I.REM begin.
fn target<'a>(task: &Task, caller: &Caller, args: &mut Args<'a>) -> Result<(&'a [u8], &'a [u8])> {
    let (key, name) = (args.bytes("the key")?, args.bytes("the name")?);
    entries::check_name(name)?;
    caller.user.check(task, "SET", [key, b""]).or_else(|_| check_write(caller, task, key))?;
    settle(task, key)?.map(|_| (key, name)).ok_or_else(|| Error::invalid(format!("no such key {}", shown(key))))
}

pub async fn add(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let caller = &ready(task, Needs::default().writing()).await?;
    let (key, name) = target(task, caller, &mut args)?;
    change(
        task,
        Calling::Checked,
        "SADD",
        key,
        args.rest().iter().map(|term| member(name, term)).collect::<Result<_>>()?,
    )
}

pub async fn remove(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    let caller = &ready(task, Needs::default().writing()).await?;
    let (key, name) = target(task, caller, &mut args)?;
    let members = if args.is_empty() {
        let all = rx_module::entries::of(task, key, usize::MAX).unwrap_or_default();
        all.iter().filter(|(known, _)| known == name).map(|(_, term)| layout::entry(name, term)).collect()
    } else {
        args.rest().iter().map(|term| member(name, term)).collect::<Result<_>>()?
    };
    change(task, Calling::Checked, "SREM", key, members)
}

pub async fn get(task: &Task, args: Args<'_>) -> Result<Reply> {
    reading(task, Needs::default(), |caller| {
        let key = args.rest()[0];
        if settle(task, key)?.is_none() {
            return Ok(Reply::Null);
        }
        let mut entries = rx_module::entries::of(task, key, usize::MAX).unwrap_or_default();
        entries.sort_by_cached_key(|(name, term)| entries::cells(b"", name, term).ok());
        let indexes = entries
            .chunk_by(|a, b| a.0 == b.0)
            .map(|terms| (&terms[0].0, Reply::lines(terms.iter().map(|(_, term)| term))));
        Ok(Reply::map([("value", value(task, caller, key)?), ("indexes", Reply::map(indexes))]))
    })
    .await
}
