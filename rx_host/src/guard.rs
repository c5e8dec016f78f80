//! Keeps panics away from the server.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rx_model::{Error, Result};

/// Turns a panic into an error. The caller treats any state that `work` was changing as lost.
pub fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Err(Error::Internal(message.unwrap_or("a panic").to_owned()))
    })
}

/// For callbacks that have nobody to report to. The panic hook logs a panic, and this logs an error.
pub(crate) fn guard_event(work: impl FnOnce() -> Result<()>) {
    if let Err(error) = guard(work) {
        crate::warn(&error.to_string());
    }
}
