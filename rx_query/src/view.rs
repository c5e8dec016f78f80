//! What rx_query keeps of the feed: the adjacency, and the keys that the index does not cover.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bstr::{BStr, BString};
use foldhash::HashSet;
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use rx_host::{Host, Locked, Responder, SLICE};
use rx_model::Result;
use rx_model::document::Kind;
use rx_model::feed::{Cause, Change, Databases, Differences, Settings, State};
use rx_model::protocol::{Figures, Moment, Wants};
use rx_model::stored::layout::is_reserved;

use crate::adjacency::{Adjacency, Declared, Shape};

pub static VIEW: Locked<View> = Locked::new();

#[derive(Default)]
pub struct Database {
    pub adjacency: Adjacency,
    pub declared: Declared,
    /// The vertices that the index does not hold.
    pub unindexed: RoaringBitmap,
    pub too_large: HashSet<BString>,
    /// The nodes that a running check has not come across.
    unseen: RoaringBitmap,
}

/// The keys that have changed while a query waits for the store.
#[derive(Default)]
pub struct Journal {
    pub keys: HashSet<BString>,
    /// Too much has changed to keep track, and the query must ask again.
    pub is_void: bool,
}

#[derive(Default)]
pub struct View {
    pub databases: Databases<Database>,
    pub settings: Settings,
    /// Whether the indexer may be holding back the content of a large key.
    pub has_deferred: bool,
    journals: Vec<(u32, Weak<Mutex<Journal>>)>,
    differences: Differences,
}

pub fn serve(host: &Host, message: &[u8], responder: Responder) {
    rx_host::serve_view(&VIEW, host, message, responder);
}

impl View {
    pub fn journal(&mut self, db: u32) -> Arc<Mutex<Journal>> {
        let journal = Arc::default();
        self.journals.retain(|(_, journal)| journal.strong_count() > 0);
        self.journals.push((db, Arc::downgrade(&journal)));
        journal
    }

    /// Brings the declared links of the selected database up to date, and says whether there was time to.
    pub fn catch_up(&mut self, host: &Host, time: Duration) -> bool {
        let Database { declared, adjacency, .. } = self.databases.entry(host.db()).or_default();
        if !declared.is_current() {
            declared.catch_up(host, adjacency, true, Instant::now() + time);
        }
        declared.is_current()
    }

    fn note_in_journals(&mut self, change: &Change) {
        const LONGEST: usize = 100_000;
        self.journals.retain(|(_, journal)| journal.strong_count() > 0);
        for (watched, journal) in self.journals.iter().filter_map(|(db, journal)| Some((*db, journal.upgrade()?))) {
            let mut journal = journal.lock();
            match *change {
                Change::Key { db, key, cause: Cause::Write | Cause::Move, .. }
                    if db == watched && !journal.is_void && !is_reserved(key) =>
                {
                    journal.keys.insert(key.into());
                    journal.is_void = journal.keys.len() > LONGEST;
                }
                Change::Flushed(_) | Change::Swapped(..) | Change::Reset(_) => journal.is_void = true,
                _ => {}
            }
        }
    }
}

impl rx_host::View for View {
    fn follow(&mut self, host: &Host, change: Change) -> Result<()> {
        if !self.journals.is_empty() {
            self.note_in_journals(&change);
        }
        match change {
            Change::Key { db, key, state, cause } => {
                let database = self.databases.entry(db).or_default();
                if cause == Cause::Check {
                    database
                        .compare(host, key, state)
                        .into_iter()
                        .for_each(|problem| self.differences.note("graph", db, key, problem));
                } else {
                    self.has_deferred |= matches!(state, State::Deferred(_));
                    database.update(host, key, state);
                }
            }
            Change::CheckBegins => {
                self.differences = Differences::default();
                self.databases
                    .values_mut()
                    .for_each(|database| database.unseen = &database.adjacency.vertices | &database.adjacency.edges);
            }
            change => {
                self.databases.follow(&change);
                if let Change::Reset(settings) = change {
                    self.settings = settings;
                }
            }
        }
        Ok(())
    }

