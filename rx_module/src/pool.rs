//! The threads for work that would hold the server too long. Each module has its own, made when it first needs them.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use rx_base::{Error, Limits, Meter, Result};

/// Room for the most deeply nested query.
pub const STACK_BYTES: usize = 16 << 20;

static POOL: LazyLock<Result<ThreadPool, ThreadPoolBuildError>> = LazyLock::new(|| {
    // There are more threads than cores, so that a few endless queries do not keep a short one waiting.
    let threads = std::thread::available_parallelism().map_or(8, |cores| (2 * cores.get()).clamp(8, 16));
    let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
    builder.thread_name(|_| "rx_pool".into()).panic_handler(drop).build()
});

/// Runs `work` on a thread of the pool, when one is free.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let pool = POOL.as_ref().map_err(|cause| Error::Internal(format!("cannot start a thread: {cause}")))?;
    pool.spawn(work);
    Ok(())
}

/// A meter for work in the pool, to be made on its thread. Under `maxmemory`, the queries that run side by side share
/// what room there is, so each counts the memory of all.
pub fn meter(limits: Limits) -> Meter {
    Meter::gauged(limits, if limits.is_cramped { rx_host::allocated_bytes } else { rx_host::allocated_by_thread })
}
