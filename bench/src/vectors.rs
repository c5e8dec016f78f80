//! Nearest neighbours on real embeddings, beside RediSearch and the vector sets of Redis 8. Each side runs at the least
//! effort with which it finds 95% of the ten nearest.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rx_cli::server::Setup;

use crate::contest::{Contender, Entrants, PIPELINE, contest, print_figures};
use crate::peers::REDISEARCH;
use crate::report::{Goal, Report};
use crate::wire::{Reply, Wire, pack, pack_line};
use crate::{Cli, OURS};

const VECTOR_BYTES: usize = 4 * 384;
const QUERIES: usize = 200;
const SETS: &str = "Vector sets";
const RECALL: f64 = 0.95;
const EFFORTS: [u32; 22] =
    [10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 40, 48, 64, 80, 100, 128, 200, 300, 500, 1000];
/// Each with the tag that one key in so many has.
const FILTERS: [(&str, &str, usize); 3] = [
    ("The ten nearest", "", 1),
    ("The same among a fifth", "fifth", 5),
    ("The same among a hundredth", "hundredth", 100),
];

/// The command line, with the vector in the place of `<vector>`.
fn with_vector(line: &str, vector: &[u8]) -> Vec<u8> {
    let words = shlex::split(line).expect("the quotes are closed");
    pack(&words.iter().map(|word| if word == "<vector>" { vector } else { word.as_bytes() }).collect::<Vec<_>>())
}

