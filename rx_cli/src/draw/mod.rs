//! `mercator draw`: a query's result as a picture.

mod dot;
mod gather;
mod layout;
mod svg;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;

use crate::connection::Target;
use crate::query::request::Request;
use crate::text::{counted, printable};

/// A fill and a line for each label in turn. The lines are Paul Tol's muted colours, which most people tell apart.
const COLOURS: [(&str, &str); 9] = [
    ("#dcd8f0", "#332288"),
    ("#f7e1e5", "#cc6677"),
    ("#d3ebdb", "#117733"),
    ("#ececd0", "#999933"),
    ("#d8efeb", "#44aa99"),
    ("#f0daed", "#aa4499"),
    ("#e4f3fb", "#88ccee"),
    ("#ead3de", "#882255"),
    ("#f8f4e0", "#ddcc77"),
];

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The query, and then any options of RXQUERY, as in: "g.V(ann).outE().inV().path()"
    #[arg(required = true, allow_negative_numbers = true)]
    query: Vec<String>,
    /// The picture, ending in .svg, or in .dot or .gv for Graphviz.
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A vertex shows the first of these fields that it has, or else its key.
    #[arg(long, value_name = "FIELDS", default_value = "name,title", value_delimiter = ',')]
    caption: Vec<String>,
    #[command(flatten)]
    target: Target,
}

/// All text in it is printable.
#[derive(Default)]
struct Picture {
    vertices: Vec<Vertex>,
    edges: Vec<Edge>,
    vertex_labels: IndexSet<String>,
    edge_labels: IndexSet<String>,
}

struct Vertex {
    key: String,
    caption: String,
    label: usize,
}

struct Edge {
    from: usize,
    label: usize,
    to: usize,
    /// Whether it also stands for an edge back with the same label.
    is_mutual: bool,
}

impl Picture {
    fn colours(label: usize) -> (&'static str, &'static str) {
        COLOURS[label % COLOURS.len()]
    }

    /// Edges take the dark colours that follow those of the vertices, and one kind alone is grey.
    fn edge_colour(&self, label: usize) -> &'static str {
        if self.edge_labels.len() == 1 { "#888888" } else { COLOURS[(self.vertex_labels.len() + label) % 6].1 }
    }

    /// Where all edges have one label, the legend tells it.
    fn edge_caption(&self, edge: &Edge) -> &str {
        if self.edge_labels.len() == 1 { "" } else { &self.edge_labels[edge.label] }
    }
}

pub fn run(options: &Options) -> Result<()> {
    let path = &options.output;
    let is_svg = match path.extension().and_then(|ending| ending.to_str()).map(str::to_lowercase).as_deref() {
        Some("svg") => true,
        Some("dot" | "gv") => false,
        _ => bail!("the file's name must end in .svg, .dot or .gv"),
    };
    let request = Request::from_arguments(&options.query)?;
    let limits = if is_svg { gather::SVG_LIMITS } else { gather::DOT_LIMITS };
    let picture = gather::picture(&mut options.target.open()?, &request, &options.caption, limits)?;
    ensure!(
        !picture.vertices.is_empty(),
        "the result has no vertex or edge to draw, and values such as maps of properties are none"
    );
    let picture = Arc::new(picture);
    let text =
        if is_svg { svg::document(&picture, &layout::in_time(picture.clone())?) } else { dot::document(&picture) };
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    let (vertices, edges) = (
        counted(picture.vertices.len(), "vertex", "vertices"),
        counted(picture.edges.iter().map(|edge| 1 + u64::from(edge.is_mutual)).sum::<u64>(), "edge", "edges"),
    );
    eprintln!("Drew {vertices} and {edges} in {}.", printable(path.display().to_string()));
    Ok(())
}
