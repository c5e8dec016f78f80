//! `mercator serve`: a server that keeps its data, alone, with an index server, or as a cluster.
//!
//! The first server takes this process's place, so that it gets the signals itself. Any others belong to a keeper,
//! which ends them when the first lets go of its lock.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::cluster;
use crate::connection::Target;
use crate::server::{self, Server, Setup};

const LOCK: &str = "mercator.lock";
/// The server adds this to its port for the cluster bus.
const BUS_OFFSET: u32 = 10_000;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 6379, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// Where the data is kept between runs.
    #[arg(long, default_value = "mercator-data")]
    dir: PathBuf,
    /// Keep the automatic index in a second server, on a free port.
    #[arg(long, conflicts_with = "cluster")]
    split: bool,
    /// Start a cluster of this many shards, on the port and those after it.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=100))]
    cluster: Option<u16>,
    /// Leave out the FT commands, for a server that loads its own search module.
    #[arg(long)]
    no_ft: bool,
    /// Further options for the server, as in: -- --maxmemory 1gb
    #[arg(last = true)]
    options: Vec<String>,
}

impl Options {
    /// The options and the folder of the server with this number.
    fn server(&self, number: u16) -> Result<(Setup, PathBuf)> {
        let (mut setup, mut dir) = (Setup::mercator()?.option("appendonly", "yes"), self.dir.clone());
        if !self.no_ft {
            setup = setup.modules(&[server::FT_MODULE])?;
        }
        if self.cluster.is_some() {
            (setup, dir) = (setup.option("cluster-enabled", "yes"), shard_folder(&dir, number));
            std::fs::create_dir_all(&dir)?;
        }
        Ok((setup, dir))
    }

    fn with_own(&self, setup: Setup) -> Setup {
        self.options.iter().fold(setup, |setup, option| setup.argument(option))
    }

    /// Other servers than those that wrote the folder would show only part of its data.
    fn check_folder(&self) -> Result<()> {
        let shards = (0..).take_while(|&number| shard_folder(&self.dir, number).exists()).count();
        let (dir, is_single) = (self.dir.display(), self.dir.join("appendonlydir").exists());
        ensure!(!is_single || self.cluster.is_none(), "{dir} holds a single server's data: choose another --dir");
        ensure!(
            shards == 0 || self.cluster == Some(shards as u16),
            "{dir} holds a cluster's data: use --cluster {shards}, or choose another --dir"
        );
        let last = u32::from(self.port) + self.cluster.map_or(0, |shards| u32::from(shards) - 1 + BUS_OFFSET);
        ensure!(last <= u16::MAX.into(), "a cluster also needs the ports {BUS_OFFSET} higher: choose a lower --port");
        Ok(())
    }
}

fn shard_folder(dir: &Path, number: u16) -> PathBuf {
    dir.join(format!("shard-{}", number + 1))
}

pub fn run(options: &Options) -> Result<()> {
    let dir = &options.dir;
    std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    // Two servers that append to one log would ruin it. The lock passes to the server with the open file.
    let lock = File::create(dir.join(LOCK)).with_context(|| format!("cannot write in {}", dir.display()))?;
    lock.try_lock().with_context(|| format!("another server is using {}", dir.display()))?;
    options.check_folder()?;
    let (mut setup, own_dir) = options.server(0)?;
    if options.split || options.cluster.is_some() {
        let url = start_keeper()?;
        if options.split {
            eprintln!("The index server is at {url}.");
            setup = setup.option("rx_indexer.store", url);
        }
    }
    let mut command = options.with_own(setup).command(options.port, &own_dir)?;
    eprintln!(
        "Mercator is starting on 127.0.0.1:{}, with its data in {}. Ctrl-C stops it.",
        options.port,
        dir.display()
    );
    Err(command.stdin(lock).exec()).context("cannot start the server")
}

/// Gives the line that the keeper prints once its servers run. It has a process group of its own, so that Ctrl-C
/// leaves it alive to clean up.
fn start_keeper() -> Result<String> {
    let mut keeper = Command::new(std::env::current_exe()?);
    keeper.arg("keep").args(std::env::args_os().skip(2)).stdin(Stdio::null()).stdout(Stdio::piped()).process_group(0);
    let mut line = String::new();
    BufReader::new(keeper.spawn()?.stdout.context("the keeper has no output")?).read_line(&mut line)?;
    ensure!(!line.is_empty(), "the other servers did not start");
    Ok(line.trim().into())
}

/// A shard that gets to write its log out when it is dropped.
struct Shard(Child);

impl Drop for Shard {
    fn drop(&mut self) {
        if kill_process(Pid::from_child(&self.0), Signal::TERM).is_ok() {
            _ = self.0.wait();
        }
    }
}

pub fn keep(options: &Options) -> Result<()> {
    let lock = File::open(options.dir.join(LOCK))?;
    let Some(shards) = options.cluster else {
        let server = Server::start(&Setup::default().modules(&["rx_index_store"])?.option("save", ""))?;
        println!("{}", server.url());
        return Ok(lock.lock_shared()?);
    };
    let start = |number: u16| {
        let (setup, dir) = options.server(number)?;
        server::spawn(&options.with_own(setup), options.port + number, &dir).map(Shard)
    };
    let _others: Vec<Shard> = (1..shards).map(start).collect::<Result<_>>()?;
    println!("started");
    let connect = |number: u16| Target::at(format!("redis://127.0.0.1:{}", options.port + number)).open();
    while !connect(0).is_ok_and(|mut first| cluster::topology(&mut first).is_ok()) {
        if lock.try_lock_shared().is_ok() {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    cluster::form(&mut (0..shards).map(connect).collect::<Result<Vec<_>>>()?, shards.into())?;
    eprintln!("The cluster is up, on the ports {} to {}. Use redis-cli -c.", options.port, options.port + shards - 1);
    Ok(lock.lock_shared()?)
}
