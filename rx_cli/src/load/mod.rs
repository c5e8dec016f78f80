//! `mercator load`: reads a file as a stream of vertices and triplets, and sends them in batches with G.SET.

mod graph_csv;
mod input;
mod json;
mod records;
mod repeats;
mod sif;
mod sink;
mod table;
mod xml;

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use input::Source;
use redis::Connection;
use rx_model::stored::Typed;
use rx_model::value::Untyped;
use sink::Sink;
pub use sink::Summary;

use crate::connection::Target;
use crate::text::printable;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The files, whose content and ending tell their format. - is standard input.
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    target: Target,
}

/// How to read a file.
#[derive(Default, clap::Args)]
pub struct Reading {
    /// Load plain records as hashes, each under the value of this column or member. Several are joined by a colon.
    #[arg(long, value_name = "COLUMN")]
    key: Vec<String>,
    /// Load plain records as hashes, each under its number from 1 up.
    #[arg(long, conflicts_with = "key")]
    number_rows: bool,
    /// The records that have been numbered so far, so that a second file goes on where the first has ended.
    #[arg(skip)]
    numbered: Cell<u64>,
    /// What the earlier files of a command have loaded, if it has several.
    #[arg(skip)]
    earlier: RefCell<Option<repeats::Files>>,
    /// Put this before every key, as in user: or {shop}.
    #[arg(long, default_value = "", hide_default_value = true)]
    prefix: String,
    /// The member of a JSON object that holds the array of records.
    #[arg(long, value_name = "MEMBER")]
    within: Option<String>,
    /// Let records for the same key or edge merge, the later over the earlier.
    #[arg(long)]
    merge: bool,
    /// Keep capitals in the headings of a CSV file.
    #[arg(long)]
    keep_case: bool,
    /// Take quotes in a CSV or TSV file as text.
    #[arg(long)]
    no_quotes: bool,
    /// What the comma is in a CSV cell such as 1,234.
    #[arg(long, value_enum)]
    comma: Option<table::Comma>,
    /// What comes first in a CSV cell such as 01/02/2024.
    #[arg(long, value_enum)]
    dates: Option<table::Dates>,
    /// Keep this column of a CSV file as it is, whatever it reads as.
    #[arg(long, value_name = "COLUMN")]
    text: Vec<String>,
    /// The label of the vertices or edges of a graph CSV file that give none.
    #[arg(long, conflicts_with_all = ["key", "number_rows"])]
    label: Option<String>,
}

impl Reading {
    fn is_plain(&self) -> bool {
        self.number_rows || !self.key.is_empty()
    }
}

/// The label of an edge that a file gives none, as in TinkerPop.
const EDGE_LABEL: &str = "edge";

pub fn run(Options { files, reading, target }: &Options) -> Result<()> {
    let mut connection = target.open()?;
    reading.earlier.replace((files.len() > 1).then(Default::default));
    for path in files {
        let summary = file(&mut connection, path, reading)?;
        writeln!(std::io::stdout(), "{}", printable(format!("{}: {summary}", path.display())))?;
        summary.notes().try_for_each(|note| writeln!(std::io::stdout(), "  {}", printable(note)))?;
    }
    Ok(())
}

pub fn file(connection: &mut Connection, path: &Path, reading: &Reading) -> Result<Summary> {
    let mut sink = Sink::new(connection, reading);
    // What was read before a fault in the file is loaded too, so that the message can say exactly how far it got.
    let read = Source::open(path).and_then(|source| read(&source, reading, &mut sink));
    match sink.flush().and(read) {
        Ok(()) => Ok(sink.finish()),
        Err(error) => {
            Err(anyhow!(printable(format!("{}: {error:#}. Loaded before that: {}", path.display(), sink.summary))))
        }
    }
}

fn read(source: &Source, reading: &Reading, sink: &mut Sink) -> Result<()> {
    // A table's title may begin like JSON, and broken JSON like a table.
    let first = match source.first_byte()? {
        None if source.has_ending(&["jsonl", "ndjson"]) => return Ok(()),
        None => bail!("the file is empty"),
        _ if source.has_ending(&["sif"]) => return sif::read(source, sink),
        _ if source.has_ending(&["gml", "gdf", "tgf", "cx", "cx2", "cys", "gephi", "kryo"]) => {
            bail!("this format cannot be read: export the graph as GraphML")
        }
        _ if source.has_ending(&["csv", "tsv"]) => b' ',
        Some(first) if first != b'<' && source.has_ending(&["json", "jsonl", "ndjson"]) => b'{',
        Some(first) => first,
    };
    match first {
        b'[' | b'{' if reading.is_plain() => records::from_json(source, &reading.key, reading, sink),
        b'[' | b'{' if json::is_from_mongo(source) => {
            records::from_json(source, &[json::MONGO_ID.into()], reading, sink)
        }
        _ if reading.within.is_some() => bail!("--within is for JSON, with --key or --number-rows"),
        _ if reading.is_plain() => records::from_table(source, reading, sink),
        b'[' | b'{' => json::graph(source, sink),
        b'<' => xml::read(source, sink),
        _ => graph_csv::read(source, reading, sink),
    }
}

/// A cell or an XML text as a value of a type that a header names.
fn typed(type_name: &str, text: &str) -> Option<Typed> {
    match type_name {
        "string" => Some(Typed::Text(text.into())),
        crate::export::graphml::NO_TYPE => Some(Typed::Untyped(text.into())),
        "boolean" => Untyped(text.trim().to_lowercase().as_bytes()).boolean().map(Typed::Bool),
        "byte" | "short" | "int" | "long" => Typed::parse(type_name, text.trim().trim_end_matches(".0").as_bytes()),
        _ => Typed::parse(type_name, text.trim().as_bytes()),
    }
}
