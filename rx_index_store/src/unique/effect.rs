//! What a write would leave in its keys.
//!
//! Where that takes arithmetic or depends on options, the server itself works it out on a scratch key, so that
//! Mercator need not agree with every server about every case.

use bstr::BString;
use rx_base::{Error, Result};
use rx_host::{Calling, Host};
use rx_model::document::Kind;
use rx_model::layout;
use serde::de::IgnoredAny;

use super::trial::Trial;
use super::writes::pairs;
use crate::declared::record::{Record, may_be_json};

/// Stages the write. One that the server is going to refuse may be refused here, with the server's error.
pub fn stage(trial: &mut Trial, command: &str, arguments: &[&[u8]]) -> Result<()> {
    let (host, key) = (trial.host, arguments[0]);
    let has = |options: &[&[u8]], word: &str| options.iter().any(|option| option.eq_ignore_ascii_case(word.as_bytes()));
    let exists = |key: &[u8]| host.open(key).is_some();
    match command {
        "DEL" | "UNLINK" => arguments.iter().for_each(|key| trial.stage(key, Record::Missing)),
        "HSET" | "HMSET" if arguments.len() % 2 == 1 => {
            let fields = arguments[1..].chunks(2).map(|pair| (pair[0].into(), Some(pair[1].into())));
            stage_fields(trial, key, fields);
        }
        "HDEL" => stage_fields(trial, key, arguments[1..].iter().map(|&field| (field.into(), None))),
        "HSETNX" | "HSETEX" | "HINCRBY" | "HINCRBYFLOAT" => {
            let fields = rehearse_on_hash(host, command, arguments)?;
            stage_fields(trial, key, fields.into_iter());
        }
        "SET" if arguments.len() == 2 => trial.stage(key, Record::Text(arguments[1].into())),
        "SET" | "SETNX" | "GETSET" | "SETEX" | "PSETEX" => {
            trial.stage(key, Record::Text(arguments[if command.ends_with("EX") { 2 } else { 1 }].into()));
            if trial.verify().is_err() {
                trial.reset();
                rehearse(trial, command, arguments, 0)?;
            }
        }
        "MSET" | "MSETNX" | "MSETEX" => {
            let (pairs, options) = pairs(command, arguments);
            let found = || pairs.iter().step_by(2).map(|key| exists(key));
            let is_skipped = ((command == "MSETNX" || has(options, "NX")) && found().any(|found| found))
                || (has(options, "XX") && !found().all(|found| found));
            pairs.chunks(2).filter(|_| !is_skipped).for_each(|pair| trial.stage(pair[0], Record::Text(pair[1].into())));
        }
        "APPEND" | "SETRANGE" | "SETBIT" | "BITFIELD" if could_become_json(host, command, arguments) => {
            rehearse(trial, command, arguments, 0)?
        }
        "BITOP" => rehearse(trial, command, arguments, 1)?,
        "RESTORE" if has(&arguments[3..], "REPLACE") || !exists(key) => {
            let outcome =
                on_scratch(host, command, arguments, (0, &scratch_for(host, key)?), |scratch| trial.read(scratch))?;
            trial.stage(key, outcome);
        }
        "RENAME" | "RENAMENX" | "COPY" | "MOVE" => {
            let target = if command == "MOVE" { key } else { arguments[1] };
            let is_same = target == key && trial.db == host.db();
            let replaces = command == "RENAME" || has(&arguments[2..], "REPLACE");
            if !is_same && exists(key) && (replaces || !trial.there(|| Ok(exists(target)))?) {
                let record = trial.read(key);
                if command.starts_with("RENAME") {
                    trial.stage(key, Record::Missing);
                }
                trial.stage(target, record);
            }
        }
        _ => {}
    }
    Ok(())
}

fn stage_fields(trial: &mut Trial, key: &[u8], changes: impl DoubleEndedIterator<Item = (BString, Option<BString>)>) {
    let known = match trial.read(key) {
        Record::Hash(fields) => fields,
        Record::Missing => Vec::new(),
        _ => return,
    };
    let mut fields: Vec<_> =
        changes.rev().chain(known.into_iter().map(|(field, value)| (field, Some(value)))).collect();
    fields.sort_by(|a, b| a.0.cmp(&b.0));
    fields.dedup_by(|later, first| later.0 == first.0);
    trial.stage(key, Record::Hash(fields.into_iter().filter_map(|(field, value)| Some((field, value?))).collect()));
}

