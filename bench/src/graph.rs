//! Hops and shortest paths, beside what users write today: two sets for each vertex, and Lua.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use serde_json::json;

use crate::contest::{Contender, PIPELINE, contest, print_figures};
use crate::wire::{Reply, Wire, pack};
use crate::wordnet;

const PEER: &str = "sets and Lua";

const HOPS: &str = "
local frontier, count = {[ARGV[1]] = true}, 0
for _ = 1, tonumber(ARGV[2]) do
  local reached = {}
  count = 0
  for vertex in pairs(frontier) do
    for _, other in ipairs(redis.call('SMEMBERS', 'out:' .. vertex)) do
      if not reached[other] then reached[other] = true; count = count + 1 end
    end
  end
  frontier = reached
end
return count";

/// Gives the number of vertices on a shortest path, searching from both ends.
const PATH: &str = "
if ARGV[1] == ARGV[2] then return 1 end
local sides = {{set = 'out:', frontier = {ARGV[1]}, depth = {[ARGV[1]] = 0}}, {set = 'in:', frontier = {ARGV[2]}, depth = {[ARGV[2]] = 0}}}
while #sides[1].frontier > 0 and #sides[2].frontier > 0 do
  if #sides[2].frontier < #sides[1].frontier then sides[1], sides[2] = sides[2], sides[1] end
  local near, far, reached = sides[1], sides[2], {}
  for _, vertex in ipairs(near.frontier) do
    for _, other in ipairs(redis.call('SMEMBERS', near.set .. vertex)) do
      if far.depth[other] then return near.depth[vertex] + far.depth[other] + 2 end
      if not near.depth[other] then near.depth[other] = near.depth[vertex] + 1; reached[#reached + 1] = other end
    end
  end
  near.frontier = reached
end
return 0";

/// From each vertex, those that it has an edge to.
struct Graph(BTreeMap<String, BTreeSet<String>>);

impl Graph {
    fn air_routes(folder: &Path) -> Result<Self> {
        let mut graph = BTreeMap::<String, BTreeSet<String>>::new();
        for row in csv::Reader::from_path(folder.join("edges.csv"))?.deserialize() {
            let row: HashMap<String, String> = row?;
            if row["~label"] == "route" {
                graph.entry(row["~from"].clone()).or_default().insert(row["~to"].clone());
            }
        }
        Ok(Self(graph))
    }

    fn step<'a>(&'a self, frontier: &BTreeSet<&String>) -> BTreeSet<&'a String> {
        frontier.iter().filter_map(|vertex| self.0.get(*vertex)).flatten().collect()
    }

    /// For each vertex that can be reached, the number of vertices on a shortest path to it.
    fn path_lengths<'a>(&'a self, origin: &'a String) -> HashMap<&'a String, i64> {
        let (mut lengths, mut frontier) = (HashMap::new(), BTreeSet::from([origin]));
        for length in 1.. {
            frontier.retain(|vertex| *lengths.entry(*vertex).or_insert(length) == length);
            if frontier.is_empty() {
                break;
            }
            frontier = self.step(&frontier);
        }
        lengths
    }

    fn race(&self, name: &str) -> Result<()> {
        let (mut ours, mut theirs) = (Wire::mercator()?, Wire::bare()?);
        let edges: Vec<(&String, &String)> =
            self.0.iter().flat_map(|(from, targets)| targets.iter().map(move |to| (from, to))).collect();
        let documents = edges.chunks(1000).map(|chunk| {
            chunk
                .iter()
                .map(|(from, to)| json!({"subject": from, "predicate": "to", "object": to}).to_string())
                .collect::<String>()
        });
        let commands: Vec<_> =
            documents.map(|document| pack(&["G.SET", &document])).chain([pack(&["RXINDEX", "WAIT"])]).collect();
        let (empty, started) = (ours.info("memory", "used_memory")?, std::time::Instant::now());
        ours.feed(commands)?;
        print_figures(
            &format!("{name}: edges loaded in a second"),
            &[("Mercator", edges.len() as f64 / started.elapsed().as_secs_f64())],
        );
        theirs.feed(edges.iter().flat_map(|(from, to)| {
            [pack(&["SADD", &format!("out:{from}"), to]), pack(&["SADD", &format!("in:{to}"), from])]
        }))?;
        let each = |wire: &mut Wire| wire.info("memory", "used_memory").map(|used| (used - empty) / edges.len() as f64);
        print_figures(
            &format!("{name}: bytes for an edge"),
            &[("Mercator", each(&mut ours)?), (PEER, each(&mut theirs)?)],
        );

        let (hops, path) =
            (theirs.call(&["SCRIPT", "LOAD", HOPS])?.text(), theirs.call(&["SCRIPT", "LOAD", PATH])?.text());
        let (vertices, mut rng) = (self.0.keys().collect::<Vec<_>>(), Rng::with_seed(2));
        let mut random = |count: usize| (0..count).map(|_| vertices[rng.usize(..vertices.len())]).collect::<Vec<_>>();
        for (depth, count) in [(1, 20_000), (2, 3000), (3, 400)] {
            let starts = random(count);
            let counts: Vec<i64> = starts
                .iter()
                .map(|&start| (0..depth).fold(BTreeSet::from([start]), |frontier, _| self.step(&frontier)).len() as i64)
                .collect();
            contest(
                &format!("{name}: {depth} hop{}", if depth > 1 { "s" } else { "" }),
                PIPELINE,
                |index| counts[index],
                &mut [
                    Contender::new(
                        "Mercator",
                        &mut ours,
                        starts.iter().map(|start| {
                            pack(&["RXQUERY", &format!("g.V('{start}'){}.dedup().count()", ".out()".repeat(depth))])
                        }),
                    ),
                    Contender::new(
                        PEER,
                        &mut theirs,
                        starts.iter().map(|start| pack(&["EVALSHA", &hops, "0", start, &depth.to_string()])),
                    ),
                ],
            )?;
        }
        let pairs: Vec<(&String, &String, i64)> = random(20)
            .into_iter()
            .flat_map(|from| {
                let lengths = self.path_lengths(from);
                random(30).into_iter().map(move |to| (from, to, lengths.get(to).copied().unwrap_or(0)))
            })
            .collect();
        let query = |from, to| {
            format!(
                "g.V('{from}').shortestPath().with(ShortestPath.target, hasId('{to}')).with(ShortestPath.edges, OUT).limit(1)"
            )
        };
        contest(
            &format!("{name}: one shortest path"),
            PIPELINE,
            |index| pairs[index].2,
            &mut [
                Contender::new(
                    "Mercator",
                    &mut ours,
                    pairs.iter().map(|(from, to, _)| pack(&["RXQUERY", &query(from, to)])),
                )
                .answer(|reply| Some(reply.items().first().map_or(&[][..], Reply::items).len() as i64)),
                Contender::new(
                    PEER,
                    &mut theirs,
                    pairs.iter().map(|(from, to, _)| pack(&["EVALSHA", &path, "0", from, to])),
                ),
            ],
        )
    }
}

pub fn run(air_routes: Option<&Path>) -> Result<()> {
    air_routes.map(|folder| Graph::air_routes(folder)?.race("air-routes")).transpose()?;
    Graph(
        wordnet::read()?
            .into_iter()
            .filter(|synset| !synset.pointers.is_empty())
            .map(|synset| (synset.key, synset.pointers))
            .collect(),
    )
    .race("WordNet")
}
