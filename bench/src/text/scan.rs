//! Seeded queries on WordNet, and their answers, worked out without any product.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::wordnet::Synset;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Term,
    And,
    Or,
    Prefix,
    Range,
    Common,
}

impl Kind {
    pub const COUNTED: [Self; 5] = [Self::Term, Self::And, Self::Or, Self::Prefix, Self::Range];

    pub fn name(self) -> &'static str {
        ["a term", "an AND", "an OR", "a prefix", "a range", "a common term"][self as usize]
    }
}

pub struct Query {
    pub kind: Kind,
    /// Its words, its prefix or its bounds.
    pub parts: [String; 2],
    pub matches: usize,
}

impl Query {
    pub fn for_mercator(&self) -> String {
        match (self.kind, &self.parts) {
            (Kind::And, [a, b]) => format!("\"{a}\" & \"{b}\""),
            (Kind::Or, [a, b]) => format!("\"{a}\" | \"{b}\""),
            (Kind::Prefix, [a, _]) => format!("{a}*"),
            (Kind::Range, [low, high]) => format!("offset BETWEEN {low} AND {high}"),
            (_, [a, _]) => format!("\"{a}\""),
        }
    }

    /// Without the quotes, FalkorDB would also look for the stems.
    pub fn for_falkor(&self) -> String {
        self.for_mercator().replace(" & ", " ").replace(" | ", "|")
    }

    pub fn for_redisearch(&self) -> String {
        match (self.kind, &self.parts) {
            (Kind::And, [a, b]) => format!("{a} {b}"),
            (Kind::Or, [a, b]) => format!("{a}|{b}"),
            (Kind::Prefix, [a, _]) => format!("{a}*"),
            (Kind::Range, [low, high]) => format!("@offset:[{low} {high}]"),
            (_, [a, _]) => a.clone(),
        }
    }
}

pub struct Scan<'a> {
    synsets: &'a [Synset],
    /// For each word, how often it stands in each synset that has it.
    pub postings: BTreeMap<String, BTreeMap<usize, u32>>,
    offsets: Vec<u32>,
    rng: Rng,
}

impl<'a> Scan<'a> {
    pub fn new(synsets: &'a [Synset]) -> Self {
        let mut postings = BTreeMap::<String, BTreeMap<usize, u32>>::new();
        for (index, synset) in synsets.iter().enumerate() {
            for word in synset.text.split(' ').chain([&synset.pos[..], &synset.offset.to_string()]) {
                *postings.entry(word.into()).or_default().entry(index).or_default() += 1;
            }
        }
        let mut offsets: Vec<u32> = synsets.iter().map(|synset| synset.offset).collect();
        offsets.sort_unstable();
        Self { synsets, postings, offsets, rng: Rng::with_seed(1) }
    }

    pub fn queries(&mut self, kind: Kind, count: usize) -> Vec<Query> {
        let matches = if kind == Kind::Common { 3000..=7000 } else { 100..=2000 };
        // These words stand only in the text.
        let is_fit = |(word, keys): &(&String, &BTreeMap<usize, u32>)| {
            word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphabetic()) && matches.contains(&keys.len())
        };
        let words: Vec<String> = self.postings.iter().filter(is_fit).map(|(word, _)| word.clone()).collect();
        std::iter::repeat_with(|| self.query(kind, &words)).flatten().take(count).collect()
    }

    fn keys(&self, word: &str) -> BTreeSet<usize> {
        self.postings[word].keys().copied().collect()
    }

    fn query(&mut self, kind: Kind, words: &[String]) -> Option<Query> {
        let [a, b] = [0, 1].map(|_| words[self.rng.usize(..words.len())].clone());
        let (matches, parts) = match kind {
            Kind::And => {
                let own = self.synsets[self.rng.usize(..self.synsets.len())].text.split(' ');
                let own: Vec<&str> =
                    own.filter(|word| words.binary_search_by(|known| known[..].cmp(word)).is_ok()).collect();
                let (a, b) = own.first().zip(own.last()).filter(|(a, b)| a != b)?;
                ((&self.keys(a) & &self.keys(b)).len(), [a.to_string(), b.to_string()])
            }
            Kind::Or => ((&self.keys(&a) | &self.keys(&b)).len(), Some([a, b]).filter(|[a, b]| a != b)?),
            Kind::Prefix => {
                let prefix = a.get(..4)?.to_owned();
                let lists: Vec<_> =
                    self.postings.range(prefix.clone()..).take_while(|(word, _)| word.starts_with(&prefix)).collect();
                let keys: BTreeSet<_> = lists.iter().flat_map(|(_, keys)| keys.keys()).collect();
                (keys.len(), [prefix, String::new()])
            }
            Kind::Range => {
                let start = self.rng.usize(..self.offsets.len() - 1000);
                let (low, high) = (self.offsets[start], self.offsets[start + 999]);
                let count = self.offsets.partition_point(|&offset| offset <= high)
                    - self.offsets.partition_point(|&offset| offset < low);
                (count, [low.to_string(), high.to_string()])
            }
            Kind::Term | Kind::Common => (self.postings[&a].len(), [a, String::new()]),
        };
        Some(Query { kind, parts, matches })
    }

    /// The keys of each query's ten best matches by BM25.
    pub fn best(&self, queries: &[Query]) -> Vec<Vec<&'a str>> {
        let lengths: Vec<f64> = self.synsets.iter().map(|synset| synset.text.split(' ').count() as f64).collect();
        let all = lengths.len() as f64;
        // A field of one or two words does not count towards the average.
        let texts = || lengths.iter().filter(|length| **length >= 3.0);
        let average = texts().sum::<f64>() / texts().count() as f64;
        let best = |query: &Query| {
            let mut scores = BTreeMap::<usize, f64>::new();
            for keys in query.parts.iter().filter_map(|word| self.postings.get(word)) {
                let rarity = (1.0 + (all - keys.len() as f64 + 0.5) / (keys.len() as f64 + 0.5)).ln();
                for (&key, &count) in keys {
                    let (count, norm) = (f64::from(count), 1.2 * (0.25 + 0.75 * lengths[key] / average));
                    *scores.entry(key).or_default() += rarity * count * 2.2 / (count + norm);
                }
            }
            let mut scores: Vec<(&str, f64)> =
                scores.into_iter().map(|(key, score)| (&self.synsets[key].key[..], score)).collect();
            scores.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(b.0)));
            scores.into_iter().take(10).map(|(key, _)| key).collect()
        };
        queries.iter().map(best).collect()
    }
}
