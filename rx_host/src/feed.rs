//! A module's side of the feed: following it, and asking the indexer to catch up.

use std::time::Duration;

use bstr::ByteSlice;
use rx_base::Result;
use rx_model::document::Kind;
use rx_model::feed::{Change, Interest, changes};
use rx_model::protocol::{self, DEADLINES, Figures, INDEXER, IndexerRequest, Moment, QUERY_LIMITS, QueryLimits, Readiness, ViewRequest, Wants};

use crate::{Host, Locked, Peer, Responder, Turn};

/// How long a piece of background work holds the main thread on one turn of the event loop.
pub const SLICE: Duration = Duration::from_millis(2);

/// State that follows the feed on the main thread. Its methods may select any database.
pub trait View {
    /// May read keys but not write any. For a change to one key, that key's database is selected.
    fn follow(&mut self, host: &Host, change: Change) -> Result<()>;

    /// May write.
    fn react(&mut self, host: &Host, moment: Moment) -> Result<()>;

    fn wants(&self, host: &Host) -> Wants;

    fn figures(&self) -> Figures;

    /// The differences found since [`Change::CheckBegins`].
    fn end_check(&mut self, host: &Host) -> Result<Vec<String>>;
}

pub fn serve_view(view: &Locked<impl View + Default>, host: &Host, message: &[u8], responder: Responder) {
    let reply = host.in_db(host.db(), || {
        let mut view = view.write(host)?;
        match protocol::decode(message)? {
            ViewRequest::Changes(batch) => {
                let mut selected = host.db();
                for change in changes(batch) {
                    let change = change?;
                    if let Some(db) = change.db().filter(|db| *db != selected) {
                        selected = db;
                        host.select(db);
                    }
                    match &change {
                        Change::Key { key, .. } => _ = crate::notice_entries(key),
                        Change::Membership(membership) => host.set_membership((**membership).clone())?,
                        _ => {}
                    }
                    view.follow(host, change)?;
                }
            }
            ViewRequest::React(moment) => view.react(host, moment)?,
            ViewRequest::Status => {
                return Ok(protocol::encode_ok(
                    &[view.figures(), vec![("memory".into(), crate::allocated_bytes())]].concat(),
                ));
            }
            ViewRequest::EndCheck => return Ok(protocol::encode_ok(&view.end_check(host)?)),
        }
        Ok(protocol::encode_ok(&view.wants(host)))
    });
    responder.send_result(reply);
}

static FEED: Peer = Peer::new(INDEXER);

impl Host {
    /// Publishes the writes so far. `contents` takes in the large keys that were put off.
    pub fn sync(&self, turn: Turn, contents: bool) -> Result<Readiness> {
        let build_us = turn.patience(SLICE).as_micros() as u64;
        let readiness = FEED.call(self, &IndexerRequest::Sync { contents, build_us })?;
        self.part.iter().try_for_each(|part| part.check(&self.membership())).map(|()| readiness)
    }

    /// For a view that needs every key from now on, though no change has told it so.
    pub fn rouse(&self) -> Result<()> {
        FEED.call(self, &IndexerRequest::Rouse)
    }

    /// Has the feed publish a key of the selected database again when it is due. A view says so when it takes up a key,
    /// and again whenever the feed shows it with a deadline that [is news](rx_model::feed::Deadline::is_news_to).
    pub fn follow_deadline(&self, key: &[u8], interest: Interest) {
        static FEED: Peer = Peer::new(DEADLINES);
        let may_expire = |key: &crate::Key| {
            (interest != Interest::Fields && key.deadline().is_some())
                || (key.kind == Kind::Hash && key.may_have_field_deadlines())
        };
        if self.open(key).is_some_and(|key| may_expire(&key)) {
            // Without the indexer no view hears of anything.
            _ = FEED.call::<()>(self, &(key.as_bstr(), interest));
        }
    }

    pub(crate) fn note_passed_on(&self, client: u64, nodes: Vec<bstr::BString>) -> Result<()> {
        FEED.call(self, &IndexerRequest::PassedOn { client, nodes })
    }

    pub(crate) fn look_at_cluster(&self) -> Result<()> {
        FEED.call(self, &IndexerRequest::LookAtCluster)
    }

    /// The settings of rx_query, which bind the queries of every module.
    pub fn query_limits(&self) -> Result<QueryLimits> {
        static QUERY: Peer = Peer::new(QUERY_LIMITS);
        if QUERY.require(self).is_ok() { QUERY.call(self, &()) } else { Ok(QueryLimits::DEFAULT) }
    }

    /// Lets the views react now.
    pub fn settle(&self, moment: Moment) -> Result<()> {
        FEED.call(self, &IndexerRequest::Settle(moment))
    }
}
