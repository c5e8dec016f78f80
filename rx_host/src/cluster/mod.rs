//! Commands in a cluster.
//!
//! The node that gets a command leads it ([`lead`]): it sends requests over the cluster bus ([`bus`]), also to itself,
//! and each shard runs the command's ordinary handler for its part ([`part`]).
//!
//! The lead gives each slot to one shard at a time, and a shard answers only for the slots that it was given and has
//! whole. So no key counts twice or not at all, however stale either one's picture of the cluster is.
//!
//! Parts run between commands. Within a command that has a key, or a transaction that has one, newer servers look
//! for every key in that key's slot.

mod bus;
mod lead;
mod no_delay;
mod part;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use lead::{Lead, Leading, Slotwise};
pub use no_delay::hasten_bus;
pub(crate) use part::Part;
use redis_module::raw;
use rx_model::cluster::Membership;
use rx_model::stored::layout::{self, Slot};
use rx_base::{Error, Result};

use crate::{Args, Command, Host, Locked, Reply};

/// Where a command runs in a cluster.
#[derive(Clone, Copy)]
pub enum Spread {
    /// On the node that gets it.
    Here,
    /// The same, and also in MULTI or a script. It touches no other slot than that of its key.
    InPlace,
    /// On the shard that has the slot which its handler [claims](Host::claim), or on any if it claims none.
    OneSlot,
    /// The same, and it replies once every shard has the definition that it wrote.
    Defining,
    /// As this function asks, which makes one reply of the parts.
    Led(fn(Lead) -> Leading),
}

static IS_CLUSTER: AtomicBool = AtomicBool::new(false);
static MEMBERSHIP: Locked<Arc<Membership>> = Locked::new();

pub fn is_cluster() -> bool {
    IS_CLUSTER.load(Relaxed)
}

pub(crate) fn register(host: &Host) {
    if host.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER) {
        IS_CLUSTER.store(true, Relaxed);
        bus::register(host);
    }
}

/// Runs a command that a client has sent.
pub(crate) fn dispatch(host: &Host, index: usize, command: &Command, arguments: &[&[u8]]) -> Result<Reply> {
    let leading: fn(Lead) -> Leading = match command.spread {
        Spread::InPlace => return (command.run)(host, Args::new(arguments)),
        _ if !host.can_block() => {
            return Err(Error::invalid(format!("in a cluster, {} cannot run in MULTI or a script", command.name())));
        }
        Spread::Here => return (command.run)(host, Args::new(arguments)),
        Spread::OneSlot => |lead| Box::pin(async move { lead.one_slot(&()).await }),
        Spread::Defining => |lead| Box::pin(lead.define()),
        Spread::Led(leading) => leading,
    };
    Lead::run(host, index, arguments, leading)
}

/// The work of one turn of the event loop.
pub(crate) fn turn(host: &Host) -> Result<()> {
    part::advance(host)?;
    bus::flush(host)
}

impl Host {
    pub fn membership(&self) -> Arc<Membership> {
        MEMBERSHIP.read(self).map(|membership| membership.clone()).unwrap_or_default()
    }

    pub fn set_membership(&self, membership: Membership) -> Result<()> {
        MEMBERSHIP.write(self).map(|mut known| *known = Arc::new(membership))
    }

    /// Whether this server alone decides about the key and its companions.
    pub fn is_settled(&self, key: &[u8]) -> bool {
        !is_cluster() || self.membership().settled.contains(layout::slot(key))
    }

    /// Confines the running command to the key's slot. It must come before any write. If the slot is another
    /// shard's, the error takes the command there.
    pub fn claim(&self, key: &[u8]) -> Result<()> {
        if is_cluster() { self.claim_slot(layout::slot(key)) } else { Ok(()) }
    }

    pub fn claim_slot(&self, slot: Slot) -> Result<()> {
        self.part.iter().try_for_each(|part| part.claim(slot))?;
        if self.membership().settled.contains(slot) { Ok(()) } else { Err(Error::Unsettled) }
    }

    /// The name under which the server has a key. Definitions and rule sets lie in the shard's home slot, and a shard
    /// without one has none.
    pub(crate) fn placed<'k>(&self, key: &'k [u8]) -> Option<Cow<'k, [u8]>> {
        if is_cluster() && layout::is_per_shard(key) {
            self.membership().home.map(|home| layout::at_home(key, home).into())
        } else {
            Some(key.into())
        }
    }

    /// Sends a note to this module on another node. It may be lost.
    pub fn tell(&self, node: &[u8], note: Vec<u8>) {
        bus::send(self, node, &bus::Message::Note(note.into()));
    }
}
