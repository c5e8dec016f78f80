//! Who asks, under which limits, and the waits for the feed and the store.

use std::cell::Cell;
use std::time::Duration;

use rx_host::{Host, Peer, Pending, SLICE, Turn, User};
use rx_model::condition::Condition;
use rx_model::protocol::{Question, Readiness, STORE_LINK, StoreRequest};
use rx_model::search::{KeyList, Page, Search};
use rx_base::{Error, Limits, Meter, Result};

use crate::settings;
use crate::view::VIEW;

static STORE: Peer = Peer::new(STORE_LINK);

/// What every command that needs the feed has.
pub struct Caller {
    pub user: User,
    pub meter: Meter,
    /// Whether the store's memory is this server's.
    has_local_store: Cell<bool>,
    /// How long the next wait for the store may hold the server.
    insistence: Cell<Duration>,
}

impl Caller {
    pub fn new(host: &Host, timeout_ms: Option<u64>) -> Result<Self> {
        Ok(Self {
            meter: settings::meter(timeout_ms, host.passing_room()),
            user: host.user()?,
            has_local_store: Cell::new(true),
            insistence: Cell::default(),
        })
    }

    /// Publishes the writes so far. Gives none while a build is under way. Otherwise it says whether the store
    /// can be asked: now, later, or not at all.
    pub fn sync(&self, host: &Host, turn: Turn, contents: bool) -> Result<Option<Result<bool>>> {
        if turn == Turn::Resumed {
            self.meter.resume();
        }
        let Readiness { views, store, is_remote, .. } = host.sync(turn, contents)?;
        self.has_local_store.set(!is_remote);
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
            limits: self.limits_for_store(host),
        })
    }

    /// The store works while other commands run, and the server would evict keys for what it takes.
    pub fn limits_for_store(&self, host: &Host) -> Limits {
        self.meter.remaining().within(host.lasting_room().filter(|_| self.has_local_store.get()))
    }

    /// For a query that asks again because a key was written while it waited. A busy key could make it do so for ever.
    pub fn insist(&self) {
        self.insistence.set(10 * SLICE);
    }

    pub fn receive<T: serde::de::DeserializeOwned>(&self, pending: &Pending<T>, turn: Turn) -> Result<Option<T>> {
        match pending.poll(turn.patience(self.meter.time_left()).max(self.insistence.take()))? {
            None if self.meter.time_left().is_zero() => {
                Err(self.meter.timeout().during(|| "while waiting for the index".into()))
            }
            reply => Ok(reply),
        }
    }
}
