//! The benchmark. Each row runs Mercator and its peers in turns, checks every answer, and gives ratios of medians.

mod contest;
mod declared;
mod graph;
mod rules;
mod text;
mod wire;
mod wordnet;
mod writes;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
struct Cli {
    /// Run only the parts whose names hold this word: exact, writes, text, graph, rules, declared.
    #[arg(long, default_value = "")]
    only: String,
    /// A folder with nodes.csv and edges.csv of air-routes.
    #[arg(long)]
    air_routes: Option<PathBuf>,
}

type Part = (&'static str, fn(&Cli) -> Result<()>);

const PARTS: &[Part] = &[
    ("exact", |_| text::check_every_word()),
    ("writes", |_| writes::run()),
    ("text", |_| text::run()),
    ("graph", |cli| graph::run(cli.air_routes.as_deref())),
    ("rules", |_| rules::run()),
    ("declared", |_| declared::run()),
];

fn main() -> Result<()> {
    let cli = Cli::parse();
    let version = std::process::Command::new(rx_cli::server::program()?).arg("--version").output()?.stdout;
    println!(
        "{}, {} cores\n",
        String::from_utf8_lossy(&version).split(" sha=").next().unwrap_or_default(),
        std::thread::available_parallelism()?
    );
    contest::print_header();
    PARTS.iter().filter(|(name, _)| name.contains(&cli.only)).try_for_each(|(_, run)| run(&cli))
}
