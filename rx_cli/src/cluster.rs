//! Makes a cluster of servers on loopback.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use redis::{Connection, cmd};
use rx_model::cluster::Topology;
use rx_model::layout::SLOTS;

use crate::server::{Server, Setup, free_port};

fn cluster(connection: &mut Connection, subcommand: &str) -> Result<String> {
    Ok(cmd("CLUSTER").arg(subcommand).query(connection)?)
}

pub fn topology(connection: &mut Connection) -> Result<Topology> {
    Ok(Topology::parse(cluster(connection, "NODES")?.as_bytes()))
}

/// The `host:port` of every node, replicas too.
pub fn addresses(connection: &mut Connection) -> Result<Vec<String>> {
    let address = |line: &str| line.split([' ', '@']).nth(1).map(str::to_owned);
    let mut addresses: Vec<String> = cluster(connection, "NODES")?.lines().filter_map(address).collect();
    addresses.sort();
    Ok(addresses)
}

pub fn is_cluster(connection: &mut Connection) -> bool {
    // A user who may not ask can still be served.
    cmd("INFO").arg("cluster").query::<String>(connection).is_ok_and(|info| info.contains("cluster_enabled:1"))
}

fn wait(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !holds()? {
        ensure!(started.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// Shares the slots among the first `shards` nodes, and makes the others their replicas. Nodes that have been a cluster
/// before stay as they are.
pub fn form(nodes: &mut [Connection], shards: usize) -> Result<()> {
    let count = nodes.len();
    if topology(&mut nodes[0])?.shards().next().is_none() {
        let mut places = Vec::new();
        for (at, node) in nodes.iter_mut().enumerate() {
            cmd("CLUSTER").arg("SET-CONFIG-EPOCH").arg(at + 1).exec(node)?;
            if at < shards {
                let [first, end] = [at, at + 1].map(|at| at * SLOTS as usize / shards);
                cmd("CLUSTER").arg("ADDSLOTSRANGE").arg(first).arg(end - 1).exec(node)?;
            }
            let line = cluster(node, "NODES")?;
            let ports = line.split([' ', ',']).nth(1).and_then(|address| address.rsplit_once(':')?.1.split_once('@'));
            let (port, bus_port) = ports.context("a node does not tell its ports")?;
            for place in &places {
                cmd("CLUSTER").arg("MEET").arg("127.0.0.1").arg(place).exec(node)?;
            }
            places.push([port.to_owned(), bus_port.to_owned()]);
        }
        for node in &mut *nodes {
            wait("the nodes have met", || Ok(topology(node)?.primaries.len() == count))?;
        }
        for at in shards..count {
            let primary = cluster(&mut nodes[at % shards], "MYID")?;
            cmd("CLUSTER").arg("REPLICATE").arg(primary).exec(&mut nodes[at])?;
        }
    }
    nodes
        .iter_mut()
        .try_for_each(|node| wait("the cluster is up", || Ok(cluster(node, "INFO")?.contains("cluster_state:ok"))))
}

/// The options of a node with a bus port of its own.
pub fn node(setup: &Setup) -> Result<Setup> {
    Ok(setup.clone().option("cluster-enabled", "yes").option("cluster-port", free_port()?.to_string()))
}

/// A cluster of temporary servers, with the primaries first.
pub fn start(setups: &[Setup], shards: usize) -> Result<Vec<Server>> {
    let servers: Vec<Server> = setups.iter().map(Server::start).collect::<Result<_>>()?;
    form(&mut servers.iter().map(Server::connect).collect::<Result<Vec<_>>>()?, shards).map(|()| servers)
}
