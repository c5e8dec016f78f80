//! `connectedComponent` and `pageRank`. Each looks at the whole graph once, and leaves a property on every vertex for
//! the rest of the traversal. No key is written.

use foldhash::HashMap;
use petgraph::unionfind::UnionFind;
use rx_base::Result;
use sjiboleth::{Argument, ArgumentKind, Step};

use super::Table;
use crate::graph::adjacency::{NodeId, Side};
use crate::plan::arguments::{COMPONENT, PAGE_RANK, token};
use crate::plan::site::Site;
use crate::run::Run;
use crate::run::locate::Scan;
use crate::run::pipeline::{Built, Flow, Traversal, each, stateful};
use crate::run::value::{Text, Value};

pub const STEPS: Table = &[("connectedComponent", components), ("pageRank", page_rank)];

/// The edges that an algorithm follows from a vertex.
pub enum Edges {
    Labelled(&'static [Side], Vec<Text>),
    Traversal(Traversal),
}

impl Edges {
    pub fn new(site: &mut Site, argument: &Argument) -> Result<Self> {
        if let Some(sides) = super::hop::sides(argument) {
            return Ok(Self::Labelled(sides, Vec::new()));
        }
        if let ArgumentKind::Chain(chain) = &argument.kind
            && let [Step::Call(call)] = &chain.steps[..]
            && let Some((_, sides)) = [("outE", &Side::BOTH[..1]), ("inE", &Side::BOTH[1..]), ("bothE", Side::BOTH)]
                .into_iter()
                .find(|(name, _)| call.name.eq_ignore_ascii_case(name))
        {
            return Ok(Self::Labelled(sides, site.names(&call.arguments)?));
        }
        site.child(argument).map(Self::Traversal)
    }

    /// Visits each edge with its other end.
    pub fn of(&self, run: &Run, node: NodeId, mut visit: impl FnMut(NodeId, NodeId) -> Result<()>) -> Result<()> {
        let mut visit = |edge, other| run.meter.tick(2).and_then(|()| visit(edge, other)).map(|()| Flow::More);
        match self {
            Self::Labelled(sides, labels) => {
                let labels = run.graph.labels(labels);
                each(*sides, |&side| {
                    run.graph.links(node, side, &labels, |edge, other| visit(edge, other.node().unwrap_or_default()))
                })
            }
            Self::Traversal(traversal) => traversal.run(run, run.traverser(run.graph.element(node)), &mut |result| {
                let edge = result.value.node().and_then(|edge| Some((edge, run.graph.ends(edge)?)));
                let (edge, [from, to]) =
                    edge.ok_or_else(|| result.value.unfit("with", "a traversal that yields edges"))?;
                visit(edge, if from == node { to } else { from })
            }),
        }
        .map(drop)
    }
}

/// Takes the `with()` steps that follow, each as the index of its name among `names` and its value.
pub fn options<'t>(
    site: &mut Site<'_, '_, 't>,
    family: &str,
    names: &[&str],
) -> Result<Vec<(usize, Option<&'t Argument>)>> {
    // What an algorithm gives one vertex can depend on every edge there is.
    site.program.reach.jumps = true;
    let numbered: Vec<(&str, usize)> = names.iter().copied().zip(0..).collect();
    let option = |site: &Site, call: &'t sjiboleth::Call| {
        let quoted = |name: &Argument| {
            site.name(name).ok().and_then(|name| {
                names.iter().position(|known| {
                    name.starts_with(b"~tinkerpop.") && name.ends_with(format!(".{known}").as_bytes())
                })
            })
        };
        let index = call.arguments.first().and_then(|name| token(name, family, &numbered).or_else(|| quoted(name)));
        index
            .map(|index| (index, call.arguments.get(1)))
            .ok_or_else(|| site.error(call.at, format!("{family} has the options {}", names.join(", "))))
    };
    site.modulators(&["with"]).into_iter().map(|call| option(site, call)).collect()
}

/// The places of an edge's ends among the vertices.
type Pair = (u32, u32);

