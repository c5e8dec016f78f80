//! Keeps the catalogs in step with the feed.

use std::collections::VecDeque;
use std::time::Instant;

use bstr::ByteSlice;
use rx_base::{Result, shown};
use rx_host::{Event, Host, Responder, warn};
use rx_model::document::{Document, Kind};
use rx_model::feed::{Cause, Change, Deadline, Differences, State};
use rx_model::layout::{self, INDEX_DEFINITIONS};
use rx_model::protocol::{Figures, Moment, Wants};
use rx_module::{ClusterExt, FeedExt, SLICE};

use crate::declared::catalog::Catalog;
use crate::declared::entries;
use crate::declared::lifetimes::Job;
use crate::declared::state::{VIEW, View};
use crate::unique;

pub fn serve(host: &Host, message: &[u8], responder: Responder) {
    rx_module::serve_view(&VIEW, host, message, responder);
}

/// A write is checked without waiting for the feed, so the catalogs follow a flush, a swap or a load at once.
pub fn on_event(host: &Host, event: Event) -> Result<()> {
    let change = match event {
        Event::Flushed(db) => Change::Flushed(db),
        Event::Swapped(a, b) => Change::Swapped(a, b),
        Event::LoadingBegan { .. } => return VIEW.write(host).map(|mut view| view.is_preloaded = false),
        Event::LoadingEnded => return VIEW.write(host)?.read_definitions(host),
        Event::ModuleLoaded => {
            return unique::forget_commands(host).and_then(|()| VIEW.write(host)?.read_definitions(host));
        }
        Event::Tick => return unique::tick(host).and_then(|()| VIEW.write(host)?.warm_entries(host)),
        _ => return Ok(()),
    };
    let mut view = VIEW.write(host)?;
    view.catalogs.follow(&change);
    unique::watch(host, &view.catalogs)
}

pub fn hear(host: &Host, _: &[u8], note: &[u8]) -> Result<()> {
    let (db, job) = rx_model::protocol::decode(note)?;
    VIEW.write(host)?.jobs.entry(db).or_default().push_back(job);
    host.rouse()
}

impl View {
    fn read_definitions(&mut self, host: &Host) -> Result<()> {
        for db in host.databases() {
            host.visit(db, || self.catalog(host).read_definitions(host))?;
        }
        unique::watch(host, &self.catalogs)
    }

    fn warm_entries(&mut self, host: &Host) -> Result<()> {
        let Some(until) = self.has_seen_entries.then(|| host.time_to_warm()).flatten() else { return Ok(()) };
        self.catalogs.iter_mut().try_for_each(|(&db, catalog)| {
            host.in_db(db, || entries::warm(host, &catalog.entries, &mut catalog.warmed_up_to, until))
        })
    }

    fn follow_reserved(&mut self, host: &Host, db: u32, key: &[u8], cause: Cause) -> Result<Option<Job>> {
        let catalog = self.catalogs.entry(db).or_default();
        if let Some(owner) = layout::entries_owner(key).filter(|owner| !layout::is_reserved(owner)) {
            self.has_seen_entries = true;
            if cause == Cause::Check {
                self.check(host, db, owner);
            } else {
                catalog.refresh_entries(host, owner);
            }
            // A crash can come between the end of a key and that of its entries.
            let is_orphan =
                matches!(cause, Cause::Scan | Cause::Repair) && host.is_settled(owner) && host.open(owner).is_none();
            return Ok(is_orphan.then(|| Job::Gone(owner.into())));
        } else if let Some(index) = layout::rows_owner(key)
            .and_then(|name| catalog.indexes.get_mut(name.as_bstr()))
            .filter(|index| index.is_listed())
        {
            let name = format!("index {}", shown(&index.name));
            match cause {
                Cause::Write | Cause::Move => index.follow_list(),
                Cause::Check if index.build.is_none() => {
                    index.check_list(host, |id| self.differences.note(&name, db, id, "differs from its stored row"))
                }
                _ => {}
            }
        } else if key == INDEX_DEFINITIONS && cause.is_news() {
            catalog.read_definitions(host);
            unique::watch(host, &self.catalogs)?;
        }
        Ok(None)
    }

    fn check(&mut self, host: &Host, db: u32, key: &[u8]) {
        let catalog = self.catalogs.entry(db).or_default();
        for index in catalog.indexes.values_mut().filter(|index| index.covers(key) && index.build.is_none()) {
            let row = index.read(host, key);
            if !index.rows.confirm(key, &row.tuples) {
                self.differences.note(&format!("index {}", shown(&index.name)), db, key, "differs from its row");
            }
        }
        if !catalog.entries.confirm(key, &entries::tuples(host, key)) {
            self.differences.note("2i", db, key, "differs from its entries");
        }
    }

    /// A key's row may go before its expiry is announced, so the rows cannot tell.
    fn may_have_entries(&self, host: &Host, key: &[u8]) -> bool {
        !self.is_built || self.has_seen_entries || !host.is_settled(key)
    }

    fn queue(&mut self, host: &Host, db: u32, job: Job) {
        let membership = host.membership();
        let leaving = membership.topology.target_of(layout::slot(job.key()));
        // The entries may have gone ahead. Whichever shard keeps the slot does the job.
        leaving.inspect(|target| rx_module::tell(host, target, rx_model::protocol::encode(&(db, &job))));
        // A replica gets these writes from its primary.
        if !host.is_replica() {
            self.jobs.entry(db).or_default().push_back(job);
        }
    }
}

