//! One query from its arrival to its reply.
//!
//! It may wait three times: for a build, for the store to name candidates, and for the store's answer. Between the
//! last two lies all work on the keys, in one stretch. Keys that changed while it waited for candidates are tested
//! anew, so that the answer is that of one moment. If the index has given way, a sweep of the keys names the candidates.

mod execute;
mod prepare;

use std::sync::Arc;

use parking_lot::Mutex;
use rx_host::{Host, Pending, Reply, Turn, afford_reply};
use rx_model::condition::Condition;
use rx_model::plain::any;
use rx_model::search::{Answer, Detail, KeyList, Page};
use rx_base::{Error, Result};
use rx_model::stored::layout::Slot;

use crate::caller::Caller;
use crate::gremlin::pipeline::Traversal;
use crate::options::Options;
use crate::program::Program;
use crate::render;
use crate::sets::compile::Query;
use crate::sets::opaque::fill;
use crate::sets::route::Route;
use crate::sets::sweep::Sweep;
use crate::shard::{Brief, PartialPage, Want};
use crate::view::Journal;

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
        let (caller, query) = (Caller::new(host, options.timeout_ms)?, crate::parsed::query(host, text)?);
        Ok(Box::new(Self { caller, options: options.for_query(&query.expr)?, query, action, is_read_only, brief }))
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
}
