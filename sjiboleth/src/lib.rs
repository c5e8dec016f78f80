//! Mercator's query language, from text to syntax tree.
//!
//! The parser works on bytes, since keys and values need not be UTF-8. It knows the shape of a traversal
//! but not its steps, and nothing of Redis. Chains of operators and steps are flat lists, so the depth of
//! a tree, and of every recursion over it, is bounded by the nesting limit.

mod ast;
mod error;
mod expression;
mod foreign;
pub mod ft;
mod predicate;
mod print;
mod scanner;
mod spatial;
mod traversal;

pub use ast::*;
pub use error::{SyntaxError, closest};
pub use foreign::misread_value;

/// Parses a whole query that nests at most `max_depth` levels.
pub fn parse(text: &[u8], max_depth: usize) -> Result<Expr, SyntaxError> {
    whole(text, max_depth, |scanner| scanner.expression())
}

/// Parses `DISTANCE(…)` with nothing that it is compared with. None if the text begins otherwise.
pub fn parse_distance(text: &[u8]) -> Result<Option<Spatial>, SyntaxError> {
    const DEEPEST: usize = 2;
    if !scanner::Scanner::new(text, DEEPEST).call_of(SpatialFunction::Distance.name()) {
        return Ok(None);
    }
    whole(text, DEEPEST, |scanner| scanner.spatial())
}

fn whole<T>(
    text: &[u8],
    max_depth: usize,
    parse: impl FnOnce(&mut scanner::Scanner) -> Result<T, SyntaxError>,
) -> Result<T, SyntaxError> {
    let mut scanner = scanner::Scanner::new(text, max_depth);
    let whole = match scanner.peek() {
        None => Err(scanner.error("the query is empty")),
        Some(_) => parse(&mut scanner).and_then(|tree| scanner.peek().map_or(Ok(tree), |_| Err(scanner.unexpected()))),
    };
    whole.map_err(|error| SyntaxError { hint: error.hint, ..SyntaxError::new(text, At(error.column), error.problem) })
}
