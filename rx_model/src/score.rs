//! The score of a match: BM25F, in which an occurrence counts by the length of its own field.
//!
//! The occurrences of one of the query's words add up to its *presence* in a key, each with its [fit](crate::text::Fit)
//! times the *density* of its field. The score saturates with that. Presence is a whole number, so that it comes out the
//! same in whatever order the index, the plain test or another shard adds it up.

use serde::{Deserialize, Serialize};

use crate::condition::Words;
use crate::text::Fit;

const K1: f64 = 1.2;
const B: f64 = 0.75;
/// The density of a field of average length. No presence overflows, as a field of n words has a density of about 1/n.
const UNIT: f64 = (1u64 << 32) as f64;

/// The fields that hold a text, and their words. A field of one or two words is a name or a number. Keys have many of
/// those, and they would make every sentence look long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lengths {
    pub texts: u64,
    pub words: u64,
}

impl Lengths {
    const SHORTEST_TEXT: u32 = 3;

    pub fn of_field(words: u32) -> Self {
        if words < Self::SHORTEST_TEXT { Self::default() } else { Self { texts: 1, words: words.into() } }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { texts: self.texts + other.texts, words: self.words + other.words }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { texts: self.texts - other.texts, words: self.words - other.words }
    }
}

/// Counts over the indexed keys that the caller may read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    pub documents: u64,
    pub lengths: Lengths,
    /// For each of the query's wanted words, the keys that have it.
    pub matches: Vec<u64>,
}

impl std::iter::Sum for Statistics {
    fn sum<Parts: Iterator<Item = Self>>(parts: Parts) -> Self {
        let add = |sum: Self, part: Self| Self {
            documents: sum.documents + part.documents,
            lengths: sum.lengths.plus(part.lengths),
            matches: sum.matches.iter().zip(part.matches).map(|(a, b)| a + b).collect(),
        };
        parts.reduce(add).unwrap_or_default()
    }
}

pub struct Scorer {
    /// For each of the wanted words, the score that it approaches: its rarity times its weight.
    worth: Vec<f64>,
    /// How much each word of a field thins it out.
    slope: f64,
}

impl Scorer {
    pub fn new(statistics: &Statistics, ranking: &[Words]) -> Self {
        let (documents, Lengths { texts, words }) = (statistics.documents as f64, statistics.lengths);
        let rarity = |&matches: &u64| (1.0 + (documents - matches as f64 + 0.5) / (matches as f64 + 0.5)).ln();
        let average_length = (words as f64 / texts.max(1) as f64).max(Lengths::SHORTEST_TEXT.into());
        let worth = |(clause, words): (usize, &Words)| {
            (K1 + 1.0) * words.weight * statistics.matches.get(clause).map_or(1.0, rarity)
        };
        Self { worth: ranking.iter().enumerate().map(worth).collect(), slope: B / average_length }
    }

    /// That of a field with so many words.
    #[inline]
    pub fn density(&self, length: u32) -> u64 {
        (UNIT / (1.0 - B + self.slope * f64::from(length))) as i64 as u64
    }

    /// What the wanted words number `clause` add to a key in which they have this presence.
    #[inline]
    pub fn score(&self, clause: usize, presence: u64) -> f64 {
        const HALF: f64 = K1 * UNIT * Fit::Exact as u8 as f64;
        let presence = presence as i64 as f64;
        self.worth[clause] * presence / (presence + HALF)
    }
}
