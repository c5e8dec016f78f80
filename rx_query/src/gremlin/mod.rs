//! Gremlin.
//!
//! [`compile`] turns a syntax tree into a [`pipeline`] of steps, each of which pushes traversers to the next, so a
//! `limit` stops all that comes before it. A [`run`] sees the keys through a [`graph`] that gathers its writes, and
//! they are made only once it has succeeded.

mod arguments;
mod arithmetic;
mod by;
mod compare;
pub mod compile;
pub mod crowd;
mod formula;
pub mod graph;
pub mod literal;
mod output;
pub mod pipeline;
mod predicate;
mod reading;
pub mod run;
mod scan;
mod side_effects;
mod site;
pub mod steps;
pub mod traverser;
pub mod value;
mod writes;
