//! BM25.

use serde::{Deserialize, Serialize};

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
    rarity: Vec<f64>,
    average_length: f64,
}

impl Scorer {
    pub fn new(statistics: &Statistics) -> Self {
        let documents = statistics.documents as f64;
        let rarity = |&matches: &u64| (1.0 + (documents - matches as f64 + 0.5) / (matches as f64 + 0.5)).ln();
        let average_length = statistics.words.max(1) as f64 / documents.max(1.0);
        Self { rarity: statistics.matches.iter().map(rarity).collect(), average_length }
    }

    pub fn rarity(&self, clause: usize) -> f64 {
        self.rarity.get(clause).copied().unwrap_or(1.0)
    }

    /// For a rarity of 1 and each length, about what `frequency` occurrences score.
    pub fn weights<const LENGTHS: usize>(&self, frequency: u32) -> [f32; LENGTHS] {
        let [frequency, base, slope] =
            [frequency.into(), K1 * (1.0 - B), K1 * B / self.average_length].map(|exact| exact as f32);
        std::array::from_fn(|length| frequency * (K1 + 1.0) as f32 / (frequency + base + slope * length as i32 as f32))
    }

    /// What `frequency` occurrences of the wanted words number `clause` add to a document of `length` words.
    pub fn score(&self, clause: usize, frequency: u32, length: usize) -> f64 {
        let frequency = f64::from(frequency);
        let norm = K1 * (1.0 - B + B * length as f64 / self.average_length);
        self.rarity(clause) * frequency * (K1 + 1.0) / (frequency + norm)
    }
}
