//! Sends vertices and triplets in batches, and counts what they have made.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use bstr::BString;
use indexmap::IndexMap;
use redis::Connection;
use rx_base::shown;
use rx_model::layout::{Slot, is_reserved, slot};
use rx_model::stored::Typed;
use rx_model::stored::triplet::{self, Properties};
use serde_json::Value as Json;

use super::Reading;
use super::repeats::{Files, Repeats};
use crate::connection::{Refusal, command, reply};
use crate::text::counted;

/// A batch holds the server for some tens of milliseconds.
const BATCH_BYTES: usize = 256 << 10;
/// In a cluster a batch is for one slot, so this much is gathered and sorted first.
const CLUSTER_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Summary {
    records: u64,
    vertices: u64,
    edges: u64,
    pub is_plain: bool,
    /// Of plain records, the first one's key and fields.
    pub example: Option<String>,
    /// What was read in a way that the user should know of.
    pub remarks: Vec<String>,
    /// What the file has and the keys do not, and how often.
    left_out: IndexMap<String, u64>,
}

impl Summary {
    pub fn leave_out(&mut self, what: impl AsRef<str>) {
        /// A file can name things without end.
        const KINDS: usize = 20;
        let is_listed = self.left_out.len() < KINDS || self.left_out.contains_key(what.as_ref());
        *self.left_out.entry(if is_listed { what.as_ref() } else { "other data" }.into()).or_default() += 1;
    }

    /// Keeps two different values with one name apart, by a number behind the name of the later.
    pub fn tell_apart(&mut self, properties: Properties) -> Properties {
        let mut distinct: IndexMap<String, Typed> = IndexMap::new();
        for (name, value) in properties {
            let is_free = |name: &String| distinct.get(name).is_none_or(|known| known.text() == value.text());
            let free = [name.clone()]
                .into_iter()
                .chain((2..).map(|number| format!("{name}_{number}")))
                .find(is_free)
                .unwrap_or_default();
            let remark =
                (free != name).then(|| format!("A second value named {} is stored as {}.", shown(&name), shown(&free)));
            self.remarks.extend(remark.filter(|remark| self.remarks.len() < 20 && !self.remarks.contains(remark)));
            distinct.insert(free, value);
        }
        distinct.into_iter().collect()
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let left_out =
            self.left_out.iter().map(|(what, &count)| format!("Left out {what}, {}.", counted(count, "time", "times")));
        self.remarks.iter().cloned().chain(left_out)
    }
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

/// The first key that a vertex or a triplet names.
fn first_key(record: &Json) -> Option<BString> {
    record.get("iri").or(record.get("subject")).map_or_else(|| triplet::read_name(record), first_key)
}

/// Changes the key of every vertex in an end, a triplet or an array of them.
fn add_prefix(json: &mut Json, prefix: &str) -> Result<()> {
    match json {
        Json::Array(items) => items.iter_mut().try_for_each(|item| add_prefix(item, prefix)),
        Json::Object(members) if !members.contains_key("@value") => {
            let is_vertex = members.contains_key("iri");
            if let Some(tertiary) =
                members.get_mut("predicate").and_then(|predicate| predicate.get_mut("tertiary")).filter(|_| !is_vertex)
            {
                add_prefix(tertiary, prefix)?;
            }
            let ends: &[&str] = if is_vertex { &["iri"] } else { &["subject", "object", "tertiary"] };
            members
                .iter_mut()
                .filter(|(name, _)| ends.contains(&&name[..]))
                .try_for_each(|(_, end)| add_prefix(end, prefix))
        }
        _ => triplet::read_name(json).map_or(Ok(()), |key| {
            ensure!(!is_reserved(&key), "--prefix cannot go before a name that begins with ^");
            *json = triplet::name([prefix.as_bytes(), &key].concat());
            Ok(())
        }),
    }
}

pub struct Sink<'a> {
    connection: &'a mut Connection,
    reading: &'a Reading,
    is_cluster: bool,
    /// None if repeats are to merge.
    repeats: Option<Repeats>,
    batch: Vec<Record>,
    bytes: usize,
    pub summary: Summary,
}

