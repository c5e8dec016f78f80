//! Work on a whole set, in slices: filling it from the keys, and putting it right after someone else has changed it.

use std::time::{Duration, Instant};

use bstr::BString;
use roaring::RoaringBitmap;
use rx_base::{Error, Result};
use rx_host::{Cursor, Host};
use rx_model::document::{Document, Kind};
use rx_model::feed::Interest;
use rx_model::stored::Keys;
use rx_module::FeedExt;

use crate::members::Stored;
use crate::rule::{Rules, Slot};
use crate::upkeep::Cascade;

const MEMBERS_PER_COMMAND: usize = 512;
/// A larger key is not read for the guards. Each rule reads what it needs of it.
const SMALL_KEY_BYTES: usize = 64 << 10;
pub const EVICTED: &str = "the set was evicted, and is refilled when there is room";

#[derive(Clone, Copy, PartialEq)]
pub enum Fill {
    /// The set is new or lost, so what enters it has not changed.
    Silent,
    /// The set was whole, so each difference is a change whose actions are due.
    Reconciling,
}

/// One scan of the keys serves all rules that were waiting when it began. Then their sets are swept.
pub struct Progress {
    pub slots: RoaringBitmap,
    cursor: Cursor,
    is_sweeping: bool,
    round: u64,
}

/// Makes the set equal the members in memory.
pub struct Repair {
    not_before: Instant,
    /// While it looks for members to take out.
    cursor: Option<Cursor>,
    /// The id of the first member that has not been put back.
    next: u32,
}

impl Repair {
    pub fn is_waiting(&self) -> bool {
        Instant::now() < self.not_before
    }
}

/// Some members of a set, and whether there are more.
fn some_members(host: &Host, key: &[u8], cursor: &Cursor) -> (Vec<BString>, bool) {
    let mut members = Vec::new();
    let set = host.open(key).filter(|set| set.kind == Kind::Set);
    let more = set.is_some_and(|set| (0..64).all(|_| set.scan(cursor, &mut |member, _| members.push(member.into()))));
    (members, more)
}

impl Rules {
    pub fn begin_fill(&mut self, host: &Host, slot: Slot) {
        self.forget_members(slot);
        let rule = &mut self.rules[slot];
        let is_whole = match (rule.stored, host.describe(&rule.set_key)) {
            (Stored::Filling, _) => false,
            (stored, None) => stored == Stored::Empty,
            (_, Some((kind, _))) => kind == Kind::Set,
        };
        (rule.fill, rule.repair) =
            (rule.traits.as_ref().map(|_| if is_whole { Fill::Reconciling } else { Fill::Silent }), None);
        self.progress.iter_mut().for_each(|progress| _ = progress.slots.remove(slot));
        self.active.insert(slot);
        if rule.fill.is_some() {
            self.filling.insert(slot)
        } else {
            self.filling.remove(slot)
        };
    }

    /// Has every key evaluated again. A scan that is under way runs to its end first, so writes cannot starve it.
    pub fn rescan(&mut self, slot: Slot, round: u64) {
        self.rules[slot].rescan_in_round = Some(round);
        self.active.insert(slot);
    }

    /// Someone else has changed or evicted the set.
    pub fn note_tampering(&mut self, slot: Slot, is_evicted: bool) {
        let rule = &mut self.rules[slot];
        if rule.repair.as_ref().is_some_and(Repair::is_waiting) {
            return;
        }
        let mut not_before = Instant::now();
        if is_evicted {
            rule.fail(&Error::invalid(EVICTED));
            not_before += Duration::from_millis(250 << rule.counters.failures.min(8));
        }
        rule.fill = rule.fill.map(|_| Fill::Silent);
        rule.repair = Some(Repair { not_before, cursor: Some(Cursor::default()), next: 0 });
        self.active.insert(slot);
        self.is_tampered = true;
    }

    pub fn go_on_repairing(&mut self, host: &Host, slot: Slot, until: Instant) -> Result<()> {
        let Some(mut repair) = self.rules[slot].repair.take_if(|repair| !repair.is_waiting()) else {
            return self.store_state(host, slot);
        };
        self.claim_set(host, slot);
        while let Some(cursor) = repair.cursor.as_ref().filter(|_| Instant::now() <= until) {
            let (mut strangers, more) = some_members(host, &self.rules[slot].set_key, cursor);
            strangers.retain(|member| !self.has_member(slot, member));
            _ = !strangers.is_empty() && self.write_set(host, slot, "SREM", strangers.iter().map(|member| &member[..]));
            repair.cursor = repair.cursor.filter(|_| more);
        }
        while Instant::now() <= until {
            let ids: Vec<u32> = self.rules[slot].members.range(repair.next..).take(MEMBERS_PER_COMMAND).collect();
            let Some(&last) = ids.last() else {
                self.rules[slot].error.take_if(|error| error == EVICTED);
                return self.store_state(host, slot);
            };
            let members: Vec<BString> = ids.into_iter().map(|id| self.members.name(id).into()).collect();
            self.write_set(host, slot, "SADD", members.iter().map(|member| &member[..]));
            repair.next = last + 1;
        }
        self.rules[slot].repair = Some(repair);
        self.store_state(host, slot)
    }

