//! The way to the store, in this server or another. Batches and queries take it in order.

use std::time::{Duration, Instant};

use bstr::ByteSlice;
use rx_base::backlog::Backlog;
use rx_base::{Error, Result};
use rx_host::{Host, Peer, Responder};
use rx_model::protocol::{self, STORE, StoreRequest, StoreStatus};
use url::Url;

use crate::link::Link;
use crate::room::ROOM;

pub static EMBEDDED: Peer = Peer::new(STORE);

/// The figures of the store in this server, without waiting for its queue.
pub fn embedded_status(host: &Host) -> Result<StoreStatus> {
    EMBEDDED.call(host, &StoreRequest::Status { settled: false })
}

/// Waking the store's thread costs more than a write does, so a batch may wait this long for company.
const GATHERING: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Store {
    link: Option<Link>,
    /// The session in which the store has got every batch since number 0. The embedded store has just one.
    session: Option<u64>,
    next_number: u64,
    /// Changes that have not been sent yet.
    pub batch: Vec<u8>,
    gathering_since: Option<Instant>,
    /// Whether the index has given way, so that the store gets nothing.
    pub has_given_way: bool,
}

impl Store {
    /// Empties the present store and turns to the one at `url`.
    pub fn move_to(&mut self, host: &Host, url: Option<&Url>) -> Result<()> {
        if self.link.is_none() && self.session.is_some() {
            EMBEDDED.call::<StoreStatus>(host, &StoreRequest::Apply { number: 0, changes: b"".as_bstr() })?;
        }
        *self = Self { link: url.map(|url| Link::open(crate::tls::client(host, url))).transpose()?, ..Self::default() };
        Ok(())
    }

    pub fn is_remote(&self) -> bool {
        self.link.is_some()
    }

    /// The session that is open now, or none while the first is being opened.
    fn open_session(&self, host: &Host) -> Result<Option<u64>> {
        if self.has_given_way {
            return Err(Error::GivenWay);
        }
        self.link.as_ref().map_or_else(|| EMBEDDED.require(host).map(|()| Some(0)), Link::session)
    }

    /// Whether the store has missed nothing since [`Self::restart`].
    pub fn is_in_step(&self, host: &Host) -> Result<bool> {
        Ok(self.open_session(host)?.is_some_and(|open| self.session == Some(open)))
    }

    pub fn needs_filling(&self, host: &Host) -> bool {
        self.open_session(host).is_ok_and(|open| open.is_some() && open != self.session)
    }

    /// The next batch empties the store.
    pub fn restart(&mut self, host: &Host) {
        self.session = self.open_session(host).ok().flatten();
        self.next_number = 0;
        self.batch.clear();
    }

    pub fn send_if_due(&mut self, host: &Host) -> Result<()> {
        if !self.batch.is_empty() && self.gathering_since.get_or_insert_with(Instant::now).elapsed() >= GATHERING {
            return self.send(host);
        }
        Ok(())
    }

    /// Waits if the store is far behind, which is what slows writers down.
    pub fn send(&mut self, host: &Host) -> Result<()> {
        self.gathering_since = None;
        // The index may have given way since these changes were read. A first batch would make the store begin anew.
        let is_wanted = !self.batch.is_empty() && !ROOM.read(host)?.has_dropped;
        if let Some(session) = self.session.filter(|_| is_wanted) {
            let request = StoreRequest::Apply { number: self.next_number, changes: self.batch.as_bstr() };
            self.next_number += 1;
            match &self.link {
                Some(link) => link.apply(session, protocol::encode(&request)),
                None => _ = EMBEDDED.call::<StoreStatus>(host, &request)?,
            }
        }
        self.batch.clear();
        self.batch.shrink_to(2 * crate::views::BATCH_BYTES);
        Ok(())
    }

    /// Passes on an encoded [`StoreRequest`], behind all changes so far.
    pub fn ask(&mut self, host: &Host, request: &[u8], responder: Responder) -> Result<()> {
        self.send(host)?;
        match &self.link {
            Some(link) => link.ask(self.session.unwrap_or_default(), request.to_vec(), responder),
            None => EMBEDDED.forward(host, request, responder),
        }
        Ok(())
    }

    /// The latest figures that can be had without waiting.
    pub fn status(&self, host: &Host) -> Result<StoreStatus> {
        self.link.as_ref().map_or_else(|| embedded_status(host), |link| Ok(link.status()))
    }

    pub fn lag(&self) -> Duration {
        self.link.as_ref().map(Link::lag).unwrap_or_default()
    }

    /// A build keeps well below the capacity, so that it never makes a writer wait.
    pub fn is_busy(&self, host: &Host) -> bool {
        self.status(host).is_ok_and(|status| status.backlog as usize > Backlog::CAPACITY / 4)
    }
}
