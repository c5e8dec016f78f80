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
mod part;

pub use bus::tell;
pub(crate) use bus::{connect, flush};
pub use lead::{Lead, Slotwise};
use rx_base::{Error, Result};
use rx_host::{Host, Reply, Signature};

use crate::executor::{self, Handler, Running};

/// Starts the lead of a command. It is written `|lead| Box::pin(an_async_fn(lead))`.
type Leading = for<'a> fn(Lead<'a>) -> Running<'a>;

/// Where a command runs in a cluster.
#[derive(Clone, Copy)]
pub enum Spread {
    /// On the node that gets it.
    Here,
    /// The same, and also in MULTI or a script. It touches no other slot than that of its key.
    InPlace,
    /// On the shard that has the slot which its handler [claims](crate::Task::claim), or on any if it claims none.
    OneSlot,
    /// The same, and it replies once every shard has the definition that it wrote.
    Defining,
    /// As this function asks, which makes one reply of the parts.
    Led(Leading),
}

/// A command, as the nodes of a cluster know it.
pub(crate) struct Route {
    /// Its place in the module's table, by which a request names it.
    pub index: usize,
    pub signature: Signature,
    pub spread: Spread,
    pub run: Handler,
}

impl Route {
    /// Runs a command that a client has sent.
    pub fn dispatch(&'static self, host: &Host, arguments: &[&[u8]]) -> Result<Reply> {
        if !matches!(self.spread, Spread::InPlace) && !host.can_block() {
            let name = self.signature.name();
            return Err(Error::invalid(format!("in a cluster, {name} cannot run in MULTI or a script")));
        }
        let leading: Leading = match self.spread {
            Spread::Here | Spread::InPlace => return executor::run(host, &self.signature, arguments, self.run),
            Spread::OneSlot => |lead| Box::pin(async move { lead.one_slot(&()).await }),
            Spread::Defining => |lead| Box::pin(lead.define(&())),
            Spread::Led(leading) => leading,
        };
        executor::run(host, &self.signature, arguments, move |task, args| {
            Box::pin(lead::run(task, self.index, args, leading))
        })
    }
}
