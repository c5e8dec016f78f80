//! One query from its arrival to its reply.
//!
//! It may wait three times: for a build, for the store to name candidates, and for the store's answer. Between the
//! last two lies all work on the keys, in one stretch. Keys that changed while it waited for candidates are tested
//! anew, so that the answer is that of one moment.

use std::cell::RefCell;
use std::rc::Rc;

use bstr::BString;
use roaring::RoaringBitmap;
use rx_host::{Host, Peer, Pending, Reply, SLICE, Turn, User};
use rx_model::condition::Condition;
use rx_model::protocol::{Moment, Question, Readiness, STORE_LINK, StoreRequest};
use rx_model::search::{Answer, KeyList, Page, Search, Statistics};
use rx_model::{Error, Meter, Result};
use sjiboleth::Expr;

use crate::gremlin::compile::Purpose;
use crate::gremlin::pipeline::{Flow, Traversal};
use crate::gremlin::run::{Run, add_bulk};
use crate::options::Options;
use crate::program::Program;
use crate::sets::compile::{Context, Query};
use crate::sets::page_of;
use crate::sets::route::{Hits, Route};
use crate::view::{Journal, VIEW};
use crate::{render, settings};

static STORE: Peer = Peer::new(STORE_LINK);

/// What to do with the matches instead of replying with them.
pub type Action = Box<dyn Fn(&Host, &User, &KeyList) -> Result<Reply>>;

/// What every command that needs the feed has.
pub struct Caller {
    pub user: User,
    pub meter: Meter,
}

impl Caller {
    pub fn new(host: &Host, timeout_ms: Option<u64>) -> Result<Self> {
        Ok(Self { meter: settings::meter(timeout_ms), user: host.user()? })
    }

    /// Publishes the writes so far. Gives none while a build is under way. Otherwise it says whether the store
    /// can be asked: now, later, or not at all.
    pub fn sync(&self, host: &Host, turn: Turn, contents: bool) -> Result<Option<Result<bool>>> {
        if turn == Turn::Resumed {
            self.meter.resume();
        }
        let Readiness { views, store, is_remote } = host.sync(turn, contents)?;
        let mut view = VIEW.write(host)?;
        view.has_deferred &= !contents;
        let is_ready = views && view.catch_up(host, SLICE);
        self.meter.resume();
        if !is_ready {
            if views {
                rx_host::wake();
            }
            return self.keep_waiting();
        }
        let is_out_of_reach = is_remote && turn == Turn::Inline;
        Ok(Some(if is_out_of_reach {
            Err(Error::invalid("this query needs the index server, which cannot be asked in MULTI or a script"))
        } else {
            store
        }))
    }

    pub fn keep_waiting<T>(&self) -> Result<Option<T>> {
        self.meter.check().map(|()| None).map_err(|error| error.during(|| "while the index is building".into()))
    }

    pub fn ask<T>(&self, host: &Host, question: Question) -> Pending<T> {
        STORE.send(host, &StoreRequest::Ask(question))
    }

    pub fn search(&self, host: &Host, condition: Condition, given: Vec<KeyList>, page: Page) -> Box<Search> {
        Box::new(Search {
            db: host.db(),
            condition,
            given,
            access: self.user.access.clone(),
            page,
            limits: self.meter.remaining(),
        })
    }

    pub fn receive<T: serde::de::DeserializeOwned>(&self, pending: &Pending<T>, turn: Turn) -> Result<Option<T>> {
        match pending.poll(turn.patience(self.meter.time_left()))? {
            None if self.meter.time_left().is_zero() => {
                Err(self.meter.timeout().during(|| "while waiting for the index".into()))
            }
            reply => Ok(reply),
        }
    }
}

pub enum Body {
    Traversal(Traversal),
    Set(Condition, Route),
}

pub struct Job {
    pub caller: Caller,
    query: Rc<Query>,
    options: Options,
    action: Option<Action>,
    is_read_only: bool,
}

/// One question to the store before the run.
enum Probe {
    Skipped,
    Asked(Pending<Answer>),
    Answered(Answer),
}

