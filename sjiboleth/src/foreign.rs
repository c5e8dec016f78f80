//! Punctuation that is an operator in Lucene, RediSearch or SQL, and none here.
//!
//! Punctuation only parts words, so `-pie` would find the very keys that its writer wants left out.

use bstr::ByteSlice;

/// For an unquoted word with such an operator at its edge: how that is written here.
pub(crate) fn our_spelling(word: &[u8]) -> Option<&'static str> {
    let is_number = |text: &[u8]| matches!(text, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]);
    let before_weight = word.trim_end_with(|c| c.is_ascii_digit() || c == '.');
    Some(match word {
        [b'-' | b'+', rest @ ..] if is_number(rest) => return None,
        [b'-', ..] => "write a ! b for a without b",
        [b'+', ..] => "write a & b for both",
        [b'~', ..] => "write a b for either word; a phrase takes no distance",
        [.., b'0'..=b'9', b'%'] if is_number(word) => return None,
        [b'%', ..] | [.., b'%'] => "write word~ for typos, and wor* or field LIKE 'wor%' for a pattern",
        [b'?', ..] | [.., b'?'] => "write wor* for a pattern",
        _ if word.starts_with(b"[") || (word.ends_with(b"]") && !word.contains(&b'[')) => {
            "write a range as field BETWEEN a AND b"
        }
        [b'/', inner @ .., b'/'] if !inner.contains(&b'/') => "write has(field, regex('…')) for a regular expression",
        _ if before_weight.ends_with(b"^") && before_weight.len() < word.len() => "words take no weights",
        _ => return None,
    })
}
