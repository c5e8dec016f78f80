//! Splits text into words.

use std::ops::Range;

use bstr::BString;
use unicode_normalization::char::is_combining_mark;

use super::fold::fold_word;
use super::kin::MARKS;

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
pub fn next_word(text: &[u8], at: usize, folded: &mut Vec<u8>) -> Option<Range<usize>> {
    let start = at + usize::from(text.get(at) == Some(&b' '));
    let Some((bytes, length)) = text.get(start..).and_then(<[u8]>::first_chunk).and_then(short_ascii_word) else {
        return any_next_word(text, at, folded);
    };
    folded.clear();
    folded.extend_from_slice(&bytes);
    folded.truncate(length);
    Some(start..start + length)
}

/// The bytes in lower case and the length of the word that they begin with, if that is plain ASCII and ends within them.
/// It tests all of them at once, in the top bit of each.
#[inline]
fn short_ascii_word(bytes: &[u8; 16]) -> Option<([u8; 16], usize)> {
    let (all, each) = (u128::from_le_bytes(*bytes), |byte: u8| u128::from_le_bytes([byte; 16]));
    let within = |bytes: u128, low: u8, high: u8| (bytes + each(0x80 - low)) & !(bytes + each(0x7F - high));
    let (ascii, lower) = (all & each(0x7F), all | each(0x20));
    let belongs = (within(lower & each(0x7F), b'a', b'z') | within(ascii, b'0', b'9')) & !all;
    let length = (!belongs & each(0x80)).trailing_zeros() as usize / 8;
    let ends = bytes.get(length).is_some_and(|next| next.is_ascii() && !matches!(next, b'#' | b'+'));
    (ends && length > 0).then(|| (lower.to_le_bytes(), length))
}

fn any_next_word(text: &[u8], mut at: usize, folded: &mut Vec<u8>) -> Option<Range<usize>> {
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
        if matches!(text.get(at), Some(b'#' | b'+')) && folded.last().is_some_and(u8::is_ascii_alphabetic) {
            let ends = |mark: &&[u8]| text[at..].strip_prefix(*mark).is_some_and(|rest| !rest.starts_with(&mark[..1]));
            let is_last = |mark: &&[u8]| at + mark.len() == text.len() || class_at(at + mark.len()).0 != Class::Letter;
            let mark = MARKS.into_iter().filter(ends).find(is_last).unwrap_or_default();
            folded.extend_from_slice(mark);
            at += mark.len();
        }
        if !folded.is_empty() {
            return Some(start..at);
        }
    }
    None
}

/// All that a single word of a query can find in a text: its words, and those that a hyphen or an apostrophe joins, also
/// as one. So `Wi-Fi` gives `wi`, `fi` and `wifi`.
#[derive(Clone, Default)]
pub struct Spellings {
    word: Vec<u8>,
    /// The words so far that are joined, and where they stand.
    joined: Vec<u8>,
    range: Range<usize>,
    parts: usize,
}

impl Spellings {
    const JOINTS: [&str; 5] = ["-", "'", "’", "\u{2010}", "\u{2011}"];
    const MOST_PARTS: usize = 3;
    const LONGEST: usize = 48;
    /// With a digit it is a name only if it is this short. Longer ones are ids, which would double the dictionary.
    const LONGEST_WITH_DIGITS: usize = 8;

    /// `visit` gets each spelling, its place and whether it is a joined one, and says whether to go on.
    #[inline]
    pub fn each(&mut self, text: &[u8], mut visit: impl FnMut(&[u8], Range<usize>, bool) -> bool) {
        let mut at = 0;
        self.parts = 0;
        while let Some(range) = next_word(text, at, &mut self.word) {
            let is_joined =
                self.parts > 0 && Self::JOINTS.iter().any(|joint| joint.as_bytes() == &text[at..range.start]);
            at = range.end;
            if !visit(&self.word, range.clone(), false) {
                return;
            } else if !is_joined {
                self.parts = 0;
                if !matches!(text.get(at), Some(b'-' | b'\'' | 0xE2)) {
                    continue;
                }
                self.joined.clear();
                self.range.start = range.start;
            }
            (self.parts, self.range.end) = (self.parts + 1, at);
            if self.parts <= Self::MOST_PARTS {
                self.joined.extend_from_slice(&self.word);
                if is_joined && self.is_name() && !visit(&self.joined, self.range.clone(), true) {
                    return;
                }
            }
        }
    }

    fn is_name(&self) -> bool {
        let has_digits = self.joined.iter().any(u8::is_ascii_digit);
        let longest = if has_digits { Self::LONGEST_WITH_DIGITS } else { Self::LONGEST };
        self.joined.len() <= longest && !self.joined[0].is_ascii_digit()
    }

    /// The one word that all of this text is when it is joined, if there is one.
    pub fn whole(text: &[u8]) -> Option<BString> {
        let (mut start, mut whole) = (None, None);
        if text.iter().any(|byte| matches!(byte, b'-' | b'\'' | 0xE2)) {
            Self::default().each(text, |spelling, range, is_joined| {
                whole = (*start.get_or_insert(range.start) == range.start && is_joined).then(|| spelling.into());
                true
            });
        }
        whole
    }
}

pub fn words(text: &[u8]) -> Vec<Word> {
    let (mut found, mut folded) = (Vec::<Word>::new(), Vec::new());
    while let Some(range) = next_word(text, found.last().map_or(0, |last| last.range.end), &mut folded) {
        found.push(Word { folded: folded[..].into(), range });
    }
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
            ("C# and C++, a#b i+++j 5# x##", "c# and c++ a b i j 5 x"),
            ("한국어 soft\u{ad}ware", "한국어 software"),
        ] {
            assert_eq!(split(text.as_bytes()), expected);
        }
        assert_eq!(split(b"caf\xe9\0x\r\ny"), r"caf \xE9 x y");
    }

    #[test]
    fn short_words_are_those_that_the_general_way_finds() {
        let (mut rng, mut folded) = (fastrand::Rng::with_seed(1), [Vec::new(), Vec::new()]);
        for _ in 0..100_000 {
            let text = [0; 18].map(|_| if rng.u8(..6) == 0 { rng.u8(..) } else { rng.alphanumeric() as u8 });
            assert_eq!(super::next_word(&text, 0, &mut folded[0]), super::any_next_word(&text, 0, &mut folded[1]));
            assert_eq!(folded[0], folded[1]);
        }
    }

    #[test]
    fn short_names_are_joined_and_numbers_and_ids_are_not() {
        let (mut joined, text) = (Vec::new(), "Wi-Fi O’Brien's F-150 a - b 2024-01-02 e29b41d4-a716-44 w-x-y-z");
        super::Spellings::default().each(text.as_bytes(), |spelling, range, is_joined| {
            joined.extend(is_joined.then(|| format!("{}={}", spelling.as_bstr(), &text[range])));
            true
        });
        assert_eq!(joined.join(" "), "wifi=Wi-Fi obrien=O’Brien obriens=O’Brien's f150=F-150 wx=w-x wxy=w-x-y");
        let whole = ["e-mail", "a.e-mail", "e-mail.a", "mail"].map(|text| super::Spellings::whole(text.as_bytes()));
        assert_eq!(whole, [Some("email".into()), None, None, None]);
    }
}
