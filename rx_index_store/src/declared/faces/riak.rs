//! The RX2I commands that attach entries to a key, and read them.

use bstr::BString;
use rx_host::{Args, Calling, Host, Reply, Turn};
use rx_model::document::Kind;
use rx_model::stored::layout::{self, entries_key};
use rx_base::{Error, Result, shown};

use super::caller::{Caller, Needs, when_ready};
use super::mapreduce::value;
use crate::declared::{entries, unique};

/// Lets a key that is due expire, and its entries end, before it is written again.
fn settle(host: &Host, key: &[u8]) -> Result<Option<Kind>> {
    entries::bucket(key)?;
    let kind = host.open(key).map(|key| key.kind);
    host.sync(Turn::First, false)?;
    if host.open(&entries_key(key)).is_some_and(|set| set.kind != Kind::Set) {
        return Err(Error::wrong_type(&entries_key(key), "set"));
    }
    Ok(kind)
}

fn member(name: &[u8], term: &[u8]) -> Result<BString> {
    Ok(layout::entry(name, &entries::term(name, term)?))
}

/// Runs SADD or SREM on the key's entries.
fn change(host: &Host, calling: Calling, command: &str, key: &[u8], members: Vec<BString>) -> Result<Reply> {
    let count = if members.is_empty() {
        Reply::Integer(0)
    } else {
        host.call(calling, command, [entries_key(key)].into_iter().chain(members))?
    };
    // The view must know of the entries before it hears of the next DEL.
    host.sync(Turn::First, false).map(|_| count)
}

fn store(host: &Host, caller: &Caller, key: &[u8], mut args: Args) -> Result<()> {
    let (value, mut members) = (args.bytes("the value")?, Vec::new());
    while !args.is_empty() {
        args.expect("INDEX")?;
        members.push(member(args.bytes("the name after INDEX")?, args.bytes("the term after INDEX")?)?);
    }
    settle(host, key)?;
    unique::call(host, &caller.user, &[b"SET", key, value])?;
    entries::end(host, key)?;
    change(host, Calling::Consequence, "SADD", key, members).map(drop)
}

pub fn put(host: &Host, args: Args) -> Result<Reply> {
    when_ready(host, args, Needs::default().writing(), |host, caller, mut args| {
        store(host, caller, args.bytes("the key")?, args).map(|()| Reply::Ok)
    })
}

pub fn check_bucket(bucket: &[u8]) -> Result<&[u8]> {
    if bucket.contains(&b':') {
        Err(Error::invalid(format!("{} is no bucket: one ends before the first colon", shown(bucket))))
    } else {
        Ok(bucket)
    }
}

pub fn post(host: &Host, args: Args) -> Result<Reply> {
    when_ready(host, args, Needs::default().writing(), |host, caller, mut args| {
        let bucket = check_bucket(args.bytes("the bucket")?)?;
        let fresh = || {
            bucket
                .iter()
                .copied()
                .chain([b':'])
                .chain((0..27).map(|_| fastrand::alphanumeric() as u8))
                .collect::<Vec<u8>>()
        };
        let is_free =
            |key: &Vec<u8>| host.open(key).is_none() && (layout::hash_tag(key).is_some() || host.is_settled(key));
        let key = std::iter::repeat_with(fresh).find(is_free).unwrap_or_default();
        host.claim(&key)?;
        store(host, caller, &key, args).map(|()| Reply::bytes(key))
    })
}

/// The key and the name with which RX2I.ADD and RX2I.REM begin.
fn target<'a>(host: &Host, caller: &Caller, args: &mut Args<'a>) -> Result<(&'a [u8], &'a [u8])> {
    let (key, name) = (args.bytes("the key")?, args.bytes("the name")?);
    entries::check_name(name)?;
    caller.user.check(host, "SET", [key, b""]).or_else(|_| caller.check_write(host, key))?;
    settle(host, key)?.map(|_| (key, name)).ok_or_else(|| Error::invalid(format!("no such key {}", shown(key))))
}

pub fn add(host: &Host, args: Args) -> Result<Reply> {
    when_ready(host, args, Needs::default().writing(), |host, caller, mut args| {
        let (key, name) = target(host, caller, &mut args)?;
        change(
            host,
            Calling::Checked,
            "SADD",
            key,
            args.rest().iter().map(|term| member(name, term)).collect::<Result<_>>()?,
        )
    })
}

pub fn remove(host: &Host, args: Args) -> Result<Reply> {
    when_ready(host, args, Needs::default().writing(), |host, caller, mut args| {
        let (key, name) = target(host, caller, &mut args)?;
        let members = if args.is_empty() {
            let all = host.entries(key, usize::MAX).unwrap_or_default();
            all.iter().filter(|(known, _)| known == name).map(|(_, term)| layout::entry(name, term)).collect()
        } else {
            args.rest().iter().map(|term| member(name, term)).collect::<Result<_>>()?
        };
        change(host, Calling::Checked, "SREM", key, members)
    })
}

pub fn get(host: &Host, args: Args) -> Result<Reply> {
    when_ready(host, args, Needs::default(), |host, caller, args| {
        let key = args.rest()[0];
        if settle(host, key)?.is_none() {
            return Ok(Reply::Null);
        }
        let mut entries = host.entries(key, usize::MAX).unwrap_or_default();
        entries.sort_by_cached_key(|(name, term)| entries::cells(b"", name, term).ok());
        let indexes = entries
            .chunk_by(|a, b| a.0 == b.0)
            .map(|terms| (&terms[0].0, Reply::lines(terms.iter().map(|(_, term)| term))));
        Ok(Reply::map([("value", value(host, caller, key)?), ("indexes", Reply::map(indexes))]))
    })
}
