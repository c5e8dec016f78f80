//! A cluster on loopback, and a cluster client of it.

use std::ops::RangeInclusive;

use redis::cluster::{ClusterClient, ClusterConnection};
use rx_cli::server::Setup;
use serde_json::Value as Json;

use crate::client::{command, reply, split};
use crate::{Client, Rig, eventually, with_ft};

pub struct Cluster {
    pub nodes: Vec<Rig>,
    pub setups: Vec<Setup>,
    client: ClusterClient,
    connection: ClusterConnection,
}

fn node_setup() -> Setup {
    let setup = with_ft().option("cluster-node-timeout", "2000").option("cluster-allow-replica-migration", "no");
    rx_cli::cluster::node(&setup.option("appendonly", "yes")).expect("a port is free")
}

impl Cluster {
    /// The primaries come first.
    pub fn start(shards: usize, replicas: usize) -> Self {
        let setups: Vec<Setup> = std::iter::repeat_with(node_setup).take(shards + replicas).collect();
        let nodes: Vec<Rig> =
            rx_cli::cluster::start(&setups, shards).expect("the cluster forms").into_iter().map(Rig::of).collect();
        let client = ClusterClient::builder(nodes.iter().map(|node| node.server.url()).collect::<Vec<_>>());
        let client =
            client.use_protocol(redis::ProtocolVersion::RESP3).retries(4).max_retry_wait(50).min_retry_wait(5).build();
        let client = client.expect("the URLs are valid");
        Self { nodes, setups, connection: client.get_connection().expect("a client connects"), client }
    }

    /// A command line, through the cluster client.
    pub fn run(&mut self, line: &str) -> Result<Json, String> {
        match command(&split(line)).query(&mut self.connection) {
            Ok(value) => reply(value),
            // The client learns of a failover only from a node that answers.
            Err(error) if error.is_io_error() => {
                self.client.get_connection().into_iter().for_each(|connection| self.connection = connection);
                Err(error.to_string())
            }
            Err(error) => {
                Err(error.code().zip(error.detail()).map_or(error.to_string(), |(code, text)| format!("{code} {text}")))
            }
        }
    }

    #[track_caller]
    pub fn ok(&mut self, line: &str) -> Json {
        self.run(line).unwrap_or_else(|error| panic!("{line}: {error}"))
    }

    #[track_caller]
    pub fn fails(&mut self, line: &str, cause: &str) {
        let outcome = self.run(line);
        assert!(
            outcome.as_ref().is_err_and(|error| error.contains(cause)),
            "{line} should fail with '{cause}', but gave {outcome:?}"
        );
    }

    /// Adds a primary without slots, and gives its place.
    pub fn grow(&mut self) -> usize {
        self.setups.push(node_setup());
        let mut node = Rig::start(&self.setups[self.nodes.len()]);
        let bus_port = node.ok("CONFIG GET cluster-port")["cluster-port"].as_str().expect("it is text").to_owned();
        let id = id(&mut node);
        for other in &mut self.nodes {
            other.ok(&format!("CLUSTER MEET 127.0.0.1 {} {bus_port}", node.server.port));
            eventually("the node is known", || other.ok("CLUSTER NODES").to_string().contains(&id));
        }
        eventually("the node is up", || node.ok("CLUSTER INFO").to_string().contains("cluster_state:ok"));
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The place of the primary that has a slot, by its own word.
    pub fn owner(&mut self, slot: u32) -> usize {
        let owns = |node: &mut Rig| {
            let topology = rx_cli::cluster::topology(&mut node.connection);
            topology.is_ok_and(|topology| topology.primary(&topology.me).is_some_and(|me| me.slots.contains(slot)))
        };
        self.nodes.iter_mut().position(owns).expect("a node has the slot")
    }

    pub fn slot(&mut self, key: &str) -> u32 {
        self.ok(&format!("CLUSTER KEYSLOT {key}")).as_u64().expect("a slot is a number") as u32
    }

    /// For moving slots between the nodes at these places, also from another thread.
    pub fn mover(&self, from: usize, to: usize) -> Mover {
        let [mut from, mut to] = [from, to].map(|at| (self.nodes[at].another_client(), self.nodes[at].server.port));
        Mover { ids: [id(&mut from.0), id(&mut to.0)], from: from.0, to: to.0, port: to.1 }
    }
}

fn id(node: &mut Client) -> String {
    node.ok("CLUSTER MYID").as_str().expect("an id is text").into()
}

pub struct Mover {
    from: Client,
    to: Client,
    ids: [String; 2],
    port: u16,
}

impl Mover {
    pub fn begin(&mut self, slot: u32) {
        self.to.ok(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", self.ids[0]));
        self.from.ok(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", self.ids[1]));
    }

    /// Migrates up to `count` keys, and says whether there were any.
    pub fn carry(&mut self, slot: u32, count: usize) -> bool {
        let keys = self.from.ok(&format!("CLUSTER GETKEYSINSLOT {slot} {count}"));
        let keys: Vec<&str> = keys.as_array().into_iter().flatten().filter_map(Json::as_str).collect();
        if !keys.is_empty() {
            let port = self.port.to_string();
            self.from
                .call(&[&["MIGRATE", "127.0.0.1", &port, "", "0", "5000", "KEYS"], &keys[..]].concat())
                .expect("the keys move");
        }
        !keys.is_empty()
    }

    pub fn finish(&mut self, slot: u32) {
        while self.carry(slot, 3) {}
        for node in [&mut self.to, &mut self.from] {
            node.ok(&format!("CLUSTER SETSLOT {slot} NODE {}", self.ids[1]));
        }
    }

    pub fn migrate(&mut self, slots: impl IntoIterator<Item = u32>) {
        for slot in slots {
            self.begin(slot);
            self.finish(slot);
        }
    }

    /// Uses atomic migration, and says whether the server has that.
    pub fn migrate_atomically(&mut self, slots: RangeInclusive<u32>) -> bool {
        let range = format!("{} {}", slots.start(), slots.end());
        let begun = self
            .to
            .run(&format!("CLUSTER MIGRATION IMPORT {range}"))
            .or_else(|_| self.from.run(&format!("CLUSTER MIGRATESLOTS SLOTSRANGE {range} NODE {}", self.ids[1])));
        if let Err(error) = begun {
            assert!(error.contains("nknown subcommand"), "{error}");
            return false;
        }
        for node in [&mut self.to, &mut self.from] {
            eventually("the slots have moved", || {
                let topology = rx_cli::cluster::topology(&mut node.connection).expect("the node is up");
                topology.primary(self.ids[1].as_bytes()).is_some_and(|to| to.slots.contains_range(slots.clone()))
            });
        }
        true
    }
}
