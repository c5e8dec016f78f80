//! What a command answers for when it runs on a shard for a lead.

use std::cell::Cell;

use bstr::BString;
use rx_base::{Error, Result};
use rx_host::User;
use rx_model::cluster::{Membership, Share, cross_slot};
use rx_model::layout::Slot;

/// What a task knows of the lead's request.
pub(crate) struct Part {
    /// Its access is cut down to the shard's share of the keys.
    pub user: User,
    pub input: BString,
    /// Whether the share holds only some keys of a slot. That is true of one moment, so the command cannot wait.
    pub is_halved: bool,
    /// The one slot that the command has confined itself to.
    pub claimed: Cell<Option<Slot>>,
}

impl Part {
    pub fn claim(&self, slot: Slot) -> Result<()> {
        if *self.claimed.get().get_or_insert(slot) != slot {
            return Err(cross_slot("this touches keys"));
        }
        self.claimed.set(Some(slot));
        Ok(())
    }

    /// Fails if the shard no longer has what it set out to answer for.
    pub fn check(&self, Membership { settled, .. }: &Membership, has_waited: bool) -> Result<()> {
        let has_share = |share: &Share| !has_waited || (!self.is_halved && share.slots.is_subset(settled));
        let is_kept = self.user.access.share.as_deref().is_none_or(has_share)
            && self.claimed.get().is_none_or(|slot| settled.contains(slot));
        if is_kept { Ok(()) } else { Err(Error::Unsettled) }
    }
}
