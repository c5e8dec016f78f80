//! The peers that scripts/peers.sh installs. They need Redis 8, so they are compared with a Mercator on that same server.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rx_cli::server::Setup;

use crate::wire::Wire;

pub const REDISEARCH: &str = "RediSearch 2.10.5";

pub struct Peers(PathBuf);

impl Peers {
    pub fn in_folder(folder: Option<&Path>) -> Result<Self> {
        let filled = folder.filter(|folder| folder.join("falkordb.so").exists());
        Ok(Self(filled.context("this part needs the folder that scripts/peers.sh fills")?.canonicalize()?))
    }

    pub fn start(&self, setup: Setup) -> Result<Wire> {
        Wire::start(setup.program(self.0.join("redis/bin/redis-server")))
    }

    pub fn mercator(&self) -> Result<Wire> {
        self.start(Setup::mercator()?)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn with_module(&self, file: &str, arguments: &str) -> Result<Wire> {
        let setup = Setup::default().option("loadmodule", self.0.join(file).canonicalize()?);
        self.start(arguments.split(' ').fold(setup, Setup::argument))
    }

    /// With settings that make its answers complete.
    pub fn redisearch(&self) -> Result<Wire> {
        self.with_module("redisearch.so", "TIMEOUT 0 MAXEXPANSIONS 1000000")
    }

    /// By default it would log every query to a stream.
    pub fn falkordb(&self) -> Result<Wire> {
        self.with_module("falkordb.so", "CMD_INFO no")
    }
}