    /// Clears the set's name of another type or a deadline.
    fn claim_set(&mut self, host: &Host, slot: Slot) {
        match host.open(&self.rules[slot].set_key).map(|key| (key.kind, key.deadline())) {
            Some((Kind::Set, Some(_))) => self.write_set(host, slot, "PERSIST", []),
            Some((kind, _)) if kind != Kind::Set => self.write_set(host, slot, "DEL", []),
            _ => false,
        };
    }

    pub fn go_on_filling(&mut self, host: &Host, until: Instant, cascade: &mut Cascade) -> Result<()> {
        let Some(mut progress) = self.progress.take().or_else(|| self.begin_scan(host)) else { return Ok(()) };
        while let Some(slot) = progress.slots.min() {
            let more = if progress.is_sweeping {
                self.sweep(host, slot, &progress, cascade)?
            } else {
                self.scan(host, &progress, cascade)?
            };
            if !more {
                progress.cursor = Cursor::default();
                if std::mem::replace(&mut progress.is_sweeping, true) {
                    progress.slots.remove(slot);
                    self.filling.remove(slot);
                    self.rules[slot].fill = None;
                    self.store_state(host, slot)?;
                }
            }
            if Instant::now() > until {
                self.progress = Some(progress);
                break;
            }
        }
        // A command may be waiting for this.
        rx_host::wake();
        Ok(())
    }

    fn begin_scan(&mut self, host: &Host) -> Option<Progress> {
        let rounds: Vec<(Slot, u64)> =
            self.active.iter().filter_map(|slot| Some((slot, self.rules[slot].rescan_in_round.take()?))).collect();
        let slots = &self.filling | rounds.iter().map(|(slot, _)| *slot).collect::<RoaringBitmap>();
        slots.iter().for_each(|slot| self.claim_set(host, slot));
        let round = rounds.iter().map(|(_, round)| *round).max().filter(|_| self.filling.is_empty()).unwrap_or(0);
        (!slots.is_empty()).then(|| Progress { slots, cursor: Cursor::default(), is_sweeping: false, round })
    }

    /// Evaluates some keys for the rules that they could satisfy, and says whether there are more.
    fn scan(&mut self, host: &Host, progress: &Progress, cascade: &mut Cascade) -> Result<bool> {
        let ((keys, more), mut document, mut due) = (progress.cursor.keys(host), Document::default(), Vec::new());
        for key in keys.iter().filter(|key| self.settings.scope.covers(key)) {
            if self.settings.has_given_way {
                host.follow_deadline(key, Interest::Fields);
            }
            let touches =
                match host.open(key).filter(|key| key.kind.is_document()).map(|key| {
                    rx_module::entries::read_document(host, &key, &self.vectors, &mut document, SMALL_KEY_BYTES)
                }) {
                    // A hash whose fields are all due has no elements.
                    None | Some(Some(0)) => continue,
                    Some(Some(_)) => self.touches(key, &document, std::iter::empty()),
                    Some(None) => progress.slots.iter().map(|slot| (slot, None)).collect(),
                };
            due.extend(
                touches
                    .into_iter()
                    .filter(|(slot, verdict)| progress.slots.contains(*slot) && *verdict != Some(false))
                    .map(|(slot, verdict)| (slot, key, verdict)),
            );
        }
        due.sort_by_key(|(slot, ..)| *slot);
        for keys in due.chunk_by(|a, b| a.0 == b.0) {
            self.evaluate(
                host,
                keys[0].0,
                keys.iter().map(|&(_, key, verdict)| (key, verdict)),
                progress.round,
                cascade,
            )?;
        }
        Ok(more)
    }

    /// Evaluates some members of the set that the scan has not confirmed, and says whether there are more.
    fn sweep(&mut self, host: &Host, slot: Slot, progress: &Progress, cascade: &mut Cascade) -> Result<bool> {
        let (mut members, more) = some_members(host, &self.rules[slot].set_key, &progress.cursor);
        members.retain(|member| !self.has_member(slot, member));
        self.evaluate(host, slot, members.iter().map(|member| (&member[..], None)), progress.round, cascade)
            .map(|()| more)
    }
}
