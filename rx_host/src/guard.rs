//! Keeps panics and errors away from the callbacks that have nobody to report to.

use rx_base::{Result, guard};

/// The panic hook logs a panic, and this logs an error.
pub(crate) fn guard_event(work: impl FnOnce() -> Result<()>) {
    if let Err(error) = guard(work) {
        crate::warn(&error.to_string());
    }
}
