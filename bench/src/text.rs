//! Search on WordNet, beside RediSearch 1.2.2.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use fastrand::Rng;
use rx_cli::server::{Server, Setup};

use crate::contest::{Contender, PIPELINE, contest, print_figures};
use crate::wire::{Reply, Wire, pack};
use crate::wordnet::{self, Synset};

const REDISEARCH: &str = "/usr/lib/redis/modules/redisearch.so";
const SPLIT: &str = "with an index server";
const PEER: &str = "RediSearch 1.2.2";

/// A query for Mercator, the same for RediSearch, and its number of matches.
type Query = (String, String, usize);

/// The answers, worked out without any product.
struct Scan<'a> {
    synsets: &'a [Synset],
    postings: BTreeMap<String, BTreeSet<usize>>,
    offsets: Vec<u32>,
    rng: Rng,
}

impl<'a> Scan<'a> {
    fn new(synsets: &'a [Synset]) -> Self {
        let mut postings = BTreeMap::<String, BTreeSet<usize>>::new();
        for (index, synset) in synsets.iter().enumerate() {
            synset
                .text
                .split(' ')
                .chain([&synset.pos[..], &synset.offset.to_string()])
                .for_each(|word| _ = postings.entry(word.into()).or_default().insert(index));
        }
        let mut offsets: Vec<u32> = synsets.iter().map(|synset| synset.offset).collect();
        offsets.sort_unstable();
        Self { synsets, postings, offsets, rng: Rng::with_seed(1) }
    }

    /// Words that stand only in the text, with this many matches.
    fn words(&self, matches: std::ops::RangeInclusive<usize>) -> Vec<String> {
        let is_fit = |(word, keys): &(&String, &BTreeSet<usize>)| {
            word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphabetic()) && matches.contains(&keys.len())
        };
        self.postings.iter().filter(is_fit).map(|(word, _)| word.clone()).collect()
    }

    fn queries(&mut self, kind: &str, count: usize) -> Vec<Query> {
        let words = self.words(if kind == "common" { 3000..=7000 } else { 100..=2000 });
        std::iter::repeat_with(|| self.query(kind, &words)).flatten().take(count).collect()
    }

    fn query(&mut self, kind: &str, words: &[String]) -> Option<Query> {
        let [a, b] = [0, 1].map(|_| &words[self.rng.usize(..words.len())]);
        Some(match kind {
            "AND" => {
                let own: Vec<&str> = self.synsets[self.rng.usize(..self.synsets.len())]
                    .text
                    .split(' ')
                    .filter(|word| words.binary_search_by(|known| known[..].cmp(word)).is_ok())
                    .collect();
                let (a, b) = own.first().zip(own.last()).filter(|(a, b)| a != b)?;
                (
                    format!("\"{a}\" & \"{b}\""),
                    format!("{a} {b}"),
                    self.postings[*a].intersection(&self.postings[*b]).count(),
                )
            }
            "OR" => {
                (format!("\"{a}\" | \"{b}\""), format!("{a}|{b}"), self.postings[a].union(&self.postings[b]).count())
            }
            "prefix" => {
                let prefix = a.get(..4)?.to_owned();
                let lists: Vec<_> =
                    self.postings.range(prefix.clone()..).take_while(|(word, _)| word.starts_with(&prefix)).collect();
                // RediSearch silently stops at 200 terms.
                (lists.len() < 200).then(|| {
                    (
                        format!("{prefix}*"),
                        format!("{prefix}*"),
                        lists.iter().flat_map(|(_, keys)| *keys).collect::<BTreeSet<_>>().len(),
                    )
                })?
            }
            "range" => {
                let start = self.rng.usize(..self.offsets.len() - 1000);
                let (low, high) = (self.offsets[start], self.offsets[start + 999]);
                let count = self.offsets.partition_point(|&offset| offset <= high)
                    - self.offsets.partition_point(|&offset| offset < low);
                (format!("offset BETWEEN {low} AND {high}"), format!("@offset:[{low} {high}]"), count)
            }
            _ => (format!("\"{a}\""), a.clone(), self.postings[a].len()),
        })
    }
}

fn hset(synset: &Synset, text: &str) -> Vec<u8> {
    pack(&["HSET", &synset.key, "text", text, "pos", &synset.pos, "offset", &synset.offset.to_string()])
}

/// On the text as it stands in the files, with its capitals and punctuation.
pub fn check_every_word() -> Result<()> {
    let (synsets, mut wire) = (wordnet::read()?, Wire::mercator()?);
    wire.feed(synsets.iter().map(|synset| hset(synset, &synset.raw)))?;
    let mut scan = Scan::new(&synsets);
    let mut queries: Vec<Query> =
        scan.postings.iter().map(|(word, keys)| (format!("\"{word}\""), String::new(), keys.len())).collect();
    let words = queries.len();
    queries.extend(["AND", "OR", "prefix", "range"].into_iter().flat_map(|kind| scan.queries(kind, 5000)));
    for chunk in queries.chunks(PIPELINE) {
        wire.send(&chunk.iter().flat_map(|(query, ..)| pack(&["RXQUERY", query, "COUNT"])).collect::<Vec<_>>())?;
        for (query, _, count) in chunk {
            let reply = wire.receive()?;
            ensure!(reply.integer() == Some(*count as i64), "{query} gives {reply:?}, but a scan finds {count}");
        }
    }
    ensure!(wire.call(&["RXINDEX", "CHECK"])?.items().is_empty(), "RXINDEX CHECK finds differences");
    println!(
        "| Counts on {} keys equal a scan | all {words} words, and {} other queries | | | | |",
        synsets.len(),
        queries.len() - words
    );
    Ok(())
}

