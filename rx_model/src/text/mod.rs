//! Text analysis: where words begin and end, and when two are the same.

mod fold;
mod pattern;
mod regex;
mod words;

pub use self::regex::Regex;
pub use fold::fold_case;
pub use pattern::{Language, Pattern};
pub use words::{Word, each_word, next_word, words};
