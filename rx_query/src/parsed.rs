//! The short queries that were parsed lately. An application sends the same few texts with different parameters.

use std::sync::Arc;

use bstr::BString;
use foldhash::HashMap;
use rx_host::{Host, Locked};
use rx_base::Result;

use crate::sets::compile::Query;
use crate::settings::{MAX_NESTING, MAX_QUERY_BYTES};

const MOST: usize = 256;
const LONGEST: usize = 1024;

#[derive(Default)]
struct Parsed {
    queries: HashMap<BString, Arc<Query>>,
    /// The limits under which they were accepted.
    limits: [u64; 2],
}

static PARSED: Locked<Parsed> = Locked::new();

pub fn query(host: &Host, text: Vec<u8>) -> Result<Arc<Query>> {
    // A set query without parameters is seldom sent twice, and parses about as quickly as it is kept.
    if text.len() > LONGEST || !text.iter().any(|byte| b"$(".contains(byte)) {
        return Query::parse(text).map(Arc::new);
    }
    let (mut parsed, limits) = (PARSED.write(host)?, [MAX_NESTING.get(), MAX_QUERY_BYTES.get()]);
    if std::mem::replace(&mut parsed.limits, limits) != limits || parsed.queries.len() > MOST {
        parsed.queries.clear();
    }
    if let Some(query) = parsed.queries.get(&text[..]) {
        return Ok(query.clone());
    }
    let query = Arc::new(Query::parse(text)?);
    parsed.queries.insert(query.text.clone(), query.clone());
    Ok(query)
}
