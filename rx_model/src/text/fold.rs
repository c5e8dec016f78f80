//! Takes case and accents out of a word.

use bstr::ByteVec;
use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

/// Appends the form of `word` that is indexed and searched.
#[inline]
pub(super) fn fold_word(word: &[u8], folded: &mut Vec<u8>) {
    if word.is_ascii() {
        return folded.extend(word.iter().map(u8::to_ascii_lowercase));
    }
    let Ok(word) = std::str::from_utf8(word) else { return folded.extend_from_slice(word) };
    let mut previous = ' ';
    let bare = word.nfkd().default_case_fold().nfkd().filter(|&c| {
        // The breve makes й a letter of its own.
        let keep = !is_optional(c) || (previous, c) == ('и', '\u{306}');
        previous = c;
        keep
    });
    for c in bare.nfc() {
        match c {
            'ø' => folded.push(b'o'),
            'ł' => folded.push(b'l'),
            'đ' | 'ð' => folded.push(b'd'),
            'ħ' => folded.push(b'h'),
            'ı' => folded.push(b'i'),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'þ' => folded.push_str("th"),
            _ => folded.push_char(c),
        }
    }
}

/// Any text without case and accents, for sorting.
pub fn fold_text(text: &[u8]) -> Vec<u8> {
    let mut folded = Vec::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        fold_word(chunk.valid().as_bytes(), &mut folded);
        folded.extend_from_slice(chunk.invalid());
    }
    folded
}

/// Marks that people leave out when they type: accents, Hebrew and Arabic vowel points, invisible characters.
/// The marks of Indic scripts and kana tell words apart, and stay.
fn is_optional(c: char) -> bool {
    matches!(c,
        '\u{300}'..='\u{36f}' | '\u{1ab0}'..='\u{1aff}' | '\u{1dc0}'..='\u{1dff}'
        | '\u{591}'..='\u{5c7}' | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}'
        | '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{2060}' | '\u{fe00}'..='\u{fe0f}')
}

/// Lower case for ILIKE, character by character, so that `_` still stands for one.
pub fn fold_case(text: &[u8]) -> Vec<u8> {
    let mut folded = Vec::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            folded.push_char(if c == 'ς' { 'σ' } else { c.to_lowercase().next().unwrap_or(c) });
        }
        folded.extend_from_slice(chunk.invalid());
    }
    folded
}
