//! A shard's side: it runs a command's handler for the part that a lead has asked for.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use bstr::BString;
use rx_model::cluster::{Membership, Share, cross_slot};
use rx_model::protocol::{self, Moment};
use rx_model::stored::layout::{self, Slot};
use rx_base::{Error, Result, guard};
use serde::de::DeserializeOwned;

use super::bus::{self, Message, Outcome, Reach, Request};
use crate::module::module;
use crate::task::Task;
use crate::{Args, Calling, Command, Host, MainThread, Reply, Turn, User};

const SIGN_OF_LIFE: Duration = Duration::from_millis(200);
/// A moving slot with more keys is waited for.
const MOST_HALVED_KEYS: usize = 10_000;

/// What a handler's host knows of the request.
pub(crate) struct Part {
    pub user: User,
    input: BString,
    /// Whether the share holds only some keys of a slot. That is true of one moment, so the handler cannot wait.
    is_halved: bool,
    is_resumed: Cell<bool>,
    claimed: Cell<Option<Slot>>,
    /// Whether the handler has run a command that replicates.
    pub has_written: Cell<bool>,
    /// Set by a handler that has to wait.
    pub task: RefCell<Option<Task>>,
}

impl Part {
    pub(super) fn claim(&self, slot: Slot) -> Result<()> {
        if *self.claimed.get().get_or_insert(slot) != slot {
            return Err(cross_slot("this touches keys"));
        }
        self.claimed.set(Some(slot));
        Ok(())
    }

    /// Fails if the shard no longer has what it set out to answer for.
    pub fn check(&self, Membership { settled, .. }: &Membership) -> Result<()> {
        let has_share = |share: &Share| !self.is_resumed.get() || (!self.is_halved && share.slots.is_subset(settled));
        let is_kept = self.user.access.share.as_deref().is_none_or(has_share)
            && self.claimed.get().is_none_or(|slot| settled.contains(slot));
        if is_kept { Ok(()) } else { Err(Error::Unsettled) }
    }
}

impl Host {
    /// Whether the handler's reply goes to a lead, and not to a client.
    pub fn is_part(&self) -> bool {
        self.part.is_some()
    }

    /// What the lead has sent along.
    pub fn input<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.part.as_ref().map(|part| protocol::decode(&part.input)).transpose()
    }

    /// For a handler that follows edges, whose ends may lie in the other half of a moving slot.
    pub fn require_whole_slots(&self) -> Result<()> {
        if self.part.as_ref().is_some_and(|part| part.is_halved) { Err(Error::Unsettled) } else { Ok(()) }
    }
}

struct Job {
    lead: BString,
    number: u64,
    request: Request,
    /// None until the handler has been called.
    part: Option<Rc<Part>>,
    outcome: Outcome,
    told_at: Instant,
}

static JOBS: MainThread<Vec<Job>> = MainThread::new();

pub(super) fn accept(host: &Host, lead: &[u8], number: u64, request: Request) -> Result<()> {
    let job =
        Job { lead: lead.into(), number, request, part: None, outcome: Outcome::default(), told_at: Instant::now() };
    JOBS.write(host).map(|mut jobs| jobs.push(job))
}

pub(super) fn are_waiting(host: &Host) -> bool {
    JOBS.read(host).is_ok_and(|jobs| jobs.iter().any(|job| job.part.is_none()))
}

pub(super) fn advance(host: &Host) -> Result<()> {
    let jobs = std::mem::take(&mut *JOBS.write(host)?);
    if jobs.is_empty() {
        return Ok(());
    }
    // Slots change hands only between turns, so one look serves all jobs.
    let looked = host.look_at_cluster();
    for mut job in jobs {
        let is_done = looked.clone().and_then(|()| guard(|| host.in_db(job.request.db, || job.advance(host))));
        if is_done != Ok(false) {
            bus::answer(host, &job.lead, job.number, is_done.map(|_| job.outcome))?;
            continue;
        }
        if job.told_at.elapsed() > SIGN_OF_LIFE {
            job.told_at = Instant::now();
            bus::post(host, &job.lead, Message::Working(job.number))?;
        }
        JOBS.write(host)?.push(job);
    }
    Ok(())
}

/// The keys of a moving slot, unless they are too many, or some are companions whose owners may be in the other half.
fn half(host: &Host, slot: Slot) -> Option<Vec<BString>> {
    let arguments = ["GETKEYSINSLOT".to_owned(), slot.to_string(), MOST_HALVED_KEYS.to_string()];
    let keys: Vec<BString> = host.call(Calling::Read, "CLUSTER", arguments).ok()?.into_strings().collect();
    let is_companion = |key: &BString| layout::is_reserved(key) && !layout::is_per_shard(key);
    (keys.len() < MOST_HALVED_KEYS && !keys.iter().any(is_companion)).then_some(keys)
}

