//! One query from its arrival to its reply.
//!
//! It may wait three times: for a build, for the store to name candidates, and for the store's answer. Between the
//! last two lies all work on the keys, in one stretch. Keys that changed while it waited for candidates are tested
//! anew, so that the answer is that of one moment. If the index has given way, a sweep of the keys names the candidates.

use std::sync::Arc;

use parking_lot::Mutex;
use rx_host::{Host, Pending, Reply, Turn, afford_reply};
use rx_model::condition::Condition;
use rx_model::feed::Settings;
use rx_model::plain::any;
use rx_model::protocol::{Moment, Question};
use rx_model::search::{Answer, Content, Detail, KeyList, Page, Statistics};
use rx_model::{Error, Result};
use sjiboleth::Expr;

use crate::caller::Caller;
use crate::gremlin::compile::Purpose;
use crate::gremlin::pipeline::Traversal;
use crate::gremlin::run::Run;
use crate::options::Options;
use crate::program::Program;
use crate::render;
use crate::sets::compile::{Context, Query};
use crate::sets::opaque::fill;
use crate::sets::page_of;
use crate::sets::route::{Hits, Route, candidates};
use crate::sets::sweep::Sweep;
use crate::shard::{Brief, PartialPage, Want};
use crate::view::{Journal, VIEW};
use rx_model::stored::layout::Slot;

/// What to do with the matches instead of replying with them.
pub type Action = Box<dyn Fn(&Host, &Caller, &KeyList) -> Result<Reply>>;

pub enum Body {
    Traversal(Traversal),
    Set(Condition, Route),
}

pub struct Job {
    pub caller: Caller,
    query: Arc<Query>,
    options: Options,
    action: Option<Action>,
    is_read_only: bool,
    /// In a cluster, what the lead wants of this shard.
    brief: Option<Box<Brief>>,
}

/// One question to the store before the run.
enum Probe {
    Skipped,
    Asked(Pending<Answer>),
    /// The sweep will answer it.
    Swept,
    Answered(Answer),
}

impl Probe {
    fn is_open(&self) -> bool {
        matches!(self, Self::Asked(_))
    }

    fn answer(&self) -> Option<&Answer> {
        if let Self::Answered(answer) = self { Some(answer) } else { None }
    }
}

struct Prepared {
    program: Program,
    body: Body,
    page: Page,
    /// The program's probes, and last the one for a set query's candidates and statistics.
    probes: Vec<Probe>,
    sweep: Option<Sweep>,
    journal: Option<Arc<Mutex<Journal>>>,
}

struct Searching {
    pending: Pending<Answer>,
    /// The answer for the keys that the store does not hold, and the page to cut from both.
    beside: Option<Box<(Answer, Page)>>,
    /// Only where the reply needs it.
    condition: Option<Box<Condition>>,
    /// Only if the page has content, some of which may have to be read from the keys.
    journal: Option<Arc<Mutex<Journal>>>,
}

enum Stage {
    Starting,
    Probing(Box<Prepared>),
    Searching(Searching),
    Done(Reply),
}

impl Job {
    pub fn new(
        host: &Host,
        text: Vec<u8>,
        options: Options,
        action: Option<Action>,
        is_read_only: bool,
        brief: Option<Box<Brief>>,
    ) -> Result<Box<Self>> {
        let action = action.filter(|_| brief.as_ref().is_none_or(|brief| matches!(brief.want, Want::Actions(_))));
        Ok(Box::new(Self {
            caller: Caller::new(host, options.timeout_ms)?,
            query: crate::parsed::query(host, text)?,
            options,
            action,
            is_read_only,
            brief,
        }))
    }

    pub fn run(self: Box<Self>, host: &Host) -> Result<Reply> {
        let mut stage = Stage::Starting;
        host.run_task(move |host, turn| {
            loop {
                let asks_store = matches!(&stage, Stage::Searching(_))
                    || matches!(&stage, Stage::Probing(prepared) if prepared.probes.iter().any(Probe::is_open));
                stage = match self.advance(host, turn, &mut stage) {
                    Ok(Some(Stage::Done(reply))) => return Ok(Some(reply)),
                    Ok(Some(next)) => next,
                    Ok(None) => return Ok(None),
                    // The index has given way while the query waited for it.
                    Err(Error::GivenWay) if asks_store => self.caller.meter.check().map(|()| Stage::Starting)?,
                    Err(error) => return Err(error),
                };
            }
        })
    }

