//! The graphs, and the answers on them, worked out without any product.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;

/// From each vertex, those that it has an edge to.
pub struct Graph(pub BTreeMap<String, BTreeSet<String>>);

impl Graph {
    pub fn wordnet() -> Result<Self> {
        let linked = crate::wordnet::read()?.into_iter().filter(|synset| !synset.pointers.is_empty());
        Ok(Self(linked.map(|synset| (synset.key, synset.pointers)).collect()))
    }

    pub fn air_routes(folder: &Path) -> Result<Self> {
        let mut graph = BTreeMap::<String, BTreeSet<String>>::new();
        for row in csv::Reader::from_path(folder.join("edges.csv"))?.deserialize() {
            let row: HashMap<String, String> = row?;
            if row["~label"] == "route" {
                graph.entry(row["~from"].clone()).or_default().insert(row["~to"].clone());
            }
        }
        Ok(Self(graph))
    }

    pub fn step<'a>(&'a self, frontier: &BTreeSet<&String>) -> BTreeSet<&'a String> {
        frontier.iter().filter_map(|vertex| self.0.get(*vertex)).flatten().collect()
    }

    /// For each vertex that can be reached, the number of vertices on a shortest path to it.
    pub fn path_lengths<'a>(&'a self, origin: &'a String) -> HashMap<&'a String, i64> {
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
}
