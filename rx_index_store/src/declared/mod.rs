//! Declared indexes. They live on the main thread of the data server, because uniqueness is decided where writes are
//! ordered.
//!
//! [`rx_index::ordered`] knows rows and conditions, and nothing of the server. A [`catalog`] keeps the indexes of one
//! database equal to its keys.

pub mod catalog;
pub mod entries;
pub mod index;
pub mod lifetimes;
pub mod record;
pub mod state;
pub mod waiting;
