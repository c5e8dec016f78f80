//! Traversers in bulk.

use std::rc::Rc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use indexmap::map::Entry;
use rx_base::{Error, Result};

use super::Run;
use super::traverser::Traverser;
use super::value::Value;

pub fn add_bulk(sum: &mut u64, bulk: u64) -> Result<()> {
    *sum = sum.saturating_add(bulk);
    if *sum > i64::MAX as u64 {
        Err(Error::invalid("the number of traversers is over the limit of 2^63"))
    } else {
        Ok(())
    }
}

/// Traversers, of which those that no step can tell apart are kept as one with a bulk.
#[derive(Default)]
pub struct Crowd {
    /// By value, by the address of the path, and by a serial number for those that may not merge.
    merged: IndexMap<(Value, usize, usize), Traverser, RandomState>,
}

impl Crowd {
    pub(crate) fn len(&self) -> usize {
        self.merged.len()
    }

    pub fn add(&mut self, run: &Run, traverser: Traverser) -> Result<()> {
        let setup = &run.program.setup;
        if self.merged.len() == self.merged.capacity() {
            run.meter.hold(self.merged.len() * 128)?;
        }
        let trail = traverser.trail.as_ref().map_or(0, |trail| Rc::as_ptr(trail).addr());
        let is_apart = (setup.sack.is_some() && setup.sack_merger.is_none())
            || matches!(traverser.value, Value::Edge(_) | Value::Property(_));
        let serial = self.merged.len() + 1;
        match self.merged.entry((traverser.value.clone(), trail, if is_apart { serial } else { 0 })) {
            Entry::Vacant(place) => drop(place.insert(traverser)),
            Entry::Occupied(known) if known.get().loops() != traverser.loops() => {
                drop(self.merged.insert((Value::Null, 0, serial), traverser))
            }
            Entry::Occupied(known) => {
                let known = known.into_mut();
                if let Some(merger) = setup.sack_merger {
                    known.carried_mut().sack = merger.apply(known.sack(), traverser.sack(), run.meter)?;
                }
                if !setup.forbids_bulk {
                    add_bulk(&mut known.bulk, traverser.bulk)?;
                }
            }
        }
        Ok(())
    }

    pub fn of(run: &Run, traversers: Vec<Traverser>) -> Result<Vec<Traverser>> {
        let mut crowd = Self::default();
        traversers.into_iter().try_for_each(|traverser| crowd.add(run, traverser))?;
        Ok(crowd.take().collect())
    }

    pub fn take(&mut self) -> impl Iterator<Item = Traverser> + use<> {
        std::mem::take(&mut self.merged).into_values()
    }
}
