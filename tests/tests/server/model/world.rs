//! The keys, as plain commands show them.

use std::collections::{BTreeMap, BTreeSet};

use rx_tests::Client;
use serde_json::Value as Json;

pub type Fields = BTreeMap<String, String>;

pub struct Edge {
    /// Empty for a declared one.
    pub key: String,
    pub from: String,
    pub label: String,
    pub to: String,
}

#[derive(Default)]
pub struct World {
    pub keys: BTreeSet<String>,
    pub hashes: BTreeMap<String, Fields>,
    /// The values of strings, lists and hashes.
    pub texts: BTreeMap<String, Vec<String>>,
    pub sets: BTreeMap<String, Vec<String>>,
    /// Those whose ends are there.
    pub edges: Vec<Edge>,
}

fn text(json: &Json) -> String {
    json.as_str().unwrap().to_owned()
}

impl World {
    pub fn read(client: &mut Client) -> Self {
        let mut world = Self::default();
        let keys: Vec<String> = client
            .ok("KEYS *")
            .as_array()
            .unwrap()
            .iter()
            .map(text)
            .filter(|key| !key.starts_with('^') || ["^edge", "^rows", "^2i"].iter().any(|kind| key.starts_with(kind)))
            .collect();
        for (key, kind) in keys.iter().zip(client.all(keys.iter().map(|key| format!("TYPE {key}")))) {
            let mut list = |command: String| client.ok(&command).as_array().unwrap().iter().map(text).collect();
            match kind.as_str().unwrap() {
                "string" => world.texts.insert(key.clone(), list(format!("MGET {key}"))),
                "list" => world.texts.insert(key.clone(), list(format!("LRANGE {key} 0 -1"))),
                "set" => world.sets.insert(key.clone(), list(format!("SMEMBERS {key}"))),
                "hash" => {
                    let fields: Fields = serde_json::from_value(client.ok(&format!("HGETALL {key}"))).unwrap();
                    // The server may not have noticed yet that the last field is due.
                    if fields.is_empty() {
                        continue;
                    }
                    let values = fields
                        .iter()
                        .filter(|(field, _)| !field.starts_with('^'))
                        .map(|(_, value)| value.clone())
                        .collect();
                    world.hashes.insert(key.clone(), fields);
                    world.texts.insert(key.clone(), values)
                }
                _ => None,
            };
            world.keys.insert(key.clone());
        }
        for (key, fields) in world.hashes.iter().filter(|(key, _)| !key.starts_with("^rows")) {
            let declared = |label: &str, to: &String| Edge {
                key: String::new(),
                from: key.clone(),
                label: label.into(),
                to: to.clone(),
            };
            let pals = world.sets.get(&format!("{key}:pals")).filter(|_| key.starts_with('k'));
            let edges: Vec<Edge> = match key.starts_with('^') {
                true => vec![Edge {
                    key: key.clone(),
                    from: fields["^from"].clone(),
                    label: fields["^label"].clone(),
                    to: fields["^to"].clone(),
                }],
                false => fields
                    .get("ref")
                    .map(|to| declared("ref", to))
                    .into_iter()
                    .chain(pals.into_iter().flatten().map(|to| declared("pal", to)))
                    .collect(),
            };
            let edges: Vec<Edge> =
                edges.into_iter().filter(|edge| world.is_there(&edge.from) && world.is_there(&edge.to)).collect();
            world.edges.extend(edges);
        }
        world
    }

    fn is_there(&self, key: &str) -> bool {
        self.hashes.get(key).is_some_and(|fields| {
            !key.starts_with('^') || (self.is_there(&fields["^from"]) && self.is_there(&fields["^to"]))
        })
    }

    pub fn is_covered(&self, key: &str) -> bool {
        self.texts.contains_key(key) && !key.starts_with(['x', 'd', '^'])
    }

    pub fn is_vertex(&self, key: &str) -> bool {
        self.hashes.contains_key(key) && !key.starts_with('^')
    }

    pub fn field(&self, key: &str, name: &str) -> Option<&String> {
        self.hashes.get(key)?.get(name)
    }
}
