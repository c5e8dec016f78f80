//! The time and memory that one query may use.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The clock is read once in this many units of work.
const CHECK_INTERVAL: u64 = 2048;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub timeout_ms: u64,
    /// The part of the timeout that earlier stages of the query have used.
    pub elapsed_us: u64,
    pub memory: u64,
    /// Whether `memory` is what `maxmemory` leaves, and not the setting.
    pub is_cramped: bool,
}

impl Limits {
    pub const fn new(timeout_ms: u64, memory: u64) -> Self {
        Self { timeout_ms, elapsed_us: 0, memory, is_cramped: false }
    }

    /// The same limits when this much more of the time has been used.
    pub fn later_by(self, time: Duration) -> Self {
        Self { elapsed_us: self.elapsed_us + time.as_micros() as u64, ..self }
    }

    /// With no more memory than `room`, if the server has a `maxmemory`.
    pub fn within(self, room: Option<u64>) -> Self {
        room.filter(|&room| room < self.memory).map_or(self, |memory| Self { memory, is_cramped: true, ..self })
    }
}

/// A signal by which any thread ends the work of the meters that heed it.
#[derive(Clone, Default)]
pub struct Stop(Arc<OnceLock<Error>>);

impl Stop {
    /// The work fails with the first reason that is given.
    pub fn raise(&self, reason: Error) {
        self.0.get_or_init(|| reason);
    }

    /// Fails if the signal has been raised.
    pub fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }
}

/// Gives the bytes in use. It may wrap, since only the difference of two readings counts.
type Gauge = fn() -> u64;

/// Every loop whose length a client controls reports to a meter. A unit of work is about 10 ns.
pub struct Meter {
    limits: Limits,
    started: Instant,
    allowance: Cell<u64>,
    work: Cell<u64>,
    next_check: Cell<u64>,
    held: Cell<u64>,
    /// With its reading at the start.
    gauge: Option<(Gauge, Cell<u64>)>,
    /// When work on the main thread has had its time.
    moves_at: Cell<Option<Instant>>,
    has_given_up: Cell<bool>,
    stops: Vec<Stop>,
}

impl Meter {
    pub fn new(limits: Limits) -> Self {
        let (work, next_check, held) = (Cell::new(0), Cell::new(CHECK_INTERVAL), Cell::new(0));
        let (started, allowance) = (Instant::now(), Cell::new(u64::MAX));
        Self {
            limits,
            started,
            allowance,
            work,
            next_check,
            held,
            gauge: None,
            moves_at: Cell::new(None),
            has_given_up: Cell::new(false),
            stops: Vec::new(),
        }
    }

    /// Makes the work fail soon after the signal is raised.
    pub fn until(mut self, stop: Stop) -> Self {
        self.stops.push(stop);
        self
    }

    /// A meter for a part of the work, with what is left of the time and the memory, and the same signals.
    pub fn child(&self) -> Self {
        Self { gauge: self.gauge.clone(), stops: self.stops.clone(), ..Self::new(self.remaining()) }
    }

    /// Lowers the time limit, which still counts from the start.
    pub fn shorten(&mut self, timeout_ms: u64) {
        self.limits.timeout_ms = self.limits.timeout_ms.min(timeout_ms);
    }

    /// A meter for a thread that does nothing else, where memory can be measured and need not be counted.
    pub fn gauged(limits: Limits, gauge: Gauge) -> Self {
        Self { gauge: Some((gauge, Cell::new(gauge()))), ..Self::new(limits) }
    }

    /// After a pause, what others have allocated in the meantime is not this query's.
    pub fn resume(&self) {
        self.gauge.iter().for_each(|(gauge, start)| start.set(gauge()));
    }

    pub fn unlimited() -> Self {
        Self::new(Limits::new(u64::MAX, u64::MAX))
    }

    /// Makes work beyond `units` from now fail with [`Error::Costly`].
    pub fn allow(&self, units: u64) {
        self.allowance.set(self.work.get().saturating_add(units));
    }

