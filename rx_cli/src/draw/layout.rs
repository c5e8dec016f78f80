//! Gives a picture's parts their places, in layers, with the dagre crate.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use dagre::graph::{Graph, GraphOptions};
use dagre::layout::types::LabelPos;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, RankDir};
use unicode_width::UnicodeWidthStr;

use super::{Edge, Picture};

const PATIENCE: Duration = Duration::from_secs(10);
pub const VERTEX_HEIGHT: f64 = 26.0;
/// With more edges than this at one vertex, the layers run from left to right, where a vertex takes less room.
const WIDE: usize = 8;

/// The leaves of one vertex that still make a good column.
const COLUMN: usize = 16;

pub type Point = (f64, f64);

pub struct Layout {
    /// The middle and the width of each vertex.
    pub vertices: Vec<(Point, f64)>,
    /// The points of each edge, and the middle of its caption.
    pub edges: Vec<(Vec<Point>, Option<Point>)>,
}

/// About the pixels that text takes in the picture's font.
pub fn width(text: &str) -> f64 {
    let extra = |c: char| {
        if "MWmw@%".contains(c) {
            5.5
        } else if c.is_uppercase() || c == '&' {
            2.5
        } else {
            0.0
        }
    };
    text.width() as f64 * 7.2 + text.chars().map(extra).sum::<f64>()
}

/// How the layout is to take an edge.
#[derive(Clone, Copy)]
struct Course {
    is_turned: bool,
    /// The least number of layers that it crosses.
    length: i32,
}

/// Of two edges that are each other's inverse, as parent and child are, the first label leads. The leaves of a hub
/// spread over both its sides and several layers, or they would make one long column.
fn courses(picture: &Picture, degrees: &[usize]) -> Vec<Course> {
    let mut first_labels = HashMap::<_, usize>::new();
    for edge in &picture.edges {
        first_labels
            .entry((edge.from, edge.to))
            .and_modify(|label| *label = edge.label.min(*label))
            .or_insert(edge.label);
    }
    let is_turned = |edge: &Edge| first_labels.get(&(edge.to, edge.from)).is_some_and(|&label| label < edge.label);
    let mut courses: Vec<_> =
        picture.edges.iter().map(|edge| Course { is_turned: is_turned(edge), length: 1 }).collect();
    let mut leaves = vec![Vec::new(); degrees.len()];
    for (number, edge) in picture.edges.iter().enumerate() {
        let hubs = [(edge.from, edge.to), (edge.to, edge.from)].into_iter().filter(|(_, leaf)| degrees[*leaf] == 1);
        hubs.for_each(|(hub, _)| leaves[hub].push(number));
    }
    for edges in leaves.iter().filter(|edges| edges.len() > COLUMN) {
        let layers = edges.len().div_ceil(2 * COLUMN).min(4);
        for (at, &number) in edges.iter().enumerate() {
            courses[number] = Course { is_turned: at >= edges.len() / 2, length: 1 + (at % layers) as i32 };
        }
    }
    courses
}

/// The work grows with the layers that the edges cross, which no count tells beforehand.
pub fn in_time(picture: Arc<Picture>) -> Result<Layout> {
    let (sender, layout) = mpsc::channel();
    std::thread::Builder::new().stack_size(64 << 20).spawn(move || sender.send(of(&picture)).is_ok())?;
    let (.., advice) = super::gather::SVG_LIMITS;
    layout
        .recv_timeout(PATIENCE)
        .map_err(|_| anyhow!("found no layout within {} seconds: {advice}", PATIENCE.as_secs()))?
}

fn of(picture: &Picture) -> Result<Layout> {
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    let mut degrees = vec![0; picture.vertices.len()];
    picture.edges.iter().flat_map(|edge| [edge.from, edge.to]).for_each(|end| degrees[end] += 1);
    let is_wide =
        degrees.iter().any(|&degree| degree > WIDE) || degrees.iter().filter(|&&degree| degree == 0).count() > WIDE;
    for (number, vertex) in picture.vertices.iter().enumerate() {
        let size = NodeLabel { width: width(&vertex.caption) + 20.0, height: VERTEX_HEIGHT, ..NodeLabel::default() };
        graph.set_node(number.to_string(), Some(size));
    }
    let courses = courses(picture, &degrees);
    let names = |number: usize| {
        let Edge { from, to, .. } = picture.edges[number];
        if courses[number].is_turned { [to, from, number] } else { [from, to, number] }.map(|name| name.to_string())
    };
    for (number, edge) in picture.edges.iter().enumerate() {
        let ([from, to, name], width) = (names(number), width(picture.edge_caption(edge)));
        let (height, minlen) = (if width > 0.0 { 14.0 } else { 0.0 }, courses[number].length);
        let size = EdgeLabel { width, height, minlen, labelpos: LabelPos::Center, ..EdgeLabel::default() };
        graph.set_edge(from, to, Some(size), Some(&name));
    }
    let (rankdir, nodesep, ranksep) = if is_wide { (RankDir::LR, 8.0, 110.0) } else { (RankDir::TB, 30.0, 60.0) };
    dagre::layout(
        &mut graph,
        Some(LayoutOptions { rankdir, nodesep, ranksep, edgesep: nodesep / 2.0, ..LayoutOptions::default() }),
    );
    let vertex =
        |number: usize| graph.node(&number.to_string()).and_then(|node| Some((node.x.zip(node.y)?, node.width)));
    let edge = |number: usize| {
        let [from, to, name] = names(number);
        let edge = graph.edge(&from, &to, Some(&name))?;
        let mut points: Vec<Point> = edge.points.iter().map(|point| (point.x, point.y)).collect();
        if courses[number].is_turned {
            points.reverse();
        }
        Some((points, edge.x.zip(edge.y)))
    };
    let vertices = (0..picture.vertices.len()).map(vertex).collect::<Option<_>>();
    let layout = vertices.zip((0..picture.edges.len()).map(edge).collect::<Option<_>>());
    layout.map(|(vertices, edges)| Layout { vertices, edges }).context("the layout has failed: write a .dot file")
}