impl Probe {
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
    journal: Option<Rc<RefCell<Journal>>>,
}

struct Searching {
    pending: Pending<Answer>,
    /// The answer for the keys that the store does not hold.
    beside: Option<Answer>,
    page: Page,
    condition: Condition,
}

enum Stage {
    Starting,
    Probing(Box<Prepared>),
    Searching(Box<Searching>),
    Done(Reply),
}

impl Job {
    pub fn new(
        host: &Host,
        text: Vec<u8>,
        options: Options,
        action: Option<Action>,
        is_read_only: bool,
    ) -> Result<Self> {
        Ok(Self {
            caller: Caller::new(host, options.timeout_ms)?,
            query: crate::parsed::query(host, text)?,
            options,
            action,
            is_read_only,
        })
    }

    pub fn run(self, host: &Host) -> Result<Reply> {
        let mut stage = Stage::Starting;
        host.run_task(move |host, turn| {
            while let Some(next) = self.advance(host, turn, &mut stage)? {
                if let Stage::Done(reply) = next {
                    return Ok(Some(reply));
                }
                stage = next;
            }
            Ok(None)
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
                self.execute(host, turn, prepared)
            }
            Stage::Searching(searching) => {
                let Searching { pending, beside, page, condition } = &mut **searching;
                let Some(answer) = self.caller.receive(pending, turn)? else { return Ok(None) };
                self.caller.meter.resume();
                let answer = beside.take().into_iter().fold(answer, |answer, beside| answer.merge(beside, page));
                render::answer(answer, &self.options, condition, &self.caller.meter)
                    .map(|reply| Some(Stage::Done(reply)))
            }
            Stage::Done(_) => Ok(None),
        }
    }

    pub fn compile(&self, host: &Host, explains: bool) -> Result<(Program, Body)> {
        let language = VIEW.read(host)?.settings.language;
        let context = Context {
            host,
            purpose: Purpose::Query,
            parameters: &self.options.parameters,
            language,
            meter: &self.caller.meter,
            rule: None,
            explains,
        };
        self.query.compile(context, |compiler, expr| match expr {
            Expr::Traversal(traversal) if traversal.rooted && self.action.is_none() && !self.options.needs_keys() => {
                compiler.traversal(&traversal.steps, true).map(Body::Traversal)
            }
            _ if self.options.graphson => {
                Err(Error::invalid("FORMAT GRAPHSON is for a query that is one g. traversal"))
            }
            _ => {
                let condition = compiler.condition(expr)?;
                let route = Route::choose(
                    compiler.program,
                    &condition,
                    self.action.is_some() || compiler.program.changes_keys(),
                );
                Ok(Body::Set(condition, route))
            }
        })
    }

