//! A value on its way through a traversal, with as much of its history as some step will ask for.

use std::rc::Rc;

use smallvec::SmallVec;

use super::value::{Path, Text, Value};
use crate::graph::adjacency::NodeId;

#[derive(Clone, Default)]
pub struct Traverser {
    pub value: Value,
    /// How many equal traversers this one stands for.
    pub bulk: u64,
    /// On an edge, the node that it was reached from. After a hop, the edge that was crossed.
    pub via: Option<NodeId>,
    /// None in the traverser that sets a traversal going, and wherever no step reads paths or labels.
    pub trail: Option<Rc<Trail>>,
    pub carried: Option<Rc<Carried>>,
}

/// What only sacks and loops need.
#[derive(Clone, Default)]
pub struct Carried {
    pub sack: Value,
    /// The name and the count of each `repeat` that the traverser is in, the innermost last.
    pub loops: SmallVec<[(Option<Text>, u64); 1]>,
    /// Whether this traverser only sets the traversal going, and is no value itself.
    pub is_start: bool,
}

/// The last object of a path. Traversers share what came before it.
pub struct Trail {
    pub value: Value,
    pub labels: Vec<Text>,
    pub before: Option<Rc<Trail>>,
}

impl Drop for Trail {
    /// A path can be longer than the stack is deep.
    fn drop(&mut self) {
        let mut before = self.before.take();
        while let Some(mut trail) = before.and_then(Rc::into_inner) {
            before = trail.before.take();
        }
    }
}

impl Traverser {
    pub fn single(&self) -> Self {
        Self { bulk: 1, ..self.clone() }
    }

    pub fn times(self, factor: u64) -> rx_base::Result<Self> {
        let mut bulk = 0;
        super::crowd::add_bulk(&mut bulk, self.bulk.saturating_mul(factor)).map(|()| Self { bulk, ..self })
    }

    /// The path, from its end to its start.
    pub fn history(&self) -> impl Iterator<Item = &Trail> {
        std::iter::successors(self.trail.as_deref(), |trail| trail.before.as_deref())
    }

    pub fn path(&self) -> Path {
        let (mut objects, mut labels): (Vec<_>, Vec<_>) =
            self.history().map(|trail| (trail.value.clone(), trail.labels.clone())).unzip();
        objects.reverse();
        labels.reverse();
        Path { objects, labels }
    }

    /// The objects with this label, the latest first.
    pub fn labelled<'a>(&'a self, label: &'a [u8]) -> impl Iterator<Item = &'a Value> {
        self.history().filter(move |trail| trail.labels.iter().any(|known| **known == *label)).map(|trail| &trail.value)
    }

    /// Whether both are on vertices or both on edges, and share all that they remember.
    pub fn is_alike(&self, other: &Self) -> bool {
        matches!((&self.value, &other.value), (Value::Vertex(_), Value::Vertex(_)) | (Value::Edge(_), Value::Edge(_)))
            && self.trail.as_ref().map(Rc::as_ptr) == other.trail.as_ref().map(Rc::as_ptr)
            && self.carried.as_ref().map(Rc::as_ptr) == other.carried.as_ref().map(Rc::as_ptr)
    }

    pub fn is_start(&self) -> bool {
        self.carried.as_ref().is_some_and(|carried| carried.is_start)
    }

    pub fn carried_mut(&mut self) -> &mut Carried {
        Rc::make_mut(self.carried.get_or_insert_default())
    }

    pub fn sack(&self) -> Value {
        self.carried.as_ref().map(|carried| carried.sack.clone()).unwrap_or_default()
    }

    pub fn loops(&self) -> &[(Option<Text>, u64)] {
        self.carried.as_ref().map_or(&[], |carried| &carried.loops)
    }
}
