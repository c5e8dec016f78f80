//! BM25.

use serde::{Deserialize, Serialize};

use crate::condition::Words;

const K1: f64 = 1.2;
const B: f64 = 0.75;

/// Counts over the indexed keys that the caller may read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    pub documents: u64,
    pub words: u64,
    /// For each of the query's wanted words, the keys that have it.
    pub matches: Vec<u64>,
}

impl std::iter::Sum for Statistics {
    fn sum<Parts: Iterator<Item = Self>>(parts: Parts) -> Self {
        let add = |sum: Self, part: Self| Self {
            documents: sum.documents + part.documents,
            words: sum.words + part.words,
            matches: sum.matches.iter().zip(part.matches).map(|(a, b)| a + b).collect(),
        };
        parts.reduce(add).unwrap_or_default()
    }
}

pub struct Scorer {
    /// For each of the wanted words, its rarity times its weight.
    worth: Vec<f64>,
    /// What each word of a document adds to its norm.
    slope: f64,
}

impl Scorer {
    pub fn new(statistics: &Statistics, ranking: &[Words]) -> Self {
        let documents = statistics.documents as f64;
        let rarity = |&matches: &u64| (1.0 + (documents - matches as f64 + 0.5) / (matches as f64 + 0.5)).ln();
        let average_length = statistics.words.max(1) as f64 / documents.max(1.0);
        let worth =
            |(clause, words): (usize, &Words)| words.weight * statistics.matches.get(clause).map_or(1.0, rarity);
        Self { worth: ranking.iter().enumerate().map(worth).collect(), slope: K1 * B / average_length }
    }

    /// How much a document of `length` words holds back the score of each of them.
    #[inline]
    pub fn norm(&self, length: u32) -> f64 {
        K1 * (1.0 - B) + self.slope * f64::from(length)
    }

    /// What the wanted words number `clause` add to a document, by their frequency in it and its norm.
    #[inline]
    pub fn of_clause(&self, clause: usize) -> impl Fn(u32, f64) -> f64 + use<> {
        let most = self.worth[clause] * (K1 + 1.0);
        move |frequency, norm| most * f64::from(frequency) / (f64::from(frequency) + norm)
    }
}
