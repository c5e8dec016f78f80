//! In a cluster: a query as one shard sees it.
//!
//! No edge leaves its slot, so a test of one key can be made where that key is. A `g.` traversal is confined to the
//! slot of the first key that it touches. Before it scans, the [lead](crate::lead) finds out where the scan would
//! find anything.

use std::rc::Rc;

use bstr::BString;
use rx_host::{Calling, Reply};
use rx_model::cluster::cross_slot;
use rx_model::condition::Condition;
use rx_model::search::{Answer, KeyList, Statistics};
use rx_model::stored::layout::{self, Slot};
use rx_model::protocol;
use rx_base::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::adjacency::NodeId;
use crate::gremlin::pipeline::{Flow, each};
use crate::gremlin::run::Run;
use crate::program::Given;
use crate::sets::KeySet;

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

impl<'a> Run<'a> {
    /// Takes in what the lead has found out, or fails with what is still needed.
    pub fn follow(&mut self, brief: &'a Brief) -> Result<()> {
        let is_confined = matches!(brief.want, Want::Reply | Want::Set(_));
        self.graph.is_confined.set(is_confined);
        self.located = &brief.located;
        if !is_confined && !self.program.reach.hops.is_empty() {
            self.graph.host.require_whole_slots()?;
        }
        if self.program.reach.jumps && matches!(brief.want, Want::Page { .. }) {
            return Err(cross_slot("V(), E() or an algorithm in a traversal without g. would look at keys"));
        }
        let mut known = brief.sets.iter();
        for set in (0..self.program.givens.len()).filter(|&set| self.program.is_whole(set as u32)) {
            match (known.next(), &brief.want) {
                (Some(keys), _) => _ = self.key_sets[set].set(Rc::new(self.own_part(set, keys, is_confined)?)),
                (None, Want::Set(wanted)) if *wanted as usize == set => break,
                (None, Want::Slots(_) | Want::Statistics) => break,
                (None, _) => return Err(Need::Set(set as u32).into()),
            }
        }
        Ok(())
    }

    fn own_part(&self, set: usize, keys: &KeyList, is_confined: bool) -> Result<KeySet> {
        let (mut own, are_members) = (KeySet::default(), matches!(self.program.givens[set].0, Given::Members(_)));
        for key in keys.iter().filter(|key| self.graph.access.shares(key)) {
            self.meter.hold(64 + key.len())?;
            // A confined run tests only keys that exist.
            if is_confined || !are_members || self.is_result(key)? {
                own.insert(key.into());
            }
        }
        Ok(own)
    }

    /// The reply to what the lead wants on the way to an answer, if it wants such a thing.
    pub fn errand(&self, want: &Want) -> Result<Option<Reply>> {
        Ok(Some(match want {
            Want::Set(set) => {
                let keys = match self.program.given(*set) {
                    Given::Members(name) => self.graph.host.claim(name).and_then(|()| self.members(name)).map(Rc::new),
                    _ => self.key_set(*set),
                }?;
                if self.written_slot()?.is_some() {
                    return Err(cross_slot("a g. traversal that writes, within a larger query, would touch keys"));
                }
                Reply::packed(&keys.iter().collect::<KeyList>())
            }
            Want::Slots(scan) => Reply::packed(&self.slots_of(scan)?),
            _ => return Ok(None),
        }))
    }

    fn slots_of(&self, scan: &Scan) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        let mut note = |node: NodeId, filters: &Option<usize>| {
            self.meter.tick(4)?;
            let slot = self.graph.slot_of(node);
            let passes =
                |filters: usize| self.program.filters[filters].yields(self, &self.traverser(self.graph.element(node)));
            if !slots.contains(&slot) && filters.map_or(Ok(true), passes)? {
                slots.push(slot);
            }
            Ok(if slots.len() > 1 { Flow::Stop } else { Flow::More })
        };
        match scan {
            Scan::Vertices { probe, filters } => self.graph.vertices(self.probed(*probe), |node| note(node, filters)),
            Scan::Edges { filters } => self.graph.edges(|node| note(node, filters)),
            Scan::EdgesNamed(name) => each(self.graph.edges_named(name)?, |node| note(node, &None)),
        }?;
        Ok(slots)
    }

    /// Comes before every scan, and in a cluster confines the run to the slot in which it finds anything.
    pub fn locate(&self, scan: impl FnOnce() -> Scan) -> Result<()> {
        if !rx_host::is_cluster() {
            return Ok(());
        } else if !self.graph.host.is_part() || !self.graph.is_confined.get() {
            return Err(cross_slot("a scan of all vertices or edges would look at keys"));
        }
        let scan = scan();
        match self.located.iter().find(|(known, _)| *known == scan) {
            Some((_, slot)) => slot.iter().try_for_each(|&slot| self.graph.confine(slot)),
            None => Err(Need::Slot(scan).into()),
        }
    }

    /// The one slot that the run's writes and commands touch.
    pub fn written_slot(&self) -> Result<Option<Slot>> {
        let mut keys: Vec<BString> =
            self.graph.plan()?.writes.into_iter().map(|mut write| write.arguments.swap_remove(0)).collect();
        for (proxy, arguments) in self.commands.borrow().iter() {
            let command =
                [&b"GETKEYS"[..], proxy.0.as_bytes()].into_iter().chain(arguments.iter().map(|argument| &argument[..]));
            // A command without keys is an error here.
            keys.extend(
                self.graph.host.call(Calling::Read, "COMMAND", command).into_iter().flat_map(Reply::into_strings),
            );
        }
        only_slot(keys.iter().map(|key| layout::slot(key)).collect(), "this would write keys")
    }
}
