//! Loading, hops and shortest paths, beside FalkorDB and beside sets with Lua. All three get their starts as parameters.

mod lua;
mod plain;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use fastrand::Rng;
use plain::Graph;
use rx_cli::server::Setup;
use serde_json::json;

use crate::contest::{Contender, Entrants, PIPELINE, Rates, contest, print_figures};
use crate::falkor::{self, cypher};
use crate::report::{Goal, Report};
use crate::wire::{Reply, Wire, pack};
use crate::{Cli, OURS};

struct Race<'a> {
    name: &'a str,
    graph: &'a Graph,
    report: &'a mut Report,
    ours: Wire,
    lua: Wire,
    falkor: Wire,
    rng: Rng,
}

impl<'a> Race<'a> {
    fn load(&mut self) -> Result<()> {
        let edges: Vec<(&String, &String)> =
            self.graph.0.iter().flat_map(|(from, targets)| targets.iter().map(move |to| (from, to))).collect();
        let (flush, wait, empty) = (|| pack(&["FLUSHALL"]), || pack(&["RXINDEX", "WAIT"]), self.ours.memory()?);
        let triplets = |name, wire| {
            let triplet = |(from, to): &(_, _)| json!({"subject": from, "predicate": "to", "object": to}).to_string();
            let documents =
                edges.chunks(1000).map(|chunk| pack(&["G.SET", &chunk.iter().map(triplet).collect::<String>()]));
            Contender::new(name, wire, documents).before([flush(), wait()]).last(wait()).loading(edges.len())
        };
        let adds = edges.iter().flat_map(|(from, to)| {
            [pack(&["SADD", &format!("out:{from}"), to]), pack(&["SADD", &format!("in:{to}"), from])]
        });
        let mut entrants: Entrants = vec![triplets(OURS, &mut self.ours)];
        let vertices: BTreeSet<String> =
            edges.iter().flat_map(|(from, to)| [format!("'{from}'"), format!("'{to}'")]).collect();
        let batches = |rows: Vec<String>, query| {
            rows.chunks(1000).map(|rows| cypher(&format!("rows=[{}]", rows.join(",")), query)).collect::<Vec<_>>()
        };
        let commands = [
            batches(vertices.into_iter().collect(), "UNWIND $rows AS id CREATE (:V {id: id})"),
            batches(
                edges.iter().map(|(from, to)| format!("['{from}','{to}']")).collect(),
                "UNWIND $rows AS r MATCH (a:V {id: r[0]}), (b:V {id: r[1]}) CREATE (a)-[:TO]->(b)",
            ),
        ];
        let before = [flush(), cypher("", "CREATE INDEX FOR (v:V) ON (v.id)")];
        entrants.push(
            Contender::new(falkor::NAME, &mut self.falkor, commands.concat()).before(before).loading(edges.len()),
        );
        entrants.push(Contender::new(lua::NAME, &mut self.lua, adds).before([flush()]).loading(edges.len()));
        let rates = contest(&format!("{}: loading edges", self.name), PIPELINE, |_| 0, entrants)?;
        self.report.hold(
            format!("{}: loading, times FalkorDB", self.name),
            rates.ratio(OURS, falkor::NAME),
            Goal::AtLeast(1.5),
        );
        ensure!(
            self.ours.call(&["RXQUERY", "g.E().count()"])?.integer() == Some(edges.len() as i64),
            "edges are missing"
        );

        let each = |bytes: f64| bytes / edges.len() as f64;
        let split = |wire: &mut Wire| {
            let derived = wire.info("rx_indexer", "rx_indexer_memory")?;
            anyhow::Ok([each(wire.memory()? - empty - derived), each(derived)])
        };
        let [stored, derived] = split(&mut self.ours)?;
        let mut figures = vec![(OURS, stored + derived), ("of that, stored", stored), ("of that, derived", derived)];
        figures.push((falkor::NAME, each(self.falkor.memory()? - empty)));
        figures.push((lua::NAME, each(self.lua.memory()? - empty)));
        print_figures(&format!("{}: bytes for an edge", self.name), &figures);
        Ok(())
    }

