//! A cluster as one node sees it, and the part of its keys that one answer stands for.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};
use roaring::RoaringBitmap;
use rx_base::Error;
use serde::{Deserialize, Serialize};

use crate::layout::{Slot, slot};

pub type Slots = RoaringBitmap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Primary {
    pub id: BString,
    pub address: String,
    pub slots: Slots,
    pub is_failing: bool,
}

/// What CLUSTER NODES says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    pub me: BString,
    /// This node, or the one that it replicates.
    pub my_primary: BString,
    /// By id. Some may have no slots.
    pub primaries: Vec<Primary>,
    /// The slots that MIGRATE is taking from here, each with the node that gets it.
    pub migrating: Vec<(Slot, BString)>,
    pub importing: Vec<Slot>,
}

impl Topology {
    pub fn parse(nodes: &[u8]) -> Self {
        let mut topology = Self::default();
        for line in nodes.to_str_lossy().lines() {
            let fields: Vec<&str> = line.split(' ').collect();
            let [id, address, flags, primary, _, _, _, _, slots @ ..] = &fields[..] else { continue };
            let has = |flag: &str| flags.split(',').any(|known| known == flag);
            if has("myself") {
                topology.me = (*id).into();
                topology.my_primary = if has("slave") { *primary } else { *id }.into();
            }
            if has("master") && !has("handshake") {
                let address = address.split('@').next().unwrap_or_default().into();
                let mut slots = slots.iter().filter_map(|entry| topology.read_slots(entry)).fold(
                    Slots::new(),
                    |mut slots, range| {
                        slots.insert_range(range);
                        slots
                    },
                );
                slots.optimize();
                let is_failing = has("fail") || has("fail?");
                topology.primaries.push(Primary { id: (*id).into(), address, slots, is_failing });
            }
        }
        topology.primaries.sort_by(|a, b| a.id.cmp(&b.id));
        topology
    }

    /// Gives a range of slots, or notes one that moves.
    fn read_slots(&mut self, entry: &str) -> Option<std::ops::RangeInclusive<u32>> {
        let Some(moving) = entry.strip_prefix('[') else {
            let (first, last) = entry.split_once('-').unwrap_or((entry, entry));
            return Some(first.parse().ok()?..=last.parse().ok()?);
        };
        match moving.trim_end_matches(']').split_once("->-") {
            Some((slot, target)) => self.migrating.push((slot.parse().ok()?, target.into())),
            None => self.importing.push(moving.split_once("-<-")?.0.parse().ok()?),
        }
        None
    }

    pub fn is_primary(&self) -> bool {
        self.me == self.my_primary
    }

    pub fn primary(&self, id: &[u8]) -> Option<&Primary> {
        self.primaries.iter().find(|primary| primary.id == id)
    }

    /// The primaries that have slots.
    pub fn shards(&self) -> impl Iterator<Item = &Primary> {
        self.primaries.iter().filter(|primary| !primary.slots.is_empty())
    }

    /// The slots of which this node's shard has every key.
    pub fn whole_slots(&self) -> Slots {
        let mut slots = self.primary(&self.my_primary).map(|primary| primary.slots.clone()).unwrap_or_default();
        self.migrating.iter().for_each(|(slot, _)| _ = slots.remove(*slot));
        slots
    }

    pub fn is_moving(&self, slot: Slot) -> bool {
        self.importing.contains(&slot) || self.target_of(slot).is_some()
    }

    /// The node to which MIGRATE is taking the slot from here.
    pub fn target_of(&self, slot: Slot) -> Option<&BString> {
        self.migrating.iter().find(|(moving, _)| *moving == slot).map(|(_, target)| target)
    }
}

/// What rx_indexer tells the other modules about this node's place in the cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub topology: Topology,
    pub is_down: bool,
    /// The slots that this node decides alone: it is their primary, they are not moving, and the views have their keys.
    pub settled: Slots,
    /// The slot in which the shard keeps its definitions and rule sets.
    pub home: Option<Slot>,
    /// Equal on the shards that have the same definitions. None while this one has some left to write.
    pub definitions: Option<u64>,
    /// The database, name and text of each index that the shards have agreed on. This one may not have it yet.
    pub indexes: Vec<(u32, BString, BString)>,
    /// Whether the node has just joined, and has not heard of the definitions yet.
    pub is_uninformed: bool,
}

/// The keys that one shard answers for. The shares of one query never overlap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub slots: Slots,
    /// The keys of a moving slot that the shard it leaves has answered for.
    pub except: BTreeSet<BString>,
}

impl Share {
    pub fn contains(&self, key: &[u8]) -> bool {
        self.slots.contains(slot(key)) && !self.except.contains(key.as_bstr())
    }
}

/// The refusal of `what`, which would take more than one shard to decide.
pub fn cross_slot(what: &str) -> Error {
    Error::Server(format!(
        "CROSSSLOT {what} in more than one slot, which no shard can decide alone: give the keys one hash tag, as in {{shop}}user:1"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_roles_the_slots_and_the_moves() {
        let topology = Topology::parse(
            b"b 127.0.0.1:2@12,,tls-port=0 master,fail? - 0 1 2 disconnected 10-16383\n\
              a 127.0.0.1:1@11 myself,master - 0 0 1 connected 0-3 7 [7->-b] [12-<-b]\n\
              c 127.0.0.1:3@13 slave a 0 1 1 connected\n\
              d 127.0.0.1:4@14 master - 0 1 0 connected\n",
        );
        assert_eq!(topology.whole_slots(), (0..=3).collect());
        assert!(topology.is_primary() && topology.is_moving(7) && topology.is_moving(12) && !topology.is_moving(3));
        let shards: Vec<_> =
            topology.shards().map(|shard| (&shard.address[..], shard.slots.len(), shard.is_failing)).collect();
        assert_eq!(shards, [("127.0.0.1:1", 5, false), ("127.0.0.1:2", 16374, true)]);
    }
}
