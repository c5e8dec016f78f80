//! Cytoscape's Simple Interaction Format. Each line is a node, a label, and the nodes that it has such edges to.

use std::io::BufRead;

use anyhow::{Context, Result, anyhow};
use rx_model::layout::Ends;
use rx_model::stored::triplet;

use super::Sink;
use super::input::Source;

pub fn read(source: &Source, sink: &mut Sink) -> Result<()> {
    // Names may have spaces in them only if the file has a tab anywhere.
    let has_tabs =
        source.input()?.lines().map_while(Result::ok).inspect(|_| source.end_record()).any(|line| line.contains('\t'));
    for (line, text) in (1..).zip(source.input()?.lines()) {
        source.end_record();
        let text = text.with_context(|| format!("line {line}"))?;
        let names: Vec<&str> =
            text.split(if has_tabs { '\t' } else { ' ' }).map(str::trim).filter(|name| !name.is_empty()).collect();
        match names[..] {
            [] => {}
            [node] => sink.push(line, Ok(triplet::vertex(node, None, Vec::new())))?,
            [_, _] => sink.push(line, Err(anyhow!("expected a node alone, or a node, a label and other nodes")))?,
            [from, label, ref others @ ..] => others.iter().try_for_each(|&to| {
                sink.push(line, Ok(triplet::edge_between(Ends { from, label, to }, None, Vec::new())))
            })?,
        }
    }
    Ok(())
}