impl<'a> Sink<'a> {
    pub fn new(connection: &'a mut Connection, reading: &'a Reading) -> Self {
        let (is_cluster, is_plain) = (crate::cluster::is_cluster(connection), reading.is_plain());
        let summary = Summary { is_plain, ..Summary::default() };
        Self {
            connection,
            reading,
            is_cluster,
            repeats: (!reading.merge).then(Repeats::default),
            batch: Vec::new(),
            bytes: 0,
            summary,
        }
    }

    /// Takes a record, or the reason why the one at this line could not be read.
    pub fn push(&mut self, line: u64, record: Result<Json>) -> Result<()> {
        let prefixed = |mut record| match &self.reading.prefix[..] {
            "" => Ok(record),
            prefix => add_prefix(&mut record, prefix).map(|()| record),
        };
        let record = record.and_then(prefixed).with_context(|| format!("line {line}"))?;
        self.reading.earlier.borrow_mut().iter_mut().for_each(|files| files.note(&record));
        let json = record.to_string();
        if self.bytes + json.len() > if self.is_cluster { CLUSTER_BYTES } else { BATCH_BYTES } {
            self.flush()?;
        }
        self.bytes += json.len();
        let slot = self.is_cluster.then(|| first_key(&record)).flatten().map(|key| slot(&key));
        self.batch.push(Record { line, json, slot });
        Ok(())
    }

    /// The same, for a format in which each record is a vertex or an edge of its own.
    pub fn push_distinct(&mut self, line: u64, record: Result<Json>) -> Result<()> {
        let record = match &mut self.repeats {
            Some(repeats) => record.and_then(|record| repeats.tell_apart(line, record)),
            None => record,
        };
        self.push(line, record)
    }

    pub fn finish(mut self) -> Summary {
        if let Some(count @ 1..) = self.repeats.map(|repeats| repeats.equal_edges) {
            let count = counted(count, "edge equals", "edges equal");
            self.summary
                .remarks
                .push(format!("{count} an earlier one, and made no new edge. Give edges ids to keep them apart."));
        }
        if let Some(count @ 1..) =
            self.reading.earlier.borrow_mut().as_mut().map(Files::end).filter(|_| !self.reading.merge)
        {
            let count = counted(count, "record is", "records are");
            self.summary.remarks.push(format!("{count} for a key or an edge of an earlier file. Where both have a value or a label, this file's has replaced it."));
        }
        self.summary
    }

    pub fn flush(&mut self) -> Result<()> {
        let mut records = std::mem::take(&mut self.batch);
        self.bytes = 0;
        // Any node passes a batch on to its slot's shard.
        records.sort_by_key(|record| record.slot);
        let mut bytes = 0;
        let stay_together = |a: &Record, b: &Record| {
            bytes += a.json.len();
            let fits = a.slot == b.slot && bytes + b.json.len() <= BATCH_BYTES;
            bytes *= usize::from(fits);
            fits
        };
        for batch in records.chunk_by(stay_together) {
            // A refused batch has changed nothing. One by one, all before the bad record is loaded, and it is named.
            if self.send(batch)?.is_err() {
                for record in batch.chunks(1) {
                    self.send(record)?.map_err(|refusal| located(&refusal, record[0].line))?;
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, records: &[Record]) -> Result<Result<(), Refusal>> {
        let lines: Vec<&str> = records.iter().map(|record| &record.json[..]).collect();
        let made: HashMap<String, u64> = match reply(self.connection, command(["G.SET", &lines.join("\n")])) {
            Ok(made) => made,
            Err(error) => return error.downcast().map(Err),
        };
        self.summary.records += records.len() as u64;
        self.summary.vertices += made.get("vertices").unwrap_or(&0);
        self.summary.edges += made.get("edges").unwrap_or(&0);
        Ok(Ok(()))
    }
}

/// A path to a member that the file may not even have says nothing.
fn located(refusal: &Refusal, line: u64) -> anyhow::Error {
    let text = refusal.to_string();
    match text.rsplit_once(" at $.") {
        _ if refusal.missing_module().is_some() => anyhow!(text),
        Some((cause, "iri" | "subject" | "predicate" | "object")) => anyhow!("line {line}: {cause}"),
        _ => anyhow!("line {line}: {text}"),
    }
}
