//! The commands of the declared indexes.

mod access;
pub mod define;
pub mod describe;
pub mod gathered;
pub mod lookup;
pub mod mapreduce;
pub mod proxied;
pub mod reji;
pub mod riak;
pub mod rows;
pub mod select;
mod vectors;
