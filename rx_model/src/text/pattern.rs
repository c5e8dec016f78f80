//! What one word of a query matches.

use std::borrow::Cow;

use bstr::{BString, ByteSlice};
use rust_stemmers::{Algorithm, Stemmer};
use rx_base::glob::Glob;
use rx_base::{Meter, Result};
use serde::{Deserialize, Serialize};

use super::words::{Class, classify, next_word, words};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pattern {
    Exact(BString),
    /// Every word with this stem.
    Stem(Language, BString),
    Wildcard(Glob),
    /// Words within this many insertions, deletions, replacements and swaps of neighbours.
    Fuzzy(String, u8),
}

impl Pattern {
    /// The longest word, in bytes, that may be searched with `~`.
    pub const LONGEST_FUZZY: usize = 128;

    /// One pattern for each word of text in which nothing is special.
    pub fn literal(text: &[u8], language: Option<Language>) -> Vec<Self> {
        let (mut patterns, mut word, mut at) = (Vec::with_capacity(1), Vec::new(), 0);
        while let Some(range) = next_word(text, at, &mut word) {
            patterns.push(Self::plain(std::mem::take(&mut word).into(), language));
            at = range.end;
        }
        patterns
    }

    /// The same, where the last word may go on.
    pub fn beginning(text: &[u8], language: Option<Language>) -> Vec<Self> {
        let mut patterns = Self::literal(text, language);
        let last = words(text).pop().filter(|word| classify(&text[word.range.clone()]).0 != Class::Alone);
        if let Some((pattern, word)) = patterns.last_mut().zip(last) {
            *pattern = Self::Wildcard(Glob::word(&[&word.folded[..], b"*"].concat()));
        }
        patterns
    }

    /// The same, with one edit allowed from three letters on and two from six. A number has no typos.
    pub fn with_typos(text: &[u8]) -> Vec<Self> {
        let pattern = |word: BString| match word.to_str().map(|text| (text, text.chars().count())) {
            Ok((text, length @ 3..)) if text.len() <= Self::LONGEST_FUZZY && text.contains(char::is_alphabetic) => {
                Self::Fuzzy(text.into(), if length < 6 { 1 } else { 2 })
            }
            _ => Self::Exact(word),
        };
        words(text).into_iter().map(|word| pattern(word.folded)).collect()
    }

    fn plain(word: BString, language: Option<Language>) -> Self {
        match language {
            Some(language) => Self::Stem(language, language.stem(&word).as_ref().into()),
            None => Self::Exact(word),
        }
    }

    /// The patterns of an unquoted word, in which `*` and a final `~` are special.
    pub fn parse(text: &[u8], language: Option<Language>) -> Result<Vec<Self>, &'static str> {
        let (text, edits) = match text {
            [word @ .., b'~'] | [word @ .., b'~', b'1'] => (word, 1),
            [word @ .., b'~', b'2'] => (word, 2),
            [word @ .., b'~', b'0'] => (word, 0),
            [.., b'~', b'3'..=b'9'] => return Err("a fuzzy word allows one or two edits"),
            _ => (text, 0),
        };
        if edits == 0 && !text.contains(&b'*') {
            return Ok(Self::literal(text, language));
        }
        let pattern = |word: BString| match (word.contains(&b'*'), edits) {
            (false, 0) => Ok(Self::plain(word, language)),
            (true, 0) => Ok(Self::Wildcard(Glob::word(&word))),
            (true, _) => Err("a word cannot have both * and ~"),
            _ if word.len() > Self::LONGEST_FUZZY => Err("a fuzzy word is limited to 128 bytes"),
            _ => Ok(word.to_str().map_or_else(|_| Self::Exact(word.clone()), |word| Self::Fuzzy(word.into(), edits))),
        };
        starred_words(text).into_iter().map(pattern).collect()
    }

    /// `word` is folded.
    pub fn matches(&self, word: &[u8], meter: &Meter) -> Result<bool> {
        meter.tick(if matches!(self, Self::Exact(_)) { 1 } else { 10 })?;
        Ok(match self {
            Self::Exact(wanted) => wanted == word,
            Self::Stem(language, stem) => *stem == *language.stem(word),
            Self::Wildcard(glob) => glob.matches(word, meter)?,
            Self::Fuzzy(wanted, edits) => {
                let edits = usize::from(*edits);
                word.len().abs_diff(wanted.len()) <= 4 * edits
                    && word.to_str().is_ok_and(|word| strsim::osa_distance(wanted, word) <= edits)
            }
        })
    }
}

