//! The messages between one module's copies on the nodes of a cluster. The bus neither confirms nor repeats them.

use std::ffi::c_char;
use std::time::{Duration, Instant};

use bstr::BString;
use redis_module::raw::{self, RedisModuleCtx};
use rx_model::cluster::{Share, Slots};
use rx_model::protocol::{self, VERSION, VIEWS};
use rx_model::stored::layout::Slot;
use rx_base::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{lead, part};
use crate::guard::guard_event;
use crate::module::module;
use crate::string::{self, one_line};
use crate::{Host, Locked, Reply, Watch, api};

/// The server tells modules apart only if their names have nine letters, so each has a type of message to itself. The
/// version is part of it, so that a node of another release does not answer.
fn message_type() -> u8 {
    let place = VIEWS.iter().position(|view| view.module == crate::module::name()).unwrap_or(VIEWS.len());
    (128 + VERSION as usize % 16 * 8 + place) as u8
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Ask(u64, Request),
    /// The request is still being worked on.
    Working(u64),
    Answer(u64, Result<Outcome>),
    Note(BString),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Request {
    /// Its place in the module's table.
    pub command: usize,
    pub arguments: Vec<BString>,
    pub db: u32,
    /// The caller's ACL rules, if any restrict it.
    pub rules: Option<BString>,
    pub reach: Reach,
    /// What the lead has to tell the handler.
    pub input: BString,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Reach {
    /// Those of these slots that the shard has whole, and if it may `halve`, its keys of those that it is giving away.
    Slots {
        slots: Slots,
        halve: bool,
    },
    /// The other half of such a slot.
    Rest(Share),
    OneSlot,
    Shard,
    /// The same for what needs no definitions.
    Node,
    /// No handler runs. The shard replies with its definitions' digest, if `settled` only once it has worked them off.
    Definitions {
        settled: bool,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// None if the shard has done nothing, and can be asked again.
    pub reply: Option<Reply>,
    /// The slots that the reply does not cover, or the one that the handler claimed in vain.
    pub left: Slots,
    /// The halved slots, each with the node that has the rest and the keys that are covered.
    pub halves: Vec<(Slot, BString, Vec<BString>)>,
    /// The slots that it has some keys of and does not own yet.
    pub importing: Slots,
    pub definitions: Option<u64>,
    pub has_written: bool,
}

/// Answers for nodes to which the bus has no link at the moment.
static UNSENT: Locked<Vec<(BString, Vec<u8>, Instant)>> = Locked::new();

pub(super) fn register(host: &Host) {
    // SAFETY: the context is that of the load.
    unsafe { api!(RedisModule_RegisterClusterMessageReceiver)(host.context, message_type(), Some(received)) };
    host.watch(Watch::Loop);
}

fn transmit(host: &Host, node: &[u8], bytes: &[u8]) -> bool {
    let (node, length) = (one_line(&String::from_utf8_lossy(node)), u32::try_from(bytes.len()));
    // SAFETY: the server reads a whole id, and copies the message.
    length.is_ok_and(|length| {
        node.as_bytes().len() == raw::REDISMODULE_NODE_ID_LEN as usize
            && unsafe {
                api!(RedisModule_SendClusterMessage)(
                    host.context,
                    node.as_ptr(),
                    message_type(),
                    bytes.as_ptr().cast(),
                    length,
                )
            } == 0
    })
}

/// Says whether the message is on its way.
pub(super) fn send(host: &Host, node: &[u8], message: &Message) -> bool {
    transmit(host, node, &protocol::encode(message))
}

/// Sends to another node or to this one.
pub(super) fn post(host: &Host, node: &[u8], message: Message) -> Result<bool> {
    if host.membership().topology.me != node {
        return Ok(send(host, node, &message));
    }
    deliver(host, node, message).map(|()| true)
}

pub(super) fn answer(host: &Host, node: &[u8], number: u64, outcome: Result<Outcome>) -> Result<()> {
    let message = Message::Answer(number, outcome);
    if host.membership().topology.me == node {
        return deliver(host, node, message);
    }
    let bytes = protocol::encode(&message);
    if !transmit(host, node, &bytes) {
        UNSENT.write(host)?.push((node.into(), bytes, Instant::now()));
    }
    Ok(())
}

pub(super) fn flush(host: &Host) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(2);
    UNSENT.write(host)?.retain(|(node, bytes, since)| !transmit(host, node, bytes) && since.elapsed() < PATIENCE);
    Ok(())
}

fn deliver(host: &Host, sender: &[u8], message: Message) -> Result<()> {
    match message {
        Message::Ask(number, request) => part::accept(host, sender, number, request),
        Message::Working(number) => lead::hear(host, number, None),
        Message::Answer(number, outcome) => lead::hear(host, number, Some(outcome)),
        Message::Note(note) => module().on_note.map_or(Ok(()), |handle| handle(host, sender, &note)),
    }
}

unsafe extern "C" fn received(
    context: *mut RedisModuleCtx,
    sender: *const c_char,
    _: u8,
    bytes: *const u8,
    length: u32,
) {
    guard_event(|| {
        // SAFETY: the server passes a context, a whole id and that many bytes.
        let (host, sender, bytes) = unsafe {
            let sender = string::slice(sender.cast(), &(raw::REDISMODULE_NODE_ID_LEN as usize));
            (Host::new(context), sender, string::slice(bytes, &(length as usize)))
        };
        let message = protocol::decode(bytes).map_err(|error| Error::invalid(format!("from the cluster bus: {error}")));
        deliver(&host, sender, message?)
    });
}
