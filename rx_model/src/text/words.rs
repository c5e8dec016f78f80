//! Splits text into words.

use std::ops::Range;

use bstr::BString;
use unicode_normalization::char::is_combining_mark;

use super::fold::fold_word;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    pub folded: BString,
    /// Where it stands in the text.
    pub range: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Separator,
    Letter,
    /// Belongs to the word before it: an accent, a soft hyphen, a joiner.
    Attached,
    /// A word by itself. Scripts that are written without spaces are searched as phrases of characters, which
    /// needs no dictionary and misses nothing. Emoji and bytes that are not UTF-8 go the same way.
    Alone,
}

/// The class and the length of the first character of `text`.
pub(super) fn classify(text: &[u8]) -> (Class, usize) {
    let (Some(c), size) = bstr::decode_utf8(text) else { return (Class::Alone, 1) };
    let class = match c {
        '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{2060}' | '\u{ff9e}' | '\u{ff9f}' => Class::Attached,
        _ if is_combining_mark(c) => Class::Attached,
        '\u{2600}'..='\u{27bf}' | '\u{1f000}'..='\u{1faff}' => Class::Alone,
        _ if !c.is_alphanumeric() => Class::Separator,
        // Thai and Lao; Myanmar; Khmer; Han and kana.
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Class::Alone,
        '\u{3005}'..='\u{312f}' | '\u{31f0}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' => Class::Alone,
        '\u{ff66}'..='\u{ff9d}' | '\u{20000}'..='\u{3ffff}' => Class::Alone,
        _ => Class::Letter,
    };
    (class, size)
}

/// Folds the first word from `at` on into `folded`, and gives its place.
#[inline]
pub fn next_word(text: &[u8], mut at: usize, folded: &mut Vec<u8>) -> Option<Range<usize>> {
    let class_at = |at: usize| match text[at] {
        byte if byte.is_ascii_alphanumeric() => (Class::Letter, 1),
        byte if byte.is_ascii() => (Class::Separator, 1),
        _ => classify(&text[at..]),
    };
    while at < text.len() {
        let (start, (first, size)) = (at, class_at(at));
        at += size;
        if matches!(first, Class::Separator | Class::Attached) {
            continue;
        }
        while at < text.len() {
            match class_at(at) {
                (Class::Letter, size) if first == Class::Letter => at += size,
                (Class::Attached, size) => at += size,
                _ => break,
            }
        }
        folded.clear();
        fold_word(&text[start..at], folded);
        if !folded.is_empty() {
            return Some(start..at);
        }
    }
    None
}

/// Calls `visit` with each word, folded, and its place. `buffer` is scratch space.
pub fn each_word(text: &[u8], buffer: &mut Vec<u8>, mut visit: impl FnMut(&[u8], Range<usize>)) {
    let mut at = 0;
    while let Some(range) = next_word(text, at, buffer) {
        at = range.end;
        visit(buffer, range);
    }
}

pub fn words(text: &[u8]) -> Vec<Word> {
    let mut found = Vec::new();
    each_word(text, &mut Vec::new(), |folded, range| found.push(Word { folded: folded.into(), range }));
    found
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;

    fn split(text: &[u8]) -> String {
        super::words(text).iter().map(|word| word.folded.escape_bytes().to_string()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn words_fold_case_and_accents_but_keep_letters() {
        for (text, expected) in [
            ("write to a.b+x@Example.org", "write to a b x example org"),
            ("Crème BRÛLÉE cre\u{300}me", "creme brulee creme"),
            ("Straße Søren Łódź İstanbul Æsir", "strasse soren lodz istanbul aesir"),
            ("МОЛОКО ёж мой", "молоко еж мой"),
            ("ΟΔΌΣ οδός", "οδοσ οδοσ"),
            ("東京都のiPhone", "東 京 都 の iphone"),
            ("ｶﾞス ＡＢＣ ﬁn", "ガ ス abc fin"),
            ("किताब कताब", "किताब कताब"),
            ("한국어 soft\u{ad}ware", "한국어 software"),
        ] {
            assert_eq!(split(text.as_bytes()), expected);
        }
        assert_eq!(split(b"caf\xe9\0x\r\ny"), r"caf \xE9 x y");
    }
}