    /// The next stage, or none if this one must wait.
    fn advance(&self, host: &Host, turn: Turn, stage: &mut Stage) -> Result<Option<Stage>> {
        match stage {
            Stage::Starting => self.prepare(host, turn),
            Stage::Probing(prepared) => {
                for probe in &mut prepared.probes {
                    if let Probe::Asked(pending) = probe {
                        let Some(answer) = self.caller.receive(pending, turn)? else { return Ok(None) };
                        *probe = Probe::Answered(answer);
                    }
                }
                match prepared.sweep {
                    Some(_) => self.sweep_and_execute(host, turn, prepared).map_err(Error::without_index),
                    None => self.execute(host, turn, prepared),
                }
            }
            Stage::Searching(Searching { pending, beside, condition, journal }) => {
                let Some(mut answer) = self.caller.receive(pending, turn)? else { return Ok(None) };
                self.caller.meter.resume();
                let room = host.lasting_room();
                if let Some(journal) = journal
                    && !self.fill_in(host, turn, &mut answer, journal)?
                {
                    self.caller.insist();
                    return self.caller.meter.check().map(|()| Some(Stage::Starting));
                }
                let answer = beside.take().into_iter().fold(answer, |answer, beside| answer.merge(beside.0, &beside.1));
                let reply = self.reply(answer, condition.as_deref().unwrap_or(&Condition::All), None)?;
                afford_reply(reply, room).map(|reply| Some(Stage::Done(reply)))
            }
            Stage::Done(_) => Ok(None),
        }
    }

    /// Reads the opaque values of a page from its keys, and says whether those are still as the store had them.
    fn fill_in(&self, host: &Host, turn: Turn, answer: &mut Answer, journal: &Mutex<Journal>) -> Result<bool> {
        let mut lacking = answer.details.iter_mut().filter(|detail| detail.document.has_placeholders()).peekable();
        if lacking.peek().is_some() && turn == Turn::Resumed && self.caller.sync(host, turn, false)?.is_none() {
            return Ok(false);
        }
        let journal = journal.lock();
        let is_lost = |detail: &mut Detail| {
            Ok(journal.is_void || journal.keys.contains(&detail.place.key) || !fill(host, detail, &self.caller.meter)?)
        };
        any(lacking, is_lost).map(|is_lost| !is_lost)
    }

    fn want(&self) -> Option<&Want> {
        self.brief.as_ref().map(|brief| &brief.want)
    }

    fn reply(&self, answer: Answer, condition: &Condition, unwritten: Option<Slot>) -> Result<Reply> {
        match self.brief {
            Some(_) => Ok(Reply::packed(&PartialPage { answer, condition: condition.clone(), unwritten })),
            None => render::answer(answer, &self.options, condition, &self.caller.meter),
        }
    }

    /// The page to work out. A shard's is only a step towards the one that the client wants.
    fn page(&self, body: &mut Body, has_given_way: bool) -> Page {
        let Body::Set(condition, _) = body else { return Page::default() };
        let page = self.options.page(condition);
        let Some(Brief { want, statistics, .. }) = self.brief.as_deref() else { return page };
        match want {
            Want::Page { .. } | Want::Actions(_) => {
                Page { statistics: statistics.clone().map(Box::new), ..page.for_part() }
            }
            Want::Statistics => {
                *body =
                    Body::Set(Condition::NOTHING, if has_given_way { Route::Among(Vec::new()) } else { Route::Store });
                Page { ranking: page.ranking, ..Page::default() }
            }
            _ => {
                *body = Body::Traversal(Traversal::default());
                Page::default()
            }
        }
    }

    pub fn compile(&self, host: &Host, explains: bool) -> Result<(Program, Body)> {
        let Settings { language, has_given_way, .. } = VIEW.read(host)?.settings;
        let context = Context {
            host,
            purpose: Purpose::Query,
            parameters: &self.options.parameters,
            language,
            meter: &self.caller.meter,
            rule: None,
            explains,
        };
        let wants_keys = self.action.is_some()
            || self.options.needs_keys()
            || self.brief.as_ref().is_some_and(|brief| brief.wants_keys);
        self.query.compile(context, |compiler, expr| match expr {
            Expr::Traversal(traversal) if traversal.rooted && !wants_keys => {
                compiler.traversal(&traversal.steps, true).map(Body::Traversal)
            }
            _ if self.options.graphson => {
                Err(Error::invalid("FORMAT GRAPHSON is for a query that is one g. traversal"))
            }
            _ => {
                let condition = compiler.condition(expr)?;
                let is_atomic = self.action.is_some() || compiler.program.changes_keys() || has_given_way;
                let route = Route::choose(compiler.program, &condition, is_atomic);
                Ok(Body::Set(condition, route))
            }
        })
    }

