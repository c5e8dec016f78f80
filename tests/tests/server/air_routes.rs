//! A real graph, against what the files themselves say. AIR_ROUTES names the folder with nodes.csv and edges.csv.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use rx_tests::{Client, Rig, bare, mercator};
use serde_json::json;

type Row = HashMap<String, String>;

struct Facts {
    nodes: Vec<Row>,
    edges: usize,
    /// From each airport, the airports that it has a route to and their distances.
    routes: HashMap<String, BTreeMap<String, u64>>,
}

impl Facts {
    fn read(folder: &Path) -> Self {
        let rows = |name| {
            csv::Reader::from_path(folder.join(name)).unwrap().deserialize().map(Result::unwrap).collect::<Vec<Row>>()
        };
        let (edges, mut routes) = (rows("edges.csv"), HashMap::<_, BTreeMap<_, _>>::new());
        for edge in edges.iter().filter(|edge| edge["~label"] == "route") {
            routes
                .entry(edge["~from"].clone())
                .or_default()
                .insert(edge["~to"].clone(), edge["dist:int"].parse().unwrap());
        }
        Self { nodes: rows("nodes.csv"), edges: edges.len(), routes }
    }

    fn ids(&self, test: impl Fn(&Row) -> bool) -> Vec<&str> {
        self.nodes.iter().filter(|row| test(row)).map(|row| row["~id"].as_str()).collect()
    }

    fn from(&self, id: &str) -> impl Iterator<Item = (&String, &u64)> {
        self.routes.get(id).into_iter().flatten()
    }

    /// Dijkstra's algorithm, with the number of shortest paths to each airport.
    fn distances<'a>(&'a self, origin: &'a str, length: fn(u64) -> u64) -> HashMap<&'a str, (u64, u64)> {
        let (mut known, mut open) = (HashMap::from([(origin, (0, 1))]), BTreeSet::from([(0, origin)]));
        while let Some((distance, id)) = open.pop_first() {
            let (best, ways) = known[id];
            for (next, &miles) in self.from(id).filter(|_| distance == best) {
                let entry = known.entry(next).or_insert((u64::MAX, 0));
                if distance + length(miles) < entry.0 {
                    *entry = (distance + length(miles), 0);
                    open.insert((entry.0, next));
                }
                entry.1 += if entry.0 == distance + length(miles) { ways } else { 0 };
            }
        }
        known
    }

    fn hold_in(&self, client: &mut Client) {
        let runways = |row: &Row| row["runways:int"].parse::<u32>().unwrap_or(0);
        let amsterdam = self.ids(|row| row["code:string"] == "AMS")[0];
        assert_eq!([client.query("g.V().count()"), client.query("g.E().count()")], [json!([3749]), json!([57_645])]);
        assert_eq!((self.nodes.len(), self.edges), (3749, 57_645));
        assert_eq!(client.query("g.V().has(code,AMS).out(route).count()"), json!([self.from(amsterdam).count()]));
        assert_eq!(
            client.keys("country = NL & runways >= 2"),
            Client::sorted(&json!(self.ids(|row| row["country:string"] == "NL" && runways(row) >= 2)))
        );
        let large = self.ids(|row| runways(row) >= 6);
        assert!(large.contains(&amsterdam));
        assert_eq!(client.members("^rule:large"), Client::sorted(&json!(large)));
        for (runways, is_large) in [(5, 0), (6, 1)] {
            client.ok(&format!("HSET {amsterdam} runways {runways}"));
            assert_eq!(client.ok(&format!("SISMEMBER ^rule:large {amsterdam}")), is_large);
        }
        client.check();
    }
}

fn loaded(mut rig: Rig, folder: &Path) -> Rig {
    let files = ["nodes.csv", "edges.csv"].map(|name| folder.join(name));
    assert!(
        crate::cli::mercator()
            .args(["load", "--url", &rig.server.url()])
            .args(files)
            .output()
            .unwrap()
            .status
            .success()
    );
    rig.ok("RULE.SET large 'hasLabel(airport) & runways >= 6'");
    rig
}

#[test]
fn counts_searches_and_a_rule_hold_through_a_restart_and_on_an_index_server() {
    let Some(folder) = std::env::var_os("AIR_ROUTES") else { return };
    let (facts, mut rig) = (Facts::read(folder.as_ref()), loaded(Rig::mercator(), folder.as_ref()));
    facts.hold_in(&mut rig);
    let digest = (rig.ok("SAVE"), rig.digest()).1;
    rig.restart(&mercator());
    facts.hold_in(&mut rig);
    rig.restart(&bare());
    assert_eq!(rig.digest(), digest);

    let mut split = loaded(Rig::split(), folder.as_ref());
    facts.hold_in(&mut split);
    let setup = (split.ok("SAVE"), split.index.as_ref().unwrap().as_index_for()).1;
    split.restart(&setup);
    facts.hold_in(&mut split);
}

#[test]
fn hops_and_shortest_paths_equal_an_independent_computation() {
    let Some(folder) = std::env::var_os("AIR_ROUTES") else { return };
    let (facts, mut rig, mut rng) =
        (Facts::read(folder.as_ref()), loaded(Rig::mercator(), folder.as_ref()), fastrand::Rng::with_seed(3));
    let airports = facts.ids(|row| row["~label"] == "airport");
    for _ in 0..25 {
        let [origin, target] = [0, 1].map(|_| airports[rng.usize(..airports.len())]);
        let mut walks = HashMap::from([(origin, 1u64)]);
        for hops in 1..=3 {
            let steps: Vec<(&str, u64)> = walks
                .drain()
                .flat_map(|(id, count)| facts.from(id).map(move |(next, _)| (next.as_str(), count)))
                .collect();
            steps.into_iter().for_each(|(next, count)| *walks.entry(next).or_default() += count);
            assert_eq!(
                rig.query(&format!("g.V({origin}){}.dedup().count()", ".out(route)".repeat(hops))),
                json!([walks.len()])
            );
            assert_eq!(
                rig.query(&format!("g.V({origin}).repeat(out(route)).times({hops}).count()")),
                json!([walks.values().sum::<u64>()])
            );
        }
        let search = format!(
            "g.V({origin}).shortestPath().with(ShortestPath.target, hasId({target})).with(ShortestPath.edges, outE(route))"
        );
        for (length, query) in [
            ((|_| 1) as fn(u64) -> u64, format!("{search}.count(local).math('_ - 1').asNumber(GType.INT)")),
            (
                |miles| miles,
                format!(
                    "{search}.with(ShortestPath.distance, dist).with(ShortestPath.includeEdges).map(unfold().values(dist).sum())"
                ),
            ),
        ] {
            let expected =
                facts.distances(origin, length).get(target).map(|&(distance, ways)| vec![distance; ways as usize]);
            assert_eq!(rig.query(&query), json!(expected.unwrap_or_default()), "{query}");
        }
    }
}
