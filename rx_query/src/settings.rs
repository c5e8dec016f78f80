//! The limits on a query.

use rx_host::NumberSetting;
use rx_model::lower::MAX_DEPTH;
use rx_model::{Limits, Meter};

pub static TIMEOUT_MS: NumberSetting = NumberSetting::new(c"timeout-ms", 5000, 86_400_000);
pub static MAX_MEMORY: NumberSetting = NumberSetting::bytes(c"max-memory", 512 << 20, 1 << 40);
pub static MAX_QUERY_BYTES: NumberSetting = NumberSetting::bytes(c"max-query-bytes", 1 << 20, 64 << 20);
pub static MAX_NESTING: NumberSetting = NumberSetting::new(c"max-nesting", 128, MAX_DEPTH as u64);
pub static MAX_STEPS: NumberSetting = NumberSetting::new(c"max-steps", 1024, 2048);

/// A query may ask for less time than the setting allows, but not for more.
pub fn meter(timeout_ms: Option<u64>) -> Meter {
    Meter::gauged(
        Limits::new(TIMEOUT_MS.get().min(timeout_ms.unwrap_or(u64::MAX)), MAX_MEMORY.get()),
        rx_host::allocated_bytes,
    )
}
