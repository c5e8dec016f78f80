//! The languages of RediSearch's FT commands: queries in its dialects 1 to 4, and the formulas of `APPLY` and `FILTER`.
//!
//! Clients match the texts of its errors, so these have their own.

mod cursor;
mod formula;
mod query;
mod tree;

pub use formula::{Formula, Operator, parse_formula};
pub use query::{Context, parse_query};
pub use tree::{Nearest, Node, Query, Setting, Text, Word};

/// The whole text of an error.
pub type Problem = String;
