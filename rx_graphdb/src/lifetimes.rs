//! What plain commands do to edges: expiry ends them, RENAME takes them along, and their links follow their hashes.

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use bstr::{BString, ByteSlice};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rx_base::Result;
use rx_host::{Calling, Host, Locked, Responder, warn};
use rx_model::feed::{Cause, Change, Databases, Differences, State};
use rx_model::layout::{self, Ends, FROM, LINK_DEFINITION, TO};
use rx_model::protocol::{Figures, Moment, Wants};
use rx_model::stored::{Plan, Transaction, Write};
use rx_module::{ClusterExt, SLICE};

use crate::links::{
    edges_at, ends, has_edges, has_link_set, lists_ends, mend_edge, mend_set, stray_links, unlisted_edges, write,
};

pub static VIEW: Locked<View> = Locked::new();

pub fn serve(host: &Host, message: &[u8], responder: Responder) {
    rx_module::serve_view(&VIEW, host, message, responder);
}

enum Job {
    Mend(BString),
    Expired(BString),
    Renamed(BString, BString),
    /// Takes the links of an edge that has gone out of the sets at its ends.
    Unlist(BString, Vec<(BString, BString)>),
    /// Gives the edges that the key's link set does not list their new end, or ends them.
    Finish(BString, Option<BString>),
}

#[derive(Default)]
pub struct Database {
    jobs: VecDeque<Job>,
    /// Expired keys, each with the edges that are still to go. They lie dormant meanwhile, so there is no hurry.
    doomed: IndexMap<BString, Vec<BString>, RandomState>,
    /// Those of them that are back, so that their old edges would be seen.
    revived: Vec<BString>,
    /// The keys without a link set that were renamed or expired during a build, each with its new name. Only at the end
    /// of the build are all their edges known.
    unfinished: IndexMap<BString, Option<BString>, RandomState>,
    /// The labels of the declared links.
    pub declared: BTreeSet<BString>,
}

#[derive(Default)]
pub struct View {
    pub databases: Databases<Database>,
    /// Whether the adjacency knows every edge.
    is_whole: bool,
    /// Keys whose links were wrong when the check met them.
    suspects: Vec<(u32, BString)>,
}

fn mending(host: &Host, key: &[u8], is_thorough: bool) -> Vec<Write> {
    match layout::edge_id(key) {
        Some(_) => mend_edge(host, key, is_thorough),
        None if is_thorough => mend_set(host, key),
        None => Vec::new(),
    }
}

fn mend(host: &Host, key: &[u8]) -> Result<()> {
    rx_module::commit(host, &Plan { writes: mending(host, key, true), ends: Vec::new() }, None)
}

/// Deletes an edge, and adds those that rest on it to `more`.
pub fn delete_edge(host: &Host, edge: &[u8], more: &mut Vec<BString>) -> Result<bool> {
    if ends(host, edge).is_none() {
        return Ok(false);
    }
    more.extend(edges_at(host, edge));
    let mut transaction = Transaction::default();
    transaction.delete(host, edge)?;
    rx_module::commit(host, &transaction.plan(host)?, None).map(|()| true)
}

/// An edge's key holds its subject's tag, and often an id that follows from its ends, so it is renamed too. That
/// takes along the edges that rest on it.
fn move_edges(host: &Host, old: &BString, new: &BString, edges: Vec<BString>) -> Result<()> {
    for edge in edges {
        let Some(Ends { from, label, to }) = ends(host, &edge).filter(|ends| ends.from == *old || ends.to == *old)
        else {
            continue;
        };
        let [new_from, new_to] = [&from, &to].map(|end| if end == old { new } else { end });
        let id = BString::from(layout::edge_id(&edge).unwrap_or_default());
        let id = if id == layout::derived_edge_id(&from, &label, &to) {
            layout::derived_edge_id(new_from, &label, new_to)
        } else {
            id
        };
        let names = (1..).map(|number| {
            layout::edge_key(
                new_from,
                &if number == 1 { id.clone() } else { layout::prefixed(&id, format!("-{number}").as_bytes()) },
            )
        });
        let moved = { names }.find(|name| *name == edge || host.open(name).is_none()).unwrap_or_default();
        host.call(Calling::Consequence, "HSET", [&edge[..], FROM, new_from, TO, new_to])?;
        if moved != edge {
            host.call(Calling::Consequence, "RENAME", [&edge, &moved])?;
            mend(host, &edge)?;
        }
        mend(host, &moved)?;
    }
    Ok(())
}

