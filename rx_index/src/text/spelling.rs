//! What a text has besides its terms: capitals, accents and punctuation.
//!
//! A word that is its term, and has one space before it, takes no room. Each other one has a note: the number of such
//! plain words since the last note, how it is written, and what stands before it.

use super::packed::{self, Ids};

/// The lower bits of a note say how the word is written.
const AS_TERM: u32 = 0;
const CAPITALISED: u32 = 1;
const UPPER_CASE: u32 = 2;
/// The word follows in the note.
const OTHERWISE: u32 = 3;
/// This bit says that what stands before it follows in the note.
const HAS_GAP: u32 = 4;

#[derive(Clone, Default)]
pub struct Speller {
    pub notes: Vec<u8>,
    plain_words: u32,
    /// Where the last word ended.
    end: usize,
}

/// What stands before a word unless its note says otherwise.
fn usual_gap(is_first: bool) -> &'static [u8] {
    if is_first { b"" } else { b" " }
}

impl Speller {
    pub fn begin(&mut self) {
        self.notes.clear();
        (self.plain_words, self.end) = (0, 0);
    }

    /// Takes the next word of `text`. The end of the text counts as an empty word.
    #[inline]
    pub fn word(&mut self, text: &[u8], range: std::ops::Range<usize>, term: &[u8]) {
        let (gap, word) = (&text[self.end..range.start], &text[range.clone()]);
        let has_gap = !gap.iter().eq(usual_gap(self.end == 0 || word.is_empty()));
        self.end = range.end;
        if word == term && !has_gap {
            return self.plain_words += 1;
        }
        let form =
            [AS_TERM, CAPITALISED, UPPER_CASE].into_iter().find(|&form| written(term, form).eq(word.iter().copied()));
        let head = std::mem::take(&mut self.plain_words) << 3 | if has_gap { HAS_GAP } else { 0 };
        packed::push(&mut self.notes, head | form.unwrap_or(OTHERWISE));
        has_gap.then(|| packed::push_part(&mut self.notes, gap));
        form.is_none().then(|| packed::push_part(&mut self.notes, word));
    }
}

fn written(term: &[u8], form: u32) -> impl Iterator<Item = u8> {
    let is_upper = move |at: usize| form == UPPER_CASE || (form == CAPITALISED && at == 0);
    term.iter().enumerate().map(move |(at, byte)| if is_upper(at) { byte.to_ascii_uppercase() } else { *byte })
}

/// The text with these terms and notes.
pub fn spell_out<'t>(mut terms: impl Iterator<Item = &'t [u8]>, notes: &[u8], likely_bytes: usize) -> Vec<u8> {
    let (mut text, mut notes) = (Vec::with_capacity(likely_bytes), Ids(notes));
    loop {
        let head = notes.next();
        for term in terms.by_ref().take(head.map_or(usize::MAX, |head| head as usize >> 3)) {
            if !text.is_empty() {
                text.push(b' ');
            }
            text.extend_from_slice(term);
        }
        let Some(head) = head else { return text };
        text.extend_from_slice(if head & HAS_GAP == 0 { usual_gap(text.is_empty()) } else { notes.part() });
        match (terms.next().unwrap_or_default(), head & 3) {
            (_, OTHERWISE) => text.extend_from_slice(notes.part()),
            (term, form) => text.extend(written(term, form)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_spelled_out_as_it_was() {
        const PIECES: [&[u8]; 12] = [
            b"the",
            b" ",
            b" ",
            b" ",
            b"A",
            b"Bob",
            b", ",
            "É東".as_bytes(),
            b"\xFF",
            b"c#",
            b"-",
            "\u{301}".as_bytes(),
        ];
        let (mut rng, mut speller) = (fastrand::Rng::with_seed(1), Speller::default());
        for _ in 0..20_000 {
            let text: Vec<u8> = (0..rng.usize(..12)).flat_map(|_| PIECES[rng.usize(..PIECES.len())]).copied().collect();
            let words = rx_model::text::words(&text);
            speller.begin();
            words.iter().for_each(|word| speller.word(&text, word.range.clone(), &word.folded));
            speller.word(&text, text.len()..text.len(), b"");
            assert_eq!(spell_out(words.iter().map(|word| &word.folded[..]), &speller.notes, 0), text);
        }
    }
}
