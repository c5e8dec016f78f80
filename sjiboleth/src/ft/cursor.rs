//! A place in the text of a query or a formula, and the pieces that both are made of.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::{Problem, Text};

pub(super) type Parsed<T> = Result<T, Problem>;

pub(super) struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
    depth_left: usize,
}

pub(super) fn is_of_a_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'\\' || !byte.is_ascii()
}

/// The length of the word that the text begins with. A backslash takes in the next byte.
fn word_length(text: &[u8]) -> usize {
    let mut length = 0;
    while let Some(&byte) = text.get(length).filter(|byte| is_of_a_word(**byte)) {
        length += 1 + usize::from(byte == b'\\');
    }
    length.min(text.len())
}

fn number_length(text: &[u8]) -> usize {
    let digits = |from: usize| text[from.min(text.len())..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let part =
        |from: usize, marks: usize| if digits(from + marks) > 0 { from + marks + digits(from + marks) } else { from };
    let whole = part(0, usize::from(text.first() == Some(&b'-')));
    let end = if text.get(whole) == Some(&b'.') { part(whole, 1) } else { whole };
    match &text[end..] {
        [b'e' | b'E', rest @ ..] if end > 0 => part(end, 1 + usize::from(matches!(rest, [b'+' | b'-', ..]))),
        _ => end,
    }
}

/// A backslash before a letter or a digit stays.
pub(super) fn unescaped(text: &[u8]) -> Text<'_> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let mut bytes = text.iter().copied().peekable();
    let next = || match bytes.next()? {
        b'\\' => bytes.next_if(|next| next.is_ascii_punctuation() || next.is_ascii_whitespace()).or(Some(b'\\')),
        byte => Some(byte),
    };
    Cow::Owned(std::iter::from_fn(next).collect())
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], max_depth: usize) -> Self {
        Self { text, at: 0, depth_left: max_depth }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub fn take(&mut self, length: usize) -> &'a [u8] {
        self.at += length;
        &self.text[self.at - length..self.at]
    }

    pub fn skip(&mut self, is_skipped: impl Fn(&[u8]) -> bool) -> &'a [u8] {
        while !self.rest().is_empty() && is_skipped(self.rest()) {
            self.at += 1;
        }
        self.rest()
    }

    /// What follows the spaces.
    pub fn ahead(&mut self) -> &'a [u8] {
        self.skip(|rest| rest[0].is_ascii_whitespace())
    }

    /// Takes the mark, in any letter case, if it comes next.
    pub fn eat(&mut self, mark: &str) -> bool {
        let is_next = self.ahead().get(..mark.len()).is_some_and(|next| next.eq_ignore_ascii_case(mark.as_bytes()));
        self.at += if is_next { mark.len() } else { 0 };
        is_next
    }

    pub fn expect(&mut self, mark: &str) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.error()) }
    }

    pub fn error(&self) -> Problem {
        let before = || self.text[..self.at].rsplit(|byte| !is_of_a_word(*byte)).find(|word| !word.is_empty());
        let near = Some(&self.rest()[..word_length(self.rest())]).filter(|word| !word.is_empty()).or_else(before);
        let near = near.unwrap_or_default();
        format!("Syntax error at offset {} near {}", self.at, near[..near.len().min(100)].as_bstr())
    }

    pub fn is_at_number(&self) -> bool {
        number_length(self.rest()) > 0
    }

    pub fn number(&mut self) -> Parsed<f64> {
        let text = self.take(number_length(self.rest()));
        text.to_str().ok().and_then(|text| text.parse().ok()).ok_or_else(|| self.error())
    }

    /// A name, which must begin right here.
    pub fn name(&mut self) -> Parsed<Text<'a>> {
        Some(self.take(word_length(self.rest())))
            .filter(|name| !name.is_empty())
            .map(unescaped)
            .ok_or_else(|| self.error())
    }

    /// A name or a number, whichever is longer.
    pub fn word(&mut self) -> Parsed<Text<'a>> {
        let number = number_length(self.rest());
        if number > word_length(self.rest()) { Ok(self.take(number).into()) } else { self.name() }
    }

    /// The length of the text before the first of the marks that is not escaped.
    pub fn length_before(text: &[u8], marks: &[u8]) -> Option<usize> {
        let mut at = 0;
        while !marks.contains(text.get(at)?) {
            at += 1 + usize::from(text[at] == b'\\');
        }
        Some(at)
    }

    /// What stands between the quote that comes next and its twin, with its escapes.
    pub fn quoted(&mut self) -> Parsed<&'a [u8]> {
        let (quote, rest) = self.rest().split_at(1);
        let length = Self::length_before(rest, quote).ok_or_else(|| self.error())?;
        Ok(&self.take(length + 2)[1..=length])
    }

    /// Goes one level down, until [`Self::leave`].
    pub fn enter(&mut self) -> Parsed<()> {
        let too_deep = "Parser stack overflow: the text nests more deeply than rx_query.max-nesting allows";
        self.depth_left = self.depth_left.checked_sub(1).ok_or(too_deep)?;
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth_left += 1;
    }
}
