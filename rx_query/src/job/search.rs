//! The store's answer to a set query.

use foldhash::HashSet;
use rx_base::{Error, Result};
use rx_host::{Reply, afford_reply};
use rx_model::condition::Condition;
use rx_model::protocol::Question;
use rx_model::search::{Answer, Content, KeyList, Page};
use rx_module::SLICE;

use super::opaque::fill;
use super::{JOURNAL_BYTES, Job};
use crate::journal::Journal;
use crate::request::{Body, Compiled};
use crate::store::{Asked, Ticket};

/// A search that the store has been asked for, and what the reply needs besides its answer.
pub struct Searching<'t> {
    asked: Asked<'t, Answer>,
    /// Only where the reply needs it.
    condition: Option<Box<Condition>>,
    /// The page of the matches that the store does not hold, and the page to cut from both.
    beside: Option<Box<(Answer, Page)>>,
    /// Only if the page has content, some of which may have to be read from the keys.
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
        let has_content = page.content != Content::None;
        let journal =
            journal.map(Ok).or_else(|| has_content.then(|| inquiry.open_journal(JOURNAL_BYTES))).transpose()?;
        let kept = (request.brief.is_some() || request.options.marks_words()).then(|| condition.clone().into());
        let part = if beside.is_some() { page.for_part() } else { std::mem::take(page) };
        let beside = beside.map(|beside| Box::new((beside, std::mem::take(page))));
        let search = inquiry.search(std::mem::replace(condition, Condition::All), given, part);
        Ok(Searching { asked: ticket.ask(Question::Search(search)), condition: kept, beside, journal })
    }

    pub(super) async fn search(&self, Searching { asked, condition, beside, journal }: Searching<'_>) -> Result<Reply> {
        let inquiry = &self.inquiry;
        if self.insists.take() {
            // A busy key could make the query start again for ever.
            asked.hold_on(10 * SLICE);
        }
        let mut answer = asked.answer().await?;
        inquiry.caller.meter.resume();
        let room = inquiry.task.lasting_room();
        if let Some(journal) = journal {
            self.fill_in(&mut answer, &journal).inspect_err(|_| self.insists.set(true))?;
        }
        if let Some(beside) = beside {
            answer = answer.merge(beside.0, &beside.1);
        }
        afford_reply(self.reply(answer, condition.as_deref().unwrap_or(&Condition::All), None)?, room)
    }

    /// Reads the opaque values of a page from its keys. It fails if those are no longer as the store had them.
    fn fill_in(&self, answer: &mut Answer, journal: &Journal) -> Result<()> {
        let inquiry = &self.inquiry;
        let mut lacking = answer.details.iter_mut().filter(|detail| detail.document.has_placeholders()).peekable();
        if lacking.peek().is_none() {
            return Ok(());
        } else if inquiry.task.is_resumed() && inquiry.sync(false)?.is_none() {
            return Err(Error::Outdated);
        }
        let written = journal.take()?;
        let written: HashSet<&[u8]> = written.iter().collect();
        for detail in lacking {
            if written.contains(&detail.place.key[..]) || !fill(inquiry.task, detail, &inquiry.caller.meter)? {
                return Err(Error::Outdated);
            }
        }
        Ok(())
    }
}
