//! What a module can ask of the indexer, which keeps the feed.

use std::time::Duration;

use bstr::ByteSlice;
use rx_base::Result;
use rx_host::{Host, Key, Peer};
use rx_model::document::Kind;
use rx_model::feed::Interest;
use rx_model::protocol::{self, IndexerRequest, Moment, QueryLimits, Readiness};

pub(crate) static INDEXER: Peer = Peer::new(protocol::INDEXER);

/// The requests of a [`Host`] to the other modules.
pub trait FeedExt {
    /// Publishes the writes so far, and lends a running build this much time. `contents` takes in the large keys that
    /// were put off. A command uses [`Task::sync`](crate::Task::sync).
    fn sync_feed(&self, contents: bool, build: Duration) -> Result<Readiness>;

    /// Lets the views react now.
    fn settle(&self, moment: Moment) -> Result<()>;

    /// For a view that needs every key from now on, though no change has told it so.
    fn rouse(&self) -> Result<()>;

    /// Has the feed publish a key of the selected database again when it is due. A view says so when it takes up a key,
    /// and again whenever the feed shows it with a deadline that [is news](rx_model::feed::Deadline::is_news_to).
    fn follow_deadline(&self, key: &[u8], interest: Interest);

    /// The settings of rx_query, which bind the queries of every module.
    fn query_limits(&self) -> Result<QueryLimits>;
}

impl FeedExt for Host {
    fn sync_feed(&self, contents: bool, build: Duration) -> Result<Readiness> {
        INDEXER.call(self, &IndexerRequest::Sync { contents, build_us: build.as_micros() as u64 })
    }

    fn settle(&self, moment: Moment) -> Result<()> {
        INDEXER.call(self, &IndexerRequest::Settle(moment))
    }

    fn rouse(&self) -> Result<()> {
        INDEXER.call(self, &IndexerRequest::Rouse)
    }

    fn follow_deadline(&self, key: &[u8], interest: Interest) {
        static DEADLINES: Peer = Peer::new(protocol::DEADLINES);
        let may_expire = |key: &Key| {
            (interest != Interest::Fields && key.deadline().is_some())
                || (key.kind == Kind::Hash && key.may_have_field_deadlines())
        };
        if self.open(key).is_some_and(|key| may_expire(&key)) {
            // Without the indexer no view hears of anything.
            _ = DEADLINES.call::<()>(self, &(key.as_bstr(), interest));
        }
    }

    fn query_limits(&self) -> Result<QueryLimits> {
        static QUERY: Peer = Peer::new(protocol::QUERY_LIMITS);
        if QUERY.require(self).is_ok() { QUERY.call(self, &()) } else { Ok(QueryLimits::DEFAULT) }
    }
}
