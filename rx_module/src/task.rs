//! One command while it runs, and the ways in which it can wait.

use std::cell::{Cell, OnceCell};
use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use rx_base::{Error, Result};
use rx_host::{Host, LastingHost, Locked, Signature, User};
use rx_model::access::Access;
use rx_model::layout::{self, Slot};
use rx_model::protocol::{self, Readiness};
use serde::de::DeserializeOwned;

use crate::share::Part;
use crate::{ClusterExt, FeedExt, Pending};

/// How long a piece of background work holds the main thread on one turn of the event loop.
pub const SLICE: Duration = Duration::from_millis(2);

/// The number of this turn of the event loop, and when its shared slice ends if a task has asked for that.
static TURN: Locked<(u64, Option<Instant>)> = Locked::new();

pub(crate) fn begin_turn(host: &Host) -> Result<()> {
    TURN.write(host).map(|mut turn| *turn = (turn.0 + 1, None))
}

pub(crate) fn turn_number(host: &Host) -> Result<u64> {
    TURN.read(host).map(|turn| turn.0)
}

/// A running command. It is also the command's [`Host`].
///
/// Other commands run at every `await`, so no key may be open and no state of the module borrowed across one. Afterwards
/// the host has the command's database but not its client, so [`Self::user`] must be asked before.
pub struct Task {
    pub(crate) host: LastingHost,
    pub(crate) signature: &'static Signature,
    pub(crate) is_resumed: Cell<bool>,
    /// When it began to count, and the milliseconds after which a wait fails.
    time_limit: Cell<Option<(Instant, u64)>>,
    /// Set if the command runs for a lead, in place of a client.
    pub(crate) part: OnceCell<Part>,
    /// Set if it runs for a command of another module: what that may read, and whether it can wait.
    pub(crate) behalf: OnceCell<(Access, bool)>,
}

impl std::ops::Deref for Task {
    type Target = Host;

    #[inline]
    fn deref(&self) -> &Host {
        &self.host
    }
}

/// Waiting.
impl Task {
    pub(crate) fn new(host: &Host, signature: &'static Signature) -> Self {
        let (is_resumed, time_limit, part, behalf) = Default::default();
        Self { host: LastingHost::new(host), signature, is_resumed, time_limit, part, behalf }
    }

    /// Whether other commands have run since this one began. It then runs between commands.
    #[inline]
    pub fn is_resumed(&self) -> bool {
        self.is_resumed.get()
    }

    /// False in MULTI or a script. Nothing else runs there while the command waits, so it must do the work itself.
    pub fn can_wait(&self) -> bool {
        let own = || self.is_resumed() || self.is_part() || self.host.can_block();
        self.behalf.get().map_or_else(own, |(_, can_wait)| *can_wait)
    }

    /// Makes a wait fail once this much time has passed since a limit was first set.
    pub fn limit_time(&self, milliseconds: u64) {
        let since = self.time_limit.get().map_or_else(Instant::now, |(since, _)| since);
        self.time_limit.set(Some((since, milliseconds)));
    }

    fn time_left(&self) -> Duration {
        let left = |(since, limit): (Instant, u64)| Duration::from_millis(limit).saturating_sub(since.elapsed());
        self.time_limit.get().map_or(Duration::MAX, left)
    }

    /// Waits for the next turn of the event loop. Past the time limit it fails, and `activity` says what was under way,
    /// as in "while the index is building".
    pub async fn next_turn(&self, activity: &str) -> Result<()> {
        if let Some((_, milliseconds)) = self.time_limit.get().filter(|_| self.time_left().is_zero()) {
            return Err(Error::Timeout { milliseconds, during: (!activity.is_empty()).then(|| activity.into()) });
        }
        self.next_turn_past_limit().await;
        Ok(())
    }