impl rx_module::View for View {
    fn follow(&mut self, host: &Host, change: Change) -> Result<()> {
        match change {
            Change::Key { db, key, cause, .. } if layout::is_reserved(key) => {
                self.follow_reserved(host, db, key, cause)?.into_iter().for_each(|job| self.queue(host, db, job));
            }
            Change::Key { db, key, cause: Cause::Check, .. } => self.check(host, db, key),
            Change::Key { db, key, cause, state, deadline }
                if self.is_kept || matches!(cause, Cause::Write | Cause::Move) =>
            {
                let Some(catalog) = self.catalogs.get_mut(&db) else { return Ok(()) };
                // The key may have come after its entries, as it does on a replica that had masked it.
                if self.has_seen_entries && state != State::Missing && !catalog.entries.contains(key) {
                    catalog.refresh_entries(host, key);
                } else if let State::Indexed(document @ Document { kind: Kind::Hash, .. }) = state
                    && !document.has_placeholders()
                {
                    catalog.follow_hash(key, &document);
                } else {
                    catalog.follow(host, key, state != State::Missing);
                }
                let interest = (deadline != Deadline::None).then(|| catalog.interest(key)).flatten();
                interest
                    .filter(|&interest| deadline.is_news_to(interest))
                    .inspect(|&interest| host.follow_deadline(key, interest));
            }
            Change::Expired { db, key } | Change::Deleted { db, key } => {
                if self.may_have_entries(host, key) {
                    self.queue(host, db, Job::Gone(key.into()));
                }
                let is_member = |catalog: &Catalog| catalog.indexes.values().any(|index| index.members.contains(key));
                if matches!(change, Change::Expired { .. }) && self.catalogs.get(&db).is_some_and(is_member) {
                    self.queue(host, db, Job::Expired(key.into()));
                }
            }
            Change::Renamed { db, from, to } if self.may_have_entries(host, from) && !layout::is_reserved(to) => {
                self.queue(host, db, Job::Renamed(from.into(), to.into()));
            }
            Change::Reset { keeps_indexes: true, settings, .. } => (self.is_kept, self.scope) = (true, settings.scope),
            Change::Reset { settings, .. } => {
                self.scope = settings.scope;
                (self.is_built, self.has_seen_entries) = (false, false);
                self.is_kept = std::mem::take(&mut self.is_preloaded);
                if !self.is_kept {
                    self.catalogs.clear();
                }
                self.read_definitions(host)?;
            }
            Change::Membership(_) => unique::watch(host, &self.catalogs)?,
            Change::Built => (self.is_built, self.is_kept) = (true, false),
            Change::CheckBegins => {
                self.differences = Differences::default();
                for catalog in self.catalogs.values_mut() {
                    catalog.entries.begin_check();
                    catalog.indexes.values_mut().for_each(|index| index.rows.begin_check());
                }
            }
            _ => _ = self.jobs.follow(&change),
        }
        Ok(())
    }

    fn react(&mut self, host: &Host, moment: Moment) -> Result<()> {
        if host.is_replica() {
            self.jobs.clear();
        }
        for (&db, jobs) in self.jobs.iter_mut().filter(|_| host.may_write()) {
            let catalog = self.catalogs.entry(db).or_default();
            let due: VecDeque<Job>;
            (*jobs, due) = std::mem::take(jobs).into_iter().partition(|job| job.must_wait(host));
            let due = due.into_iter().filter(|job| host.is_settled(job.key()));
            for error in due.filter_map(|job| host.in_db(db, || job.run(host, catalog)).err()) {
                warn(&format!("the entries or rows of a key could not be written: {error}"));
            }
        }
        let until = Instant::now() + SLICE;
        for (&db, catalog) in
            self.catalogs.iter_mut().filter(|(_, catalog)| moment == Moment::Turn && catalog.is_building(host))
        {
            host.visit(db, || catalog.build(host, until))?;
            // Clients that wait for the build may have had their turn.
            rx_host::wake();
        }
        Ok(())
    }

    fn wants(&self, host: &Host) -> Wants {
        let has_jobs = self.jobs.values().flatten().any(|job| !job.must_wait(host));
        let now = has_jobs && host.may_write();
        Wants {
            only_reserved: !self.has_seen_entries && self.catalogs.values().all(|catalog| catalog.indexes.is_empty()),
            always: false,
            now,
            soon: now || self.catalogs.values().any(|catalog| catalog.is_building(host)),
            delayed: has_jobs && !now,
        }
    }

    fn figures(&self) -> Figures {
        let indexes =
            || self.catalogs.values().flat_map(|catalog| catalog.indexes.values()).filter(|index| index.is_stored());
        let with_entries = self.catalogs.values().map(|catalog| catalog.entries.len()).sum();
        let figures = [
            ("declared_indexes", indexes().count()),
            ("declared_rows", indexes().map(|index| index.rows.len()).sum()),
            ("keys_with_2i", with_entries),
        ];
        figures.map(|(name, count)| (name.into(), count as u64)).into()
    }

    fn end_check(&mut self, _: &Host) -> Result<Vec<String>> {
        for (&db, catalog) in self.catalogs.iter_mut() {
            catalog
                .entries
                .unseen()
                .for_each(|key| self.differences.note("2i", db, key, "has entries but does not exist"));
            for index in catalog.indexes.values() {
                let mut note = |id: &[u8], problem: &str| {
                    self.differences.note(&format!("index {}", shown(&index.name)), db, id, problem)
                };
                index.rows.unseen().for_each(|id| note(id, "is a row but does not exist"));
                index.left_out.iter().for_each(|(id, flaw)| note(id, &flaw.problem()));
                for (id, holder) in index.is_stored().then(|| index.rows.duplicates()).into_iter().flatten() {
                    note(&id, &format!("has the same unique value as {}", shown(holder)));
                }
            }
        }
        Ok(self.differences.take())
    }
}