    fn prepare(&self, host: &Host, turn: Turn) -> Result<Option<Stage>> {
        let caller = &self.caller;
        let Some(mut store) = caller.sync(host, turn, false)? else { return Ok(None) };
        let (program, body) = self.compile(host, false)?;
        if self.is_read_only && program.changes_keys() {
            return Err(Error::invalid("this query has write steps: only RXQUERY runs those"));
        }
        let page = if let Body::Set(condition, _) = &body { self.options.page(condition) } else { Page::default() };
        let is_ranked = page.ranking.as_ref().is_some_and(|words| !words.is_empty());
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
        if needs_store && !store.clone()? {
            return caller.keep_waiting();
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
        let has_asked = probes.iter().any(|probe| matches!(probe, Probe::Asked(_)));
        let journal =
            if has_asked || turn == Turn::Resumed { Some(VIEW.write(host)?.journal(host.db())) } else { None };
        Ok(Some(Stage::Probing(Box::new(Prepared { program, body, page, probes, journal }))))
    }

    fn execute(&self, host: &Host, turn: Turn, prepared: &mut Prepared) -> Result<Option<Stage>> {
        let Self { caller, options, .. } = self;
        let Prepared { program, body, page, probes, journal } = prepared;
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
            if journal.borrow().is_void || (uses_store && store != Ok(true)) {
                return Ok(Some(Stage::Starting));
            }
            changed.extend(journal.borrow().keys.iter().cloned());
        }
        let view = VIEW.read(host)?;
        let mut run = Run::new(host, &view, &caller.user, program, &caller.meter);
        let (last, probes) = probes.split_last().map_or((None, &[][..]), |(last, probes)| (last.answer(), probes));
        run.candidates =
            probes.iter().map(|probe| probe.answer().map(|answer| candidates(&run, &answer.keys, &changed))).collect();
        let statistics = last.map(|answer| answer.statistics.clone()).unwrap_or_default();
        let reply = match body {
            Body::Traversal(traversal) => self.results(&run, traversal)?,
            Body::Set(condition, Route::Store) => return self.search(&run, condition, page, &statistics).map(Some),
            Body::Set(condition, route) => {
                let matches = match route {
                    Route::Candidates { probe, rest, can_scan } => {
                        let hits = last
                            .filter(|_| !(*can_scan && **probe == Condition::All))
                            .map(|answer| Hits { keys: &answer.keys, changed });
                        run.matches_of(condition, rest, hits)?
                    }
                    Route::Among(sets) => run.matches_among(condition, sets)?,
                    Route::Store => unreachable!("the arm above takes it"),
                };
                let answer = page_of(&run, matches, page, &statistics)?;
                match &self.action {
                    Some(action) => action(host, &caller.user, &answer.keys)?,
                    None => render::answer(answer, options, condition, &caller.meter)?,
                }
            }
        };
        if program.changes_keys() {
            run.commit(Some(&caller.user))?;
        }
        drop(run);
        drop(view);
        if writes && turn == Turn::Resumed {
            // Outside a command, nothing else lets the rules react before the reply goes out.
            host.settle(Moment::Write)?;
        }
        Ok(Some(Stage::Done(reply)))
    }

    fn search(&self, run: &Run, condition: &mut Condition, page: &mut Page, statistics: &Statistics) -> Result<Stage> {
        let host = run.graph.host;
        let (given, others) = run.beside_store(condition)?;
        let (condition, page) = (std::mem::replace(condition, Condition::All), std::mem::take(page));
        let part = if others.is_empty() { page.clone() } else { page.for_part() };
        let beside = (!others.is_empty()).then(|| page_of(run, others, &part, statistics)).transpose()?;
        let pending = self.caller.ask(host, Question::Search(self.caller.search(host, condition.clone(), given, part)));
        Ok(Stage::Searching(Box::new(Searching { pending, beside, page, condition })))
    }

    /// The reply to a query that is one traversal.
    fn results(&self, run: &Run, traversal: &Traversal) -> Result<Reply> {
        let (skip, take) = self.options.limit.filter(|_| !self.options.count).unwrap_or((0, u64::MAX));
        let (mut seen, mut replies) = (0, Vec::new());
        traversal.run(run, run.start(), &mut |result| {
            let before = seen;
            add_bulk(&mut seen, result.bulk)?;
            let copies = seen.min(skip.saturating_add(take)).saturating_sub(before.max(skip));
            for _ in (0..copies).take_while(|_| !self.options.count) {
                let reply = if self.options.graphson {
                    Reply::bytes(run.graphson(&result.value)?.to_string())
                } else {
                    run.reply(&result.value)?
                };
                run.meter.push(&mut replies, reply)?;
            }
            // LIMIT cuts the reply, and not the writes.
            Ok(if seen >= skip.saturating_add(take) && !traversal.has_effect { Flow::Stop } else { Flow::More })
        })?;
        Ok(if self.options.count { Reply::count(seen) } else { Reply::Array(replies) })
    }
}

/// The vertices that may meet a probe: those that the index named, and those that it does not know as they are.
fn candidates(run: &Run, hits: &KeyList, changed: &[BString]) -> RoaringBitmap {
    let database = run.graph.database;
    let mut nodes: Vec<u32> = hits
        .iter()
        .chain(changed.iter().map(|key| &key[..]))
        .filter_map(|key| database.adjacency.nodes.find(key))
        .collect();
    nodes.sort_unstable();
    (nodes.into_iter().collect::<RoaringBitmap>() & &database.adjacency.vertices) | &database.unindexed
}