    fn random(&mut self, count: usize) -> Vec<&'a String> {
        let vertices: Vec<&String> = self.graph.0.keys().collect();
        (0..count).map(|_| vertices[self.rng.usize(..vertices.len())]).collect()
    }

    fn hold(&mut self, work: &str, rates: &Rates) {
        self.report.hold(format!("{work}, times FalkorDB"), rates.ratio(OURS, falkor::NAME), Goal::AtLeast(5.0));
        self.report.hold(format!("{work}, times sets and Lua"), rates.ratio(OURS, lua::NAME), Goal::AtLeast(2.0));
    }

    fn hops(&mut self, depth: usize, count: usize) -> Result<()> {
        let (starts, script) = (self.random(count), self.lua.call(&["SCRIPT", "LOAD", lua::HOPS])?.text());
        let reached =
            |&start| (0..depth).fold(BTreeSet::from([start]), |frontier, _| self.graph.step(&frontier)).len() as i64;
        let counts: Vec<i64> = starts.iter().map(reached).collect();
        let traversal = format!("g.V($v){}.dedup().count()", ".out()".repeat(depth));
        let traversals = || {
            starts.iter().cycle().take(20_000).map(|start| pack(&["RXQUERY", &traversal, "PARAMS", "1", "v", start]))
        };
        let scripts = starts.iter().map(|start| pack(&["EVALSHA", &script, "0", start, &depth.to_string()]));
        let mut entrants: Entrants =
            vec![Contender::new(OURS, &mut self.ours, traversals()), Contender::new(lua::NAME, &mut self.lua, scripts)];
        let query =
            format!("MATCH (:V {{id: $v}}){}-[:TO]->(b) RETURN count(DISTINCT b)", "-[:TO]->()".repeat(depth - 1));
        let queries = starts.iter().take(2000).map(|start| cypher(&format!("v='{start}'"), &query));
        entrants.push(Contender::new(falkor::NAME, &mut self.falkor, queries).answer(falkor::number));
        let work = format!("{}: {depth} hop{}", self.name, if depth > 1 { "s" } else { "" });
        let rates = contest(&work, PIPELINE, |index| counts[index % count], entrants)?;
        match depth {
            1 => self.report.hold(
                format!("{work}, times sets and Lua"),
                rates.ratio(OURS, lua::NAME),
                Goal::AtLeast(1.0),
            ),
            _ => self.hold(&work, &rates),
        }
        Ok(())
    }

    fn shortest_paths(&mut self) -> Result<()> {
        let mut pairs: Vec<(&String, &String, i64)> = Vec::new();
        for from in self.random(20) {
            let lengths = self.graph.path_lengths(from);
            pairs.extend(
                self.random(30)
                    .into_iter()
                    .filter(|to| *to != from)
                    .map(|to| (from, to, lengths.get(to).copied().unwrap_or(0))),
            );
        }
        self.rng.shuffle(&mut pairs);
        let traversal =
            "g.V($a).shortestPath().with(ShortestPath.target, hasId($b)).with(ShortestPath.edges, OUT).limit(1)";
        let traversals = |name, wire| {
            let commands =
                pairs.iter().map(|(from, to, _)| pack(&["RXQUERY", traversal, "PARAMS", "2", "a", from, "b", to]));
            Contender::new(name, wire, commands)
                .answer(|reply| Some(reply.items().first().map_or(&[][..], Reply::items).len() as i64))
        };
        let script = self.lua.call(&["SCRIPT", "LOAD", lua::PATH])?.text();
        let scripts = pairs.iter().map(|(from, to, _)| pack(&["EVALSHA", &script, "0", from, to]));
        let mut entrants: Entrants =
            vec![traversals(OURS, &mut self.ours), Contender::new(lua::NAME, &mut self.lua, scripts)];
        let query = "MATCH (a:V {id: $a}), (b:V {id: $b}) RETURN length(shortestPath((a)-[:TO*]->(b))) + 1";
        let queries = pairs.iter().take(100).map(|(from, to, _)| cypher(&format!("a='{from}' b='{to}'"), query));
        entrants.push(Contender::new(falkor::NAME, &mut self.falkor, queries).answer(falkor::number));
        let work = format!("{}: one shortest path", self.name);
        contest(&work, PIPELINE, |index| pairs[index].2, entrants).map(|rates| self.hold(&work, &rates))
    }
}

pub fn run(cli: &Cli, report: &mut Report) -> Result<()> {
    let peers = cli.peers()?;
    let air_routes = cli.air_routes.as_deref().map(|folder| ("air-routes", Graph::air_routes(folder)));
    for (name, graph) in air_routes.into_iter().chain([("WordNet", Graph::wordnet())]) {
        let (ours, lua, falkor) = (peers.mercator()?, peers.start(Setup::default())?, peers.falkordb()?);
        let mut race = Race { name, graph: &graph?, report, ours, lua, falkor, rng: Rng::with_seed(2) };
        race.load()?;
        [(1, 20_000), (2, 2000), (3, 400)].into_iter().try_for_each(|(depth, count)| race.hops(depth, count))?;
        race.shortest_paths()?;
    }
    Ok(())
}