    /// Makes work fail with [`Error::Costly`] after this time from now. None takes that back.
    pub fn allow_time(&self, time: Option<Duration>) {
        self.moves_at.set(time.map(|time| Instant::now() + time));
    }

    /// For work that is sure to take longer than [`Self::allow_time`] has allowed, and cannot fail where it is. Says whether
    /// there is such an allowance. If so, the work may be left undone, since its outcome will not be used.
    pub fn give_up(&self) -> bool {
        self.has_given_up.set(self.moves_at.get().is_some());
        self.has_given_up.get()
    }

    /// Whether the work has been given up since this was last asked.
    pub fn take_given_up(&self) -> bool {
        self.has_given_up.take()
    }

    /// The limits for a later stage that runs in another module.
    pub fn remaining(&self) -> Limits {
        Limits { elapsed_us: self.elapsed().as_micros() as u64, ..self.limits }
    }

    pub fn time_left(&self) -> Duration {
        Duration::from_millis(self.limits.timeout_ms).saturating_sub(self.elapsed())
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed() + Duration::from_micros(self.limits.elapsed_us)
    }

    #[inline]
    pub fn tick(&self, units: usize) -> Result<()> {
        let work = self.work.get().saturating_add(units as u64);
        self.work.set(work);
        if work < self.next_check.get() { Ok(()) } else { self.check() }
    }

    /// After a failure each tick checks again, so the work ends even if a caller has had to pass that over.
    #[cold]
    pub fn check(&self) -> Result<()> {
        self.next_check.set(0);
        let is_overdue = self.moves_at.get().is_some_and(|time| self.has_given_up.get() || Instant::now() > time);
        if is_overdue || self.work.get() > self.allowance.get() {
            return Err(Error::Costly);
        }
        self.stops.iter().try_for_each(Stop::check)?;
        self.check_time().and_then(|()| self.afford(0))?;
        self.next_check.set(self.work.get().saturating_add(CHECK_INTERVAL));
        Ok(())
    }

    pub fn check_time(&self) -> Result<()> {
        if self.time_left().is_zero() { Err(self.timeout()) } else { Ok(()) }
    }

    pub fn timeout(&self) -> Error {
        Error::Timeout { milliseconds: self.limits.timeout_ms, during: None }
    }

    /// Whether this much more would fit.
    pub fn afford(&self, bytes: usize) -> Result<()> {
        let used = self
            .gauge
            .as_ref()
            .map_or(self.held.get(), |(gauge, start)| (gauge().wrapping_sub(start.get()) as i64).max(0) as u64);
        let Limits { memory, is_cramped, .. } = self.limits;
        match used.saturating_add(bytes as u64) > memory {
            false => Ok(()),
            true if is_cramped => Err(Error::NoRoom { what: "the query's working memory".into(), bytes: memory }),
            true => Err(Error::limit("the query's working memory", memory, "rx_query.max-memory")),
        }
    }

    /// Whether `maxmemory` leaves room for something that would outlast the work.
    pub fn has_room_to_keep(&self, bytes: usize) -> bool {
        !self.limits.is_cramped || bytes as u64 <= self.limits.memory
    }

    /// Announces an allocation, which counts until it is released or the query ends.
    #[inline]
    pub fn hold(&self, bytes: usize) -> Result<()> {
        self.afford(bytes)?;
        self.held.set(self.held.get().saturating_add(bytes as u64));
        self.tick(bytes / 64)
    }

    pub fn release(&self, bytes: usize) {
        self.held.set(self.held.get().saturating_sub(bytes as u64));
    }

    /// Pushes, unless growing would pass the limit.
    #[inline]
    pub fn push<T>(&self, items: &mut Vec<T>, item: T) -> Result<()> {
        if items.len() == items.capacity() {
            self.hold(size_of_val(&items[..]))?;
        }
        items.push(item);
        Ok(())
    }
}
