//! What rx_query keeps of the feed: the adjacency, and the keys that the index does not cover.

use std::time::{Duration, Instant};

use rx_base::Result;
use rx_gremlin::graph::Structure;
use rx_gremlin::graph::adjacency::Adjacency;
use rx_host::{Event, Host, Locked, Responder};
use rx_model::feed::{Cause, Change, Databases, Differences, Settings, State};
use rx_model::protocol::{self, EdgeRequest, Figures, LinkCounts, Moment, Wants};
use rx_model::search::KeyList;
use rx_model::vector::VectorIndexes;
use rx_module::SLICE;

use crate::database::Database;
use crate::journal::Journals;

pub static VIEW: Locked<View> = Locked::new();

#[derive(Default)]
pub struct View {
    pub databases: Databases<Database>,
    /// What a build is filling while rules go on with the old. It takes their place at the end.
    successors: Option<Databases<Database>>,
    /// Whether the databases have been shown every key.
    pub is_whole: bool,
    pub settings: Settings,
    /// Whether the indexer may be holding back the content of a large key.
    pub has_deferred: bool,
    pub journals: Journals,
    differences: Differences,
}

pub fn serve(host: &Host, message: &[u8], responder: Responder) {
    rx_module::serve_view(&VIEW, host, message, responder);
}

pub fn serve_edges(host: &Host, message: &[u8], responder: Responder) {
    let keys = |find: &dyn Fn(&Adjacency) -> KeyList| {
        Ok(VIEW
            .read(host)?
            .databases
            .get(&host.db())
            .map(|database| find(&database.structure.adjacency))
            .unwrap_or_default())
    };
    match protocol::decode(message) {
        Ok(EdgeRequest::At { key, most }) => responder.send(keys(&|adjacency| {
            let edges = adjacency.nodes.find(key).into_iter().flat_map(|node| adjacency.stored_edges(node));
            edges.take(most).map(|edge| adjacency.nodes.name(edge)).collect()
        })),
        Ok(EdgeRequest::Degree(key)) => responder.send(VIEW.read(host).map(|view| {
            let adjacency = view.databases.get(&host.db()).map(|database| &database.structure.adjacency);
            adjacency.and_then(|adjacency| Some(adjacency.stored_degree(adjacency.nodes.find(key)?))).unwrap_or(0)
        })),
        Ok(EdgeRequest::Ends(edge)) => responder.send(keys(&|adjacency| {
            let ends = adjacency.nodes.find(edge).and_then(|edge| adjacency.ends(edge));
            ends.into_iter().flat_map(|ends| [ends.from, ends.to]).collect()
        })),
        Ok(EdgeRequest::Count { label, from }) => responder.send(count_links(host, label, from)),
        Err(error) => responder.send::<()>(Err(error)),
    }
}

fn count_links(host: &Host, label: &[u8], from: u32) -> Result<LinkCounts> {
    let (mut view, until) = (VIEW.write(host)?, Instant::now() + rx_module::SLICE);
    if !view.catch_up(host, rx_module::SLICE) {
        return Ok(LinkCounts { definitions: Vec::new(), next: Some(from) });
    }
    Ok(crate::declared::count(host, &view.databases[&host.db()].structure, label, from, until))
}

pub fn on_event(host: &Host, event: Event) -> Result<()> {
    if event != Event::Tick {
        return Ok(());
    }
    let mut view = VIEW.write(host)?;
    for database in view.databases.values().filter(|database| database.room_for_notes(host) > 0) {
        database.structure.adjacency.notes.borrow_mut().tick();
    }
    match host.time_to_warm() {
        Some(until) => {
            view.databases.iter_mut().try_for_each(|(&db, database)| host.visit(db, || database.warm(host, until)))
        }
        None if host.evicts_by_use() => Ok(()),
        None => {
            view.databases.values_mut().for_each(|database| database.used = None);
            Ok(())
        }
    }
}

/// The state of a database, which is empty at first.
fn of<'a>(databases: &'a mut Databases<Database>, db: u32, settings: &Settings) -> &'a mut Database {
    databases.entry(db).or_insert_with(|| Database::new(settings.clone()))
}

impl View {
    /// That of the selected database.
    pub fn database(&mut self, host: &Host) -> &mut Database {
        of(&mut self.databases, host.db(), &self.settings)
    }

