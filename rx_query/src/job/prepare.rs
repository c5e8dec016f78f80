//! The first stage of a query: it is compiled, and its questions go to the store or to a sweep.

use rx_host::{Host, Turn};
use rx_model::condition::Condition;
use rx_model::feed::Settings;
use rx_model::protocol::Question;
use rx_model::search::{Content, Page};
use rx_base::{Error, Result};
use sjiboleth::Expr;

use crate::gremlin::compile::Purpose;
use crate::gremlin::pipeline::Traversal;
use crate::program::Program;
use crate::sets::compile::Context;
use crate::sets::route::Route;
use crate::sets::sweep::Sweep;
use crate::shard::{Brief, Want};
use crate::view::VIEW;
use super::{Body, Job, Prepared, Probe, Stage};

impl Job {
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

    pub(super) fn prepare(&self, host: &Host, turn: Turn) -> Result<Option<Stage>> {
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
}
