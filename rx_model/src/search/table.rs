//! The values of some fields for all matches, field by field. It is far smaller and quicker than a document for each.

use serde::{Deserialize, Serialize};

use super::KeyList;

/// One field, with at most one value for each match.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coded {
    /// For each match, 0 if it lacks the field, and else the place of its value among the texts, from 1 on.
    pub codes: Vec<u32>,
    pub texts: KeyList,
}

impl Coded {
    pub(super) fn append(&mut self, other: Self) {
        let known = self.texts.len() as u32;
        self.codes.extend(other.codes.into_iter().map(|code| if code == 0 { 0 } else { code + known }));
        self.texts.extend(other.texts.iter());
    }
}
