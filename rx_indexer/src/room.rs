//! Decides whether the automatic index may have its memory.
//!
//! Nobody has asked for the default scope of all keys. So under `maxmemory` its index lives in the room that the data
//! leaves free, and *gives way*: it is dropped before the server would evict a key or refuse a write. The server does
//! either only at the start of a command, so the command filter has the last word. An index that has been asked for
//! counts like data, and gives way only at `rx_indexer.max-memory`.

use std::time::{Duration, Instant};

use rx_base::WAYS_OUT;
use rx_host::{Calling, Host, Locked, warn};
use rx_model::protocol::{StoreRequest, StoreStatus};

use crate::settings::{Configuration, MAX_MEMORY};
use crate::store::{EMBEDDED, embedded_status};

/// The share of `maxmemory` at which the index gives way. The rest lasts while the store's thread frees it.
const FULL: f64 = 0.94;
/// An index below this share of `maxmemory` stays, since dropping it would gain next to nothing.
const NEGLIGIBLE: f64 = 1.0 / 128.0;
/// The least that a key costs in the index.
const LEAST_PER_KEY: f64 = 64.0;
/// The index returns when it would fit this many times, so that it does not give way again at once.
const HEADROOM: f64 = 1.25;
const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(64);

/// Apart from the feed, because the filter also sees the commands that the views run.
pub static ROOM: Locked<Room> = Locked::new();

struct Absence {
    cause: String,
    /// What the index took for each key of the server.
    bytes_per_key: f64,
    /// When it may return by itself.
    not_before: Instant,
}

#[derive(Default)]
pub struct Room {
    absence: Option<Absence>,
    /// Whether the store has dropped the index since the last build began, even if it may return by now.
    pub has_dropped: bool,
    /// While the index has to give way if memory gets full: what it takes for each key.
    at_stake: Option<f64>,
    /// Whether the store's thread may still be freeing it, and how much that is.
    freeing: Option<u64>,
    /// When the index last gave way, and how long it had to stay away.
    last_time: Option<(Instant, Duration)>,
}

fn is_asked_for(configuration: &Configuration) -> bool {
    !configuration.settings.scope.is_all() || configuration.store.is_some() || MAX_MEMORY.get() > 0
}

/// In all databases.
fn count_keys(host: &Host) -> f64 {
    host.databases().into_iter().filter_map(|db| host.visit(db, || host.db_size()).ok()).sum::<u64>() as f64
}

/// Whether the store still holds any of the index, or of the changes for it.
fn is_left(host: &Host) -> bool {
    embedded_status(host).is_ok_and(|status| status.index_memory + status.backlog > 0)
}

const MEMORY_IS_FULL: &str = "the data needs the room below maxmemory";

impl Room {
    pub fn has_given_way(&self) -> bool {
        self.absence.is_some()
    }

    /// For RXINDEX STATUS and the log.
    pub fn report(&self) -> Option<String> {
        self.absence.as_ref().map(|Absence { cause, .. }| format!("given way, as {cause}. {WAYS_OUT}"))
    }

    fn give_way(&mut self, host: &Host, cause: String, bytes_per_key: f64) {
        let lately = self.last_time.filter(|(then, rest)| then.elapsed() < *rest + LONGEST_REST);
        let rest = lately.map_or(FIRST_REST, |(_, rest)| (2 * rest).min(LONGEST_REST));
        self.last_time = Some((Instant::now(), rest));
        self.absence = Some(Absence { cause, bytes_per_key, not_before: Instant::now() + rest });
        (self.at_stake, self.has_dropped) = (None, true);
        self.freeing =
            EMBEDDED.call::<StoreStatus>(host, &StoreRequest::GiveWay).ok().map(|status| status.index_memory);
        warn(&format!(
            "queries now test the keys one by one: the automatic index has {}",
            self.report().unwrap_or_default()
        ));
        rx_host::wake();
    }