    /// Waits for the next turn whatever the time is.
    pub(crate) async fn next_turn_past_limit(&self) {
        let mut has_waited = false;
        poll_fn(|_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }).await
    }

    /// The same for a command that has more work to do, so that the loop does not sleep in between.
    pub async fn next_slice(&self, activity: &str) -> Result<()> {
        rx_host::wake();
        self.next_turn(activity).await
    }

    /// The end of a slice that all tasks share in one turn of the event loop, so that many hold the server no longer than
    /// one. The oldest task gets it first. It may be over already.
    pub fn slice_end(&self) -> Result<Instant> {
        let fresh = Instant::now() + SLICE;
        if self.is_resumed() { Ok(*TURN.write(self)?.1.get_or_insert(fresh)) } else { Ok(fresh) }
    }

    /// Waits for the reply of another thread or server.
    pub async fn receive<T: DeserializeOwned>(&self, pending: &Pending<T>, activity: &str) -> Result<T> {
        protocol::decode::<Result<T>>(&self.receive_encoded(pending, activity).await?)?
    }

    /// The same, for a reply that is passed on as it is.
    pub async fn receive_encoded<T>(&self, pending: &Pending<T>, activity: &str) -> Result<Vec<u8>> {
        loop {
            let hold_on = || (!self.can_wait()).then(|| pending.take(self.time_left().min(50 * SLICE)))?;
            match pending.take(Duration::ZERO).or_else(hold_on) {
                Some(reply) => return Ok(reply),
                None => self.next_turn(activity).await?,
            }
        }
    }

    /// Waits until the server takes writes again after CLIENT PAUSE or a failover.
    pub async fn unpaused(&self) -> Result<()> {
        while self.is_paused() {
            self.next_turn("while writes are paused").await?;
        }
        Ok(())
    }
}

/// The feed.
impl Task {
    /// Has the feed publish the writes so far.
    pub fn publish(&self) -> Result<Readiness> {
        self.sync_feed(false, Duration::ZERO).and_then(|readiness| self.keeps_share().map(|()| readiness))
    }

    /// The same for a command that needs a build to end. If it cannot wait, it does a slice of the build itself.
    /// `contents` takes in the large keys that were put off.
    pub fn sync(&self, contents: bool) -> Result<Readiness> {
        let mut readiness = self.sync_feed(contents, Duration::ZERO)?;
        let is_building = !readiness.views || !readiness.vectors || readiness.store == Ok(false);
        if is_building && !self.can_wait() {
            readiness = self.sync_feed(contents, SLICE)?;
        }
        self.keeps_share().map(|()| readiness)
    }

    /// Waits until the views have seen every key and every write so far.
    pub async fn caught_up(&self, contents: bool) -> Result<Readiness> {
        loop {
            match self.sync(contents)? {
                readiness if readiness.views => return Ok(readiness),
                _ => self.next_turn("while the index is building").await?,
            }
        }
    }
}

/// Whom it runs for.
impl Task {
    /// The user who has sent the command.
    pub fn user(&self) -> Result<User> {
        if let Some((access, _)) = self.behalf.get() {
            return Ok(User::reading(access.clone()));
        }
        self.part.get().map_or_else(|| self.user_of(self.signature.name()), |part| Ok(part.user.clone()))
    }

    /// Whether the reply goes to a lead, and not to a client.
    #[inline]
    pub fn is_part(&self) -> bool {
        self.part.get().is_some()
    }

    /// What the lead has sent along.
    pub fn input<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.part.get().map(|part| protocol::decode(&part.input)).transpose()
    }

    /// For a command that follows edges, whose ends may lie in the other half of a moving slot.
    pub fn require_whole_slots(&self) -> Result<()> {
        if self.part.get().is_some_and(|part| part.is_halved) { Err(Error::Unsettled) } else { Ok(()) }
    }

    /// Confines the command to the key's slot. It must come before any write. If the slot is another shard's, the error
    /// takes the command there.
    pub fn claim(&self, key: &[u8]) -> Result<()> {
        if rx_host::is_cluster() { self.claim_slot(layout::slot(key)) } else { Ok(()) }
    }

    /// The same by the slot's number.
    pub fn claim_slot(&self, slot: Slot) -> Result<()> {
        self.part.get().into_iter().try_for_each(|part| part.claim(slot))?;
        self.require_settled(slot)
    }

    fn keeps_share(&self) -> Result<()> {
        self.part.get().into_iter().try_for_each(|part| part.check(&self.membership(), self.is_resumed()))
    }
}
