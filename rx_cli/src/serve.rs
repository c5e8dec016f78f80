//! `mercator serve`: a server that keeps its data, alone or with an index server.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::server::{Server, Setup};

const LOCK: &str = "mercator.lock";

pub fn run(port: u16, dir: &Path, split: bool, options: &[String]) -> Result<()> {
    std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    // Two servers that append to one log would ruin it. The lock passes to the server with the open file.
    let lock = File::create(dir.join(LOCK)).with_context(|| format!("cannot write in {}", dir.display()))?;
    lock.try_lock().with_context(|| format!("another server is using {}", dir.display()))?;
    let mut setup = Setup::mercator()?.option("appendonly", "yes");
    if split {
        let url = start_keeper(dir)?;
        eprintln!("The index server is at {url}.");
        setup = setup.option("rx_indexer.store", url);
    }
    let mut command = setup.command(port, dir)?;
    eprintln!("Mercator is starting on 127.0.0.1:{port}, with its data in {}. Ctrl-C stops it.", dir.display());
    // The server takes this process's place, so that it gets the signals itself.
    Err(command.args(options).stdin(lock).exec()).context("cannot start the server")
}

/// The keeper has a process group of its own, so that Ctrl-C leaves it alive to clean up.
fn start_keeper(dir: &Path) -> Result<String> {
    let mut keeper = Command::new(std::env::current_exe()?);
    keeper.arg("keep-index-server").arg(dir).stdin(Stdio::null()).stdout(Stdio::piped()).process_group(0);
    let mut url = String::new();
    BufReader::new(keeper.spawn()?.stdout.context("the keeper has no output")?).read_line(&mut url)?;
    ensure!(!url.is_empty(), "the index server did not start");
    Ok(url.trim().into())
}

/// Starts an index server, prints its URL, and ends it when the data server lets go of its lock.
pub fn keep_index_server(dir: &Path) -> Result<()> {
    let server = Server::start(&Setup::default().modules(&["rx_index_store"])?.option("save", ""))?;
    println!("{}", server.url());
    Ok(File::open(dir.join(LOCK))?.lock_shared()?)
}