/// All vertices, and the edges between them.
fn whole_graph(run: &Run, edges: &Edges) -> Result<(Vec<NodeId>, Vec<Pair>)> {
    let (mut vertices, mut pairs) = (Vec::new(), Vec::new());
    run.locate(|| Scan::ALL_VERTICES)?;
    run.graph.vertices(None, |node| run.meter.push(&mut vertices, node).map(|()| Flow::More))?;
    run.meter.hold(64 * vertices.len())?;
    let places: HashMap<NodeId, u32> = vertices.iter().copied().zip(0..).collect();
    for (&node, from) in vertices.iter().zip(0..) {
        edges.of(run, node, |_, other| {
            places.get(&other).map_or(Ok(()), |&to| run.meter.push(&mut pairs, (from, to)))
        })?;
    }
    Ok((vertices, pairs))
}

fn annotating(name: Text, compute: impl Fn(&Run) -> Result<HashMap<NodeId, Value>> + 'static) -> Built {
    stateful(
        move |run, is_done: &mut bool, traverser, next| {
            if !std::mem::replace(is_done, true) {
                let values = compute(run)?;
                let mut computed = run.graph.computed.borrow_mut();
                computed.retain(|(known, _)| *known != name);
                computed.push((name.clone(), values));
            }
            next.push(run, traverser)
        },
        |_, _, _| Ok(Flow::More),
    )
}

/// A component is named by the least id in it.
fn components(site: &mut Site) -> Built {
    site.exactly::<0>()?;
    let (mut edges, mut name) = (Edges::Labelled(&Side::BOTH[..1], Vec::new()), Text::from(COMPONENT));
    for option in options(site, "ConnectedComponent", &["edges", "propertyName"])? {
        match option {
            (0, Some(value)) => edges = Edges::new(site, value)?,
            (_, Some(value)) => name = site.name(value)?,
            _ => return Err(site.misused()),
        }
    }
    annotating(name, move |run| {
        let (vertices, pairs) = whole_graph(run, &edges)?;
        let mut sets = UnionFind::<u32>::new(vertices.len());
        pairs.into_iter().for_each(|(from, to)| _ = sets.union(from, to));
        let roots = sets.into_labeling();
        let mut least: HashMap<u32, Text> = HashMap::default();
        for (&node, &root) in vertices.iter().zip(&roots) {
            let id = run.graph.id(node);
            least.entry(root).and_modify(|known| *known = known.clone().min(id.clone())).or_insert(id);
        }
        Ok(vertices.into_iter().zip(roots).map(|(node, root)| (node, Value::Id(least[&root].clone()))).collect())
    })
}

/// petgraph's PageRank takes time in the square of the vertices, so this is the plain power iteration.
fn page_rank(site: &mut Site) -> Built {
    const CLOSE_ENOUGH: f64 = 1e-5;
    let damping = match site.arguments().first().map(|alpha| site.value(alpha)).transpose()?.map(|alpha| alpha.real()) {
        None => 0.85,
        Some(Some(alpha)) if (0.0..=1.0).contains(&alpha) => alpha,
        Some(_) => return Err(site.refuse("takes a damping factor from 0 to 1")),
    };
    let (mut edges, mut name, mut rounds) = (Edges::Labelled(&Side::BOTH[..1], Vec::new()), Text::from(PAGE_RANK), 20);
    for option in options(site, "PageRank", &["edges", "propertyName", "times"])? {
        match option {
            (0, Some(value)) => edges = Edges::new(site, value)?,
            (1, Some(value)) => name = site.name(value)?,
            (_, Some(value)) => rounds = site.integer(value)?,
            _ => return Err(site.misused()),
        }
    }
    annotating(name, move |run| {
        let (vertices, pairs) = whole_graph(run, &edges)?;
        let count = vertices.len() as f64;
        let (mut degrees, mut ranks) = (vec![0.0; vertices.len()], vec![1.0 / count; vertices.len()]);
        pairs.iter().for_each(|&(from, _)| degrees[from as usize] += 1.0);
        for _ in 0..rounds {
            run.meter.tick(pairs.len() + vertices.len())?;
            let stranded: f64 =
                ranks.iter().zip(&degrees).filter(|(_, degree)| **degree == 0.0).map(|(rank, _)| rank).sum();
            let mut next = vec![(1.0 - damping + damping * stranded) / count; vertices.len()];
            pairs
                .iter()
                .for_each(|&(from, to)| next[to as usize] += damping * ranks[from as usize] / degrees[from as usize]);
            if std::mem::replace(&mut ranks, next).iter().zip(&ranks).map(|(old, new)| (old - new).abs()).sum::<f64>()
                < CLOSE_ENOUGH
            {
                break;
            }
        }
        Ok(vertices.into_iter().zip(ranks.into_iter().map(Value::double)).collect())
    })
}
