//! The terms of each stem. Terms stay as they were written, so that prefixes and phrases are exact.
//!
//! The table for the language of the settings is always there. One for another is made as a [column](crate::columns) is.

use rx_base::Meter;
use rx_base::names::Names;
use rx_model::text::Language;
use smallvec::SmallVec;

use super::dictionary::Dictionary;
use super::next_to_fill;

#[derive(Clone, Default)]
pub struct Stems(Names<SmallVec<[u32; 4]>>);

impl Stems {
    pub fn terms(&self, stem: &[u8]) -> &[u32] {
        self.0.find(stem).map_or(&[], |stem| &self.0[stem])
    }

    fn set(&mut self, language: Language, word: &[u8], id: u32, is_there: bool) {
        let (stem, _) = self.0.intern(&language.stem(word));
        if is_there {
            self.0[stem].push(id)
        } else {
            self.0[stem].retain(|other| *other != id)
        }
        if self.0[stem].is_empty() {
            self.0.remove(stem);
        }
    }
}

impl Dictionary {
    pub fn stems_in(&self, language: Language) -> Option<&Stems> {
        if self.language == Some(language) {
            Some(&self.stems)
        } else {
            self.other_stems.find(|kept| *kept == language)
        }
    }

    /// Notes that so many terms were stemmed for want of a table.
    pub fn miss_stems(&self, language: Language, terms: usize, meter: &Meter) {
        if meter.has_room_to_keep(256 * self.terms.len()) {
            self.other_stems.miss(language, terms as u64, self.terms.len() as u64 / 32 + 16);
        }
    }

    /// Follows a term that has come, or is about to go.
    pub(super) fn follow_stems(&mut self, id: u32, is_there: bool) {
        let word = self.terms.name(id);
        self.language.into_iter().for_each(|language| self.stems.set(language, word, id, is_there));
        for kept in self.other_stems.kept.iter_mut().filter(|kept| kept.unfilled.is_none_or(|next| id < next)) {
            kept.data.set(kept.what, word, id, is_there);
        }
    }

    /// Adds a few terms to each table that lacks some, and says whether there were any.
    pub(super) fn fill_stems(&mut self) -> bool {
        let mut has_filled = false;
        for kept in &mut self.other_stems.kept {
            let Some(ids) = next_to_fill(&mut kept.unfilled, self.terms.bound()) else { continue };
            let terms = ids.map(|id| (id, self.terms.name(id))).filter(|(_, word)| !word.is_empty());
            terms.for_each(|(id, word)| kept.data.set(kept.what, word, id, true));
            has_filled = true;
        }
        has_filled
    }
}
