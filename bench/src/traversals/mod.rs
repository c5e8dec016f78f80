//! Everyday traversals that read labels and properties, beside FalkorDB, in server time.

mod cliffs;
mod graphs;
mod kinds;

use std::time::Instant;

use anyhow::{Result, ensure};
use fastrand::Rng;
use graphs::Graph;
use kinds::{Answer, KINDS, Kind};

use crate::contest::{Contender, Entrants, PIPELINE, contest, print_figures};
use crate::falkor::{self, cypher};
use crate::peers::Peers;
use crate::report::{Goal, Report};
use crate::wire::{Reply, Wire, pack, pack_line};
use crate::{Cli, OURS};

/// The most different queries of a kind. There are fewer if the peer takes longer than a round for them.
const QUERIES: usize = 200;
const ROUND_SECONDS: f64 = 0.3;
/// This many people have over a million edges.
const PEOPLE: usize = 110_000;

fn values(reply: &Reply, all: &mut Vec<String>) {
    match reply {
        Reply::Array(items) => items.iter().for_each(|item| values(item, all)),
        _ => all.push(reply.integer().map_or_else(|| reply.text(), |number| number.to_string())),
    }
}

fn answer(rows: &[Reply], kind: Answer) -> Vec<String> {
    let mut all = Vec::new();
    rows.iter().for_each(|row| values(row, &mut all));
    match kind {
        Answer::Ordered => {}
        Answer::Unordered => all.sort(),
        Answer::Size => all.iter_mut().for_each(String::clear),
    }
    all
}

/// For Mercator and for FalkorDB.
fn commands(graph: &Graph, (_, gremlin, text, _): &Kind, starts: &[usize], rng: &mut Rng) -> [Vec<u8>; 2] {
    let [start, other] = [0; 2].map(|_| starts[rng.usize(..starts.len())]);
    let (a, other, weight) = (format!("v{start}"), &graph.vertices[other], rng.u32(500..3000).to_string());
    let given = [["a", &a], ["code", &other.code], ["country", &other.country], ["weight", &weight]];
    let used: Vec<_> = given.into_iter().filter(|[name, _]| gremlin.contains(&format!("${name}"))).collect();
    let in_cypher = |[name, value]: &[&str; 2]| {
        if *name == "weight" { format!("{name}={value}") } else { format!("{name}='{value}'") }
    };
    [
        pack(&[&["RXQUERY", gremlin, "PARAMS", &used.len().to_string()], used.as_flattened()].concat()),
        cypher(&used.iter().map(in_cypher).collect::<Vec<_>>().join(" "), text),
    ]
}

struct Race<'a> {
    graph: &'a Graph,
    ours: Wire,
    theirs: Wire,
}

impl<'a> Race<'a> {
    fn new(graph: &'a Graph, peers: &Peers, report: &mut Report) -> Result<Self> {
        let (mut race, mut figures) = (Self { graph, ours: peers.mercator()?, theirs: peers.falkordb()? }, Vec::new());
        let (count, wait) = (graph.edges.len() as f64, pack_line("RXINDEX WAIT"));
        let sides = [
            (OURS, &mut race.ours, graph.for_mercator(), Some(wait)),
            (falkor::NAME, &mut race.theirs, graph.for_falkor(), None),
        ];
        for (name, wire, [vertices, edges], wait) in sides {
            wire.feed(vertices.into_iter().chain(wait.clone()))?;
            let before = wire.cpu_seconds()?;
            wire.feed(edges.into_iter().chain(wait))?;
            figures.push((name, 1e6 * (wire.cpu_seconds()? - before) / count));
        }
        print_figures(&format!("{}: server µs to load each of {count} edges", graph.name), &figures);
        report.hold(
            format!("{}: loading edges with a weight, times FalkorDB", graph.name),
            figures[1].1 / figures[0].1,
            Goal::AtLeast(1.0),
        );
        Ok(race)
    }

    /// Gives how many times as fast Mercator is, and the milliseconds of its first query.
    fn run(&mut self, kind @ &(name, .., shape): &Kind) -> Result<(f64, f64)> {
        let (starts, mut rng, mut seconds) = (self.graph.starts(), Rng::with_seed(1), [Vec::new(), Vec::new()]);
        let mut asked = [Vec::new(), Vec::new()];
        while asked[0].len() < QUERIES && seconds[1].iter().sum::<f64>() < ROUND_SECONDS {
            let mut replies = Vec::new();
            for (side, (command, wire)) in commands(self.graph, kind, &starts, &mut rng)
                .into_iter()
                .zip([&mut self.ours, &mut self.theirs])
                .enumerate()
            {
                let started = Instant::now();
                replies.push(wire.ask(&command)?);
                seconds[side].push(started.elapsed().as_secs_f64());
                asked[side].push(command);
            }
            let [ours, theirs] = [replies[0].items(), falkor::rows(&replies[1])].map(|rows| answer(rows, shape));
            ensure!(
                ours == theirs,
                "{} gives {ours:?}, and the peer {theirs:?}",
                String::from_utf8_lossy(&asked[0].pop().unwrap_or_default())
            );
        }
        let ([ours, theirs], started) = (asked, Instant::now());
        self.ours.feed(ours.clone())?;
        let count = ours.len() * (ROUND_SECONDS / 3.0 / started.elapsed().as_secs_f64()).ceil() as usize;
        let entrants: Entrants = vec![
            Contender::new(OURS, &mut self.ours, ours.into_iter().cycle().take(count)).loading(count),
            Contender::new(falkor::NAME, &mut self.theirs, theirs.clone()).loading(theirs.len()),
        ];
        Ok((contest(&format!("{}: {name}", self.graph.name), PIPELINE, |_| 0, entrants)?.lead(), 1e3 * seconds[0][0]))
    }
}

pub fn run(cli: &Cli, report: &mut Report) -> Result<()> {
    let (peers, air_routes) = (cli.peers()?, cli.air_routes.as_deref().map(Graph::air_routes).transpose()?);
    let social = cli.has_row("social").then(|| Graph::social(PEOPLE));
    for graph in air_routes.iter().filter(|_| cli.has_row("air")).chain(&social) {
        let (mut race, mut leads, mut firsts) = (Race::new(graph, &peers, report)?, Vec::new(), Vec::new());
        for kind in KINDS {
            let (lead, first) = race.run(kind)?;
            leads.push((kind.0, lead));
            firsts.push((kind.0, first));
        }
        print_figures("Mercator's first query of a kind, in ms", &firsts);
        report.hold_all(graph.name, "FalkorDB", &leads);
    }
    air_routes.filter(|_| cli.has_row("cliffs")).map_or(Ok(()), |graph| cliffs::run(&graph, &peers, report))
}