impl Job {
    /// Says whether the outcome is complete.
    fn advance(&mut self, host: &Host) -> Result<bool> {
        let command = module().commands.get(self.request.command).ok_or_else(|| Error::invalid("unknown command"))?;
        let is_resumed = self.part.is_some();
        if !is_resumed && !self.begin(host, command)? {
            return Ok(true);
        }
        let host = Host { context: host.context, part: self.part.clone(), command: Some(command), is_forked: false };
        let Some(part) = &host.part else { return Ok(true) };
        part.is_resumed.set(is_resumed);
        let reply = if let Reach::Definitions { settled } = self.request.reach {
            host.sync(Turn::Resumed, false)
                .map(|ready| (!settled || (ready.views && !ready.is_busy)).then_some(Reply::Ok))
        } else if is_resumed {
            let mut task = part.task.borrow_mut();
            task.as_mut().map_or(Err(Error::Unsettled), |task| task(&host, Turn::Resumed))
        } else {
            self.run(&host, command).map(|reply| Some(reply).filter(|reply| *reply != Reply::Later))
        };
        self.outcome.definitions = host.membership().definitions;
        match (reply, part.claimed.get()) {
            (Ok(None), _) => return Ok(false),
            (Err(_), Some(slot)) if !host.membership().settled.contains(slot) => self.outcome.left = [slot].into(),
            (Err(Error::Unsettled), _) if !part.is_halved => self.decline(),
            (reply, _) => {
                self.outcome.has_written = command.may_write() && part.has_written.get();
                if command.may_write() {
                    // Outside a command, nothing else lets the rules react before the reply goes out.
                    host.settle(Moment::Write)?;
                }
                self.outcome.reply = reply?;
            }
        }
        Ok(true)
    }

    fn decline(&mut self) {
        if let Reach::Slots { slots, .. } = &self.request.reach {
            self.outcome.left = slots.clone();
        }
    }

    /// Works out the share, and says whether there is anything to do.
    fn begin(&mut self, host: &Host, command: &Command) -> Result<bool> {
        let membership = host.membership();
        let Membership { topology, settled, .. } = &*membership;
        if membership.is_down {
            return Err(Error::Server("CLUSTERDOWN The cluster is down".into()));
        } else if command.has_flag("deny-oom") && host.is_full() {
            return Err(Error::out_of_memory());
        }
        let is_ready = membership.definitions.is_some() || matches!(self.request.reach, Reach::Node);
        let is_able = topology.is_primary() && is_ready && !(command.may_write() && host.is_paused());
        let share = match &self.request.reach {
            Reach::Rest(share) => {
                let slot = share.slots.min().unwrap_or_default();
                if !is_able
                    || !(settled.contains(slot) || topology.importing.contains(&slot))
                    || half(host, slot).is_none()
                {
                    return Err(Error::Unsettled);
                }
                Some(share.clone())
            }
            _ if !is_able => {
                self.decline();
                return Ok(false);
            }
            Reach::Slots { slots, halve } => {
                let leaving = topology.migrating.iter().filter(|(slot, _)| *halve && slots.contains(*slot));
                self.outcome.halves =
                    leaving.filter_map(|(slot, target)| Some((*slot, target.clone(), half(host, *slot)?))).collect();
                self.outcome.importing =
                    topology.importing.iter().copied().filter(|&slot| host.has_keys_in(slot)).collect();
                let mut mine = slots & settled;
                mine.extend(self.outcome.halves.iter().map(|(slot, ..)| *slot));
                self.outcome.left = slots - &mine;
                if mine.is_empty() {
                    return Ok(false);
                }
                Some(Share { slots: mine, ..Share::default() })
            }
            Reach::OneSlot | Reach::Shard | Reach::Node | Reach::Definitions { .. } => None,
        };
        let mut user = User::with_rules(host, self.request.rules.take(), command)?;
        user.access.share = share.map(Box::new);
        self.part = Some(Rc::new(Part {
            user,
            input: std::mem::take(&mut self.request.input),
            is_halved: !self.outcome.halves.is_empty() || matches!(self.request.reach, Reach::Rest(_)),
            is_resumed: Cell::new(false),
            claimed: Cell::new(None),
            has_written: Cell::new(false),
            task: RefCell::new(None),
        }));
        Ok(true)
    }

    fn run(&self, host: &Host, command: &Command) -> Result<Reply> {
        let arguments: Vec<&[u8]> = self.request.arguments.iter().map(|argument| &argument[..]).collect();
        if let (super::Spread::OneSlot, Some(_), [key, ..]) = (command.spread, command.key, &arguments[..]) {
            host.claim(key)?;
        }
        (command.run)(host, Args::new(&arguments))
    }
}
