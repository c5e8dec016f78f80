//! Mercator's query language, from text to syntax tree.
//!
//! The parser works on bytes, since keys and values need not be UTF-8. It knows the shape of a traversal
//! but not its steps, and nothing of Redis. Chains of operators and steps are flat lists, so the depth of
//! a tree, and of every recursion over it, is bounded by the nesting limit.

mod ast;
mod error;
mod expression;
mod foreign;
mod predicate;
mod print;
mod scanner;
mod traversal;

pub use ast::*;
pub use error::{SyntaxError, closest};
pub use foreign::misread_value;

/// Parses a whole query that nests at most `max_depth` levels.
pub fn parse(text: &[u8], max_depth: usize) -> Result<Expr, SyntaxError> {
    let mut scanner = scanner::Scanner::new(text, max_depth);
    let whole = match scanner.peek() {
        None => Err(scanner.error("the query is empty")),
        Some(_) => scanner.expression().and_then(|expr| scanner.peek().map_or(Ok(expr), |_| Err(scanner.unexpected()))),
    };
    whole.map_err(|error| SyntaxError { hint: error.hint, ..SyntaxError::new(text, At(error.column), error.problem) })
}
