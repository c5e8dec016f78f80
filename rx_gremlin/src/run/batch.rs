//! Traversers that differ only in their elements, as a list of integers.
//!
//! Scans and hops make batches, and the steps that can take one work on it in a tight loop. Any other step gets its
//! traversers one by one. Their order is the same either way.

use rx_base::Result;
use rx_base::bits::ones;

use super::Run;
use super::pipeline::{Flow, Next};
use super::properties::{Noted, Reading};
use super::traverser::Traverser;
use super::value::Value;
use crate::graph::adjacency::{Link, NodeId, Side};
use crate::graph::notes::Cell;

/// The most items of a batch. The first batches of a step are smaller, so that a limit still ends the work early.
pub const LARGEST: usize = 160;
const SMALLEST: usize = 96;

#[derive(Clone, Copy, PartialEq)]
pub struct Item {
    pub node: NodeId,
    /// What [`Traverser::via`] is, or [`Self::NONE`].
    pub via: NodeId,
    /// On an edge, the vertex at the end that it was not reached from, or [`Self::NONE`].
    pub far: NodeId,
    /// Which end that is, if it is known.
    pub far_side: Option<Side>,
    pub bulk: u64,
}

impl Item {
    pub const NONE: NodeId = NodeId::MAX;

    pub fn at(node: NodeId, bulk: u64) -> Self {
        Self { node, via: Self::NONE, far: Self::NONE, far_side: None, bulk }
    }

    /// For a traverser on an element.
    pub fn of(traverser: &Traverser) -> Self {
        Self {
            via: traverser.via.unwrap_or(Self::NONE),
            ..Self::at(traverser.value.node().unwrap_or_default(), traverser.bulk)
        }
    }

    /// At the other end of the link.
    #[inline]
    pub fn across(link: &Link, bulk: u64) -> Self {
        Self { node: link.other, via: link.edge, far: Self::NONE, far_side: None, bulk }
    }
}

/// A bit for each item of a batch.
#[derive(Default)]
pub struct Passing([u64; LARGEST.div_ceil(64)]);

impl Passing {
    /// The bit must have been clear.
    #[inline]
    pub fn set(&mut self, at: usize, passes: bool) {
        self.0[at / 64] |= u64::from(passes) << (at % 64);
    }

    #[inline]
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(at, &word)| ones(word).map(move |bit| 64 * at + bit as usize))
    }

    /// Gives the number of the items that pass.
    #[inline]
    pub fn move_to_front<T: Copy>(&self, items: &mut [T]) -> usize {
        if self.0.iter().map(|word| word.count_ones() as usize).sum::<usize>() == items.len() {
            return items.len();
        }
        self.places().fold(0, |kept, at| {
            items[kept] = items[at];
            kept + 1
        })
    }
}

/// What the items of a batch stand for.
#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Vertices,
    Edges,
    /// The values that their elements have in a column, all of which are kept there.
    Values(Noted<'a>),
}

pub struct Batch<'a> {
    /// The traverser that they have all moved on from.
    pub parent: &'a Traverser,
    pub kind: Kind<'a>,
    /// At most [`LARGEST`]. A step may change them.
    pub items: &'a mut Vec<Item>,
}

impl<'a> Batch<'a> {
    /// The same items as another kind, to be passed on.
    pub fn turned<'b>(&'b mut self, kind: Kind<'b>) -> Batch<'b> {
        Batch { parent: self.parent, kind, items: self.items }
    }

    pub fn has_elements(&self) -> bool {
        !matches!(self.kind, Kind::Values(_))
    }

    pub fn value(&self, run: &Run, item: &Item) -> Result<Value> {
        Ok(match self.kind {
            Kind::Vertices => Value::Vertex(item.node),
            Kind::Edges => Value::Edge(item.node),
            Kind::Values(noted) => run.graph.value_in(noted, run.graph.cell(noted, item.node)?)?.unwrap_or_default(),
        })
    }

    #[inline]
    pub fn traverser(&self, run: &Run, item: &Item) -> Result<Traverser> {
        let via = Some(item.via).filter(|via| *via != Item::NONE && self.has_elements());
        Ok(Traverser { bulk: item.bulk, via, ..run.split(self.parent, self.value(run, item)?) })
    }

    /// The column for what is read of each element. Without a `reading` it is that of the values themselves.
    pub fn column<'r>(&self, run: &Run, reading: Option<Reading<'r>>) -> Option<Noted<'r>>
    where
        'a: 'r,
    {
        match (self.kind, reading) {
            (Kind::Values(noted), None) => Some(noted),
            (Kind::Vertices | Kind::Edges, Some(reading)) => run.graph.noted(reading),
            _ => None,
        }
    }

    /// One for each item.
    #[inline]
    pub fn cells(&self, run: &Run, noted: Noted) -> Result<Vec<Cell>> {
        let mut cells = Vec::with_capacity(self.items.len().next_multiple_of(32));
        run.graph.cells(noted, self.items.iter().map(|item| item.node), &mut cells).map(|()| cells)
    }

    #[inline]
    pub fn keep(&mut self, passing: &Passing) {
        let kept = passing.move_to_front(self.items);
        self.items.truncate(kept);
    }

    /// Keeps the items that pass. `test` also gets the place that each had. No branch depends on the outcome.
    #[inline]
    pub fn retain(&mut self, mut test: impl FnMut(&Self, usize, &Item) -> Result<bool>) -> Result<()> {
        let mut passing = Passing::default();
        for (at, item) in self.items.iter().enumerate() {
            passing.set(at, test(self, at, item)?);
        }
        self.keep(&passing);
        Ok(())
    }
}

/// Gathers items, and passes them on whenever there are enough.
pub struct Gatherer<'a> {
    parent: &'a Traverser,
    kind: Kind<'a>,
    items: Vec<Item>,
    enough: usize,
}

impl<'a> Gatherer<'a> {
    pub fn new(parent: &'a Traverser, kind: Kind<'a>) -> Self {
        Self { parent, kind, items: Vec::with_capacity(LARGEST), enough: SMALLEST }
    }

    #[inline]
    pub fn add(&mut self, run: &Run, next: &mut Next, item: Item) -> Result<Flow> {
        self.items.push(item);
        if self.items.len() == self.enough { self.flush(run, next) } else { Ok(Flow::More) }
    }

    #[inline]
    pub fn extend<T>(&mut self, run: &Run, next: &mut Next, mut all: &[T], item: impl Fn(&T) -> Item) -> Result<Flow> {
        while !all.is_empty() {
            let some = all.split_off(..all.len().min(self.enough - self.items.len())).unwrap_or_default();
            self.items.extend(some.iter().map(&item));
            if self.items.len() == self.enough && self.flush(run, next)? == Flow::Stop {
                return Ok(Flow::Stop);
            }
        }
        Ok(Flow::More)
    }

    pub fn flush(&mut self, run: &Run, next: &mut Next) -> Result<Flow> {
        let flow = next.push_batch(run, Batch { parent: self.parent, kind: self.kind, items: &mut self.items });
        self.items.clear();
        self.enough = LARGEST;
        flow
    }

    /// Passes on the last items, unless `flow` says that they are not wanted.
    pub fn finish(mut self, run: &Run, next: &mut Next, flow: Flow) -> Result<Flow> {
        if flow == Flow::Stop { Ok(flow) } else { self.flush(run, next) }
    }
}
