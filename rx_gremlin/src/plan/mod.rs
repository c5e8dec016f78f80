//! From a query's text to a [`Program`](crate::run::program::Program) and its steps.

mod arguments;
pub mod compile;
mod literal;
mod predicate;
pub mod query;
mod rewrite;
mod site;
pub mod steps;
mod superset;
mod traits;
mod walks;
