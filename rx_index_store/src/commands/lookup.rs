//! RX2I.QUERY: the keys of a bucket that have a term, or one in a range.

use std::ops::Range;
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result};
use rx_host::Reply;
use rx_index::ordered::schema::{Definition, Source};
use rx_index::ordered::tuple::{self, END, Value};
use rx_model::text::Regex;
use rx_module::{Args, Caller, Lead, Slotwise, Task};

use super::access::reading;
use super::gathered::{Rows, listed};
use super::riak::check_bucket;
use crate::declared::entries;
use crate::declared::index::{Index, Standing};
use crate::declared::state::VIEW;
use crate::declared::waiting::Needs;

/// The index of all keys that have a bucket. It is built when `$bucket` or `$key` is first asked for.
const ALL_KEYS: &[u8] = b"^keys";

#[derive(Clone, Copy, PartialEq)]
enum Over {
    Entries,
    Bucket,
    Key,
}

pub struct Lookup<'a> {
    bucket: &'a [u8],
    over: Over,
    range: Range<Vec<u8>>,
}

/// What a lookup with these arguments waits for.
pub fn needs(arguments: &[&[u8]]) -> Needs<'static> {
    if !matches!(arguments[1], b"$bucket" | b"$key") {
        return Needs::default();
    }
    Needs::index(ALL_KEYS).made_by(|| {
        let definition = Definition::new(Source::Keys, Some(BString::default()), false, Vec::new());
        Index::new(ALL_KEYS.into(), Arc::new(definition), Standing::Implicit)
    })
}

impl<'a> Lookup<'a> {
    /// Reads the bucket, the name, the term and, unless `is_over` holds for what follows, the greatest term.
    pub fn parse(args: &mut Args<'a>, is_over: impl Fn(&[&[u8]]) -> bool) -> Result<Self> {
        let (bucket, name, low) =
            (check_bucket(args.bytes("the bucket")?)?, args.bytes("the name")?, args.bytes("the term")?);
        let high = if is_over(args.rest()) { low } else { args.bytes("the greatest term")? };
        let key = |colon: &[u8], rest: &[u8]| [&[END], bucket, colon, rest].concat();
        let (over, range) = match name {
            b"$bucket" if (low..=high).contains(&bucket) => (Over::Bucket, key(b":", b"")..key(b";", b"")),
            b"$bucket" => (Over::Bucket, Range::default()),
            b"$key" => (Over::Key, key(b":", low)..key(b":", &[high, &[0]].concat())),
            _ => (Over::Entries, entries::cells(bucket, name, low)?..tuple::past(&entries::cells(bucket, name, high)?)),
        };
        Ok(Self { bucket, over, range })
    }

    /// Visits each entry with its term and key, for as long as `visit` returns true.
    pub fn each(
        &self,
        task: &Task,
        caller: &Caller,
        mut visit: impl FnMut(&[u8], &[u8], &[u8]) -> Result<bool>,
    ) -> Result<()> {
        let mut view = VIEW.write(task)?;
        let catalog = view.catalog(task);
        let rows =
            if self.over == Over::Entries { &catalog.entries } else { &catalog.indexes[ALL_KEYS.as_bstr()].rows };
        let test = |entry: &[u8]| {
            let (cells, key) = tuple::split(entry);
            caller.meter.tick(20 + entry.len() / 8)?;
            let term = match (self.over, tuple::cells(cells).last().map(tuple::value)) {
                (Over::Key, _) => key[self.bucket.len() + 1..].to_vec(),
                (_, Some(Value::Text(text))) => text,
                (_, Some(number)) => number.to_string().into(),
                (_, None) => self.bucket.to_vec(),
            };
            if caller.user.access.allows(key, || task.kind_of(key), &caller.meter)? {
                visit(entry, &term, key)
            } else {
                Ok(true)
            }
        };
        rows.scan(&self.range, false, test).map(drop)
    }
}

/// Whether these are the options of RX2I.QUERY from first to last. A term may be spelled like one.
fn are_options(mut rest: &[&[u8]]) -> bool {
    let takes_value =
        |word: &[u8]| ["MATCH", "LIMIT", "AFTER"].iter().any(|option| word.eq_ignore_ascii_case(option.as_bytes()));
    loop {
        rest = match rest {
            [word, more @ ..] if word.eq_ignore_ascii_case(b"TERMS") => more,
            [word, _, more @ ..] if takes_value(word) => more,
            _ => return rest.is_empty(),
        };
    }
}

pub async fn query(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    reading(task, needs(args.rest()), |caller| {
        let mut lookup = Lookup::parse(&mut args, are_options)?;
        let (mut with_terms, mut regex, mut limit) = (false, None, None);
        while !args.is_empty() {
            if args.keyword("TERMS") {
                with_terms = true;
            } else if args.keyword("MATCH") {
                regex = Some(Regex::new(args.bytes("the regex")?).map_err(Error::Invalid)?);
            } else if args.keyword("LIMIT") {
                limit = Some(
                    Some(args.count("LIMIT")?)
                        .filter(|&count| count > 0)
                        .ok_or_else(|| Error::invalid("LIMIT must be 1 or more"))?,
                );
            } else if args.keyword("AFTER") {
                let last = hex::decode(args.bytes("the token")?).ok().filter(|entry| lookup.range.contains(entry));
                lookup.range.start =
                    [last.ok_or_else(|| Error::invalid("the AFTER token is not from this query"))?, vec![0]].concat();
            } else {
                args.finish()?;
            }
        }
        let mut rows = Vec::new();
        lookup.each(task, caller, |entry, term, key| {
            if let Some(regex) = &regex
                && !regex.is_match(term, &caller.meter)?
            {
                return Ok(true);
            }
            caller.meter.hold(192 + 2 * entry.len())?;
            rows.push((entry.into(), if with_terms { Reply::lines([term, key]) } else { Reply::bytes(key) }));
            // One more tells whether there is a next page.
            Ok(limit.is_none_or(|limit| rows.len() as u64 <= limit))
        })?;
        Ok(Rows::rising(rows, limit.map_or(u64::MAX, |limit| limit.min(u64::MAX - 1))).reply(task, page))
    })
    .await
}

fn page(rows: Rows) -> Reply {
    if rows.take == u64::MAX {
        return listed(rows);
    }
    let last = rows.rows.get(rows.take as usize).map(|_| &rows.rows[rows.take as usize - 1].0);
    Reply::Array(vec![Reply::optional(last.map(hex::encode)), listed(rows)])
}

pub async fn lead(lead: Lead<'_>) -> Result<Reply> {
    Rows::merge(lead.gather(Slotwise::Halving, &()).await?).map(page)
}
