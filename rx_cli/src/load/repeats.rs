//! Keeps a later record of a file from overwriting an earlier one.

use std::collections::HashMap;

use anyhow::{Error, Result, anyhow};
use rx_base::shown;
use serde_json::{Value as Json, json};
use xxhash_rust::xxh3::xxh3_64;

/// By the hash of what names a vertex or an edge, the line and the hash of its first record.
#[derive(Default)]
pub struct Repeats {
    first: HashMap<u64, (u64, u64)>,
    /// The edges that equal an earlier one.
    pub equal_edges: u64,
}

/// The same for the files of one command. A later file may add to what an earlier one has, and so is only counted.
#[derive(Default)]
pub struct Files {
    earlier: HashMap<u64, u64>,
    current: Vec<(u64, u64)>,
}

impl Files {
    pub fn note(&mut self, record: &Json) {
        self.current.push((name(record), hash(record)));
    }

    /// Ends a file, and gives the number of its records that differ from an earlier file's.
    pub fn end(&mut self) -> usize {
        let differs = |(name, content): &&(u64, u64)| self.earlier.get(name).is_some_and(|known| known != content);
        let count = self.current.iter().filter(differs).count();
        self.earlier.extend(self.current.drain(..));
        count
    }
}

fn label(record: &Json) -> &Json {
    record["predicate"].get("type").unwrap_or(&record["predicate"])
}

/// The hash of what names a vertex or an edge.
fn name(record: &Json) -> u64 {
    match (record.get("iri"), record["predicate"].get("iri")) {
        (Some(key), _) => hash(key),
        (None, Some(id)) => hash(&json!([record["subject"], id])),
        (None, None) => hash(&json!([record["subject"], label(record), record["object"]])),
    }
}

fn hash(json: &Json) -> u64 {
    xxh3_64(json.to_string().as_bytes())
}

pub fn repeated(first_line: u64, key: &str) -> Error {
    anyhow!("line {first_line} has the key {} too: pass --merge to let later values win", shown(key))
}

impl Repeats {
    /// A different record for the same vertex is an error. One for the same edge becomes a parallel edge, with an id that
    /// is the same at every load.
    pub fn tell_apart(&mut self, line: u64, mut record: Json) -> Result<Json> {
        let (content, known) = (hash(&record), self.first.len());
        let (first_line, first) = *self.first.entry(name(&record)).or_insert((line, content));
        if first == content {
            self.equal_edges += u64::from(self.first.len() == known && record.get("iri").is_none());
            return Ok(record);
        } else if let Some(key) = record["iri"].as_str() {
            return Err(repeated(first_line, key));
        }
        if !record["predicate"].is_object() {
            record["predicate"] = json!({"type": label(&record)});
        }
        record["predicate"]["iri"] = format!("{content:016x}").into();
        Ok(record)
    }
}
