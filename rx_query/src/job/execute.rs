//! A query's work on the keys. It starts on the main thread, and starts over in the pool if it takes long.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bstr::BString;
use rx_base::{Error, Result};
use rx_gremlin::run::Run;
use rx_host::{Reply, afford_reply};
use rx_model::cluster::cross_slot;
use rx_model::protocol::Moment;
use rx_model::search::Content;
use rx_module::FeedExt;

use super::{JOURNAL_BYTES, Job};
use crate::aside::{self, Assignment};
use crate::inquiry::Inquiry;
use crate::live::{self, Live};
use crate::request::{Compiled, Outcome, Probed};
use crate::shard::{Want, written_slot};
use crate::store::Ticket;
use crate::view::VIEW;

/// How long a query that only reads may hold the main thread.
const ON_MAIN_THREAD: Duration = Duration::from_millis(10);

impl Job<'_> {
    pub(super) fn writes(&self, compiled: &Compiled) -> bool {
        compiled.program.changes_keys() || self.action.is_some()
    }

    /// The graph must have every write so far. `changed` are the keys that have been written since they were `probed`.
    pub(super) async fn execute(&self, compiled: Compiled, probed: Probed, changed: Vec<BString>) -> Result<Reply> {
        let Inquiry { task, caller, .. } = &self.inquiry;
        if self.request.want().is_some_and(|want| !want.is_confined()) && !compiled.program.reach.hops.is_empty() {
            task.require_whole_slots()?;
        }
        // Writes are made to the keys as they are, functions of other modules expect the main thread, and an index that has
        // given way leaves no room for a snapshot.
        let must_stay =
            self.writes(&compiled) || compiled.program.has_functions || compiled.circumstances.has_given_way;
        let may_move = !must_stay && !self.is_cramped.get();
        let (room, was_long) = (task.lasting_room().filter(|_| !self.writes(&compiled)), &self.request.parsed.was_long);
        caller.meter.resume();
        let mut here = Err(Error::Costly);
        if !(may_move && was_long.load(Relaxed) && task.can_wait()) {
            caller.meter.allow_time((may_move && task.can_wait()).then_some(ON_MAIN_THREAD));
            here = self.execute_here(&compiled, &probed, &changed);
            caller.meter.allow_time(None);
        }
        let has_moved = matches!(here, Err(Error::Costly));
        let ticket = Ticket::new(task, has_moved && compiled.ends_in_store());
        // The values of a page that the index lacks are read from the keys, which must still be as the run saw them.
        let needs_journal = has_moved && compiled.ends_in_store() && compiled.page.content != Content::None;
        let journal = needs_journal.then(|| self.inquiry.open_journal(JOURNAL_BYTES)).transpose()?;
        let outcome = if has_moved { self.execute_aside(&compiled, probed, changed, &ticket).await } else { here };
        match outcome? {
            Outcome::Reply(reply) => afford_reply(reply, room),
            Outcome::Page(answer) => afford_reply(self.reply(answer, compiled.condition(), None)?, room),
            Outcome::ForStore { given, beside } => self.search(ticket, compiled, given, beside, journal).await,
        }
    }

    fn execute_here(&self, compiled: &Compiled, probed: &Probed, changed: &[BString]) -> Result<Outcome> {
        let Inquiry { task, caller, .. } = &self.inquiry;
        let reply = {
            let view = VIEW.read(task)?;
            let graph = Live::new(task, &view, Some(task));
            let mut run = Run::new(&graph, &caller.user.access, &compiled.program, &caller.meter);
            match self.request.evaluate(&mut run, compiled, probed, changed)? {
                outcome if !self.writes(compiled) => return Ok(outcome),
                outcome => self.write(&run, compiled, outcome)?,
            }
        };
        if task.is_resumed() {
            // Outside a command, nothing else lets the rules react before the reply goes out.
            task.settle(Moment::Write)?;
        }
        Ok(reply)
    }

    /// Acts on the matches, and makes the run's writes. A shard makes them only in the slot that the lead has named.
    fn write(&self, run: &Run, compiled: &Compiled, outcome: Outcome) -> Result<Outcome> {
        let Inquiry { task, caller, .. } = &self.inquiry;
        let slot = || if compiled.program.changes_keys() { written_slot(task, run) } else { Ok(None) };
        let reply = match (outcome, self.request.want()) {
            (Outcome::Reply(_), Some(Want::Set(_))) if slot()?.is_some() => {
                return Err(cross_slot("a g. traversal that writes, within a larger query, would touch keys"));
            }
            (outcome @ Outcome::ForStore { .. }, _) | (outcome, Some(Want::Set(_) | Want::Slots(_))) => {
                return Ok(outcome);
            }
            (Outcome::Reply(reply), None) => reply,
            (Outcome::Reply(reply), Some(_)) => {
                slot()?.into_iter().try_for_each(|slot| run.graph.confine(slot)).map(|()| reply)?
            }
            (Outcome::Page(answer), Some(Want::Page { commit })) => match slot()?.filter(|slot| Some(*slot) != *commit)
            {
                None => self.reply(answer, compiled.condition(), None)?,
                unwritten => return self.reply(answer, compiled.condition(), unwritten).map(Outcome::Reply),
            },
            (Outcome::Page(answer), _) => match self.action {
                Some(action) => action(caller, &answer.keys)?,
                None => self.reply(answer, compiled.condition(), None)?,
            },
        };
        if compiled.program.changes_keys() {
            live::commit(task, run, Some(&caller.user))?;
        }
        Ok(Outcome::Reply(reply))
    }

    async fn execute_aside(
        &self,
        compiled: &Compiled,
        probed: Probed,
        changed: Vec<BString>,
        ticket: &Ticket<'_>,
    ) -> Result<Outcome> {
        let Inquiry { task, caller, .. } = &self.inquiry;
        let assignment = Assignment {
            request: Arc::clone(&self.request),
            circumstances: compiled.circumstances,
            rules: compiled.program.rules.clone(),
            access: caller.user.access.clone(),
            probed,
            changed,
            ticket: compiled.ends_in_store().then_some(ticket.number),
        };
        let began = caller.meter.time_left();
        let outcome = aside::run(&self.inquiry, assignment).await;
        let was_long = began.saturating_sub(caller.meter.time_left()) > ON_MAIN_THREAD;
        self.request.parsed.was_long.store(was_long, Relaxed);
        caller.meter.resume();
        // Memory that is free again before any other command runs evicts nothing, so there is more room for it.
        if matches!(outcome, Err(Error::NoRoom { .. })) && task.passing_room() > task.lasting_room() {
            self.is_cramped.set(true);
            return Err(Error::Outdated);
        }
        outcome
    }
}
