//! The beginning of a build, a refill or a check. Each is a scan that the feed then works off in slices.

use rx_base::Result;
use rx_host::Host;
use rx_model::feed::{Cause, Change, changes};
use rx_model::layout::{self, SLOTS};
use rx_module::ClusterExt;

use super::Feed;
use crate::definitions;
use crate::marks::INBOX;
use crate::reader::{Occasion, Reader};
use crate::room::ROOM;
use crate::scan::{Purpose, Scan};
use crate::settings::Configuration;
use crate::shard::Shard;
use crate::views::Views;

impl Feed {
    pub(super) fn begin_build(&mut self, host: &Host) -> Result<()> {
        host.watch_keys();
        // A rule that stopped for the build would miss the keys that enter it and leave again meanwhile.
        let keeps_rules = self.is_whole && self.views.any(|wants| wants.always);
        // Writes under a unique index would have to wait for it. Without rules, a shard forgets how its slots have moved.
        let keeps_indexes = self.is_unbroken && !self.repairs && (keeps_rules || !rx_host::is_cluster());
        if keeps_rules {
            self.publish_all(host)?;
        }
        let mut configuration = Configuration::current();
        ROOM.write(host)?.admit(host, &configuration);
        configuration.settings.has_given_way = ROOM.read(host)?.has_given_way();
        if configuration.store != self.reader.configuration.store {
            self.store.move_to(host, configuration.store.as_ref())?;
        }
        self.store.has_given_way = configuration.settings.has_given_way;
        self.reader = Reader::new(host, configuration);
        self.reader.reads_for_rules = keeps_rules;
        let events = if keeps_rules { Vec::new() } else { self.start_over(host)? };
        self.views.add(&Change::Reset {
            settings: self.reader.configuration.settings.clone(),
            keeps_rules,
            keeps_indexes,
        });
        changes(&events).try_for_each(|event| event.map(|event| _ = self.views.add(&event)))?;
        (self.is_current, self.is_whole, self.is_unbroken) = (true, keeps_rules, true);
        self.begin_fill(host, Purpose::Build)?;
        self.publish_handovers(host)?;
        if std::mem::take(&mut self.is_fresh) && !rx_host::is_cluster() {
            // Until the scan met them they could be evicted for good, and their rules would not be followed.
            let loaded = self.loaded_definitions.take();
            for db in host.databases() {
                host.in_db(db, || {
                    let names = loaded.clone().unwrap_or_else(|| definitions::find(host).collect());
                    let mut stored = names.iter().filter(|key| host.open(key).is_some());
                    stored.try_for_each(|key| self.publish(host, db, key, host.now(), Occasion::thorough(Cause::Scan)))
                })?;
            }
        }
        Ok(())
    }

    /// The views need them before any edge.
    fn publish_handovers(&mut self, host: &Host) -> Result<()> {
        let hashes = (0..if rx_host::is_cluster() { SLOTS } else { 1 }).map(layout::handovers_key);
        host.databases().into_iter().try_for_each(|db| {
            host.in_db(db, || {
                let mut stored = hashes.clone().filter(|hash| host.open(hash).is_some());
                stored.try_for_each(|hash| self.publish(host, db, &hash, host.now(), Occasion::thorough(Cause::Scan)))
            })
        })
    }

    /// For views that are about to forget everything. Gives the events that they must hear of all the same, since no scan
    /// can tell what a rename, an expiry or an eviction still has to bring about.
    fn start_over(&mut self, host: &Host) -> Result<Vec<u8>> {
        self.views = Views::find(host);
        let (events, mut kept) = (INBOX.write(host)?.marks.take_events(), Vec::new());
        self.each_event(&events, |feed, event| {
            feed.definitions.follow(event);
            event.append_to(&mut kept);
            feed.register.follow(host, event)
        })?;
        self.definitions.write_back(host)?;
        self.register.load(host)?;
        if rx_host::is_cluster() {
            // The views look for their definitions when they are reset.
            (self.shard, self.has_read_home) = (Shard::new(host)?, false);
            self.shard.membership.home = self.shard.find_home(host);
            host.set_membership(self.shard.membership.clone())?;
            self.views.add(&Change::Membership(self.shard.membership.clone().into()));
        }
        Ok(kept)
    }

    pub(super) fn begin_fill(&mut self, host: &Host, purpose: Purpose) -> Result<()> {
        self.store.restart(host);
        let settings = self.reader.configuration.settings.clone();
        Change::Reset { settings, keeps_rules: false, keeps_indexes: false }.append_to(&mut self.store.batch);
        self.begin_vectors(host, purpose == Purpose::Build)?;
        self.fills += 1;
        self.scan = Some(Scan::new(host, purpose)?);
        Ok(())
    }

    pub fn begin_check(&mut self, host: &Host) -> Result<()> {
        self.announce(&Change::CheckBegins);
        self.scan = Some(Scan::new(host, Purpose::Check)?);
        Ok(())
    }

    /// Takes up changed settings. Moving the store leaves the other views as they are.
    pub fn reconfigure(&mut self, host: &Host) -> Result<()> {
        ROOM.write(host)?.try_again();
        let wanted = Configuration::current();
        if wanted.store != self.reader.configuration.store {
            self.store.move_to(host, wanted.store.as_ref())?;
            self.reader.configuration.store.clone_from(&wanted.store);
        }
        self.is_current &= wanted == self.reader.configuration;
        Ok(())
    }
}
