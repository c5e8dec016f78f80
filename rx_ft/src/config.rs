//! FT.CONFIG. The options hold for this server, until it restarts.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bstr::ByteSlice;
use rx_base::Result;
use rx_host::Reply;
use rx_module::{Args, Task};

use crate::replies::{lacking, refusal};

pub struct Limit {
    name: &'static str,
    meaning: &'static str,
    range: (u64, u64),
    value: AtomicU64,
}

impl Limit {
    const fn new(name: &'static str, meaning: &'static str, value: u64, range: (u64, u64)) -> Self {
        Self { name, meaning, range, value: AtomicU64::new(value) }
    }

    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }
}

const ANY: (u64, u64) = (0, u64::MAX);
const UNLIMITED: &str = "unlimited";

pub static DIALECT: Limit = Limit::new("DEFAULT_DIALECT", "The dialect of a query that names none", 1, (1, 4));
pub static TIMEOUT: Limit = Limit::new("TIMEOUT", "Milliseconds for a query, or 0 for rx_query.timeout-ms", 0, ANY);
pub static SEARCH_RESULTS: Limit = Limit::new("MAXSEARCHRESULTS", "The highest LIMIT of FT.SEARCH", 1_000_000, ANY);
pub static AGGREGATE_RESULTS: Limit =
    Limit::new("MAXAGGREGATERESULTS", "The highest LIMIT of FT.AGGREGATE", u64::MAX, ANY);
pub static CURSOR_IDLE: Limit =
    Limit::new("CURSOR_MAX_IDLE", "Milliseconds that an idle cursor lasts", 300_000, (1, 86_400_000));
static LIMITS: [&Limit; 5] = [&DIALECT, &TIMEOUT, &SEARCH_RESULTS, &AGGREGATE_RESULTS, &CURSOR_IDLE];

/// Any other value would let an answer be incomplete.
const FIXED: [[&str; 3]; 4] = [
    ["ON_TIMEOUT", "A query that runs out of time is an error", "fail"],
    ["MINPREFIX", "The shortest prefix", "1"],
    ["MAXEXPANSIONS", "The terms that a prefix finds", UNLIMITED],
    ["MAXPREFIXEXPANSIONS", "The terms that a prefix finds", UNLIMITED],
];

fn set(task: &Task, name: &[u8], value: &[u8]) -> Result<Reply> {
    task.user()?.check_all_keys(task, "FT.CONFIG SET")?;
    if let Some([name, _, fixed]) = FIXED.iter().find(|[known, ..]| name.eq_ignore_ascii_case(known.as_bytes())) {
        let other = || lacking(&format!("another value of {name} than {fixed}"));
        return value.eq_ignore_ascii_case(fixed.as_bytes()).then_some(Reply::Ok).ok_or_else(other);
    }
    let limit = LIMITS.iter().find(|limit| name.eq_ignore_ascii_case(limit.name.as_bytes()));
    let limit = limit.ok_or_else(|| refusal("Invalid option"))?;
    let number = if value == b"-1" { Some(u64::MAX) } else { value.to_str_lossy().parse().ok() };
    let number = number.filter(|number| (limit.range.0..=limit.range.1).contains(number));
    limit
        .value
        .store(number.ok_or_else(|| refusal(format!("Bad arguments for {}: not a valid value", limit.name)))?, Relaxed);
    Ok(Reply::Ok)
}

pub async fn command(task: &Task, mut args: Args<'_>) -> Result<Reply> {
    if args.keyword("SET") {
        return set(task, args.bytes("the name")?, args.bytes("the value")?);
    }
    let is_help = args.keyword("HELP") || args.expect("GET").map(|()| false)?;
    let wanted = args.bytes("the name")?;
    let shown = |limit: &Limit| if limit.get() == u64::MAX { UNLIMITED.into() } else { limit.get().to_string() };
    let all = LIMITS.iter().map(|limit| (limit.name, limit.meaning, shown(limit)));
    let all = all.chain(FIXED.map(|[name, meaning, value]| (name, meaning, value.into())));
    let entries = all.filter(|(name, ..)| wanted == b"*" || wanted.eq_ignore_ascii_case(name.as_bytes()));
    let entries = entries.map(|(name, meaning, value)| match is_help {
        true => (name, Reply::map([("Description", Reply::bytes(meaning)), ("Value", Reply::bytes(value))])),
        false => (name, Reply::bytes(value)),
    });
    let flat = |(name, value): (&str, Reply)| {
        let rest = if is_help { value.into_items() } else { vec![value] };
        Reply::Array([vec![Reply::bytes(name)], rest].concat())
    };
    Ok(if task.is_resp3() { Reply::map(entries) } else { Reply::Array(entries.map(flat).collect()) })
}
