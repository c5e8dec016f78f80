//! Scans in a cluster. A `g.` traversal keeps to one slot, so before it scans, the node that leads the query finds out
//! in which slot the scan would find anything.

use bstr::BString;
use rx_base::{Error, Result};
use rx_model::cluster::cross_slot;
use rx_model::protocol;
use serde::{Deserialize, Serialize};

use super::Run;

/// What a shard cannot go on without, and has to ask the lead for.
#[derive(Serialize, Deserialize)]
pub enum Need {
    Set(u32),
    Slot(Scan),
}

impl From<Need> for Error {
    fn from(need: Need) -> Self {
        Self::Needs(protocol::encode(&need))
    }
}

/// One of the scans of a query.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Scan {
    /// `probe` and `filters` are places in the program's lists.
    Vertices {
        probe: Option<usize>,
        filters: Option<usize>,
    },
    Edges {
        filters: Option<usize>,
    },
    EdgesNamed(BString),
}

impl Scan {
    pub const ALL_VERTICES: Self = Self::Vertices { probe: None, filters: None };
}

impl Run<'_> {
    /// Comes before every scan, and in a cluster confines the run to the slot in which it finds anything.
    pub fn locate(&self, scan: impl FnOnce() -> Scan) -> Result<()> {
        if !self.graph.is_cluster() {
            return Ok(());
        }
        let Some(located) = self.located.filter(|_| self.graph.is_confined.get()) else {
            return Err(cross_slot("a scan of all vertices or edges would look at keys"));
        };
        let scan = scan();
        match located.iter().find(|(known, _)| *known == scan) {
            Some((_, slot)) => slot.iter().try_for_each(|&slot| self.graph.confine(slot)),
            None => Err(Need::Slot(scan).into()),
        }
    }
}
