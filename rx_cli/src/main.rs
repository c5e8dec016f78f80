//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use redis::IntoConnectionInfo;
use rx_cli::{demo, load, serve};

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
    Serve {
        #[arg(long, default_value_t = 6379, value_parser = clap::value_parser!(u16).range(1..))]
        port: u16,
        /// Where the data is kept between runs.
        #[arg(long, default_value = "mercator-data")]
        dir: PathBuf,
        /// Keep the automatic index in a second server, on a free port.
        #[arg(long)]
        split: bool,
        /// Further options for the server, as in: -- --maxmemory 1gb
        #[arg(last = true)]
        options: Vec<String>,
    },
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
    KeepIndexServer { dir: PathBuf },
}

fn connect(url: &str) -> Result<redis::Connection> {
    let mut info = url.into_connection_info().context("the URL should look like redis://127.0.0.1:6379")?;
    if let (None, Ok(password)) = (info.redis_settings().password(), std::env::var("REDISCLI_AUTH")) {
        let settings = info.redis_settings().clone().set_password(password);
        info = info.set_redis_settings(settings);
    }
    let address = info.addr().to_string();
    redis::Client::open(info)?
        .get_connection_with_timeout(std::time::Duration::from_secs(10))
        .map_err(|error| anyhow::anyhow!("cannot connect to {address}: {error}"))
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().action {
        Action::Serve { port, dir, split, options } => serve::run(port, &dir, split, &options),
        Action::KeepIndexServer { dir } => serve::keep_index_server(&dir),
        Action::Load { url, files } => connect(&url).and_then(|mut connection| {
            files.iter().try_for_each(|file| {
                load::file(&mut connection, file).map(|summary| println!("{}: {summary}", file.display()))
            })
        }),
        Action::Demo => demo::run(),
    };
    outcome.map_or_else(|error| (eprintln!("mercator: {error:#}"), ExitCode::FAILURE).1, |()| ExitCode::SUCCESS)
}