    /// Comes right before the server may evict. If the index is in the way, this waits until enough of it is gone.
    #[inline]
    pub fn make_way(&mut self, host: &Host) {
        const PATIENCE: Duration = Duration::from_secs(5);
        if let Some(bytes_per_key) = self.at_stake.filter(|_| host.memory_share() > FULL) {
            self.give_way(host, MEMORY_IS_FULL.into(), bytes_per_key);
        }
        if self.freeing.is_some() {
            let started = Instant::now();
            while host.memory_share() > 0.999 && is_left(host) && started.elapsed() < PATIENCE {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
    }

    /// Comes before a build, which a full server had better not begin.
    pub fn admit(&mut self, host: &Host, configuration: &Configuration) {
        if let Some((limit, _)) = host.maxmemory().filter(|_| !self.has_given_way() && host.memory_share() > FULL)
            && !is_asked_for(configuration)
            && count_keys(host) * LEAST_PER_KEY > NEGLIGIBLE * limit as f64
        {
            self.give_way(host, MEMORY_IS_FULL.into(), limit as f64 / count_keys(host));
        }
        self.has_dropped = false;
    }

    /// Looks at the index as it is now. `coming` is what a key that the store is about to get may take, and `progress`
    /// the share of the keys that it has been sent.
    pub fn measure(&mut self, host: &Host, configuration: &Configuration, coming: u64, progress: f64) {
        let (granted, is_asked_for) = (MAX_MEMORY.get(), is_asked_for(configuration));
        let limit = if is_asked_for { None } else { host.maxmemory().map(|(limit, _)| limit as f64) };
        self.at_stake = None;
        if self.has_given_way() || configuration.store.is_some() || (granted == 0 && limit.is_none()) {
            return;
        }
        // Without the store's module, what the other views keep of the scope is still at stake.
        let (indexed, backlog) = embedded_status(host).map_or_else(
            |_| (count_keys(host) * LEAST_PER_KEY, 0.0),
            |store| (store.index_memory as f64, store.backlog as f64),
        );
        let bytes = indexed + backlog + coming as f64;
        let per_key = || bytes / (count_keys(host) * progress).max(1.0);
        match limit {
            None if indexed > granted as f64 => {
                self.give_way(host, format!("it has passed rx_indexer.max-memory of {granted} bytes"), per_key())
            }
            Some(limit) if bytes > NEGLIGIBLE * limit && host.memory_share() + coming as f64 / limit > FULL => {
                self.give_way(host, MEMORY_IS_FULL.into(), per_key())
            }
            Some(limit) if bytes > NEGLIGIBLE * limit => self.at_stake = Some(per_key()),
            _ => {}
        }
    }

    /// Lets the index return if it would fit by now. After a flush or a new `maxmemory` it need not rest first.
    pub fn reconsider(&mut self, host: &Host, configuration: &Configuration, at_once: bool) {
        let Some(absence) = self.absence.as_ref().filter(|absence| at_once || Instant::now() >= absence.not_before)
        else {
            return;
        };
        let needed = absence.bytes_per_key * count_keys(host) * HEADROOM;
        let room = match (MAX_MEMORY.get(), host.maxmemory().filter(|_| !is_asked_for(configuration))) {
            (0, Some((limit, _))) => limit as f64 * (FULL - host.memory_share()).max(NEGLIGIBLE),
            (0, None) => f64::INFINITY,
            (granted, _) => granted as f64,
        };
        if needed < room {
            self.try_again();
            warn("there is room for the automatic index again, and it is being built");
        }
    }

    /// For RXREINDEX and a changed setting.
    pub fn try_again(&mut self) {
        (self.absence, self.freeing) = (None, None);
    }

    /// Hands the freed pages back to the system. The data cannot use them, as they belong to the arena of the store's
    /// thread. The allocator would do it within seconds, which is soon enough for an index that takes longer to replace.
    pub fn tidy_up(&mut self, host: &Host) {
        const QUICK_TO_REPLACE: u64 = 512 << 20;
        let is_freed = |_: &mut u64| !is_left(host);
        if self.freeing.take_if(is_freed).is_some_and(|bytes| bytes < QUICK_TO_REPLACE) {
            // The command may have been renamed.
            _ = host.call(Calling::Local, "MEMORY", ["PURGE"]);
        }
    }
}
