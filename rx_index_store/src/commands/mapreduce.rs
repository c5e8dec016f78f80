//! RX2I.MAPREDUCE: the matches of a lookup, through Redis Functions or built-in phases.

use bstr::BString;
use foldhash::HashSet;
use rx_base::{Error, Result, shown};
use rx_host::Reply;
use rx_model::document::Kind;
use rx_model::value::{Numeric, Sum, Untyped};
use rx_module::{Args, Caller, Lead, Slotwise, Task};

use super::access::reading;
use super::gathered::{Rows, flattened};
use super::lookup::{Lookup, needs};

/// What a key holds, as its own read command gives it.
pub fn value(task: &Task, caller: &Caller, key: &[u8]) -> Result<Reply> {
    let (command, more): (_, &[&[u8]]) = match task.open(key).map(|key| key.kind) {
        Some(Kind::String) => ("GET", &[]),
        Some(Kind::Json) => ("JSON.GET", &[]),
        Some(Kind::Hash) => ("HGETALL", &[]),
        Some(Kind::List) => ("LRANGE", &[b"0", b"-1"]),
        Some(Kind::Set) => ("SMEMBERS", &[]),
        Some(Kind::SortedSet) => ("ZRANGE", &[b"0", b"-1", b"WITHSCORES"]),
        _ => return Ok(Reply::Null),
    };
    caller.user.call(task, command, [key].iter().chain(more))
}

pub async fn run(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    reading(task, needs(args.rest()), |caller| {
        let lookup = Lookup::parse(task, &mut args, |rest| rest.len() % 2 == 0)?;
        let map = args.expect("MAP").and_then(|()| args.bytes("the function after MAP"))?;
        let reduce = args.keyword("REDUCE").then(|| args.bytes("the function after REDUCE")).transpose()?;
        args.finish()?;
        let finish = |results| match reduce {
            None => Ok(Reply::Array(results)),
            Some(function) => reduced(task, caller, function, results),
        };
        if let Some(Some(results)) = task.input()? {
            return finish(results);
        }
        let (mut keys, mut seen, mut rows) = (Vec::new(), HashSet::default(), Vec::new());
        let allowed = |key: &[u8]| caller.user.access.allows(key, || task.kind_of(key), &caller.meter);
        lookup.each(&caller.meter, allowed, |entry, _, key| {
            keys.extend(seen.insert(key.to_vec()).then(|| (BString::from(entry), key.to_vec())));
            caller.meter.hold(192 + 3 * entry.len()).map(|()| true)
        })?;
        for (entry, key) in keys {
            let mapped = Reply::Array(match map {
                b"values" => vec![value(task, caller, &key)?],
                function => match caller.user.call_function(task, [function, b"1", &key])? {
                    Reply::Array(items) => items,
                    Reply::Null => Vec::new(),
                    one => vec![one],
                },
            });
            caller.meter.hold(mapped.size()).and_then(|()| caller.meter.check())?;
            rows.push((entry, mapped));
        }
        let rows = Rows::rising(rows, u64::MAX);
        if task.is_part() { Ok(Reply::packed(&rows)) } else { finish(flattened(rows).into_items()) }
    })
    .await
}

/// Every shard maps its own keys, and one reduces what they give.
pub async fn lead(lead: Lead<'_>) -> Result<Reply> {
    let mapped = Rows::merge(lead.gather(Slotwise::Whole, &None::<Vec<Reply>>).await?)?;
    lead.one_slot(&Some(flattened(mapped).into_items())).await
}

fn reduced(task: &Task, caller: &Caller, function: &[u8], mut results: Vec<Reply>) -> Result<Reply> {
    if function == b"count" {
        return Ok(Reply::count(results.len()));
    }
    let text = |result: &Reply| match result {
        Reply::Bytes(text) => Ok(text.clone()),
        Reply::Integer(number) => Ok(BString::from(number.to_string())),
        _ => Err(Error::invalid(format!(
            "{} takes strings and numbers, but the map phase gave something else",
            shown(function)
        ))),
    };
    let texts: Vec<BString> = results.iter().map(text).collect::<Result<_>>()?;
    match function {
        b"sum" => sum(&texts),
        b"sort" => {
            let rank = |text: BString| Untyped(&text).number().ok_or(text);
            results.sort_by_cached_key(|result| text(result).ok().map(rank));
            Ok(Reply::Array(results))
        }
        _ => caller.user.call_function(task, [function, b"0"].into_iter().chain(texts.iter().map(|text| &text[..]))),
    }
}

fn sum(texts: &[BString]) -> Result<Reply> {
    let mut sum = Sum::default();
    if let Some(text) = texts.iter().find(|text| !sum.add(Untyped(text), 1)) {
        return Err(Error::invalid(format!("sum needs numbers, not {}", shown(text))));
    }
    Ok(match sum.total().ok_or_else(|| Error::invalid("the sum has too many digits"))? {
        total @ (Numeric::Double(_) | Numeric::Decimal(_)) => Reply::Digits(total.to_string().into()),
        total => total.to_i64().map_or_else(|| Reply::bytes(total.to_string()), Reply::Integer),
    })
}
