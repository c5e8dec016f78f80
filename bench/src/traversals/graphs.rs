//! Two property graphs with the same shape of schema: air-routes, and a made-up social network with skewed degrees.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use serde_json::json;

use crate::falkor::cypher;
use crate::wire::pack;

const AT_ONCE: usize = 1000;

pub struct Vertex {
    pub label: String,
    /// A unique name, one of a few hundred groups, and a small number.
    pub code: String,
    pub country: String,
    pub size: u32,
}

pub struct Graph {
    pub name: &'static str,
    /// The key of each is `v` and its place. Those with the label `place` have the edges.
    pub vertices: Vec<Vertex>,
    /// The places of their ends, and their weights.
    pub edges: Vec<(usize, usize, u32)>,
}

impl Graph {
    /// The size of an airport is its number of runways, and the weight of a route its miles.
    pub fn air_routes(folder: &Path) -> Result<Self> {
        let rows = |file: &str| -> Result<Vec<HashMap<String, String>>> {
            Ok(csv::Reader::from_path(folder.join(file))?.deserialize().collect::<Result<_, _>>()?)
        };
        let cell = |row: &HashMap<String, String>, name: &str| {
            row.iter()
                .find(|(heading, _)| heading.split(':').next() == Some(name))
                .map_or(String::new(), |(_, cell)| cell.clone())
        };
        let nodes = rows("nodes.csv")?;
        let places: HashMap<&String, usize> = nodes.iter().map(|row| &row["~id"]).zip(0..).collect();
        let vertex = |row: &HashMap<String, String>| Vertex {
            label: row["~label"].replace("airport", "place"),
            code: format!("{}-{}", cell(row, "code"), row["~id"]),
            country: cell(row, "country"),
            size: cell(row, "runways").parse().unwrap_or(0),
        };
        let routes = rows("edges.csv")?.into_iter().filter(|row| row["~label"] == "route");
        let edges = routes.map(|row| Ok((places[&row["~from"]], places[&row["~to"]], cell(&row, "dist").parse()?)));
        Ok(Self {
            name: "air-routes",
            edges: edges.collect::<Result<_>>()?,
            vertices: nodes.iter().map(vertex).collect(),
        })
    }

    /// Half of a person's edges go to people nearby, and half to people in proportion to the edges that those have.
    pub fn social(people: usize) -> Self {
        let mut rng = Rng::with_seed(1);
        let vertex = |number: usize| Vertex {
            label: if number % 50 == 49 { "country" } else { "place" }.into(),
            code: format!("n{number}"),
            country: format!("c{}", (number / 100 + rng.usize(..3)) % 200),
            size: rng.u32(1..8),
        };
        let (vertices, mut edges): (Vec<_>, Vec<(usize, usize, u32)>) = ((0..people).map(vertex).collect(), Vec::new());
        for from in 1..people {
            let degree = (3.4 / rng.f64().max(1e-4).powf(0.7)) as usize;
            let other = |_| match edges.len() > 100 && rng.bool() {
                true => edges[rng.usize(..edges.len())].1,
                false => (from + people - 40 + rng.usize(..80)) % people,
            };
            let others: BTreeSet<usize> = (0..degree.min(1000)).map(other).filter(|&to| to != from).collect();
            edges.extend(others.into_iter().map(|to| (from, to, rng.u32(10..5000))));
        }
        Self { name: "social", vertices, edges }
    }

    /// The vertices with at least 20 edges of their own.
    pub fn starts(&self) -> Vec<usize> {
        let mut degrees = vec![0; self.vertices.len()];
        self.edges.iter().for_each(|(from, ..)| degrees[*from] += 1);
        (0..degrees.len()).filter(|&vertex| degrees[vertex] >= 20).collect()
    }

    /// The commands that load the vertices, and those for the edges.
    pub fn for_mercator(&self) -> [Vec<Vec<u8>>; 2] {
        let vertex = |(Vertex { label, code, country, size }, at): (&Vertex, u32)| {
            pack(&[
                "HSET",
                &format!("v{at}"),
                "^label",
                label,
                "code",
                code,
                "country",
                country,
                "size",
                &size.to_string(),
            ])
        };
        let triplet = |(from, to, weight): &(usize, usize, u32)| {
            json!({"subject": format!("v{from}"), "predicate": {"type": "to", "weight": weight}, "object": format!("v{to}")}).to_string()
        };
        let edges =
            self.edges.chunks(AT_ONCE).map(|some| pack(&["G.SET", &some.iter().map(triplet).collect::<String>()]));
        [self.vertices.iter().zip(0..).map(vertex).collect(), edges.collect()]
    }

    /// With indexes on the properties that queries look up.
    pub fn for_falkor(&self) -> [Vec<Vec<u8>>; 2] {
        let batches = |rows: Vec<String>, query: &str| -> Vec<_> {
            rows.chunks(AT_ONCE).map(|rows| cypher(&format!("rows=[{}]", rows.join(",")), query)).collect()
        };
        let indexes = ["(v:V) ON (v.id)", "(v:V) ON (v.code)", "(v:V) ON (v.country)"];
        let mut vertices: Vec<_> =
            indexes.iter().map(|index| cypher("", &format!("CREATE INDEX FOR {index}"))).collect();
        for label in self.vertices.iter().map(|vertex| &vertex.label).collect::<BTreeSet<_>>() {
            let own = self.vertices.iter().zip(0..).filter(|(vertex, _)| vertex.label == *label);
            let rows = own.map(|(Vertex { code, country, size, .. }, at): (_, u32)| {
                format!("['v{at}','{code}','{country}',{size}]")
            });
            let create =
                format!("UNWIND $rows AS r CREATE (:V:{label} {{id: r[0], code: r[1], country: r[2], size: r[3]}})");
            vertices.extend(batches(rows.collect(), &create));
        }
        let edges = self.edges.iter().map(|(from, to, weight)| format!("['v{from}','v{to}',{weight}]")).collect();
        let link = "UNWIND $rows AS r MATCH (a:V {id: r[0]}), (b:V {id: r[1]}) CREATE (a)-[:TO {weight: r[2]}]->(b)";
        [vertices, batches(edges, link)]
    }
}
