//! `mercator load`: reads a file as a stream of vertices and triplets, and sends them in batches with G.SET.

mod graph_csv;
mod graphml;
mod graphson;
mod json;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use redis::Connection;
use rx_model::stored::layout::{Slot, slot};
use rx_model::stored::{Dialect, Typed};
use serde_json::{Map, Value as Json, json};

/// A batch holds the server for some tens of milliseconds.
const BATCH_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    pub records: u64,
    pub vertices: u64,
    pub edges: u64,
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} records, {} new vertices, {} new edges", self.records, self.vertices, self.edges)
    }
}

/// Where a record stands in its file: a word such as "line", and a number.
type Place = (&'static str, u64);

struct Record {
    place: Place,
    json: String,
    slot: Option<Slot>,
}

/// The first key that a vertex or a triplet names.
fn first_key(record: &Json) -> Option<String> {
    match record {
        Json::Object(members) => first_key(members.get("iri").or(members.get("subject"))?),
        Json::String(key) => Some(key.clone()),
        other => Some(other.to_string()),
    }
}

struct Sink<'a> {
    connection: &'a mut Connection,
    is_cluster: bool,
    batch: Vec<Record>,
    bytes: usize,
    summary: Summary,
}

impl Sink<'_> {
    fn push(&mut self, place: Place, record: &Json) -> Result<()> {
        let text = record.to_string();
        if self.bytes + text.len() > BATCH_BYTES {
            self.flush()?;
        }
        self.bytes += text.len();
        let slot = self.is_cluster.then(|| first_key(record)).flatten().map(|key| slot(key.as_bytes()));
        self.batch.push(Record { place, json: text, slot });
        Ok(())
    }

    fn send(&mut self, records: &[Record]) -> redis::RedisResult<()> {
        let lines: Vec<&str> = records.iter().map(|record| record.json.as_str()).collect();
        let (_, vertices, _, edges): (String, u64, String, u64) =
            redis::cmd("G.SET").arg(lines.join("\n")).query(self.connection)?;
        self.summary = Summary {
            records: self.summary.records + records.len() as u64,
            vertices: self.summary.vertices + vertices,
            edges: self.summary.edges + edges,
        };
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let mut batch = std::mem::take(&mut self.batch);
        self.bytes = 0;
        // In a cluster one G.SET is for one slot, and any node passes it on.
        batch.sort_by_key(|record| record.slot);
        batch.chunk_by(|a, b| a.slot == b.slot).try_for_each(|batch| self.load(batch))
    }

    fn load(&mut self, batch: &[Record]) -> Result<()> {
        if self.send(batch).is_ok() {
            return Ok(());
        }
        // A refused batch has changed nothing. One by one, all before the bad record is loaded, and it is named.
        batch.chunks(1).try_for_each(|record| {
            self.send(record).map_err(|error| match (error.detail(), record[0].place) {
                (Some(detail), _) if detail.starts_with("unknown command") => {
                    anyhow!("the server has not loaded the rx_graphdb module")
                }
                (Some(detail), (unit, number)) => anyhow!("{unit} {number}: {detail}"),
                (None, _) => anyhow!("{error}"),
            })
        })
    }
}

/// The properties go where no name can clash with a member of the triplet format.
fn with_properties(mut members: Map<String, Json>, properties: Vec<(String, Typed)>) -> Json {
    if !properties.is_empty() {
        members.insert(
            "^properties".into(),
            properties.into_iter().map(|(name, value)| (name, value.to_json(Dialect::Plain))).collect(),
        );
    }
    members.into()
}

fn vertex(id: &str, label: Option<&str>, properties: Vec<(String, Typed)>) -> Json {
    with_properties(
        [("iri".to_owned(), id.into())]
            .into_iter()
            .chain(label.map(|label| ("^label".to_owned(), label.into())))
            .collect(),
        properties,
    )
}

fn edge(id: Option<&str>, [from, label, to]: [&str; 3], properties: Vec<(String, Typed)>) -> Json {
    let predicate =
        [("type".to_owned(), label.into())].into_iter().chain(id.map(|id| ("iri".to_owned(), id.into()))).collect();
    json!({"subject": from, "predicate": with_properties(predicate, properties), "object": to})
}

/// A cell or an XML text as a value of a type that a header names.
fn typed(type_name: &str, text: &str) -> Option<Typed> {
    match type_name {
        "string" => Some(Typed::Text(text.into())),
        "boolean" => Typed::parse(type_name, text.trim().to_lowercase().as_bytes()),
        "byte" | "short" | "int" | "long" => Typed::parse(type_name, text.trim().trim_end_matches(".0").as_bytes()),
        _ => Typed::parse(type_name, text.trim().as_bytes()),
    }
}

pub fn file(connection: &mut Connection, path: &Path) -> Result<Summary> {
    let is_cluster = crate::cluster::is_cluster(connection);
    let mut sink = Sink { connection, is_cluster, batch: Vec::new(), bytes: 0, summary: Summary::default() };
    // What was read before a fault in the file is loaded too, so that the message can say exactly how far it got.
    let read = read(path, &mut sink);
    sink.flush()
        .and(read)
        .map_err(|error| anyhow!("{}: {error:#}. Loaded before that: {}", path.display(), sink.summary))?;
    Ok(sink.summary)
}

fn read(path: &Path, sink: &mut Sink) -> Result<()> {
    let open = || -> Result<_> {
        let file = File::open(path).context("cannot open the file")?;
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
        let bar = ProgressBar::new(file.metadata()?.len())
            .with_style(style)
            .with_message(path.display().to_string())
            .with_finish(ProgressFinish::AndClear);
        Ok(BufReader::with_capacity(
            1 << 16,
            DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bar.wrap_read(file)),
        ))
    };
    let mut input = open()?;
    let mut start = Vec::new();
    while start.trim_ascii().is_empty() {
        let more = input.fill_buf().context("cannot read the file")?;
        if more.is_empty() {
            bail!("the file is empty");
        }
        start.extend_from_slice(more);
        let length = more.len();
        input.consume(length);
    }
    let first = start.trim_ascii_start()[0];
    let input = std::io::Read::chain(&start[..], input);
    match first {
        b'<' => graphml::read(input, sink),
        b'[' | b'{' => json::read(input, open, sink),
        _ => graph_csv::read(input, sink),
    }
}
