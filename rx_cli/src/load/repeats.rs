//! Keeps a later record of a file from overwriting an earlier one.

use std::collections::HashMap;

use anyhow::{Error, Result, anyhow};
use rx_model::shown;
use serde_json::{Value as Json, json};
use xxhash_rust::xxh3::xxh3_64;

/// By the hash of what names a vertex or an edge, the line and the hash of its first record.
#[derive(Default)]
pub struct Repeats(HashMap<u64, (u64, u64)>);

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
        let (predicate, content) = (&record["predicate"], hash(&record));
        let (label, id) = (predicate.get("type").unwrap_or(predicate), predicate.get("iri"));
        let name = match (record.get("iri"), id) {
            (Some(key), _) => hash(key),
            (None, Some(id)) => hash(&json!([record["subject"], id])),
            (None, None) => hash(&json!([record["subject"], label, record["object"]])),
        };
        let (first_line, first) = *self.0.entry(name).or_insert((line, content));
        if first == content {
            return Ok(record);
        } else if let Some(key) = record["iri"].as_str() {
            return Err(repeated(first_line, key));
        }
        if !predicate.is_object() {
            record["predicate"] = json!({"type": label});
        }
        record["predicate"]["iri"] = format!("{content:016x}").into();
        Ok(record)
    }
}
