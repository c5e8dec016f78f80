//! Text analysis: where words begin and end, and when two are the same.

mod edits;
mod fold;
mod kin;
mod language;
mod pattern;
mod regex;
mod words;

pub use self::regex::Regex;
pub use fold::{fold_case, fold_text};
pub use kin::{each_kin, unmarked};
pub use language::Language;
pub use pattern::{Fit, Pattern, Typos};
pub use words::{Spellings, Word, next_word, words};