    pub fn vectors(&self, db: u32) -> &VectorIndexes {
        self.databases.get(&db).map_or(VectorIndexes::NONE, |database| &database.structure.vectors)
    }

    /// Brings the declared links of the selected database up to date, and says whether there was time to.
    pub fn catch_up(&mut self, host: &Host, time: Duration) -> bool {
        let database = self.database(host);
        if !database.declared.is_current() {
            database.catch_up(host, true, Instant::now() + time);
        }
        database.declared.is_current()
    }

    fn reset(&mut self, settings: Settings, keeps_rules: bool) {
        let successor = |(&db, old): (&u32, &Database)| (db, old.successor(settings.clone()));
        self.successors = keeps_rules.then(Databases::default);
        match &mut self.successors {
            Some(successors) => successors.extend(self.databases.iter().map(successor)),
            None => (self.databases, self.is_whole) = Default::default(),
        }
        // The room is needed now, and without edges the rules have no use for the old vertices.
        for old in self.databases.values_mut().filter(|old| settings.has_given_way && !old.has_graph()) {
            *old = Database::new(settings.clone());
        }
        self.settings = settings;
    }

    fn finish_build(&mut self) {
        if let Some(successors) = self.successors.take() {
            for (db, old) in std::mem::replace(&mut self.databases, successors).drain() {
                of(&mut self.databases, db, &self.settings).structure.adjacency.moved_ends =
                    old.structure.adjacency.moved_ends;
            }
        }
        self.is_whole = true;
    }
}

impl rx_module::View for View {
    fn follow(&mut self, host: &Host, change: Change) -> Result<()> {
        self.journals.follow(&change);
        match change {
            Change::Key { db, key, state, cause: Cause::Check, .. } => {
                let problem = of(&mut self.databases, db, &self.settings).compare(host, key, state);
                problem.inspect(|problem| self.differences.note("graph", db, key, problem));
            }
            Change::Key { db, key, state, cause, deadline } => {
                self.has_deferred |= matches!(state, State::Deferred(_));
                if let Some(successors) = &mut self.successors {
                    of(successors, db, &self.settings).update(host, key, state, deadline);
                }
                if self.successors.is_none() || cause.is_news() {
                    of(&mut self.databases, db, &self.settings).update(host, key, state, deadline);
                }
            }
            Change::Renamed { db, from, to } => {
                let databases =
                    self.successors.iter_mut().chain([&mut self.databases]).filter_map(|all| all.get_mut(&db));
                databases.for_each(|database| database.structure.adjacency.rename_edge(from, to));
            }
            Change::Vectors { db, indexes, .. } => {
                for all in self.successors.iter_mut().chain([&mut self.databases]) {
                    of(all, db, &self.settings).structure.vectors.clone_from(&indexes);
                }
            }
            Change::CheckBegins => {
                self.differences = Differences::default();
                self.databases.values_mut().for_each(Database::begin_check);
            }
            Change::Reset { settings, keeps_rules, .. } => self.reset(settings, keeps_rules),
            Change::Built => self.finish_build(),
            change => self.successors.iter_mut().chain([&mut self.databases]).for_each(|all| drop(all.follow(&change))),
        }
        Ok(())
    }

    fn react(&mut self, host: &Host, moment: Moment) -> Result<()> {
        let until = Instant::now() + if moment == Moment::Turn { SLICE } else { Duration::ZERO };
        for (&db, database) in self.databases.iter_mut() {
            host.select(db);
            database.catch_up(host, false, until);
        }
        Ok(())
    }

    fn wants(&self, _: &Host) -> Wants {
        Wants { soon: self.databases.values().any(|database| database.declared.is_backfilling()), ..Wants::default() }
    }

    fn figures(&self) -> Figures {
        let mut counts = [0; 4];
        for Database { structure: Structure { adjacency, too_large, .. }, .. } in self.databases.values() {
            let dormant: roaring::RoaringBitmap = adjacency.dormant_edges().collect();
            let stored =
                dormant.iter().filter(|&edge| adjacency.edge(edge).is_some_and(|edge| !edge.is_declared)).count();
            let more = [
                adjacency.vertices.len() + adjacency.guests.len(),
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
        for (&db, database) in self.databases.iter_mut() {
            let note = |key| self.differences.note("graph", db, key, "is in the graph but not in the database");
            database.end_check().for_each(note);
        }
        Ok(self.differences.take())
    }
}
