//! The server's `maxmemory`, and the room that it leaves a query.

use std::time::{Duration, Instant};

use bstr::ByteSlice;
use rx_base::{Error, Result};

use crate::{Calling, Host, Locked, Reply, api};

/// What INFO says. CONFIG may have been renamed.
#[derive(Clone, Copy, Default)]
struct Policy {
    maxmemory: u64,
    evicts_by_use: bool,
}

static POLICY: Locked<Option<(Instant, Policy)>> = Locked::new();
const STALE_AFTER: Duration = Duration::from_millis(100);

/// A full server must still answer small queries, which then cost it no more than a client's buffers may.
const LEAST_ROOM: u64 = 256 << 10;

impl Host {
    /// The memory in use, as a share of `maxmemory`. Over 1 the server evicts or refuses writes. It is 0 without a limit.
    pub fn memory_share(&self) -> f64 {
        // SAFETY: the call has no arguments.
        unsafe { api!(RedisModule_GetUsedMemoryRatio)() }.into()
    }

    fn policy(&self) -> Policy {
        let known = POLICY.read(self).ok().and_then(|known| *known);
        if let Some((_, policy)) = known.filter(|(then, policy)| then.elapsed() < STALE_AFTER && policy.maxmemory > 0) {
            return policy;
        }
        let Ok(Reply::Bytes(info)) = self.call(Calling::Read, "INFO", ["memory"]) else { return Policy::default() };
        let field = |name: &str| info.lines().find_map(|line| line.strip_prefix(name.as_bytes())).unwrap_or_default();
        let policy = Policy {
            maxmemory: field("maxmemory:").to_str_lossy().parse().unwrap_or(0),
            evicts_by_use: ["-lru", "-lfu"].iter().any(|end| field("maxmemory_policy:").ends_with_str(end)),
        };
        POLICY.write(self).into_iter().for_each(|mut known| *known = Some((Instant::now(), policy)));
        policy
    }

    pub(crate) fn forget_policy(&self) {
        POLICY.write(self).into_iter().for_each(|mut known| *known = None);
    }

    /// `maxmemory`, and how much of it is free.
    pub fn maxmemory(&self) -> Option<(u64, u64)> {
        let share = self.memory_share();
        let limit = (share > 0.0).then(|| self.policy().maxmemory)?;
        Some((limit, (limit as f64 * (1.0 - share)) as u64))
    }

    /// Whether the server evicts the keys that were used least lately or least often.
    pub fn evicts_by_use(&self) -> bool {
        self.memory_share() > 0.0 && self.policy().evicts_by_use
    }

    /// For memory that other commands would see, and evict for: work on another thread or in slices, and a reply. It is
    /// a third of what is free, since an answer is copied on its way.
    pub fn lasting_room(&self) -> Option<u64> {
        self.maxmemory().map(|(limit, free)| (free / 3).max(limit / 128).max(LEAST_ROOM))
    }

    /// For what only saves time: a third of what is free beyond a tenth of the limit.
    pub fn spare_room(&self) -> u64 {
        self.maxmemory().map_or(u64::MAX, |(limit, free)| free.saturating_sub(limit / 10) / 3)
    }

    /// For memory that is free again before any other command runs. It evicts nothing, but the process must hold it.
    pub fn passing_room(&self) -> Option<u64> {
        self.maxmemory().map(|(limit, free)| free + (limit / 8).max(16 * LEAST_ROOM))
    }
}

/// Refuses the reply to a query if the server would have to evict keys to hold it. `room` is [`Host::lasting_room`] from
/// before the reply was made.
pub fn afford_reply(reply: Reply, room: Option<u64>) -> Result<Reply> {
    match room {
        Some(bytes) if reply.wire_size() as u64 > 2 * bytes => {
            Err(Error::NoRoom { what: "the reply".into(), bytes: 2 * bytes })
        }
        _ => Ok(reply),
    }
}
