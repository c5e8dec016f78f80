//! What plain commands do to 2i entries and to the keys that an index lists.

use bstr::BString;
use rx_base::Result;
use rx_host::Host;
use rx_model::layout;
use rx_module::ClusterExt;
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use super::entries;

/// A write that follows from a plain command.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// The key's entries end.
    Gone(BString),
    Renamed(BString, BString),
    /// The key leaves the indexes that list it.
    Expired(BString),
}

impl Job {
    pub fn key(&self) -> &[u8] {
        let (Self::Gone(key) | Self::Renamed(key, _) | Self::Expired(key)) = self;
        key
    }

    /// Whether the key's slot is on its way to or from this shard.
    pub fn must_wait(&self, host: &Host) -> bool {
        let (topology, slot) = (&host.membership().topology, || layout::slot(self.key()));
        !host.is_settled(self.key()) && (topology.is_moving(slot()) || topology.whole_slots().contains(slot()))
    }

    pub fn run(self, host: &Host, catalog: &mut Catalog) -> Result<()> {
        match self {
            Self::Gone(key) => entries::end(host, &key),
            Self::Renamed(from, to) => entries::carry(host, &from, &to),
            Self::Expired(key) if host.open(&key).is_some() => Ok(()),
            Self::Expired(key) => {
                let keys = std::slice::from_ref(&key);
                catalog
                    .indexes
                    .values_mut()
                    .filter(|index| index.members.contains(&key))
                    .try_for_each(|index| index.remove(host, keys))
            }
        }
    }
}
