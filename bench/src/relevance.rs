//! How good the ranking is: nDCG@10 on the Cranfield collection, with English stems, beside RediSearch's BM25STD.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use rx_cli::server::Setup;

use crate::peers::REDISEARCH;
use crate::report::{Goal, Report};
use crate::wire::{Reply, pack, pack_line};
use crate::{Cli, OURS};

/// RediSearch drops these from a query, and crashes on some unions of them.
const STOP_WORDS: &str = "a is the an and are as at be but by for if in into it no not of on or such that their then there \
                          these they this to was will with";

/// The title and the text of each record.
fn records(file: &Path) -> Result<Vec<[String; 2]>> {
    let (mut records, mut section) = (Vec::<[String; 2]>::new(), None);
    for line in std::fs::read_to_string(file).with_context(|| file.display().to_string())?.lines() {
        match (line.split(' ').next(), records.last_mut().zip(section)) {
            (Some(".I"), _) => records.push(Default::default()),
            (Some(mark @ (".T" | ".W" | ".A" | ".B")), _) => section = [".T", ".W"].iter().position(|own| *own == mark),
            (_, Some((record, at))) => record[at].extend([line, " "]),
            _ => {}
        }
    }
    Ok(records)
}

/// For each question by its number, what each relevant abstract is worth: 4 for a complete answer, down to 1.
fn gains(file: &Path) -> Result<HashMap<usize, HashMap<String, f64>>> {
    let mut gains = HashMap::<usize, HashMap<String, f64>>::new();
    for line in std::fs::read_to_string(file)?.lines() {
        if let [question, key, grade @ ("1" | "2" | "3" | "4")] = line.split_whitespace().collect::<Vec<_>>()[..] {
            gains.entry(question.parse()?).or_default().insert(key.into(), 5.0 - grade.parse::<f64>()?);
        }
    }
    Ok(gains)
}

fn ndcg(keys: &[Reply], gains: &HashMap<String, f64>) -> f64 {
    let discounted =
        |gains: Vec<f64>| -> f64 { gains.iter().zip(2..12).map(|(gain, at)| gain / f64::from(at).log2()).sum() };
    let mut best: Vec<f64> = gains.values().copied().collect();
    best.sort_by(|a, b| b.total_cmp(a));
    discounted(keys.iter().map(|key| gains.get(&key.text()).copied().unwrap_or(0.0)).collect()) / discounted(best)
}

pub fn run(cli: &Cli, report: &mut Report) -> Result<()> {
    let Some(folder) = &cli.cranfield else {
        println!("| Left out, for want of CRANFIELD | | | | | |");
        return Ok(());
    };
    let (peers, gains) = (cli.peers()?, gains(&folder.join("cranqrel"))?);
    let (mut ours, mut theirs) =
        (peers.start(Setup::mercator()?.option("rx_indexer.language", "english"))?, peers.redisearch()?);
    theirs.ask(&pack_line("FT.CREATE ix LANGUAGE english SCHEMA title TEXT body TEXT"))?;
    for ([title, body], number) in records(&folder.join("cran.all.1400"))?.iter().zip(1..) {
        let hset = pack(&["HSET", &format!("{number}"), "title", title, "body", body]);
        ours.ask(&hset).and_then(|_| theirs.ask(&hset))?;
    }
    let (questions, mut sums) = (records(&folder.join("cran.qry"))?, [0.0; 2]);
    for ([_, question], number) in questions.iter().zip(1..) {
        let best = ours.call(&["RXQUERY", "ANY($q)", "RANKED", "LIMIT", "0", "10", "PARAMS", "1", "q", question])?;
        sums[0] += ndcg(best.items(), &gains[&number]);
        let is_wanted = |word: &&str| !word.is_empty() && !STOP_WORDS.split(' ').any(|stop| stop == *word);
        let words: Vec<_> = question.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(is_wanted).collect();
        let best = theirs.ask(&pack_line(&format!("FT.SEARCH ix {} NOCONTENT SCORER BM25STD", words.join("|"))))?;
        sums[1] += ndcg(&best.items()[1..], &gains[&number]);
    }
    let [own, peers] = sums.map(|sum| sum / questions.len() as f64);
    println!("| Cranfield: nDCG@10 | {OURS}: {own:.3} | | | | |\n| | {REDISEARCH}: {peers:.3} | | | | |");
    report.hold("nDCG@10 on Cranfield, times RediSearch", own / peers, Goal::AtLeast(1.1));
    Ok(())
}