/// Deletes at once the edges that an expired key has left, so that none is taken for an edge of the key's next life.
pub fn bury(host: &Host, key: &[u8]) -> Result<()> {
    let take = |database: &mut Database| database.doomed.swap_remove(key.as_bstr());
    let edges = VIEW.write(host)?.databases.get_mut(&host.db()).and_then(take).unwrap_or_default();
    delete_edges(host, edges)
}

fn delete_edges(host: &Host, mut edges: Vec<BString>) -> Result<()> {
    while let Some(edge) = edges.pop() {
        delete_edge(host, &edge, &mut edges)?;
    }
    Ok(())
}

/// Whether the key may have edges from before its expiry or renaming that the build has not come to yet.
pub fn is_unfinished(host: &Host, key: &[u8]) -> Result<bool> {
    Ok(VIEW
        .read(host)?
        .databases
        .get(&host.db())
        .is_some_and(|database| database.unfinished.contains_key(key.as_bstr())))
}

impl View {
    fn note_if_unfinished(&mut self, host: &Host, db: u32, key: &[u8], new_name: Option<&[u8]>) {
        if !self.is_whole && !host.is_replica() && !has_link_set(host, key) {
            self.databases.entry(db).or_default().unfinished.entry(key.into()).or_insert(new_name.map(BString::from));
        }
    }

    fn finish_build(&mut self) {
        self.is_whole = true;
        for database in self.databases.values_mut() {
            let mut later_names: HashMap<BString, Option<BString>> = HashMap::default();
            // A key's edges go to where its content is by now.
            for (key, new_name) in std::mem::take(&mut database.unfinished).into_iter().rev() {
                let last = new_name.and_then(|name| later_names.get(&name).cloned().unwrap_or(Some(name)));
                later_names.insert(key.clone(), last.clone());
                database.jobs.push_back(Job::Finish(key, last));
            }
        }
    }
}

impl Database {
    fn doom(&mut self, host: &Host, key: &BString, edges: Vec<BString>) {
        self.doomed.entry(key.clone()).or_default().extend(edges);
        self.revived.extend(host.open(key).map(|_| key.clone()));
    }

    fn work(&mut self, host: &Host, until: Instant) -> Result<()> {
        while let Some(job) = self.jobs.pop_front() {
            match job {
                Job::Mend(key) => mend(host, &key)?,
                Job::Renamed(old, new) => move_edges(host, &old, &new, edges_at(host, &old))?,
                Job::Expired(key) => self.doom(host, &key, edges_at(host, &key)),
                Job::Finish(old, Some(new)) => move_edges(host, &old, &new, unlisted_edges(host, &old))?,
                Job::Finish(key, None) => self.doom(host, &key, unlisted_edges(host, &key)),
                Job::Unlist(edge, _) if ends(host, &edge).is_some() => {}
                Job::Unlist(_, links) => {
                    let writes = links.into_iter().map(|link| write("SREM", link)).collect();
                    rx_module::commit(host, &Plan { writes, ends: Vec::new() }, None)?
                }
            }
        }
        for key in std::mem::take(&mut self.revived) {
            delete_edges(host, self.doomed.swap_remove(&key).unwrap_or_default())?;
        }
        while let Some((_, edges)) = self.doomed.last_mut().filter(|_| Instant::now() < until) {
            match edges.pop() {
                Some(edge) => _ = delete_edge(host, &edge, edges)?,
                None => _ = self.doomed.pop(),
            }
        }
        Ok(())
    }
}

