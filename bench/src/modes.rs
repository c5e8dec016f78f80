//! What an index server and a cluster cost, beside the embedded index.

use anyhow::Result;
use rx_cli::cluster;
use rx_cli::connection::Target;
use rx_cli::server::{Server, Setup};
use rx_model::layout::{SLOTS, slot};

use crate::contest::{Contender, Entrant, Entrants, PIPELINE, contest};
use crate::text::scan::{Kind, Query, Scan};
use crate::text::{counting, ingesting, ranked};
use crate::wire::Wire;
use crate::wordnet::{self, Synset};

const NAMES: [&str; 3] = ["embedded", "with an index server", "three shards"];

/// The shards do their parts one after the other, as for one client.
struct InTurn<'a>(Entrants<'a>);

impl Entrant for InTurn<'_> {
    fn name(&self) -> &str {
        NAMES[2]
    }

    fn count(&self) -> usize {
        self.0.iter().map(|shard| shard.count()).sum()
    }

    fn round(&mut self, depth: usize, expected: &dyn Fn(usize) -> i64) -> Result<[f64; 3]> {
        self.0.iter_mut().try_fold([0.0; 3], |[seconds, cpu, p99]: [f64; 3], shard| {
            shard.round(depth, expected).map(|round| [seconds + round[0], cpu + round[1], p99.max(round[2])])
        })
    }
}

pub fn run() -> Result<()> {
    let index_server = Server::start(&Setup::default().modules(&["rx_index_store"])?.option("save", ""))?;
    let (mut embedded, mut split) =
        (Wire::mercator()?, Wire::start(Setup::mercator()?.option("rx_indexer.store", index_server.url()))?);
    let mut shards: Vec<Wire> =
        (0..3).map(|_| Wire::start(cluster::node(&Setup::mercator()?)?)).collect::<Result<_>>()?;
    cluster::form(&mut shards.iter().map(|shard| Target::at(shard.url()).open()).collect::<Result<Vec<_>>>()?, 3)?;

    let (synsets, mut parts) = (wordnet::read()?, [const { Vec::<Synset>::new() }; 3]);
    for synset in &synsets {
        let shard = (1..3).filter(|shard| slot(synset.key.as_bytes()) >= shard * SLOTS / 3).count();
        parts[shard].push(synset.clone());
    }
    let in_turn = shards.iter_mut().zip(&parts).map(|(shard, part)| ingesting(NAMES[2], shard, part) as _).collect();
    let entrants = vec![
        ingesting(NAMES[0], &mut embedded, &synsets) as _,
        ingesting(NAMES[1], &mut split, &synsets) as _,
        Box::new(InTurn(in_turn)) as _,
    ];
    contest("WordNet: ingest until searchable", PIPELINE, |_| 3, entrants)?;

    let mut scan = Scan::new(&synsets);
    let works: [(_, _, fn(&Query) -> _); 2] =
        [("Count of a term", Kind::Term, counting), ("Top 10 of an OR", Kind::Or, ranked)];
    for (work, kind, command) in works {
        let queries = scan.queries(kind, 2000);
        let wires = NAMES.into_iter().zip([&mut embedded, &mut split, &mut shards[0]]);
        let entrants = wires.map(|(name, wire)| Contender::new(name, wire, queries.iter().map(command)) as _).collect();
        contest(&format!("{work}, not pipelined"), 1, |index| queries[index].matches as i64, entrants)?;
    }
    Ok(())
}
