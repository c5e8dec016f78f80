//! Text analysis: where words begin and end, and when two are the same.

mod fold;
mod pattern;
mod words;

pub use fold::fold_case;
pub use pattern::{Language, Pattern};
pub use words::{Word, each_word, next_word, words};