impl rx_module::View for View {
    fn follow(&mut self, host: &Host, change: Change) -> Result<()> {
        if let Change::Key { db, key, state, .. } = change
            && let Some(database) = self.databases.get_mut(&db).filter(|_| state != State::Missing)
            && database.doomed.contains_key(key)
        {
            database.revived.push(key.into());
        }
        let job = match change {
            Change::Key { db, key, state, .. } if key.starts_with(LINK_DEFINITION) => {
                let (labels, label) =
                    (&mut self.databases.entry(db).or_default().declared, BString::from(&key[LINK_DEFINITION.len()..]));
                _ = if state == State::Missing { labels.remove(&label) } else { labels.insert(label) };
                None
            }
            Change::Key { key, cause, .. } if !layout::is_reserved(key) || cause == Cause::Scan => None,
            // Part of a moving slot is elsewhere. Its links are mended when it has settled.
            Change::Key { key, .. } | Change::Expired { key, .. } if !host.is_settled(key) => None,
            Change::Key { db, key, cause: Cause::Check, .. } => {
                self.suspects.extend(
                    (self.suspects.len() < 10_000 && !mending(host, key, true).is_empty()).then(|| (db, key.into())),
                );
                None
            }
            Change::Key { key, state: State::Edge(ends), cause: Cause::Write, .. } if lists_ends(host, key, ends) => {
                None
            }
            Change::Key { key, state: State::Missing, .. }
                if layout::edge_id(key).is_some() && !has_link_set(host, key) =>
            {
                Some(stray_links(host, key))
                    .filter(|links| !links.is_empty())
                    .map(|links| Job::Unlist(key.into(), links))
            }
            Change::Key { key, cause, .. } => {
                (!mending(host, key, cause != Cause::Write).is_empty()).then(|| Job::Mend(key.into()))
            }
            Change::Expired { db, key } => {
                self.note_if_unfinished(host, db, key, None);
                has_edges(host, key).then(|| Job::Expired(key.into()))
            }
            Change::Renamed { db, from, to } if !layout::is_reserved(to) || layout::edge_id(to).is_some() => {
                self.note_if_unfinished(host, db, from, Some(to));
                Some(Job::Renamed(from.into(), to.into()))
            }
            Change::Reset { keeps_rules, .. } => {
                self.is_whole = keeps_rules;
                self.databases.values_mut().for_each(|database| database.declared.clear());
                None
            }
            Change::Built => {
                self.finish_build();
                None
            }
            Change::CheckBegins => {
                self.suspects.clear();
                None
            }
            _ => {
                self.databases.follow(&change);
                None
            }
        };
        // A replica gets these writes from its primary.
        if let Some((job, db)) = job.zip(change.db()).filter(|_| !host.is_replica()) {
            self.databases.entry(db).or_default().jobs.push_back(job);
        }
        Ok(())
    }

    fn react(&mut self, host: &Host, moment: Moment) -> Result<()> {
        let until = Instant::now() + if moment == Moment::Again { Default::default() } else { SLICE };
        for (&db, database) in self.databases.iter_mut() {
            if host.is_replica() {
                (database.jobs, database.doomed, database.revived) = Default::default();
            } else if host.may_write()
                && let Err(error) = host.in_db(db, || database.work(host, until))
            {
                warn(&format!("the links of an edge could not be written: {error}"));
            }
        }
        Ok(())
    }

    fn wants(&self, host: &Host) -> Wants {
        let has_work = self.databases.values().any(|database| !database.jobs.is_empty() || !database.doomed.is_empty());
        let can_work = has_work && host.may_write();
        Wants { only_reserved: !has_work, always: false, now: can_work, soon: can_work, delayed: has_work && !can_work }
    }

    fn figures(&self) -> Figures {
        vec![("declared_links".into(), self.databases.values().map(|database| database.declared.len() as u64).sum())]
    }

    fn end_check(&mut self, host: &Host) -> Result<Vec<String>> {
        let mut differences = Differences::default();
        for (db, key) in std::mem::take(&mut self.suspects) {
            for Write { command, arguments } in host.in_db(db, || Ok(mending(host, &key, true)))? {
                let problem = format!(
                    "{} {}",
                    if command == "SADD" { "lacks" } else { "should not hold" },
                    rx_base::shown(&arguments[1])
                );
                differences.note("links", db, &arguments[0], &problem);
            }
        }
        Ok(differences.take())
    }
}
