//! The limits on a query.

use rx_host::{Host, NumberSetting, Responder};
use rx_model::lower::MAX_DEPTH;
use rx_model::protocol::QueryLimits;
use rx_base::{Limits, Meter};

const DEFAULT: QueryLimits = QueryLimits::DEFAULT;

pub static TIMEOUT_MS: NumberSetting = NumberSetting::new(c"timeout-ms", DEFAULT.timeout_ms, 86_400_000);
pub static MAX_MEMORY: NumberSetting = NumberSetting::bytes(c"max-memory", DEFAULT.memory, 1 << 40);
pub static MAX_QUERY_BYTES: NumberSetting = NumberSetting::bytes(c"max-query-bytes", DEFAULT.text_bytes, 64 << 20);
pub static MAX_NESTING: NumberSetting = NumberSetting::new(c"max-nesting", DEFAULT.nesting, MAX_DEPTH as u64);
pub static MAX_STEPS: NumberSetting = NumberSetting::new(c"max-steps", 1024, 2048);

/// A query may ask for less time than the setting allows, but not for more.
pub fn meter(timeout_ms: Option<u64>, room: Option<u64>) -> Meter {
    Meter::gauged(
        Limits::new(TIMEOUT_MS.get().min(timeout_ms.unwrap_or(u64::MAX)), MAX_MEMORY.get()).within(room),
        rx_host::allocated_bytes,
    )
}

pub fn serve(_: &Host, _: &[u8], responder: Responder) {
    let [timeout_ms, memory, text_bytes, nesting] =
        [&TIMEOUT_MS, &MAX_MEMORY, &MAX_QUERY_BYTES, &MAX_NESTING].map(NumberSetting::get);
    responder.send(Ok(QueryLimits { timeout_ms, memory, text_bytes, nesting }));
}
