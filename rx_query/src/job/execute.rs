//! A query's work on the keys, once its probes are answered.

use std::sync::Arc;

use parking_lot::Mutex;
use rx_host::{Host, Turn, afford_reply};
use rx_base::Result;
use rx_model::condition::Condition;
use rx_model::protocol::{Moment, Question};
use rx_model::search::{Answer, Content, KeyList, Page, Statistics};

use crate::gremlin::run::Run;
use crate::program::Program;
use crate::render;
use crate::sets::page_of;
use crate::sets::route::{Hits, Route, candidates};
use crate::shard::Want;
use crate::view::{Journal, VIEW};
use super::{Body, Job, Prepared, Probe, Searching, Stage};

impl Job {
    pub(super) fn sweep_and_execute(&self, host: &Host, turn: Turn, prepared: &mut Prepared) -> Result<Option<Stage>> {
        let Prepared { probes, sweep: Some(sweep), journal: Some(journal), .. } = prepared else { return Ok(None) };
        journal.lock().keys.extend(sweep.take_due(host.now()));
        if probes.iter().any(|probe| matches!(probe, Probe::Swept)) {
            if self.caller.sync(host, turn, false)?.is_none() {
                return Ok(None);
            } else if journal.lock().is_void {
                return Ok(Some(Stage::Starting));
            }
            let (view, program, changed) =
                (VIEW.read(host)?, Program::default(), std::mem::take(&mut journal.lock().keys));
            let run = Run::new(host, &view, &self.caller.user, &program, &self.caller.meter);
            if !sweep.advance(&run, changed.into_iter(), host.shared_slice(turn)?)? {
                rx_host::wake();
                return Ok(None);
            }
            probes.iter_mut().zip(sweep.answers()).for_each(|(probe, answer)| *probe = Probe::Answered(answer));
            journal.lock().keys.extend(sweep.take_due(host.now()));
        }
        self.execute(host, turn, prepared)
    }

    pub(super) fn execute(&self, host: &Host, turn: Turn, prepared: &mut Prepared) -> Result<Option<Stage>> {
        let caller = &self.caller;
        let Prepared { program, body, page, probes, sweep, journal } = prepared;
        let writes = program.changes_keys() || self.action.is_some();
        let mut changed = Vec::new();
        if let Some(journal) = journal.as_ref().filter(|_| turn == Turn::Resumed) {
            let uses_store = matches!(body, Body::Set(_, Route::Store));
            let Some(store) = caller.sync(host, turn, uses_store)? else { return Ok(None) };
            if writes && host.is_paused() {
                return caller
                    .meter
                    .check()
                    .map(|()| None)
                    .map_err(|error| error.during(|| "while writes are paused".into()));
            }
            if journal.lock().is_void || (uses_store && store != Ok(true)) {
                return Ok(Some(Stage::Starting));
            }
            changed.extend(journal.lock().keys.iter().cloned());
        }
        let view = VIEW.read(host)?;
        let mut run = Run::new(host, &view, &caller.user, program, &caller.meter);
        let (last, probes) = probes.split_last().map_or((None, &[][..]), |(last, probes)| (last.answer(), probes));
        run.candidates =
            probes.iter().map(|probe| probe.answer().map(|answer| candidates(&run, &answer.keys, &changed))).collect();
        let statistics =
            page.statistics.as_deref().or(last.map(|answer| &answer.statistics)).cloned().unwrap_or_default();
        if let Some(brief) = &self.brief {
            run.follow(brief)?;
            if let Some(reply) = run.errand(&brief.want)? {
                return Ok(Some(Stage::Done(reply)));
            }
        }
        let (mut unwritten, room) = (None, host.lasting_room().filter(|_| !writes));
        let reply = match body {
            Body::Traversal(traversal) => {
                let reply = render::results(&run, traversal, &self.options)?;
                if self.brief.is_some() && program.changes_keys() {
                    run.written_slot()?.into_iter().try_for_each(|slot| run.graph.confine(slot))?;
                }
                reply
            }
            Body::Set(condition, Route::Store) => {
                let journal = journal.take().filter(|_| page.content != Content::None);
                // The store is asked behind those changes.
                journal.iter().for_each(|journal| journal.lock().keys.clear());
                return self.search(&run, condition, page, &statistics, journal).map(Some);
            }
            Body::Set(condition, route) => {
                let matches = match route {
                    Route::Candidates { probe, rest, can_scan } => {
                        let hits = last
                            .filter(|_| sweep.is_some() || !(*can_scan && **probe == Condition::All))
                            .map(|answer| Hits { keys: &answer.keys, changed });
                        run.matches_of(condition, rest, hits)?
                    }
                    Route::Among(sets) => run.matches_among(condition, sets)?,
                    Route::Store => unreachable!("the arm above takes it"),
                };
                let mut answer = page_of(&run, matches, page, &statistics)?;
                if let Some(Want::Statistics) = self.want() {
                    answer.statistics = statistics;
                }
                if let (Some(Want::Page { commit }), true) = (self.want(), program.changes_keys()) {
                    unwritten = run.written_slot()?.filter(|slot| Some(*slot) != *commit);
                }
                match &self.action {
                    Some(action) => action(host, caller, &answer.keys)?,
                    None => self.reply(answer, condition, unwritten)?,
                }
            }
        };
        if program.changes_keys() && unwritten.is_none() {
            run.commit(Some(&caller.user))?;
        }
        drop(run);
        drop(view);
        if writes && turn == Turn::Resumed {
            // Outside a command, nothing else lets the rules react before the reply goes out.
            host.settle(Moment::Write)?;
        }
        afford_reply(reply, room).map(|reply| Some(Stage::Done(reply)))
    }

    fn search(
        &self,
        run: &Run,
        condition: &mut Condition,
        page: &mut Page,
        statistics: &Statistics,
        journal: Option<Arc<Mutex<Journal>>>,
    ) -> Result<Stage> {
        let (given, others) = run.beside_store(condition)?;
        let beside = (!others.is_empty()).then(|| page_of(run, others, &page.for_part(), statistics)).transpose()?;
        Ok(self.ask_store(
            run.graph.host,
            std::mem::replace(condition, Condition::All),
            given,
            std::mem::take(page),
            beside,
            journal,
        ))
    }

    pub(super) fn ask_store(
        &self,
        host: &Host,
        condition: Condition,
        given: Vec<KeyList>,
        page: Page,
        beside: Option<Answer>,
        journal: Option<Arc<Mutex<Journal>>>,
    ) -> Stage {
        let (part, whole) = if beside.is_some() { (page.for_part(), Some(page)) } else { (page, None) };
        let needs_condition = self.brief.is_some() || !self.options.highlights.is_empty();
        let kept = needs_condition.then(|| Box::new(condition.clone()));
        let pending = self.caller.ask(host, Question::Search(self.caller.search(host, condition, given, part)));
        Stage::Searching(Searching { pending, beside: beside.zip(whole).map(Box::new), condition: kept, journal })
    }
}