    fn prepare(&self, host: &Host, turn: Turn) -> Result<Option<Stage>> {
        let caller = &self.caller;
        let Some(mut store) = caller.sync(host, turn, false)? else { return Ok(None) };
        let (program, mut body) = self.compile(host, false)?;
        if self.is_read_only && program.changes_keys() {
            return Err(Error::invalid("this query has write steps: only RXQUERY runs those"));
        }
        let page = self.page(&mut body, store == Err(Error::GivenWay));
        let is_ranked = page.ranking.as_ref().is_some_and(|words| !words.is_empty()) && page.statistics.is_none();
        if store == Err(Error::GivenWay) {
            return self.prepare_sweep(host, program, body, page, is_ranked).map(Some);
        }
        // The last probe, and whether the query cannot do without the store.
        let (last, needs_store) = match &body {
            Body::Set(_, Route::Candidates { probe, can_scan, .. }) if !(*can_scan && **probe == Condition::All) => {
                (Some((**probe).clone()), !can_scan || is_ranked)
            }
            Body::Set(_, Route::Store) => {
                let has_others =
                    !program.givens.is_empty() || !VIEW.read(host)?.databases[&host.db()].too_large.is_empty();
                ((is_ranked && has_others).then_some(Condition::NOTHING), true)
            }
            _ => (is_ranked.then_some(Condition::NOTHING), is_ranked),
        };
        let uses_store = needs_store || last.is_some() || !program.probes.is_empty();
        if uses_store && VIEW.read(host)?.has_deferred {
            let Some(later) = caller.sync(host, turn, true)? else { return Ok(None) };
            store = later;
        }
        if store == Err(Error::GivenWay) {
            return Ok(Some(Stage::Starting));
        } else if needs_store && !store.clone()? {
            return caller.keep_waiting();
        }
        if let (Body::Set(condition, Route::Store), None, true, None) =
            (&mut body, &last, program.givens.is_empty(), &self.brief)
            && VIEW.read(host)?.databases[&host.db()].too_large.is_empty()
        {
            let condition = std::mem::replace(condition, Condition::NOTHING);
            let journal = (page.content != Content::None)
                .then(|| VIEW.write(host).map(|mut view| view.journal(host.db())))
                .transpose()?;
            return Ok(Some(self.ask_store(host, condition, Vec::new(), page, None, journal)));
        }
        let conditions = program.probes.iter().cloned().map(Some).chain([last]).enumerate();
        let probe = |(index, condition): (usize, Option<Condition>)| {
            let page =
                Page { ranking: page.ranking.clone().filter(|_| index == program.probes.len()), ..Page::all_keys() };
            condition.filter(|_| store == Ok(true)).map_or(Probe::Skipped, |condition| {
                Probe::Asked(caller.ask(host, Question::Search(caller.search(host, condition, Vec::new(), page))))
            })
        };
        let probes: Vec<Probe> = conditions.map(probe).collect();
        let has_asked = probes.iter().any(Probe::is_open);
        let journal = if has_asked || turn == Turn::Resumed || page.content != Content::None {
            Some(VIEW.write(host)?.journal(host.db()))
        } else {
            None
        };
        Ok(Some(Stage::Probing(Box::new(Prepared { program, body, page, probes, sweep: None, journal }))))
    }

    fn prepare_sweep(&self, host: &Host, program: Program, body: Body, page: Page, is_ranked: bool) -> Result<Stage> {
        page.check_generation(0)?;
        let last = match &body {
            Body::Set(_, Route::Candidates { probe, .. }) => Some((**probe).clone()),
            _ => is_ranked.then_some(Condition::NOTHING),
        };
        let probes = program.probes.iter().map(|_| Probe::Swept);
        let probes = probes.chain([if last.is_some() { Probe::Swept } else { Probe::Skipped }]).collect();
        let ranking = page.ranking.clone().filter(|_| is_ranked).unwrap_or_default();
        let sweep = (last.is_some() || !program.probes.is_empty())
            .then(|| Sweep::new(program.probes.iter().cloned().chain(last), ranking));
        let journal = Some(VIEW.write(host)?.journal(host.db()));
        Ok(Stage::Probing(Box::new(Prepared { program, body, page, probes, sweep, journal })))
    }

    fn sweep_and_execute(&self, host: &Host, turn: Turn, prepared: &mut Prepared) -> Result<Option<Stage>> {
        let Prepared { probes, sweep: Some(sweep), journal: Some(journal), .. } = prepared else { return Ok(None) };
        if probes.iter().any(|probe| matches!(probe, Probe::Swept)) {
            if self.caller.sync(host, turn, false)?.is_none() {
                return Ok(None);
            } else if journal.lock().is_void {
                return Ok(Some(Stage::Starting));
            }
            let (view, program, changed) =
                (VIEW.read(host)?, Program::default(), std::mem::take(&mut journal.lock().keys));
            let run = Run::new(host, &view, &self.caller.user, &program, &self.caller.meter);
            if !sweep.advance(&run, changed.into_iter())? {
                rx_host::wake();
                return Ok(None);
            }
            probes.iter_mut().zip(sweep.answers()).for_each(|(probe, answer)| *probe = Probe::Answered(answer));
        }
        self.execute(host, turn, prepared)
    }

    fn execute(&self, host: &Host, turn: Turn, prepared: &mut Prepared) -> Result<Option<Stage>> {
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

    fn ask_store(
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