fn write(side: &str, number: usize, vector: &[u8]) -> Vec<u8> {
    let (fifth, hundredth) = (number % 5, number % 100);
    let line = match side {
        SETS => format!(r#"VADD e FP32 <vector> d:{number} SETATTR '{{"fifth":{fifth},"hundredth":{hundredth}}}'"#),
        _ => format!("HSET d:{number} v <vector> fifth {fifth} hundredth {hundredth}"),
    };
    with_vector(&line, vector)
}

/// Without an effort it is the side's default.
fn query(side: &str, tag: &str, effort: Option<u32>) -> String {
    let option = |name: &str| effort.map(|effort| format!("{name} {effort}")).unwrap_or_default();
    let filter = |all: &str, some: String| if tag.is_empty() { all.to_owned() } else { some };
    match side {
        OURS => {
            format!("RXQUERY '{}' NEAREST e <vector> {} LIMIT 0 10", filter("*", format!("{tag} = 0")), option("EF"))
        }
        SETS => {
            let filter = filter("", format!("FILTER '.{tag} == 0' FILTER-EF 1000000"));
            format!("VSIM e FP32 <vector> COUNT 10 {} {filter} NOTHREAD", option("EF"))
        }
        _ => {
            let search = format!("{}=>[KNN 10 @v $v {}]", filter("*", format!("(@{tag}:{{0}})")), option("EF_RUNTIME"));
            format!("FT.SEARCH e '{search}' NOCONTENT SORTBY __v_score PARAMS 2 v <vector> DIALECT 2")
        }
    }
}

/// The keys of the ten nearest among every `step`th vector, all of which have the length 1.
fn nearest(vectors: &[Vec<f32>], target: &[f32], step: usize) -> Vec<String> {
    let likeness = |vector: &[f32]| vector.iter().zip(target).map(|(a, b)| a * b).sum::<f32>();
    let mut all: Vec<_> = vectors.iter().enumerate().step_by(step).map(|(at, vector)| (likeness(vector), at)).collect();
    all.select_nth_unstable_by(10, |a, b| b.0.total_cmp(&a.0));
    all[..10].iter().map(|(_, at)| format!("d:{at}")).collect()
}

fn recall(wire: &mut Wire, line: &str, targets: &[&[u8]], due: &[Vec<String>]) -> Result<f64> {
    let mut found = 0;
    for (target, due) in targets.iter().zip(due) {
        found += wire.ask(&with_vector(line, target))?.items().iter().filter(|key| due.contains(&key.text())).count();
    }
    Ok(found as f64 / (10 * targets.len()) as f64)
}

/// Gives the server's seconds until it has done all that the writes set off, and those by the clock.
fn build(wire: &mut Wire, writes: Vec<Vec<u8>>) -> Result<[f64; 2]> {
    let (cpu, started) = (wire.cpu_seconds()?, Instant::now());
    wire.is_busy_after(writes)?;
    Ok([wire.cpu_seconds()? - cpu, started.elapsed().as_secs_f64()])
}

fn unlinked(wire: &mut Wire) -> Result<i64> {
    wire.call(&["IDX.INFO", "e"])?.member("unlinked").and_then(Reply::integer).context("IDX.INFO lacks a figure")
}

/// The seconds from a restart until the graph is whole again.
fn restart(wire: &mut Wire) -> Result<f64> {
    wire.call(&["SAVE"])?;
    let started = Instant::now();
    wire.restart()?;
    while unlinked(wire)? > 0 {
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(started.elapsed().as_secs_f64())
}

pub fn run(cli: &Cli, report: &mut Report) -> Result<()> {
    let peers = cli.peers()?;
    let file = std::fs::read(peers.file("embeddings.f32")).context("scripts/embeddings.sh makes the vectors")?;
    let all: Vec<&[u8]> = file.chunks(VECTOR_BYTES).collect();
    let (targets, stored) = all.split_at(QUERIES);
    let numbers = |bytes: &&[u8]| bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect::<Vec<_>>();
    let writes =
        |side: &str| stored.iter().enumerate().map(|(number, vector)| write(side, number, vector)).collect::<Vec<_>>();

    let mut sides =
        vec![(OURS, peers.mercator()?), (REDISEARCH, peers.redisearch()?), (SETS, peers.start(Setup::default())?)];
    sides[0].1.ask(&pack_line("IDX.CREATE e TYPE HASH PREFIX d: SCHEMA v VECTOR 384 COSINE"))?;
    let schema = "v VECTOR HNSW 6 TYPE FLOAT32 DIM 384 DISTANCE_METRIC COSINE fifth TAG hundredth TAG";
    sides[1].1.ask(&pack_line(&format!("FT.CREATE e SCHEMA {schema}")))?;
    sides.retain(|(side, _)| *side == OURS || cli.has_row(side));
    let mut bare = peers.start(Setup::default())?;
    bare.feed(writes(OURS))?;
    let mut rows: [Vec<(&str, f64)>; 3] = Default::default();
    for (side, wire) in &mut sides {
        let [cpu, clock] = build(wire, writes(side))?;
        let bytes = (wire.memory()? - if *side == SETS { 0.0 } else { bare.memory()? }) / stored.len() as f64;
        rows.iter_mut().zip([cpu, clock, bytes]).for_each(|(row, figure)| row.push((side, figure)));
    }
    ensure!(unlinked(&mut sides[0].1)? == 0, "the build has not ended");
    let names = ["Server seconds to build", "The same by the clock", "Index bytes for a vector of 1,536"];
    names.iter().zip(&rows).for_each(|(name, row)| print_figures(name, row));
    let lead = rows[0][1..].iter().map(|(_, seconds)| seconds / rows[0][0].1).reduce(f64::min);
    report.hold("Vectors: building, times the faster peer", lead, Goal::AtLeast(2.0));
    report.hold("Vectors: the index, times the vectors", rows[2][0].1 / VECTOR_BYTES as f64, Goal::AtMost(0.5));

    let vectors: Vec<_> = stored.iter().map(numbers).collect();
    for (work, tag, step) in FILTERS {
        let due: Vec<_> = targets.iter().map(|target| nearest(&vectors, &numbers(target), step)).collect();
        let (usual, mut names, mut lines) = (query(OURS, tag, None), Vec::new(), Vec::new());
        let usual_recall = recall(&mut sides[0].1, &usual, targets, &due)?;
        report.hold(format!("Vectors: {work}, recall by default"), usual_recall, Goal::AtLeast(RECALL));
        for (side, wire) in &mut sides {
            for effort in EFFORTS {
                let line = query(side, tag, Some(effort));
                let recall = recall(wire, &line, targets, &due)?;
                if recall >= RECALL || Some(&effort) == EFFORTS.last() {
                    names.push(format!("{side}, EF {effort}, recall {recall:.3}"));
                    lines.push(line);
                    break;
                }
            }
        }
        let mut wires = sides.iter().chain(&sides[..1]).map(|(_, wire)| wire.another()).collect::<Result<Vec<_>>>()?;
        names.push(format!("{OURS} by default, recall {usual_recall:.3}"));
        lines.push(usual);
        let mut entrants: Entrants = Vec::new();
        for ((name, line), wire) in names.iter().zip(&lines).zip(&mut wires) {
            entrants.push(
                Contender::new(name, wire, targets.iter().map(|target| with_vector(line, target))).loading(QUERIES),
            );
        }
        let rates = contest(work, PIPELINE, |_| 0, entrants)?;
        let lead = names[1..sides.len()].iter().filter_map(|name| rates.lead_over(name)).reduce(f64::min);
        report.hold(format!("Vectors: {work}, times the faster peer"), lead, Goal::AtLeast(2.0));
    }
    print_figures("Seconds from a restart to a whole graph", &[(OURS, restart(&mut sides[0].1)?)]);
    Ok(())
}
