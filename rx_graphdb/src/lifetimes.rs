//! What plain commands do to edges: expiry ends them, RENAME takes them along, and their links follow their hashes.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use bstr::{BString, ByteSlice};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rx_base::Result;
use rx_host::{Host, Locked, Responder, warn};
use rx_model::feed::{Cause, Change, Databases, Differences, State};
use rx_model::layout::{self, LINK_DEFINITION};
use rx_model::protocol::{Figures, Moment, Wants};
use rx_model::stored::{Handover, Keys, Plan, Write};
use rx_module::{ClusterExt, SLICE};

use crate::hubs;
use crate::links::{
    HANDOVERS, edges_at, ends, has_edges, has_link_set, lists_ends, mend, mending, stray_links, unlisted_edges,
    with_handovers, write,
};
use crate::rewrite::{delete_edge, delete_edges, move_edges};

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
    /// Writes back an evicted handover, whose edges the adjacency has at this key.
    Restore(Handover, BString),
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
    /// When the last slice of a handover ended, until the other views have followed it, and how long that took them.
    sliced: Option<Instant>,
    following: Duration,
}

/// Deletes at once the edges that an expired key has left, so that none is taken for an edge of the key's next life.
pub fn bury(host: &Host, key: &[u8]) -> Result<()> {
    let take = |database: &mut Database| database.doomed.swap_remove(key.as_bstr());
    let edges = VIEW.write(host)?.databases.get_mut(&host.db()).and_then(take).unwrap_or_default();
    delete_edges(host, edges)
}

/// Whether the key may have edges from before its expiry or renaming that the build has not come to yet.
pub fn is_unfinished(host: &Host, key: &[u8]) -> Result<bool> {
    Ok(VIEW
        .read(host)?
        .databases
        .get(&host.db())
        .is_some_and(|database| database.unfinished.contains_key(key.as_bstr())))
}

/// Whether any database has such a handover.
fn has_handovers(host: &Host, is_such: impl Fn(&Handover) -> bool) -> bool {
    HANDOVERS.read(host).is_ok_and(|all| all.values().flat_map(|handovers| handovers.all()).any(is_such))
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
                Job::Renamed(old, new) if hubs::is_hub(host, &old) && !layout::is_reserved(&new) => {
                    hubs::begin(host, &old, Some(&new))?
                }
                Job::Expired(key) if hubs::is_hub(host, &key) => hubs::begin(host, &key, None)?,
                Job::Restore(handover, heir) => hubs::restore(host, &handover, &heir)?,
                Job::Renamed(old, new) => move_edges(host, &old, &new, edges_at(host, &old))?,
                Job::Expired(key) => self.doom(host, &key, edges_at(host, &key)),
                Job::Finish(old, Some(new)) => move_edges(host, &old, &new, unlisted_edges(host, &old))?,
                Job::Finish(key, None) => self.doom(host, &key, unlisted_edges(host, &key)),
                Job::Unlist(edge, _) if ends(host, &edge).is_some() => {}
                Job::Unlist(_, links) => {
                    let writes: Vec<Write> = links.into_iter().map(|link| write("SREM", link)).collect();
                    rx_module::commit(host, &Plan::from(writes), None)?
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
        HANDOVERS.write(host)?.follow(&change);
        let job = match change {
            Change::Key { db, key, .. } if layout::is_handovers_key(key) => {
                self.databases.entry(db).or_default();
                HANDOVERS.write(host)?.entry(db).or_default().follow(key, &host.all_fields(key));
                None
            }
            Change::Evicted { db, key } if layout::is_of_a_handover(key) => {
                let restorations = with_handovers(host, |handovers| {
                    let restoration = |lost: Handover| Job::Restore(lost.clone(), handovers.last_heir(&lost));
                    handovers.kept_in(key).into_iter().map(restoration).collect::<Vec<_>>()
                });
                self.databases.entry(db).or_default().jobs.extend(restorations);
                None
            }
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
        if let Some(then) = self.sliced.take().filter(|_| moment == Moment::Again) {
            self.following = then.elapsed();
        }
        let until = Instant::now() + if moment == Moment::Again { Duration::ZERO } else { SLICE };
        // A rule may look at all of a hub's neighbours after each slice. The slices then grow, so that the work ends.
        let for_hubs = (moment == Moment::Turn).then(|| Instant::now() + SLICE.max(self.following));
        for (&db, database) in self.databases.iter_mut() {
            let mut work = || {
                database.work(host, until)?;
                for_hubs.map_or(Ok(()), |until| hubs::work_off(host, until))
            };
            if host.is_replica() {
                (database.jobs, database.doomed, database.revived) = Default::default();
            } else if host.may_write()
                && let Err(error) = host.in_db(db, &mut work)
            {
                warn(&format!("the links of an edge could not be written: {error}"));
            }
        }
        self.sliced = for_hubs.filter(|_| has_handovers(host, |_| true)).map(|_| Instant::now());
        self.following = if self.sliced.is_some() || for_hubs.is_none() { self.following } else { Duration::ZERO };
        Ok(())
    }

    fn wants(&self, host: &Host) -> Wants {
        let has_jobs = self.databases.values().any(|database| !database.jobs.is_empty() || !database.doomed.is_empty());
        let has_work = has_jobs || has_handovers(host, |_| true);
        let can_work = has_work && host.may_write();
        let soon = can_work && (has_jobs || has_handovers(host, |handover| host.is_settled(&handover.old)));
        Wants { only_reserved: !has_jobs, always: false, now: can_work && has_jobs, soon, delayed: has_work && !soon }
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
