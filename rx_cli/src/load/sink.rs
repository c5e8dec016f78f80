//! Sends vertices and triplets in batches, and counts what they have made.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use redis::{Cmd, Connection, Value};
use rx_model::stored::layout::{Slot, is_reserved, slot};
use rx_model::stored::{Typed, triplet};
use serde_json::Value as Json;

use super::Reading;
use crate::connection::{command, outcomes};
use crate::text::counted;

/// A batch holds the server for some tens of milliseconds.
const BATCH_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Summary {
    records: u64,
    vertices: u64,
    edges: u64,
    is_plain: bool,
    /// Of plain records, the first one's key and fields.
    pub example: Option<String>,
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, ", counted(self.records, "record", "records"))?;
        if self.is_plain {
            f.write_str(&counted(self.vertices, "new hash", "new hashes"))?;
            self.example
                .iter()
                .filter(|_| self.records > 0)
                .try_for_each(|example| write!(f, ". The first is {example}"))
        } else {
            write!(
                f,
                "{}, {}",
                counted(self.vertices, "new vertex", "new vertices"),
                counted(self.edges, "new edge", "new edges")
            )
        }
    }
}

struct Record {
    line: u64,
    json: String,
    slot: Option<Slot>,
}

fn key(json: &Json) -> Option<Vec<u8>> {
    match (json, Typed::from_json(json)) {
        (Json::Number(number), _) => Some(number.as_str().into()),
        (_, Ok(Typed::Text(key))) if !key.is_empty() => Some(key.into()),
        _ => None,
    }
}

/// The first key that a vertex or a triplet names.
fn first_key(record: &Json) -> Option<Vec<u8>> {
    record.get("iri").or(record.get("subject")).map_or_else(|| key(record), first_key)
}

/// Changes the key of every vertex in an end, a triplet or an array of them.
fn add_prefix(json: &mut Json, prefix: &str) -> Result<()> {
    match json {
        Json::Array(items) => items.iter_mut().try_for_each(|item| add_prefix(item, prefix)),
        Json::Object(members) if !members.contains_key("@value") => {
            let ends: &[&str] = if members.contains_key("iri") { &["iri"] } else { &["subject", "object", "tertiary"] };
            members
                .iter_mut()
                .filter(|(name, _)| ends.contains(&&name[..]))
                .try_for_each(|(_, end)| add_prefix(end, prefix))
        }
        _ => key(json).map_or(Ok(()), |key| {
            ensure!(!is_reserved(&key), "--prefix cannot go before a name that begins with ^");
            *json = triplet::name([prefix.as_bytes(), &key].concat());
            Ok(())
        }),
    }
}

fn g_set(records: &[Record]) -> Cmd {
    command(["G.SET", &records.iter().map(|record| &record.json[..]).collect::<Vec<_>>().join("\n")])
}

pub struct Sink<'a> {
    connection: &'a mut Connection,
    prefix: &'a str,
    is_cluster: bool,
    batch: Vec<Record>,
    bytes: usize,
    pub summary: Summary,
}

impl<'a> Sink<'a> {
    pub fn new(connection: &'a mut Connection, reading: &'a Reading) -> Self {
        let (is_cluster, is_plain) = (crate::cluster::is_cluster(connection), reading.key.is_some());
        let summary = Summary { is_plain, ..Summary::default() };
        Self { connection, prefix: &reading.prefix, is_cluster, batch: Vec::new(), bytes: 0, summary }
    }

    /// Takes a record, or the reason why the one at this line could not be read.
    pub fn push(&mut self, line: u64, record: Result<Json>) -> Result<()> {
        let prefixed = |mut record| match self.prefix {
            "" => Ok(record),
            prefix => add_prefix(&mut record, prefix).map(|()| record),
        };
        let record = record.and_then(prefixed).with_context(|| format!("line {line}"))?;
        let json = record.to_string();
        if self.bytes + json.len() > BATCH_BYTES {
            self.flush()?;
        }
        self.bytes += json.len();
        let slot = self.is_cluster.then(|| first_key(&record)).flatten().map(|key| slot(&key));
        self.batch.push(Record { line, json, slot });
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        let mut batch = std::mem::take(&mut self.batch);
        self.bytes = 0;
        // In a cluster one G.SET is for one slot, and any node passes it on.
        batch.sort_by_key(|record| record.slot);
        let groups: Vec<&[Record]> = batch.chunk_by(|a, b| a.slot == b.slot).collect();
        let (commands, mut refused) = (groups.iter().map(|group| g_set(group)).collect::<Vec<_>>(), Vec::new());
        for (group, outcome) in groups.into_iter().zip(outcomes(self.connection, &commands)?) {
            match outcome {
                Ok(reply) => self.count(group, reply)?,
                Err(_) => refused.extend(group.chunks(1)),
            }
        }
        // A refused group has changed nothing. One by one, all before the bad record is loaded, and it is named.
        refused.sort_by_key(|record| record[0].line);
        for record in refused {
            match outcomes(self.connection, &[g_set(record)])?.remove(0) {
                Ok(reply) => self.count(record, reply)?,
                Err(refusal) if refusal.missing_module().is_some() => bail!(refusal),
                Err(refusal) => bail!("line {}: {refusal}", record[0].line),
            }
        }
        Ok(())
    }

    fn count(&mut self, records: &[Record], reply: Value) -> Result<()> {
        let made: HashMap<String, u64> = redis::from_redis_value(reply)?;
        self.summary.records += records.len() as u64;
        self.summary.vertices += made.get("vertices").unwrap_or(&0);
        self.summary.edges += made.get("edges").unwrap_or(&0);
        Ok(())
    }
}
