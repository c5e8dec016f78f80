//! The limits on a query.

use rx_base::{Limits, Meter};
use rx_gremlin::plan::query::Bounds;
use rx_host::{Host, NumberSetting, Responder};
use rx_model::MAX_DEPTH;
use rx_model::protocol::QueryLimits;

const DEFAULT: QueryLimits = QueryLimits::DEFAULT;

pub static TIMEOUT_MS: NumberSetting = NumberSetting::new(c"timeout-ms", DEFAULT.timeout_ms, 86_400_000);
pub static MAX_MEMORY: NumberSetting = NumberSetting::bytes(c"max-memory", DEFAULT.memory, 1 << 40);
pub static MAX_QUERY_BYTES: NumberSetting = NumberSetting::bytes(c"max-query-bytes", DEFAULT.text_bytes, 64 << 20);
pub static MAX_NESTING: NumberSetting = NumberSetting::new(c"max-nesting", DEFAULT.nesting, MAX_DEPTH as u64);
pub static MAX_STEPS: NumberSetting = NumberSetting::new(c"max-steps", 1024, 2048);

pub fn limits() -> QueryLimits {
    let [timeout_ms, memory, text_bytes, nesting] =
        [&TIMEOUT_MS, &MAX_MEMORY, &MAX_QUERY_BYTES, &MAX_NESTING].map(NumberSetting::get);
    QueryLimits { timeout_ms, memory, text_bytes, nesting }
}

pub fn bounds() -> Bounds {
    Bounds { text_bytes: MAX_QUERY_BYTES.get(), nesting: MAX_NESTING.get(), steps: MAX_STEPS.get() }
}

/// For the work on a rule, which no client waits for.
pub fn meter() -> Meter {
    Meter::gauged(Limits::new(TIMEOUT_MS.get(), MAX_MEMORY.get()), rx_host::allocated_by_thread)
}

pub fn serve(_: &Host, _: &[u8], responder: Responder) {
    responder.send(Ok(limits()));
}
