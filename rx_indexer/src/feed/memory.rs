//! What the feed does about `maxmemory`: it reports to the [room](crate::room), and keeps eviction from losing what
//! must last.

use rx_base::Result;
use rx_host::Host;
use rx_model::feed::{Change, changes};
use rx_model::protocol::Moment;

use super::Feed;
use crate::marks::INBOX;
use crate::room::ROOM;
use crate::scan::Purpose;

/// Within a transaction, a node of a cluster takes every key to be of that transaction's slot.
fn may_open_any_key(host: &Host) -> bool {
    !(rx_host::is_cluster() && host.is_in_transaction())
}

impl Feed {
    /// `coming` is what a key that the store is about to get may take.
    pub(super) fn measure(&mut self, host: &Host, coming: u64) -> Result<()> {
        let filling = self.scan.as_ref().filter(|scan| scan.purpose != Purpose::Check);
        let progress = filling.map_or(1.0, |scan| (scan.seen as f64 / scan.expected.max(1) as f64).min(1.0));
        ROOM.write(host).map(|mut room| room.measure(host, &self.reader.configuration, coming, progress))
    }

    /// Whether the index has given way, or may return, since the last build began.
    pub(super) fn has_missed_room(&self, host: &Host) -> Result<bool> {
        let room = ROOM.read(host)?;
        Ok(room.has_dropped || room.has_given_way() != self.reader.configuration.settings.has_given_way)
    }

    /// CONFIG SET may have lowered `maxmemory`, and the server then evicts before the event loop turns.
    pub fn follow_maxmemory(&mut self, host: &Host) -> Result<()> {
        self.measure(host, 0)?;
        let mut room = ROOM.write(host)?;
        room.reconsider(host, &self.reader.configuration, true);
        room.make_way(host);
        drop(room);
        // The views have something to free too.
        if self.is_current && may_open_any_key(host) && self.has_missed_room(host)? {
            self.drain(host)?;
        }
        Ok(())
    }

    pub fn tick(&mut self, host: &Host) -> Result<()> {
        ROOM.write(host)?.reconsider(host, &self.reader.configuration, false);
        if host.time_to_warm().is_some() { self.definitions.warm(host) } else { Ok(()) }
    }

    /// Sees to it that a snapshot has all that follows from the writes so far, as far as that can be done.
    pub fn prepare_snapshot(&mut self, host: &Host, is_forked: bool) -> Result<()> {
        // FLUSHALL saves before it is replicated itself, so a write from there would be flushed on a replica.
        let is_flush = |event| matches!(event, Ok(Change::Flushed(None)));
        if !may_open_any_key(host)
            || (changes(&INBOX.read(host)?.marks.events).any(is_flush) && host.databases().is_empty())
        {
            return Ok(());
        }
        if is_forked {
            // The child has no event loop to wake, and no store's thread to wait for.
            INBOX.write(host)?.is_loading = true;
            let events = INBOX.write(host)?.marks.take_events();
            self.each_event(&events, |feed, event| {
                feed.definitions.follow(event);
                feed.register.follow(host, event)
            })?;
        } else {
            self.settle(host, Moment::Write)?;
        }
        self.definitions.put_in_snapshot(host)?;
        let marks = if is_forked { std::mem::take(&mut INBOX.write(host)?.marks) } else { Default::default() };
        self.register.put_in_snapshot(host, marks.iter().map(|(db, key, _)| (db, key)))
    }
}