/// The folded words of `text`, each with the stars that touch it.
fn starred_words(text: &[u8]) -> Vec<BString> {
    let mut pieces: Vec<_> = words(text).into_iter().map(|word| (word.range, word.folded)).collect();
    pieces.extend(text.find_iter("*").map(|at| (at..at + 1, "*".into())));
    pieces.sort_by_key(|(range, _)| range.start);
    let mut joined: Vec<BString> = Vec::new();
    let (mut end, mut after_alone) = (None, false);
    for (range, piece) in pieces {
        let alone = classify(&text[range.clone()]).0 == Class::Alone;
        // A character that is a word by itself already matches inside longer text, so it needs no star.
        match joined.last_mut().filter(|_| end == Some(range.start)) {
            Some(_) if after_alone && piece == "*" => {}
            Some(last) if alone && last == "*" => *last = piece,
            Some(last) if !alone && !after_alone => last.extend_from_slice(&piece),
            _ => joined.push(piece),
        }
        (end, after_alone) = (Some(range.end), alone);
    }
    joined
}

const LANGUAGES: [(&str, Algorithm); 18] = [
    ("arabic", Algorithm::Arabic),
    ("danish", Algorithm::Danish),
    ("dutch", Algorithm::Dutch),
    ("english", Algorithm::English),
    ("finnish", Algorithm::Finnish),
    ("french", Algorithm::French),
    ("german", Algorithm::German),
    ("greek", Algorithm::Greek),
    ("hungarian", Algorithm::Hungarian),
    ("italian", Algorithm::Italian),
    ("norwegian", Algorithm::Norwegian),
    ("portuguese", Algorithm::Portuguese),
    ("romanian", Algorithm::Romanian),
    ("russian", Algorithm::Russian),
    ("spanish", Algorithm::Spanish),
    ("swedish", Algorithm::Swedish),
    ("tamil", Algorithm::Tamil),
    ("turkish", Algorithm::Turkish),
];

/// A language that words can be stemmed in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Language(Algorithm);

impl Language {
    /// Longer text is no word of any language, and stemming it could take quadratic time.
    const LONGEST_WORD: usize = 128;

    pub fn names() -> impl Iterator<Item = &'static str> {
        LANGUAGES.iter().map(|(name, _)| *name)
    }

    pub fn named(name: &[u8]) -> Option<Self> {
        LANGUAGES
            .iter()
            .find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes()))
            .map(|(_, algorithm)| Self(*algorithm))
    }

    pub fn stem(self, word: &[u8]) -> Cow<'_, [u8]> {
        match word
            .to_str()
            .ok()
            .filter(|word| word.len() <= Self::LONGEST_WORD)
            .map(|word| Stemmer::create(self.0).stem(word))
        {
            Some(Cow::Borrowed(stem)) => stem.as_bytes().into(),
            Some(Cow::Owned(stem)) => stem.into_bytes().into(),
            None => word.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn stars_join_the_words_that_they_touch() {
        for (text, expected) in
            [("Amster*", "amster*"), ("*a*b.c*", "*a*b c*"), ("user:*", "user *"), ("*天気*", "天 気")]
        {
            assert_eq!(bstr::join(" ", super::starred_words(text.as_bytes())), expected.as_bytes());
        }
    }
}
