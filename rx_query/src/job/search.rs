//! The store's answer to a set query.

use foldhash::HashSet;
use rx_base::{Error, Result};
use rx_host::{Reply, afford_reply};
use rx_model::condition::Condition;
use rx_model::protocol::Question;
use rx_model::search::{Answer, Detail, KeyList, Page};
use rx_model::vector::Target;
use rx_module::SLICE;

use super::measure::measure;
use super::opaque::fill;
use super::{JOURNAL_BYTES, Job};
use crate::journal::Journal;
use crate::request::{Body, Compiled};
use crate::store::{Asked, Ticket};
use crate::view::VIEW;

type Measuring = (Target, u64, u64);

/// A search that the store has been asked for, and what the reply needs besides its answer.
pub struct Searching<'t> {
    asked: Asked<'t, Answer>,
    /// Only where the reply needs it.
    condition: Option<Box<Condition>>,
    /// The page of the matches that the store does not hold, and the page to cut from both.
    beside: Option<Box<(Answer, Page)>>,
    /// For NEAREST: what to measure from, and how many keys to skip and to take.
    nearest: Option<Box<Measuring>>,
    /// Only if the page has content or distances, some of which may have to be read from the keys.
    journal: Option<Journal>,
}

impl<'t> Job<'t> {
    /// `given` are the keys of the query's sets, and `beside` is the page of the matches that the store does not hold. If
    /// the ticket is pinned, `journal` goes back to that moment.
    pub(super) fn ask_store(
        &self,
        ticket: Ticket<'t>,
        compiled: &mut Compiled,
        given: Vec<KeyList>,
        beside: Option<Answer>,
        journal: Option<Journal>,
    ) -> Result<Searching<'t>> {
        let (inquiry, request, page) = (&self.inquiry, &self.request, &mut compiled.page);
        let Body::Set(condition, _) = &mut compiled.body else {
            return Err(Error::Internal("a traversal is sent to the store".into()));
        };
        let has_content = page.reads_keys();
        // Only a page of bare keys is cut without a merge.
        let beside = beside.or_else(|| (page.nearest.is_some() && page.detailed).then(Answer::default));
        let nearest = page.nearest.clone().map(|nearest| Box::new((nearest.target, page.skip, page.take)));
        let journal =
            journal.map(Ok).or_else(|| has_content.then(|| inquiry.open_journal(JOURNAL_BYTES))).transpose()?;
        let kept = (request.is_partial || request.options.marks_words()).then(|| condition.clone().into());
        let part = if beside.is_some() { page.for_part() } else { std::mem::take(page) };
        let beside = beside.map(|beside| Box::new((beside, std::mem::take(page))));
        let search = inquiry.search(std::mem::replace(condition, Condition::All), given, part);
        Ok(Searching { asked: ticket.ask(Question::Search(search)), condition: kept, beside, nearest, journal })
    }

    pub(super) async fn search(
        &self,
        Searching { asked, condition, beside, nearest, journal }: Searching<'_>,
    ) -> Result<Reply> {
        let inquiry = &self.inquiry;
        if self.insists.take() {
            // A busy key could make the query start again for ever.
            asked.hold_on(10 * SLICE);
        }
        let mut answer = asked.answer().await?;
        inquiry.caller.meter.resume();
        if let Some(journal) = journal {
            self.fill_in(&mut answer, nearest.as_deref(), &journal).await.inspect_err(|_| {
                self.insists.set(true);
                self.setbacks.set(self.setbacks.get() + 1);
            })?;
        }
        let room = inquiry.task.lasting_room();
        if let Some(beside) = beside {
            answer = answer.merge(beside.0, &beside.1);
        }
        afford_reply(self.reply(answer, condition.as_deref().unwrap_or(&Condition::All), None)?, room)
    }

    /// Reads the distances and the opaque values of a page from its keys. It fails if those are no longer as the store had
    /// them.
    async fn fill_in(&self, answer: &mut Answer, nearest: Option<&Measuring>, journal: &Journal) -> Result<()> {
        let (inquiry, task) = (&self.inquiry, self.inquiry.task);
        let is_emptied = |Detail { place, document, .. }: &Detail| {
            VIEW.read(task).is_ok_and(|view| view.vectors(task.db()).may_have_emptied(&place.key, document))
        };
        let lacks_any = |detail: &Detail| detail.document.has_placeholders() || is_emptied(detail);
        let read: KeyList = match nearest {
            Some(_) => answer.keys.clone(),
            None => answer.details.iter().filter(|detail| lacks_any(detail)).map(|detail| &detail.place.key).collect(),
        };
        if let Some((target, skip, take)) = nearest {
            measure(task, answer, (*skip, *take), target).await?;
        }
        if read.is_empty() {
            return Ok(());
        } else if task.is_resumed() && inquiry.sync(false)?.is_none() {
            return Err(Error::Outdated);
        }
        let written = journal.take()?;
        let written: HashSet<&[u8]> = written.iter().collect();
        if read.iter().any(|key| written.contains(key)) {
            return Err(Error::Outdated);
        }
        for detail in answer.details.iter_mut().filter(|detail| lacks_any(detail)) {
            if !fill(task, detail, is_emptied(detail), &inquiry.caller.meter)? {
                return Err(Error::Outdated);
            }
        }
        Ok(())
    }
}
