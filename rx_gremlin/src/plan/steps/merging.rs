//! Lets a hop leave a vertex once for all traversers on it. It holds few at first, so that a limit still ends early.

use foldhash::HashMap;
use rx_base::Result;

use crate::graph::adjacency::NodeId;
use crate::run::Run;
use crate::run::batch::{Item, Kind};
use crate::run::crowd::{Crowd, add_bulk};
use crate::run::pipeline::{Built, Flow, Next, Takes, batched, stateful};
use crate::run::traverser::Traverser;
use crate::run::value::Value;

const FIRST_HELD: usize = 256;

/// Items, one for each node.
#[derive(Default)]
pub struct Merged {
    items: Vec<Item>,
    places: HashMap<NodeId, u32>,
}

impl Merged {
    #[inline]
    pub fn add(&mut self, run: &Run, items: &[Item]) -> Result<()> {
        self.places.reserve(if self.places.is_empty() { 4 * items.len() } else { 0 });
        items.iter().try_for_each(|item| {
            let place = *self.places.entry(item.node).or_insert(self.items.len() as u32);
            match self.items.get_mut(place as usize) {
                Some(known) => add_bulk(&mut known.bulk, item.bulk),
                None => run.meter.push(&mut self.items, *item),
            }
        })
    }

    pub fn take(&mut self) -> Vec<Item> {
        self.places.clear();
        std::mem::take(&mut self.items)
    }
}

#[derive(Default)]
struct Held {
    /// The traversers that are nothing but a vertex.
    vertices: Merged,
    others: Crowd,
    rounds: u32,
}

/// Whether the traverser, and any that moves on from it, could be told from an equal one.
fn must_stay_apart(run: &Run, traverser: &Traverser) -> bool {
    let setup = &run.program.setup;
    traverser.trail.is_some() || setup.tracks_paths || setup.sack.is_some() || setup.forbids_bulk
}

impl Held {
    fn release_if_full(&mut self, run: &Run, next: &mut Next) -> Result<Flow> {
        if self.vertices.items.len() + self.others.len() < FIRST_HELD << (4 * self.rounds).min(12) {
            return Ok(Flow::More);
        }
        self.rounds += 1;
        self.release(run, next)
    }

    fn release(&mut self, run: &Run, next: &mut Next) -> Result<Flow> {
        match next.push_items(run, &Traverser::default(), Kind::Vertices, &self.vertices.take())? {
            Flow::More => next.push_all(run, self.others.take()),
            Flow::Stop => Ok((self.others = Crowd::default(), Flow::Stop).1),
        }
    }
}

pub fn build() -> Built {
    let step = stateful(
        |run, held: &mut Held, traverser, next| {
            match traverser {
                _ if must_stay_apart(run, &traverser) => return next.push(run, traverser),
                Traverser { value: Value::Vertex(node), bulk, carried: None, .. } => {
                    held.vertices.add(run, &[Item::at(node, bulk)])?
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
        held.vertices.add(run, batch.items)?;
        held.release_if_full(run, next).map(Some)
    })
}
