//! This node's place in a cluster, as the feed has last published it.

use std::borrow::Cow;
use std::sync::Arc;

use rx_base::{Error, Result};
use rx_host::{Host, Locked, is_cluster};
use rx_model::cluster::Membership;
use rx_model::layout::{self, Slot};

static MEMBERSHIP: Locked<Arc<Membership>> = Locked::new();

/// What a [`Host`] knows of its cluster.
pub trait ClusterExt {
    /// The nodes, and the slots of this one. Outside a cluster it is empty.
    fn membership(&self) -> Arc<Membership>;

    fn set_membership(&self, membership: Membership) -> Result<()>;

    /// Whether this server alone decides about the key and its companions.
    fn is_settled(&self, key: &[u8]) -> bool {
        !is_cluster() || self.require_settled(layout::slot(key)).is_ok()
    }

    /// Fails unless this shard has the whole slot, and none of it is on the move.
    fn require_settled(&self, slot: Slot) -> Result<()> {
        if self.membership().settled.contains(slot) { Ok(()) } else { Err(Error::Unsettled) }
    }
}

impl ClusterExt for Host {
    fn membership(&self) -> Arc<Membership> {
        MEMBERSHIP.read(self).map(|membership| membership.clone()).unwrap_or_default()
    }

    fn set_membership(&self, membership: Membership) -> Result<()> {
        self.hold_writes(is_cluster() && membership.is_down);
        MEMBERSHIP.write(self).map(|mut known| *known = Arc::new(membership))
    }
}

/// The name under which a node has a key. Definitions and rule sets lie in the shard's home slot, and a shard without
/// one has none.
pub(crate) fn placed<'k>(host: &Host, key: &'k [u8]) -> Option<Cow<'k, [u8]>> {
    if layout::is_per_shard(key) {
        host.membership().home.map(|home| layout::at_home(key, home).into())
    } else {
        Some(key.into())
    }
}
