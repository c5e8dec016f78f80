//! Lets a hop leave a vertex once for all traversers on it. It holds few at first, so that a limit still ends early.

use foldhash::HashMap;
use rx_base::Result;

use crate::graph::adjacency::NodeId;
use crate::run::Run;
use crate::run::batch::{Gatherer, Item, Kind};
use crate::run::crowd::{Crowd, add_bulk};
use crate::run::pipeline::{Built, Flow, Next, Takes, batched, each, stateful};
use crate::run::traverser::Traverser;
use crate::run::value::Value;

const FIRST_HELD: usize = 256;

#[derive(Default)]
struct Held {
    /// The traversers that are nothing but a vertex, and the place of each vertex among them.
    vertices: Vec<Item>,
    places: HashMap<NodeId, u32>,
    others: Crowd,
    rounds: u32,
}

/// Whether the traverser, and any that moves on from it, could be told from an equal one.
fn must_stay_apart(run: &Run, traverser: &Traverser) -> bool {
    let setup = &run.program.setup;
    traverser.trail.is_some() || setup.tracks_paths || setup.sack.is_some() || setup.forbids_bulk
}

impl Held {
    #[inline]
    fn add_vertex(&mut self, run: &Run, item: Item) -> Result<()> {
        let place = *self.places.entry(item.node).or_insert(self.vertices.len() as u32);
        match self.vertices.get_mut(place as usize) {
            Some(known) => add_bulk(&mut known.bulk, item.bulk),
            None => run.meter.push(&mut self.vertices, item),
        }
    }

    fn release_if_full(&mut self, run: &Run, next: &mut Next) -> Result<Flow> {
        if self.vertices.len() + self.others.len() < FIRST_HELD << (4 * self.rounds).min(12) {
            return Ok(Flow::More);
        }
        self.rounds += 1;
        self.release(run, next)
    }

    fn release(&mut self, run: &Run, next: &mut Next) -> Result<Flow> {
        let parent = Traverser::default();
        let mut gatherer = Gatherer::new(&parent, Kind::Vertices);
        let flow = gatherer.extend(run, next, &std::mem::take(&mut self.vertices), |item| *item)?;
        self.places.clear();
        let flow = gatherer.finish(run, next, flow)?;
        each(self.others.take().take_while(|_| flow == Flow::More), |other| next.push(run, other))
            .map(|last| if flow == Flow::Stop { flow } else { last })
    }
}

pub fn build() -> Built {
    let step = stateful(
        |run, held: &mut Held, traverser, next| {
            match traverser {
                _ if must_stay_apart(run, &traverser) => return next.push(run, traverser),
                Traverser { value: Value::Vertex(node), bulk, carried: None, .. } => {
                    held.add_vertex(run, Item::at(node, bulk))?
                }
                _ => held.others.add(run, traverser)?,
            }
            held.release_if_full(run, next)
        },
        |run, held, next| held.release(run, next),
    );
    batched(step, Takes::Batches, |run, held: &mut Held, batch, next| {
        if must_stay_apart(run, batch.parent) {
            return next.push_batch(run, batch.turned(batch.kind)).map(Some);
        } else if !matches!(batch.kind, Kind::Vertices) || !batch.parent.loops().is_empty() {
            return Ok(None);
        }
        held.places.reserve(2 * batch.items.len());
        batch.items.iter().try_for_each(|&item| held.add_vertex(run, item))?;
        held.release_if_full(run, next).map(Some)
    })
}
