//! What must not slow a traversal down: a hidden element, a caller with key patterns, and another spelling.

use anyhow::Result;

use super::graphs::Graph;
use crate::contest::{Contender, Entrants, PIPELINE, contest};
use crate::peers::Peers;
use crate::report::{Goal, Report};
use crate::wire::{Wire, pack, pack_line};

const TWO_HOPS: &str = "g.V($a).out('to').out('to').dedup().count()";
const FILTERED: &str = "g.V($a).out('to').out('to').has('size', gte(3)).count()";

/// The name, the commands that come first, and the traversal in the place of [`TWO_HOPS`].
const CLIFFS: &[(&str, &[&str], &str)] = &[
    ("a dormant edge", &[r#"G.SET '{"subject": "v1", "predicate": "to", "object": "gone"}'"#, "DEL gone"], TWO_HOPS),
    ("a dangling link", &["G.LINK boss FROM staff: FIELD boss", "HSET staff:1 boss nobody"], TWO_HOPS),
    (
        "an edge at an edge",
        &[
            r#"G.SET '{"subject": "v1", "predicate": {"type": "by", "tertiary": {"predicate": "on", "object": "v3"}}, "object": "v2"}'"#,
        ],
        TWO_HOPS,
    ),
    ("key patterns", &["ACL SETUSER ann on nopass +@all ~v*", "AUTH ann any"], TWO_HOPS),
    ("repeat", &[], "g.V($a).repeat(out('to')).times(2).dedup().count()"),
    ("hasLabel", &[], "g.V($a).out('to').out('to').hasLabel('place').dedup().count()"),
];

pub fn run(graph: &Graph, peers: &Peers, report: &mut Report) -> Result<()> {
    let loaded = |first: &[&str]| {
        let mut wire = peers.mercator()?;
        let commands = graph.for_mercator().into_iter().flatten().chain([pack_line("RXINDEX WAIT")]);
        wire.feed(commands.chain(first.iter().map(|line| pack_line(line)))).map(|()| wire)
    };
    let (mut plain, starts) = (loaded(&[])?, graph.starts());
    for &(name, first, traversal) in CLIFFS {
        let (mut other, mut worst) = (loaded(first)?, 0f64);
        for (usual, own) in
            [(TWO_HOPS, traversal), (FILTERED, FILTERED)].into_iter().take(1 + usize::from(!first.is_empty()))
        {
            let contender = |name, wire: _, traversal: &str| {
                let ask = |start| pack(&["RXQUERY", traversal, "PARAMS", "1", "a", &format!("v{start}")]);
                Contender::new(name, wire, starts.iter().cycle().take(5000).map(ask)).loading(5000)
            };
            let wires: [&mut Wire; 2] = [&mut plain, &mut other];
            let entrants: Entrants = wires
                .into_iter()
                .zip([("plain", usual), (name, own)])
                .map(|(wire, (name, text))| contender(name, wire, text) as _)
                .collect();
            let work = if usual == TWO_HOPS { "Two hops" } else { "Two hops and a filter" };
            worst = worst.max(contest(work, PIPELINE, |_| 0, entrants)?.lead());
        }
        report.hold(format!("Time with {name}, times the plain case"), worst, Goal::AtMost(1.5));
    }
    Ok(())
}
