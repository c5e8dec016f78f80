//! RX2I.QUERY: the keys of a bucket that have a term, or one in a range.

use std::ops::Range;
use std::sync::Arc;

use bstr::BString;
use rx_base::{Error, Meter, Result};
use rx_host::Reply;
use rx_index::ordered::Snapshot;
use rx_index::ordered::schema::{Definition, Source};
use rx_index::ordered::tuple::{self, END, Value};
use rx_model::document::Kind;
use rx_model::text::Regex;
use rx_module::{Args, Lead, Slotwise, Task};

use super::access::scanning;
use super::gathered::{Rows, listed};
use super::riak::check_bucket;
use crate::declared::entries;
use crate::declared::index::{Index, Standing};
use crate::declared::state::VIEW;
use crate::declared::waiting::{Needs, ready};

/// The index of all keys that have a bucket. It is built when `$bucket` or `$key` is first asked for.
const ALL_KEYS: &[u8] = b"^keys";

#[derive(Clone, Copy, PartialEq)]
enum Over {
    Entries,
    Bucket,
    Key,
}

/// It has a snapshot of the entries, and so can run on any thread.
pub struct Lookup {
    entries: Snapshot,
    bucket: BString,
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

impl Lookup {
    /// Reads the bucket, the name, the term and, unless `is_over` holds for what follows, the greatest term.
    pub fn parse(task: &Task, args: &mut Args, is_over: impl Fn(&[&[u8]]) -> bool) -> Result<Self> {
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
        let mut view = VIEW.write(task)?;
        let catalog = view.catalog(task);
        let rows = if over == Over::Entries { &mut catalog.entries } else { &mut catalog.get_implicit(ALL_KEYS).rows };
        Ok(Self { entries: rows.snapshot(), bucket: bucket.into(), over, range })
    }

    /// Visits each entry whose key is `allowed`, with its term and key, for as long as `visit` returns true.
    pub fn each(
        &self,
        meter: &Meter,
        allowed: impl Fn(&[u8]) -> Result<bool>,
        mut visit: impl FnMut(&[u8], &[u8], &[u8]) -> Result<bool>,
    ) -> Result<()> {
        let test = |entry: &[u8]| {
            let (cells, key) = tuple::split(entry);
            meter.tick(20 + entry.len() / 8)?;
            let term = match (self.over, tuple::cells(cells).last().map(tuple::value)) {
                (Over::Key, _) => key[self.bucket.len() + 1..].to_vec(),
                (_, Some(Value::Text(text))) => text,
                (_, Some(number)) => number.to_string().into(),
                (_, None) => self.bucket.to_vec(),
            };
            if allowed(key)? { visit(entry, &term, key) } else { Ok(true) }
        };
        self.entries.scan(&self.range, false, test).map(drop)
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
    let caller = ready(task, needs(args.rest())).await?;
    let mut lookup = Lookup::parse(task, &mut args, are_options)?;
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
    let (access, is_part) = (caller.user.access.clone(), task.is_part());
    let scan = move |meter: &Meter, kind_of: &dyn Fn(&[u8]) -> Kind| {
        let mut rows = Vec::new();
        lookup.each(
            meter,
            |key| access.allows(key, || kind_of(key), meter),
            |entry, term, key| {
                if let Some(regex) = &regex
                    && !regex.is_match(term, meter)?
                {
                    return Ok(true);
                }
                meter.hold(192 + 2 * entry.len())?;
                rows.push((entry.into(), if with_terms { Reply::lines([term, key]) } else { Reply::bytes(key) }));
                // One more tells whether there is a next page.
                Ok(limit.is_none_or(|limit| rows.len() as u64 <= limit))
            },
        )?;
        let rows = Rows::rising(rows, limit.map_or(u64::MAX, |limit| limit.min(u64::MAX - 1)));
        Ok(if is_part { Reply::packed(&rows) } else { page(rows) })
    };
    if caller.user.access.permits_all() {
        return scanning(task, &caller, move |meter| scan(meter, &|_| Kind::Other)).await;
    }
    // What this user may read can depend on a key's type, which only the main thread can tell.
    let room = task.lasting_room();
    rx_host::afford_reply(scan(&caller.meter, &|key| task.kind_of(key))?, room)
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
