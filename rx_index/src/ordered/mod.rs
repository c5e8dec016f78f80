//! One ordered index, its schema, and the planning of conditions on it.

mod entries;
pub mod filter;
mod intervals;
pub mod plan;
pub mod rows;
pub mod schema;
pub mod tuple;

pub use entries::Snapshot;
