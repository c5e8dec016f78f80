//! `mercator check`: RXINDEX CHECK on a server, or on every node of a cluster.

use std::io::Write;

use anyhow::{Context, Result};
use redis::Connection;

use crate::cluster;
use crate::connection::{Target, command, reply};
use crate::text::{counted, printable};

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    target: Target,
}

fn differences(connection: &mut Connection) -> Result<Vec<String>> {
    let lines: Vec<Vec<u8>> = reply(connection, command(["RXINDEX", "CHECK"]))?;
    Ok(lines.iter().map(printable).collect())
}

/// Whether all agrees.
pub fn run(Options { target }: &Options) -> Result<bool> {
    let (mut connection, mut out) = (target.open()?, std::io::stdout());
    let nodes = if cluster::is_cluster(&mut connection) { cluster::addresses(&mut connection)? } else { Vec::new() };
    let mut lines = if nodes.is_empty() { differences(&mut connection)? } else { Vec::new() };
    lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
    let mut failure = Ok(());
    for node in &nodes {
        match target.open_node(node).and_then(|mut connection| differences(&mut connection)) {
            Ok(found) => {
                found.iter().try_for_each(|line| writeln!(out, "{node}: {line}"))?;
                lines.extend(found);
            }
            Err(error) => failure = failure.and(Err(error).context(format!("{node} is not checked"))),
        }
    }
    failure?;
    let place = if nodes.is_empty() { String::new() } else { format!(" on {}", counted(nodes.len(), "node", "nodes")) };
    match lines.len() {
        0 => writeln!(out, "All agrees with the keys{place}.")?,
        count => {
            writeln!(out, "{}{place}. RXREINDEX repairs what is derived.", counted(count, "difference", "differences"))?
        }
    }
    Ok(lines.is_empty())
}
