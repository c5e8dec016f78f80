//! Errors that point into the query.

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::At;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{problem} at column {column}{}", hint.as_ref().map(|hint| format!(", {hint}")).unwrap_or_default())]
pub struct SyntaxError {
    pub problem: String,
    /// Counted in characters, from 1.
    pub column: usize,
    pub hint: Option<String>,
}

impl SyntaxError {
    pub fn new(text: &[u8], at: At, problem: impl Into<String>) -> Self {
        let column = text[..at.0.min(text.len())].chars().count() + 1;
        Self { problem: problem.into(), column, hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Adds "did you mean" if one of `known` is close to `typed`.
    pub fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match closest(typed, known) {
            Some(name) => self.hint(format!("did you mean '{name}'?")),
            None => self,
        }
    }
}

/// The name that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.get(..40).unwrap_or(typed).to_ascii_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::osa_distance(&typed, &name.to_ascii_lowercase()), name))
        .filter(|(distance, _)| *distance <= (typed.len() / 3).clamp(1, 3))
        .min_by_key(|(distance, name)| (*distance, name.len()))
        .map(|(_, name)| name)
}
