//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use rx_cli::{connection, demo, load, serve};

/// Search, indexes, graph traversals and rules over ordinary Redis keys.
#[derive(Parser)]
#[command(name = "mercator", version)]
struct Cli {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Start a Redis on loopback with the five modules. REDIS_SERVER names the program to run.
    Serve(serve::Options),
    /// Load graphs: triplet JSON, JSON Lines, graph CSV, GraphSON 3 or GraphML.
    Load {
        /// redis://[user:password@]host:port[/db]
        #[arg(long, default_value = "redis://127.0.0.1:6379")]
        url: String,
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Show a search, a traversal and a rule on a temporary server.
    Demo,
    #[command(hide = true)]
    Keep(serve::Options),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().action {
        Action::Serve(options) => serve::run(&options),
        Action::Keep(options) => serve::keep(&options),
        Action::Load { url, files } => connection::open(&url).and_then(|mut connection| {
            files.iter().try_for_each(|file| {
                load::file(&mut connection, file).map(|summary| println!("{}: {summary}", file.display()))
            })
        }),
        Action::Demo => demo::run(),
    };
    outcome.map_or_else(|error| (eprintln!("mercator: {error:#}"), ExitCode::FAILURE).1, |()| ExitCode::SUCCESS)
}