pub fn run() -> Result<()> {
    let synsets = wordnet::read()?;
    let (mut ours, mut bare) = (Wire::mercator()?, Wire::bare()?);
    let mut theirs = Wire::start(Setup::default().option("loadmodule", REDISEARCH).argument("SAFEMODE"))?;
    let index_server = Server::start(&Setup::default().modules(&["rx_index_store"])?.option("save", ""))?;
    let mut split = Wire::start(Setup::mercator()?.option("rx_indexer.store", index_server.url()))?;
    let (flush, hsets) = (pack(&["FLUSHALL"]), || synsets.iter().map(|synset| hset(synset, &synset.text)));
    let create = pack(&[
        "FT.CREATE",
        "ix",
        "STOPWORDS",
        "0",
        "SCHEMA",
        "text",
        "TEXT",
        "NOSTEM",
        "pos",
        "TAG",
        "offset",
        "NUMERIC",
    ]);
    let adds = synsets.iter().map(|synset| {
        pack(&[
            "FT.ADD",
            "ix",
            &synset.key,
            "1",
            "FIELDS",
            "text",
            &synset.text,
            "pos",
            &synset.pos,
            "offset",
            &synset.offset.to_string(),
        ])
    });
    let wait = pack(&["RXINDEX", "WAIT"]);
    contest(
        "WordNet: ingest until searchable",
        PIPELINE,
        |_| 3,
        &mut [
            Contender::new("Mercator", &mut ours, hsets()).before([flush.clone(), wait.clone()]).last(wait.clone()),
            Contender::new(SPLIT, &mut split, hsets()).before([flush.clone(), wait.clone()]).last(wait),
            Contender::new(PEER, &mut theirs, adds)
                .before([flush.clone(), create])
                .answer(|reply| (reply.text() == "OK").then_some(3)),
            Contender::new("bare", &mut bare, hsets()).before([flush]),
        ],
    )?;
    let keys_alone = bare.info("memory", "used_memory")?;
    let each =
        |wire: &mut Wire| wire.info("memory", "used_memory").map(|used| (used - keys_alone) / synsets.len() as f64);
    print_figures("WordNet: index bytes for a key", &[("Mercator", each(&mut ours)?), (PEER, each(&mut theirs)?)]);

    let mut scan = Scan::new(&synsets);
    for kind in ["term", "AND", "OR", "prefix", "range"] {
        let queries = scan.queries(kind, 3000);
        contest(
            &format!("WordNet: count of a {kind}").replace("a AND", "an AND").replace("a OR", "an OR"),
            PIPELINE,
            |index| queries[index % queries.len()].2 as i64,
            &mut [
                Contender::new(
                    "Mercator",
                    &mut ours,
                    queries.iter().cycle().take(30_000).map(|(query, ..)| pack(&["RXQUERY", query, "COUNT"])),
                ),
                Contender::new(SPLIT, &mut split, queries.iter().map(|(query, ..)| pack(&["RXQUERY", query, "COUNT"]))),
                Contender::new(
                    PEER,
                    &mut theirs,
                    queries.iter().map(|(_, query, _)| {
                        pack(&["FT.SEARCH", "ix", query, "VERBATIM", "NOCONTENT", "LIMIT", "0", "1"])
                    }),
                ),
            ],
        )?;
    }
    for (kind, work) in [("OR", "WordNet: top 10 of an OR"), ("common", "WordNet: top 10 of a common term")] {
        let queries = scan.queries(kind, 1000);
        // The products' scores differ in detail, so the total and the size of the page are checked.
        let ours_total = |reply: &Reply| {
            reply.integer().filter(|_| reply.items().get(3).is_some_and(|results| results.items().len() == 10))
        };
        contest(
            work,
            PIPELINE,
            |index| queries[index].2 as i64,
            &mut [
                Contender::new(
                    "Mercator",
                    &mut ours,
                    queries
                        .iter()
                        .map(|(query, ..)| pack(&["RXQUERY", query, "RANKED", "LIMIT", "0", "10", "WITHCOUNT"])),
                )
                .answer(ours_total),
                Contender::new(
                    PEER,
                    &mut theirs,
                    queries.iter().map(|(_, query, _)| {
                        pack(&["FT.SEARCH", "ix", query, "VERBATIM", "NOCONTENT", "SCORER", "BM25", "LIMIT", "0", "10"])
                    }),
                )
                .answer(|reply| reply.integer().filter(|_| reply.items().len() == 11)),
            ],
        )?;
    }
    Ok(())
}
