//! The time and memory that one query may use.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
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

    /// With no more memory than `room`, if the server has a `maxmemory`.
    pub fn within(self, room: Option<u64>) -> Self {
        room.filter(|&room| room < self.memory).map_or(self, |memory| Self { memory, is_cramped: true, ..self })
    }
}

/// Gives the bytes in use.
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
    /// Set by another thread when the index that the query reads must give way.
    must_give_way: Option<Arc<AtomicBool>>,
}

impl Meter {
    pub fn new(limits: Limits) -> Self {
        let (work, next_check, held) = (Cell::new(0), Cell::new(CHECK_INTERVAL), Cell::new(0));
        let (started, allowance) = (Instant::now(), Cell::new(u64::MAX));
        Self { limits, started, allowance, work, next_check, held, gauge: None, must_give_way: None }
    }

    /// Makes the work fail with [`Error::GivenWay`] soon after the flag is set.
    pub fn until(self, must_give_way: Arc<AtomicBool>) -> Self {
        Self { must_give_way: Some(must_give_way), ..self }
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

    #[cold]
    pub fn check(&self) -> Result<()> {
        self.next_check.set(self.work.get().saturating_add(CHECK_INTERVAL));
        if self.work.get() > self.allowance.get() {
            Err(Error::Costly)
        } else if self.must_give_way.as_ref().is_some_and(|flag| flag.load(Relaxed)) {
            Err(Error::GivenWay)
        } else {
            self.check_time().and_then(|()| self.afford(0))
        }
    }

    pub fn check_time(&self) -> Result<()> {
        if self.time_left().is_zero() { Err(self.timeout()) } else { Ok(()) }
    }

    pub fn timeout(&self) -> Error {
        Error::Timeout { milliseconds: self.limits.timeout_ms, during: None }
    }

    /// Whether this much more would fit.
    pub fn afford(&self, bytes: usize) -> Result<()> {
        let used = self.gauge.as_ref().map_or(self.held.get(), |(gauge, start)| gauge().saturating_sub(start.get()));
        let Limits { memory, is_cramped, .. } = self.limits;
        match used.saturating_add(bytes as u64) > memory {
            false => Ok(()),
            true if is_cramped => Err(Error::NoRoom { what: "the query's working memory".into(), bytes: memory }),
            true => Err(Error::limit("the query's working memory", memory, "rx_query.max-memory")),
        }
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
