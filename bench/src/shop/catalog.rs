//! The products of a made-up shop, and values to search them by.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::wire::pack;

const WORDS: usize = 50_000;
const CATEGORIES: usize = 20;
const BRANDS: usize = 2000;
/// Prices are even up to here.
const MOST_CENTS: u32 = 50_000;

/// Draws ranks, each with a chance of about one over itself.
struct Skewed(Vec<f64>);

impl Skewed {
    fn new(ranks: usize) -> Self {
        let add = |sum: &mut f64, rank: usize| {
            *sum += 1.0 / (rank + 2) as f64;
            Some(*sum)
        };
        Self((0..ranks).scan(0.0, add).collect())
    }

    fn draw(&self, rng: &mut Rng) -> usize {
        let point = rng.f64() * self.0[self.0.len() - 1];
        self.0.partition_point(|sum| *sum < point)
    }
}

pub struct Catalog {
    /// The commonest first.
    words: Vec<String>,
    /// For words, categories and brands.
    ranks: [Skewed; 3],
    products: usize,
}

fn made_up_word(rng: &mut Rng) -> String {
    const SOUNDS: [&str; 3] =
        ["b c d f g h j k l m n p r s t v w z br ch st tr pl", "a e i o u ai ou", "     n r s t l"];
    let syllables = [1, 2, 2, 2, 3, 3, 4][rng.usize(..7)];
    (0..3 * syllables).filter_map(|at| rng.choice(SOUNDS[at % 3].split(' ').collect::<Vec<_>>())).collect()
}

/// The text with each letter moved to the alphabet that begins at `first`.
fn transliterated(text: &str, first: char) -> String {
    let moved = |letter: char| char::from_u32(u32::from(first) + u32::from(letter) - u32::from('a'));
    text.chars().filter_map(|letter| if letter == ' ' { Some(letter) } else { moved(letter) }).collect()
}

impl Catalog {
    pub fn new(products: usize) -> Self {
        let (mut rng, mut known) = (Rng::with_seed(1), BTreeSet::new());
        let words = std::iter::repeat_with(|| made_up_word(&mut rng));
        let words = words.filter(|word| word.len() > 3 && known.insert(word.clone())).take(WORDS).collect();
        Self { words, ranks: [WORDS, CATEGORIES, BRANDS].map(Skewed::new), products }
    }

    fn key(number: usize) -> String {
        format!("shop:{}:{number}", ["eu", "us", "us", "jp"][number % 4])
    }

    /// The title, still without its model number, and the body.
    fn texts(&self, rng: &mut Rng) -> [String; 2] {
        [4, rng.usize(25..=65)]
            .map(|length| (0..length).map(|_| &self.words[self.ranks[0].draw(rng)][..]).collect::<Vec<_>>().join(" "))
    }

    /// Each `copy` but the first has its words in one of two other alphabets, and tags and prices of its own. So a query
    /// has the same matches with them as without.
    fn hset(&self, number: usize, copy: u32) -> Vec<u8> {
        let rng = &mut Rng::with_seed(number as u64);
        let alphabet = if copy == 0 { 'a' } else { ['а', 'ա'][copy as usize % 2] };
        let [title, body] = self.texts(rng).map(|text| transliterated(&text, alphabet));
        let cents = copy * MOST_CENTS + rng.u32(..MOST_CENTS);
        let fields = [
            // RediSearch finds phrases that run from the title into the body, but no query has this last word.
            ["title", &format!("{title} x{}", rng.u32(..1000))],
            ["body", &body],
            ["category", &format!("c{}", self.ranks[1].draw(rng) + copy as usize * CATEGORIES)],
            ["brand", &format!("b{}", self.ranks[2].draw(rng) + copy as usize * BRANDS)],
            ["price", &format!("{}.{:02}", cents / 100, cents % 100)],
            ["created", &(1_600_000_000 + rng.u32(..100_000_000) + copy).to_string()],
            ["stock", &rng.u32(..200).to_string()],
        ];
        pack(&[&["HSET", &Self::key(number + copy as usize * self.products)], fields.as_flattened()].concat())
    }

    /// The products, each followed by its copies.
    pub fn hsets(&self, copies: u32) -> impl Iterator<Item = Vec<u8>> {
        (0..self.products).flat_map(move |number| (0..copies).map(move |copy| self.hset(number, copy)))
    }

    /// A word of six letters or more that is not one swap from another. Only Mercator takes a swap as one typo.
    fn long_word(&self, rng: &mut Rng) -> &str {
        let is_swap = |a: &str, b: &str| {
            a.len() == b.len() && a[..1] == b[..1] && strsim::osa_distance(a, b) < strsim::levenshtein(a, b).min(2)
        };
        let is_fit = |word: &&String| word.len() >= 6 && !self.words.iter().any(|other| is_swap(word, other));
        std::iter::repeat_with(|| &self.words[rng.usize(100..5000)]).find(is_fit).expect("it draws until one fits")
    }

    /// What a `<name>` in a query stands for.
    pub fn draw(&self, name: &str, rng: &mut Rng) -> String {
        let (product, low) = (rng.usize(..self.products), rng.u32(..3 * MOST_CENTS / 500));
        let word = |ranks: std::ops::Range<usize>, rng: &mut Rng| self.words[rng.usize(ranks)].clone();
        match name {
            // In about one key of a hundred, and in a quarter or more.
            "word" => word(100..2000, rng),
            "common" => word(0..15, rng),
            "phrase" => {
                let [_, body] = self.texts(&mut Rng::with_seed(product as u64));
                let mut words: Vec<_> = body.split(' ').skip(rng.usize(..20)).collect();
                // RediSearch takes a word twice over as that word.
                words.dedup();
                words[..2].join(" ")
            }
            "long" => self.long_word(rng).into(),
            "infix" => self.long_word(rng)[1..5].into(),
            "prefix" => word(100..2000, rng)[..2].into(),
            "category" => format!("c{}", rng.usize(..CATEGORIES)),
            "low" => low.to_string(),
            "high" => (low + 2 * MOST_CENTS / 500).to_string(),
            "stock" => rng.u32(20..180).to_string(),
            "key" => Self::key(product),
            _ => panic!("a query has <{name}>"),
        }
    }
}