/// A free key, in a cluster in the slot of `key`.
fn scratch_for(host: &Host, key: &[u8]) -> Result<BString> {
    let tag = if rx_host::is_cluster() { layout::braced(layout::slot(key)) } else { Vec::new() };
    let scratch = layout::prefixed(b"^scratch", &tag);
    match host.open(&scratch) {
        Some(_) => Err(Error::invalid(format!("the key {scratch} is reserved: rename or delete it"))),
        None => Ok(scratch),
    }
}

/// Runs the command with the scratch key at `place`, and reads the outcome before the key is deleted.
fn on_scratch<T>(
    host: &Host,
    command: &str,
    arguments: &[&[u8]],
    (place, scratch): (usize, &[u8]),
    read: impl FnOnce(&[u8]) -> T,
) -> Result<T> {
    let arguments = arguments.iter().enumerate().map(|(at, &argument)| if at == place { scratch } else { argument });
    let outcome = host.call(Calling::Local, command, arguments).map(|_| read(scratch));
    host.call(Calling::Local, "UNLINK", [scratch]).and(outcome)
}

/// The value that each argument, taken as a field, has after the command. Only those fields are copied.
fn rehearse_on_hash(host: &Host, command: &str, arguments: &[&[u8]]) -> Result<Vec<(BString, Option<BString>)>> {
    let values = |key: &[u8]| -> Vec<(BString, Option<BString>)> {
        let hash = host.open(key).filter(|hash| hash.kind == Kind::Hash);
        arguments[1..].iter().map(|&field| (field.into(), hash.as_ref().and_then(|hash| hash.field(field)))).collect()
    };
    let scratch = scratch_for(host, arguments[0])?;
    if host.open(arguments[0]).is_some() {
        let present = values(arguments[0]).into_iter().filter_map(|(field, value)| Some([field, value?])).flatten();
        host.call(Calling::Local, "HSET", [scratch.clone(), "^".into(), "".into()].into_iter().chain(present))?;
    }
    on_scratch(host, command, arguments, (0, &scratch), values)
}

fn rehearse(trial: &mut Trial, command: &str, arguments: &[&[u8]], place: usize) -> Result<()> {
    let (host, key) = (trial.host, arguments[place]);
    let scratch = &scratch_for(host, key)?[..];
    match host.open(key).map(|key| key.kind).filter(|_| command != "BITOP") {
        Some(Kind::String) => host.call(Calling::Local, "COPY", [key, scratch, b"REPLACE"]).map(drop)?,
        Some(_) => host.call(Calling::Local, "HSET", [scratch, b"^", b""]).map(drop)?,
        None => {}
    }
    match on_scratch(host, command, arguments, (place, scratch), |scratch| trial.read(scratch))? {
        // A write that changes nothing is not refused.
        outcome @ Record::Text(_) if outcome != trial.read(key) => trial.stage(key, outcome),
        _ => {}
    }
    Ok(())
}

/// Stages any command that writes only the key at `place`. It costs a copy of that key.
pub fn rehearse_on_copy(trial: &mut Trial, command: &str, arguments: &[&[u8]], place: usize) -> Result<()> {
    let (host, key) = (trial.host, arguments[place]);
    let scratch = &scratch_for(host, key)?[..];
    host.call(Calling::Local, "COPY", [key, scratch])?;
    let outcome = on_scratch(host, command, arguments, (place, scratch), |scratch| trial.read(scratch))?;
    if outcome != trial.read(key) {
        trial.stage(key, outcome);
    }
    Ok(())
}

/// Whether `more` could complete the first JSON value of `text`, or only adds space behind it.
fn is_open(text: &[u8], more: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).map_or_else(|error| error.is_eof(), |_| more.trim_ascii().is_empty())
}

/// Keeps a log or a bitmap from being copied on each write. JSON has brackets at its ends, and no NUL.
fn could_become_json(host: &Host, command: &str, arguments: &[&[u8]]) -> bool {
    let (changed, mut could) = (2 * arguments[1..].iter().map(|argument| argument.len()).sum::<usize>(), true);
    if let Some(string) = host.open(arguments[0]).filter(|key| key.kind == Kind::String) {
        string.each(|_, text| {
            let ends = [text.trim_ascii(), arguments[1].trim_ascii()];
            let ends = [ends.iter().find_map(|part| part.first()), ends.iter().rev().find_map(|part| part.last())];
            could = match command {
                "APPEND" => {
                    may_be_json(&ends.map(|end| end.copied().unwrap_or_default())) && is_open(text, arguments[1])
                }
                _ => text.iter().take(changed + 4096).filter(|byte| !(b'\t'..=0xF4).contains(*byte)).count() <= changed,
            };
            true
        });
    }
    could
}
