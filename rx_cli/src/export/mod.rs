//! `mercator export`: a database's graph as a file that `mercator load` reads back.

pub mod graphml;
mod scan;

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::BString;
use rx_model::layout::Ends;
use rx_model::stored::triplet::{self, Properties};
use serde_json::Value as Json;

use crate::connection::Target;
use crate::text::{counted, printable_json};

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The file to write, instead of standard output.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// By default, the file's ending tells.
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Leave out the edges that G.LINK declares, which otherwise become ordinary edges.
    #[arg(long)]
    stored_only: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// An array of vertices and triplets
    Json,
    /// The same, one on each line
    Jsonl,
    Graphml,
}

/// All vertices come first, and an edge after the edges that it rests on.
pub enum Element {
    Vertex {
        key: BString,
        label: BString,
        /// Whether the label follows from the key or from the field `type`.
        is_implied: bool,
        properties: Properties,
    },
    Edge {
        ends: Ends<BString>,
        /// None if the ends give it.
        id: Option<BString>,
        properties: Properties,
    },
    /// An edge with an edge at one of its ends, as a triplet.
    Nested(Json),
}

impl Element {
    fn json(self) -> Json {
        match self {
            Self::Vertex { key, label, is_implied, properties } => {
                triplet::vertex(key, (!is_implied).then_some(&label), properties)
            }
            Self::Edge { ends, id, properties } => {
                triplet::edge_between(ends, id.as_ref().map(|id| &id[..]), properties)
            }
            Self::Nested(json) => json,
        }
    }
}

impl Options {
    fn format(&self) -> Format {
        let ending = self.output.as_ref().and_then(|path| path.extension()?.to_str()).map(str::to_lowercase);
        self.format.unwrap_or(match ending.as_deref() {
            Some("graphml" | "xml") => Format::Graphml,
            Some("jsonl" | "ndjson") => Format::Jsonl,
            _ => Format::Json,
        })
    }
}

/// The elements wait in a temporary file: GraphML names their types first, and a failure must not leave half a graph.
pub fn run(options: &Options) -> Result<()> {
    let (format, mut body, mut keys) =
        (options.format(), BufWriter::new(tempfile::tempfile()?), graphml::Keys::default());
    let mut separator = "";
    let counts = scan::elements(&options.target, !options.stored_only, &mut |element| {
        let line = match format {
            Format::Json => format!("{}\n{}", std::mem::replace(&mut separator, ","), printable_json(&element.json())),
            Format::Jsonl => printable_json(&element.json()) + "\n",
            Format::Graphml => keys.element(element)?,
        };
        Ok(body.write_all(line.as_bytes())?)
    })?;
    let (head, tail) = match format {
        Format::Json => ("[".into(), "\n]\n"),
        Format::Jsonl => (String::new(), ""),
        Format::Graphml => (keys.head(), graphml::TAIL),
    };
    let mut out: Box<dyn Write> = match &options.output {
        Some(path) => Box::new(File::create(path).with_context(|| format!("cannot write {}", path.display()))?),
        None => Box::new(io::stdout()),
    };
    let mut body = body.into_inner()?;
    body.rewind()?;
    out.write_all(head.as_bytes())?;
    io::copy(&mut body, &mut out)?;
    out.write_all(tail.as_bytes()).and_then(|()| out.flush())?;
    eprint!(
        "Exported {} and {}.",
        counted(counts.vertices, "vertex", "vertices"),
        counted(counts.edges, "edge", "edges")
    );
    match counts.dormant {
        0 => eprintln!(),
        count => eprintln!(" Left out {}, for want of an end.", counted(count, "dormant edge", "dormant edges")),
    }
    Ok(())
}
