//! FalkorDB's commands and replies.

use crate::wire::{Reply, pack};

pub const NAME: &str = "FalkorDB 4.22.1";

/// With parameters, so that FalkorDB plans each kind of query once.
pub fn cypher(parameters: &str, query: &str) -> Vec<u8> {
    let text = if parameters.is_empty() { query.to_owned() } else { format!("CYPHER {parameters} {query}") };
    pack(&["GRAPH.QUERY", "g", &text])
}

pub fn rows(reply: &Reply) -> &[Reply] {
    reply.items().get(1).map_or(&[], Reply::items)
}

/// The number in the first row. With no row, or null, it is 0.
pub fn number(reply: &Reply) -> Option<i64> {
    Some(rows(reply).first().and_then(Reply::integer).unwrap_or(0))
}
