//! What a user may read. The server's own key check ignores commands, so a selector that only allows DEL would pass it.
//!
//! A key can be read if one selector has both its name and a command that gives the content of a key of its type.

use bstr::BString;
use foldhash::HashMap;
use rx_base::Result;
use rx_model::access::{Access, Kinds, Selector};
use rx_model::document::Kind;

use crate::user::Handle;
use crate::{Host, Locked};

/// With arguments, since a newer server refuses a command that has too few.
const READERS: [(Kind, &[&str]); 6] = [
    (Kind::String, &["GET k", "MGET k", "GETRANGE k 0 0"]),
    (Kind::Hash, &["HGETALL k", "HGET k f", "HMGET k f", "HSCAN k 0", "HVALS k"]),
    (Kind::List, &["LRANGE k 0 0", "LINDEX k 0"]),
    (Kind::Set, &["SMEMBERS k", "SSCAN k 0"]),
    (Kind::SortedSet, &["ZRANGE k 0 0", "ZSCAN k 0", "ZRANGEBYSCORE k 0 0"]),
    (Kind::Json, &["JSON.GET k", "JSON.MGET k $"]),
];

/// The user's rules, the database, the running command and whether there are JSON documents.
type Question = (BString, u32, &'static str, bool);

/// Asking the server takes far longer than a query does.
static KNOWN: Locked<HashMap<Question, Access>> = Locked::new();
const MOST_KNOWN: usize = 1024;

impl Host {
    pub(crate) fn access(&self, rules: &[u8], db: u32, command: &'static str) -> Result<Access> {
        let (mut known, question) = (KNOWN.write(self)?, (BString::from(rules), db, command, self.has_json()));
        if let Some(access) = known.get(&question) {
            return Ok(access.clone());
        }
        let access = Access::from_rules(rules, db, |selector| kinds(self, selector, command))?;
        if known.len() >= MOST_KNOWN {
            known.clear();
        }
        Ok(known.entry(question).or_insert(access).clone())
    }
}

/// Whoever grants one of Mercator's commands by name means it to work on the selector's keys. A category such as
/// `+@write` says no such thing, and on Redis 7.0 even `+@all -@read` would take in RXQUERY.
fn kinds(host: &Host, selector: &Selector, command: &str) -> Result<Kinds> {
    if [command, "RXQUERY", "RXQUERY_RO"].iter().any(|name| selector.names(name)) {
        return Ok(Kinds::ALL);
    }
    let user = Handle::with_rules([&b"allkeys"[..]].into_iter().chain(selector.commands()))?;
    let may_run = |line: &&str| user.may_run(host, &line.split(' ').map(str::as_bytes).collect::<Vec<_>>(), 0);
    if may_run(&"DUMP k") {
        return Ok(Kinds::ALL);
    }
    let readable = READERS.iter().filter(|(_, readers)| readers.iter().any(may_run));
    let kinds = readable.fold(Kinds::default(), |kinds, (kind, _)| kinds.with(*kind));
    let kinds = if kinds.contains(Kind::String) && !host.has_json() { kinds.with(Kind::Json) } else { kinds };
    // Of a key of any other type, a query gives no more than the name.
    Ok(if kinds.with(Kind::Other) == Kinds::ALL { Kinds::ALL } else { kinds })
}
