//! Declared indexes. They live on the main thread of the data server, because uniqueness is decided where writes are
//! ordered.
//!
//! [`rx_index::ordered`] knows rows and conditions, and nothing of the server. A [`catalog`] keeps the indexes of one
//! database equal to its keys, as the [`view`] hears of changes. [`unique`] refuses writes, and [`faces`] has the
//! three families of commands.

mod catalog;
mod entries;
pub mod faces;
mod index;
mod lifetimes;
mod record;
pub mod unique;
pub mod view;
