//! What every other crate builds on: the one error type, the meter that bounds a query's work, and containers.
//!
//! Nothing here knows what a key, a query or a graph is.

pub mod backlog;
pub mod bits;
pub mod cache;
mod error;
pub mod glob;
mod guard;
mod meter;
pub mod names;
pub mod pages;
pub mod seen;
pub mod slab;
pub mod timetable;

pub use error::{Error, Result, WAYS_OUT, shown};
pub use guard::guard;
pub use meter::{Limits, Meter, Stop};
