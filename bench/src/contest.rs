//! Times several contenders at the same work, in turns.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::wire::{Reply, Wire};

const ROUNDS: usize = 5;
pub const PIPELINE: usize = 64;

/// One way to do the work.
pub struct Contender<'a> {
    name: &'a str,
    wire: &'a mut Wire,
    commands: Vec<Vec<u8>>,
    /// Reduces a reply to the number that is checked.
    answer: fn(&Reply) -> Option<i64>,
    /// Runs before each round, and is not timed.
    before: Vec<Vec<u8>>,
    /// Ends each round, and is timed.
    last: Option<Vec<u8>>,
}

impl<'a> Contender<'a> {
    pub fn new(name: &'a str, wire: &'a mut Wire, commands: impl IntoIterator<Item = Vec<u8>>) -> Self {
        Self {
            name,
            wire,
            commands: commands.into_iter().collect(),
            answer: Reply::integer,
            before: Vec::new(),
            last: None,
        }
    }

    pub fn answer(self, answer: fn(&Reply) -> Option<i64>) -> Self {
        Self { answer, ..self }
    }

    pub fn before(self, before: impl IntoIterator<Item = Vec<u8>>) -> Self {
        Self { before: before.into_iter().collect(), ..self }
    }

    pub fn last(self, last: Vec<u8>) -> Self {
        Self { last: Some(last), ..self }
    }

    /// The seconds, the server's processor seconds, and the 99th percentile of a pipeline's seconds.
    fn round(&mut self, depth: usize, expected: &dyn Fn(usize) -> i64) -> Result<[f64; 3]> {
        self.wire.feed(self.before.clone())?;
        let pipelines: Vec<(Vec<u8>, usize)> =
            self.commands.chunks(depth).map(|chunk| (chunk.concat(), chunk.len())).collect();
        let (cpu, started, mut latencies) = (self.wire.cpu_seconds()?, Instant::now(), Vec::new());
        for (number, (packed, count)) in pipelines.iter().enumerate() {
            let sent = Instant::now();
            self.wire.send(packed)?;
            for index in number * depth..number * depth + count {
                let reply = self.wire.receive()?;
                ensure!(
                    (self.answer)(&reply) == Some(expected(index)),
                    "{:?} gave {reply:?}, not {}",
                    String::from_utf8_lossy(&self.commands[index]),
                    expected(index)
                );
            }
            latencies.push(sent.elapsed().as_secs_f64());
        }
        self.wire.feed(self.last.clone())?;
        let seconds = started.elapsed().as_secs_f64();
        Ok([seconds, self.wire.cpu_seconds()? - cpu, quantile(latencies, 0.99)])
    }
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}

pub fn print_header() {
    println!(
        "| Work | Contender | Per second | Server µs each | Pipeline p99 ms | First ÷ this |\n|---|---|--:|--:|--:|--:|"
    );
}

/// The first contender is the one that the others are compared with. `expected` gives each command's answer.
pub fn contest(work: &str, depth: usize, expected: impl Fn(usize) -> i64, contenders: &mut [Contender]) -> Result<()> {
    let mut rounds = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for (contender, rounds) in contenders.iter_mut().zip(&mut rounds) {
            rounds.push(contender.round(depth, &expected).with_context(|| format!("{work}, {}", contender.name))?);
        }
    }
    let mut first = None;
    for (contender, rounds) in contenders.iter().zip(rounds) {
        let ([seconds, cpu, p99], count) = (
            [0, 1, 2].map(|figure| quantile(rounds.iter().map(|round| round[figure]).collect(), 0.5)),
            contender.commands.len() as f64,
        );
        let (work, ratio) =
            first.map_or((work, String::new()), |first: f64| ("", format!("{:.2}", first * seconds / count)));
        first.get_or_insert(count / seconds);
        println!(
            "| {work} | {} | {:.0} | {:.1} | {:.2} | {ratio} |",
            contender.name,
            count / seconds,
            cpu * 1e6 / count,
            p99 * 1e3
        );
    }
    Ok(())
}

/// A row that is no timing.
pub fn print_figures(work: &str, figures: &[(&str, f64)]) {
    for (index, (name, figure)) in figures.iter().enumerate() {
        let (work, ratio) =
            if index == 0 { (work, String::new()) } else { ("", format!("{:.2}", figures[0].1 / figure)) };
        println!("| {work} | {name}: {figure:.0} | | | | {ratio} |");
    }
}
