//! What all of Mercator's modules agree on. Nothing here calls the server.

pub mod access;
pub mod backlog;
pub mod binary;
pub mod cluster;
pub mod condition;
pub mod document;
mod error;
mod explain;
pub mod feed;
pub mod glob;
pub mod lower;
mod meter;
pub mod names;
pub mod plain;
pub mod protocol;
pub mod search;
pub mod seen;
pub mod slab;
pub mod stored;
pub mod text;
pub mod timetable;
pub mod value;

pub use error::{Error, Result, WAYS_OUT, shown};
pub use meter::{Limits, Meter};
