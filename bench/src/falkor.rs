//! FalkorDB. It needs Redis 8, so it is compared with a Mercator on that same server.

use std::path::Path;

use anyhow::Result;
use rx_cli::server::Setup;

use crate::wire::{Reply, Wire, pack};

pub const NAME: &str = "FalkorDB 4.22.1, Redis 8";
pub const OURS: &str = "Mercator, Redis 8";

pub struct Pair {
    pub ours: Wire,
    pub theirs: Wire,
}

impl Pair {
    /// None if scripts/falkordb.sh has not filled the folder.
    pub fn start(folder: Option<&Path>) -> Result<Option<Self>> {
        let Some(folder) = folder.filter(|folder| folder.join("falkordb.so").exists()) else { return Ok(None) };
        let folder = folder.canonicalize()?;
        let start = |setup: Setup| Wire::start(setup.program(folder.join("redis/bin/redis-server")));
        let theirs = Setup::default().option("loadmodule", folder.join("falkordb.so").canonicalize()?);
        // Otherwise it logs every query to a stream.
        let theirs = start(theirs.argument("CMD_INFO").argument("no"))?;
        Ok(Some(Self { ours: start(Setup::mercator()?)?, theirs }))
    }
}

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
