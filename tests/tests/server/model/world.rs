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
    /// Whether the keys that begin with `x` or `doc:` are out of scope.
    has_scope: bool,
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
        Self::read_some(client, |_, _| true)
    }

    /// As a user sees it who may read only some keys. Edges are read through their ends.
    pub fn read_some(client: &mut Client, may_read: impl Fn(&mut Client, &str) -> bool) -> Self {
        let has_scope = client.ok("CONFIG GET rx_indexer.exclude")["rx_indexer.exclude"] != "";
        let mut world = Self { has_scope, ..Self::default() };
        let keys: Vec<String> = client
            .ok("KEYS *")
            .as_array()
            .unwrap()
            .iter()
            .map(text)
            .filter(|key| !key.starts_with('^') || ["^edge", "^rows", "^2i"].iter().any(|kind| key.starts_with(kind)))
            .filter(|key| key.starts_with("^edge") || may_read(client, key))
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

    fn is_in_scope(&self, key: &str) -> bool {
        !(key.starts_with('^') || (self.has_scope && key.starts_with(['x', 'd'])))
    }

    /// The edges whose subject is in scope, or is an edge whose subject is.
    pub fn scanned_edges(&self) -> usize {
        self.edges.iter().filter(|edge| self.rests_in_scope(&edge.from)).count()
    }

    fn rests_in_scope(&self, key: &str) -> bool {
        self.field(key, "^from").map_or_else(|| self.is_in_scope(key), |subject| self.rests_in_scope(subject))
    }

    pub fn is_covered(&self, key: &str) -> bool {
        self.texts.contains_key(key) && self.is_in_scope(key)
    }

    pub fn is_vertex(&self, key: &str) -> bool {
        self.hashes.contains_key(key) && !key.starts_with('^')
    }

    /// The digits in a field, two by two, unless one is left over.
    pub fn pairs(&self, key: &str, field: &str) -> Vec<[u8; 2]> {
        let digits: Vec<u8> = self
            .field(key, field)
            .iter()
            .flat_map(|text| text.bytes())
            .filter(u8::is_ascii_digit)
            .map(|digit| digit - b'0')
            .collect();
        if let (pairs, []) = digits.as_chunks() { pairs.into() } else { Vec::new() }
    }

    pub fn field(&self, key: &str, name: &str) -> Option<&String> {
        self.hashes.get(key)?.get(name)
    }
}
