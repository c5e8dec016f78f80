//! In a cluster: a query as one shard sees it.
//!
//! No edge leaves its slot, so a test of one key can be made where that key is. A `g.` traversal is confined to the
//! slot of the first key that it touches. Before it scans, the [lead](crate::lead) finds out where the scan would
//! find anything.

use std::rc::Rc;

use bstr::BString;
use rx_base::Result;
use rx_gremlin::graph::adjacency::NodeId;
use rx_gremlin::run::locate::{Need, Scan};
use rx_gremlin::run::pipeline::{Flow, each};
use rx_gremlin::run::program::Given;
use rx_gremlin::run::{KeySet, Run};
use rx_host::{Calling, Host, Reply};
use rx_model::cluster::cross_slot;
use rx_model::condition::Condition;
use rx_model::layout::{self, Slot};
use rx_model::score::Statistics;
use rx_model::search::{Answer, KeyList};
use serde::{Deserialize, Serialize};

use crate::rounds::Round;

/// What the lead asks of a shard, and what it has found out so far.
#[derive(Default, Serialize, Deserialize)]
pub struct Brief {
    pub want: Want,
    /// Whether a query that is one traversal stands for its keys.
    pub wants_keys: bool,
    /// The keys of the program's first given sets. Those that are tested key by key are left out.
    pub sets: Vec<KeyList>,
    /// The slot in which each scan finds anything.
    pub located: Vec<(Scan, Option<Slot>)>,
    pub statistics: Option<Statistics>,
    /// For RXSUGGEST, which of its two searches this is.
    pub with_typos: bool,
    pub round: Round,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Want {
    /// That of a query which is one traversal.
    #[default]
    Reply,
    /// A [`KeyList`] for this given set.
    Set(u32),
    /// Up to two of the slots in which the scan finds anything.
    Slots(Scan),
    /// A [`PartialPage`] with nothing but these.
    Statistics,
    /// A [`PartialPage`]. Writes are made only if they lie in the slot to `commit`.
    Page { commit: Option<Slot> },
    /// Runs the command for the matches, or for those among these keys.
    Actions(Option<KeyList>),
    /// Stores these keys.
    Store(KeyList),
}

impl Want {
    /// Whether the run keeps to the slot of the first key that it touches.
    pub fn is_confined(&self) -> bool {
        matches!(self, Self::Reply | Self::Set(_))
    }
}

#[derive(Serialize, Deserialize)]
pub struct PartialPage {
    pub answer: Answer,
    pub condition: Condition,
    /// The slot of the writes that the shard has not made.
    pub unwritten: Option<Slot>,
}

pub fn only_slot(slots: Vec<Slot>, what: &str) -> Result<Option<Slot>> {
    if slots.iter().any(|slot| *slot != slots[0]) { Err(cross_slot(what)) } else { Ok(slots.first().copied()) }
}

/// Takes in what the lead has found out, or fails with what is still needed.
pub fn follow<'a>(run: &mut Run<'a>, brief: &'a Brief) -> Result<()> {
    let is_confined = brief.want.is_confined();
    run.graph.is_confined.set(is_confined);
    run.located = Some(&brief.located);
    if run.program.reach.jumps && matches!(brief.want, Want::Page { .. }) {
        return Err(cross_slot("V(), E() or an algorithm in a traversal without g. would look at keys"));
    }
    let mut known = brief.sets.iter();
    for set in (0..run.program.givens.len()).filter(|&set| run.program.is_whole(set as u32)) {
        match (known.next(), &brief.want) {
            (Some(keys), _) => _ = run.key_sets[set].set(Rc::new(own_part(run, set, keys, is_confined)?)),
            (None, Want::Set(wanted)) if *wanted as usize == set => break,
            (None, Want::Slots(_) | Want::Statistics) => break,
            (None, _) => return Err(Need::Set(set as u32).into()),
        }
    }
    Ok(())
}

fn own_part(run: &Run, set: usize, keys: &KeyList, is_confined: bool) -> Result<KeySet> {
    let (mut own, are_members) = (KeySet::default(), matches!(run.program.givens[set].0, Given::Members(_)));
    for key in keys.iter().filter(|key| run.graph.access.shares(key)) {
        run.meter.hold(64 + key.len())?;
        // A confined run tests only keys that exist.
        if is_confined || !are_members || run.is_result(key)? {
            own.insert(key.into());
        }
    }
    Ok(own)
}

/// The reply to what the lead wants on the way to an answer, if it wants such a thing.
pub fn errand(run: &Run, want: &Want) -> Result<Option<Reply>> {
    Ok(Some(match want {
        Want::Set(set) => {
            let keys = match run.program.given(*set) {
                Given::Members(name) => {
                    run.graph.keys.claim_slot(layout::slot(name)).and_then(|()| run.members(name)).map(Rc::new)
                }
                _ => run.key_set(*set),
            }?;
            Reply::packed(&keys.iter().collect::<KeyList>())
        }
        Want::Slots(scan) => Reply::packed(&slots_of(run, scan)?),
        _ => return Ok(None),
    }))
}

fn slots_of(run: &Run, scan: &Scan) -> Result<Vec<Slot>> {
    let mut slots = Vec::new();
    let mut note = |node: NodeId, filters: &Option<usize>| {
        run.meter.tick(4)?;
        let slot = run.graph.slot_of(node);
        let passes = |filters: usize| run.program.filters[filters].yields(run, &run.traverser(run.graph.element(node)));
        if !slots.contains(&slot) && filters.map_or(Ok(true), passes)? {
            slots.push(slot);
        }
        Ok(if slots.len() > 1 { Flow::Stop } else { Flow::More })
    };
    match scan {
        Scan::Vertices { probe, filters } => run.graph.vertices(run.probed(*probe), |node| note(node, filters)),
        Scan::Edges { filters } => run.graph.edges(|node| note(node, filters)),
        Scan::EdgesNamed(name) => each(run.graph.edges_named(name)?, |node| note(node, &None)),
    }?;
    Ok(slots)
}

/// The one slot that the run's writes and commands touch.
pub fn written_slot(host: &Host, run: &Run) -> Result<Option<Slot>> {
    let mut keys: Vec<BString> =
        run.graph.plan()?.writes.into_iter().map(|mut write| write.arguments.swap_remove(0)).collect();
    for (name, arguments) in run.commands.borrow().iter() {
        let command =
            [&b"GETKEYS"[..], name.as_bytes()].into_iter().chain(arguments.iter().map(|argument| &argument[..]));
        // A command without keys is an error here.
        keys.extend(host.call(Calling::Read, "COMMAND", command).into_iter().flat_map(Reply::into_strings));
    }
    only_slot(keys.iter().map(|key| layout::slot(key)).collect(), "this would write keys")
}
