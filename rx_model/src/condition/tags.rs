//! A value as a list of tags, such as `red, light blue`.

use bstr::ByteSlice;
use rx_base::glob::Glob;
use rx_base::{Meter, Result};
use serde::{Deserialize, Serialize};

use crate::any;
use crate::binary::is_binary;
use crate::text::fold_case;

/// One of a value's tags must match one of the wanted patterns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tags {
    /// Without one, the whole value is a tag.
    pub separator: Option<u8>,
    /// The patterns are then in [lower case](fold_case).
    pub ignores_case: bool,
    pub wanted: Vec<Glob>,
}

impl Tags {
    /// Each without the spaces around it. A binary value is one tag.
    pub fn split(value: &[u8], separator: Option<u8>) -> impl Iterator<Item = &[u8]> {
        let separator = separator.filter(|_| value.is_ascii() || !is_binary(value));
        let parts = value.split(move |byte| Some(*byte) == separator);
        parts.map(move |part| if separator.is_some() { part.trim_ascii() } else { part })
    }

    pub(super) fn are_in(&self, value: &[u8], meter: &Meter) -> Result<bool> {
        let is_lower = |tag: &[u8]| tag.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        any(Self::split(value, self.separator), |tag| {
            meter.tick(self.wanted.len() + tag.len() / 8)?;
            let folded = (self.ignores_case && !is_lower(tag)).then(|| fold_case(tag));
            any(&self.wanted, |wanted| wanted.matches(folded.as_deref().unwrap_or(tag), meter))
        })
    }

    /// The wanted tags, if each is plain text whose words are also words of the values that have it.
    pub fn as_texts(&self) -> Option<Vec<Vec<u8>>> {
        let parts_words = self.separator.is_none_or(|separator| b",;|/ \t\n:.".contains(&separator));
        let text = |wanted: &Glob| {
            Some(wanted.prefix()).filter(|text| wanted.is_literal() && text.is_utf8() && !is_binary(text))
        };
        self.wanted.iter().map(text).collect::<Option<_>>().filter(|_| parts_words)
    }
}
