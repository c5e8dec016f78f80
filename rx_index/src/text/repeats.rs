//! How often a term stands in a key, for the few keys that have it more than once.
//!
//! The occurrences beyond the first are a binary number, and each of its digits has a posting list. So a term's lists
//! give its exact frequency in all keys, without any of them being read.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::Index;
use super::postings::{Keys, Postings};

/// A term, and a power of two.
pub type Digit = (u32, u32);
pub type Repeats = BTreeMap<Digit, Postings>;
/// Sorted.
pub type Digits = SmallVec<[Digit; 8]>;

/// The lists that a key with these terms belongs in.
pub fn digits_of(terms: impl Iterator<Item = u32> + Clone) -> Digits {
    // Only the terms that share a mark with another need sorting, which in a short text are few.
    let mut marks = [0u8; 256];
    terms.clone().for_each(|term| marks[term as usize % 256] = marks[term as usize % 256].saturating_add(1));
    let mut suspects: SmallVec<[u32; 32]> = terms.filter(|&term| marks[term as usize % 256] > 1).collect();
    suspects.sort_unstable();
    let mut digits = Digits::new();
    for run in suspects.chunk_by(PartialEq::eq) {
        let mut more = run.len() as u32 - 1;
        while more > 0 {
            digits.push((run[0], 1 << more.trailing_zeros()));
            more &= more - 1;
        }
    }
    digits
}

impl Index {
    /// Lists of keys, each with the number of occurrences that it adds to the first.
    pub fn repeats_of(&self, term: u32) -> impl Iterator<Item = (u32, Keys<'_>)> {
        let own = self.repeats.range((term, 0)..).take_while(move |((other, _), _)| *other == term);
        own.map(|((_, times), postings)| (*times, self.lists.keys(postings)))
    }

    /// How often a key has a term, given that it has it.
    pub fn frequency(&self, term: u32, key: u32) -> u32 {
        1 + self.repeats_of(term).filter(|(_, keys)| keys.contains(key)).map(|(times, _)| times).sum::<u32>()
    }

    pub(super) fn digits_in(&self, key: u32) -> Digits {
        digits_of(self.values_of(key).flat_map(|value| self.terms_of(value)))
    }

    /// Moves a key from the lists that it was in to those of its `new` terms.
    pub(super) fn recount(&mut self, key: u32, old: &[Digit], new: &[Digit]) {
        for digit in new.iter().filter(|digit| old.binary_search(digit).is_err()) {
            self.lists.insert(self.repeats.entry(*digit).or_default(), key);
        }
        for digit in old.iter().filter(|digit| new.binary_search(digit).is_err()) {
            let postings = self.repeats.get_mut(digit).expect("a key is in the lists of its terms");
            self.lists.remove(postings, key);
            if postings.is_empty() {
                self.repeats.remove(digit);
            }
        }
    }
}