    fn react(&mut self, host: &Host, moment: Moment) -> Result<()> {
        let until = Instant::now() + if moment == Moment::Turn { SLICE } else { Duration::ZERO };
        for (&db, Database { declared, adjacency, .. }) in self.databases.iter_mut() {
            host.select(db);
            declared.catch_up(host, adjacency, false, until);
        }
        Ok(())
    }

    fn wants(&self, _: &Host) -> Wants {
        Wants { soon: self.databases.values().any(|database| database.declared.is_backfilling()), ..Wants::default() }
    }

    fn figures(&self) -> Figures {
        let mut counts = [0; 4];
        for Database { adjacency, too_large, .. } in self.databases.values() {
            let dormant = adjacency.dormant_edges();
            let stored =
                dormant.iter().filter(|&edge| adjacency.edge(edge).is_some_and(|edge| !edge.is_declared)).count();
            let more = [
                adjacency.vertices.len(),
                adjacency.edges.len() - dormant.len(),
                stored as u64,
                too_large.len() as u64,
            ];
            counts = std::array::from_fn(|index| counts[index] + more[index]);
        }
        let names = ["vertices", "edges", "dormant_edges", "too_large_keys"].map(String::from);
        names.into_iter().zip(counts).collect()
    }

    fn end_check(&mut self, _: &Host) -> Result<Vec<String>> {
        for (&db, Database { adjacency, unseen, .. }) in self.databases.iter_mut() {
            let present = std::mem::take(unseen) & (&adjacency.vertices | &adjacency.edges);
            for node in present.into_iter().filter(|&node| adjacency.edge(node).is_none_or(|edge| !edge.is_declared)) {
                self.differences.note(
                    "graph",
                    db,
                    adjacency.nodes.name(node),
                    "is in the graph but not in the database",
                );
            }
        }
        Ok(self.differences.take())
    }
}

fn is_vertex(key: &[u8], state: State) -> bool {
    state.kind() == Some(Kind::Hash) && !is_reserved(key)
}

impl Database {
    fn update(&mut self, host: &Host, key: &BStr, state: State) {
        let node = match state {
            State::Edge(ends) => {
                self.adjacency.add_edge(key, ends, false);
                (!self.unseen.is_empty()).then(|| self.adjacency.nodes.find(key)).flatten()
            }
            _ if is_vertex(key, state) => Some(self.adjacency.add_vertex(key)),
            _ => self.adjacency.nodes.find(key).inspect(|&node| self.adjacency.remove(node)),
        };
        if let Some(node) = node {
            self.unseen.remove(node);
            match state {
                State::Deferred(Kind::Hash) if self.too_large.contains(key) => self.unindexed.insert(node),
                State::TooLarge(_) | State::Unindexed(_) if is_vertex(key, state) => self.unindexed.insert(node),
                _ => self.unindexed.remove(node),
            };
        }
        match state {
            State::TooLarge(_) => self.too_large.insert(key.into()),
            State::Deferred(_) => false,
            _ => !self.too_large.is_empty() && self.too_large.remove(key),
        };
        self.declared.follow(host, &mut self.adjacency, key);
    }

    fn compare(&mut self, host: &Host, key: &BStr, state: State) -> Option<&'static str> {
        let node = self.adjacency.nodes.find(key).inspect(|&node| _ = self.unseen.remove(node));
        let shape = node.map_or(Shape::Absent, |node| self.adjacency.nodes[node].shape());
        match (state, node) {
            (State::Edge(ends), Some(node))
                if self.adjacency.ends(node) == Some(ends) && self.adjacency.is_linked(node) =>
            {
                None
            }
            (State::Edge(_), _) => Some("is an edge that the graph lacks, or has with other ends"),
            _ if is_vertex(key, state) != (shape == Shape::Vertex) || matches!(shape, Shape::Edge(_)) => {
                Some("is not what the graph takes it for")
            }
            _ if matches!(state, State::TooLarge(_)) != self.too_large.contains(key) => {
                Some("has another size than queries assume")
            }
            (_, Some(node)) if !self.declared.agrees(host, &self.adjacency, node) => {
                Some("does not have the edges that its links declare")
            }
            _ => None,
        }
    }
}
