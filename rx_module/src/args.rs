//! Reads a command's arguments from left to right.

use bstr::{BString, ByteSlice};
use rx_base::{Error, Result, shown};

/// The arguments that have not been read yet.
#[derive(Clone, Copy)]
pub struct Args<'a>(&'a [&'a [u8]]);

impl<'a> Args<'a> {
    pub fn new(arguments: &'a [&'a [u8]]) -> Self {
        Self(arguments)
    }

    pub fn rest(&self) -> &'a [&'a [u8]] {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn optional(&mut self) -> Option<&'a [u8]> {
        self.0.split_off_first().copied()
    }

    /// `what` names the argument in an error.
    pub fn bytes(&mut self, what: &str) -> Result<&'a [u8]> {
        self.optional().ok_or_else(|| Error::invalid(format!("missing {what}")))
    }

    pub fn count(&mut self, what: &str) -> Result<u64> {
        let text = self.bytes(what)?;
        let count = text.to_str().ok().and_then(|text| text.parse().ok());
        count.ok_or_else(|| Error::invalid(format!("{what} must be a whole number from 0 up, not {}", shown(text))))
    }

    pub fn take(&mut self, count: u64, what: &str) -> Result<&'a [&'a [u8]]> {
        self.0.split_off(..count as usize).ok_or_else(|| Error::invalid(format!("missing {what}")))
    }

    /// Takes the next argument if it is `word`, in any letter case.
    pub fn keyword(&mut self, word: &str) -> bool {
        self.0.first().is_some_and(|next| next.eq_ignore_ascii_case(word.as_bytes())) && self.optional().is_some()
    }

    pub fn expect(&mut self, word: &str) -> Result<()> {
        if self.keyword(word) {
            return Ok(());
        }
        let found = self.optional().map(|next| format!(", not {}", shown(next)));
        Err(Error::invalid(format!("expected {word}{}", found.unwrap_or_default())))
    }

    /// A query: the next argument, and those after it up to the first at which `ends` holds, joined by spaces.
    pub fn query(&mut self, ends: impl Fn(&[&[u8]]) -> bool) -> Result<Vec<u8>> {
        let count = (1..self.0.len()).find(|&at| ends(&self.0[at..])).unwrap_or(self.0.len().max(1));
        Ok(self.take(count as u64, "the query")?.join(&b' '))
    }

    /// What follows PARAMS: a count, and that many pairs of name and value.
    pub fn parameters(&mut self) -> Result<impl Iterator<Item = (BString, BString)> + use<'a>> {
        let count = self.count("the count of PARAMS")?;
        let pairs =
            self.take(count.saturating_mul(2), "a name or a value of PARAMS, whose count is that of the pairs")?;
        Ok(pairs.chunks(2).map(|pair| (pair[0].strip_prefix(b"$").unwrap_or(pair[0]).into(), pair[1].into())))
    }

    /// The start of keys, which may be written as a pattern, `user:*`.
    pub fn prefix(&mut self, what: &str) -> Result<BString> {
        self.bytes(what).and_then(rx_model::layout::typed_prefix)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.optional().map_or(Ok(()), |extra| Err(Error::invalid(format!("unexpected argument {}", shown(extra)))))
    }
}
