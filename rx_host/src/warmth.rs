//! How lately or how often a key was used, by which the server picks what to evict.
//!
//! Mercator reads keys without a trace, and answers many queries from what it has derived. Left at that, the keys that
//! only it uses, such as edges, would be the first to go.

use std::time::{Duration, Instant};

use redis_module::raw;

use crate::string::Owned;
use crate::{Host, Key, api, handle};

/// Higher is warmer. It is the frequency under LFU, and under LRU the idle time below zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warmth(i64);

impl Warmth {
    /// The highest frequency there is.
    pub const FULL: Self = Self(255);
}

// SAFETY, for each call in this file: the handle is open. Of the server's two measures, the one not in use reads as -1.
impl Key<'_> {
    fn frequency(&self) -> Option<i64> {
        let mut frequency = -1;
        unsafe { api!(RedisModule_GetLFU)(self.handle()?, &mut frequency) };
        (frequency >= 0).then_some(frequency)
    }

    pub fn warmth(&self) -> Warmth {
        Warmth(self.frequency().unwrap_or_else(|| {
            let mut idle = 0;
            self.handle().inspect(|&handle| _ = unsafe { api!(RedisModule_GetLRU)(handle, &mut idle) });
            -idle
        }))
    }
}

impl Host {
    /// Counts as one use of the key.
    pub fn touch(&self, key: &[u8]) {
        let mode = raw::REDISMODULE_READ | raw::REDISMODULE_OPEN_KEY_NOSTATS | raw::REDISMODULE_OPEN_KEY_NONOTIFY;
        handle::open(self, &Owned::new(key), mode);
    }

    /// Makes the key at least this warm.
    pub fn warm(&self, key: &[u8], warmth: Warmth) {
        let Some(key) = self.open(key).filter(|key| key.warmth() < warmth) else { return };
        match (key.frequency(), key.handle()) {
            (Some(_), Some(handle)) => _ = unsafe { api!(RedisModule_SetLFU)(handle, warmth.0) },
            // Valkey misreads any other idle time.
            (None, Some(handle)) => _ = unsafe { api!(RedisModule_SetLRU)(handle, 0) },
            (_, None) => {}
        }
    }

    /// Until when a tick may warm keys, if that is of any use. During a save it would make the server copy their pages.
    pub fn time_to_warm(&self) -> Option<Instant> {
        let is_tight = self.has_flag(raw::REDISMODULE_CTX_FLAGS_OOM_WARNING);
        (self.evicts_by_use() && !self.has_flag(raw::REDISMODULE_CTX_FLAGS_ACTIVE_CHILD))
            .then(|| Instant::now() + Duration::from_millis(if is_tight { 4 } else { 1 }))
    }
}
