//! Stands in for the index when that has given way: it finds the matches of some conditions by reading every key.
//!
//! It goes in slices, between other commands. The keys that those write, and those that come due, are tested again,
//! so at the end the matches are those of one moment.

use std::time::Instant;

use bstr::{BString, ByteSlice};
use rx_base::timetable::Timetable;
use rx_base::{Error, Result};
use rx_gremlin::run::{KeySet, Run};
use rx_host::{Cursor, Host};
use rx_model::condition::{Condition, Words};
use rx_model::plain::{Analysis, Held};
use rx_model::score::Statistics;
use rx_model::search::{Answer, KeyList};

/// What a key takes in a set, besides its name.
const KEY_BYTES: usize = 48;

pub struct Sweep {
    /// None at the end.
    cursor: Option<Cursor>,
    /// None of them names a set. Each has its matches so far.
    conditions: Vec<(Condition, KeySet)>,
    /// The words to score by. Their statistics are those of the keys as the scan met them.
    ranking: Vec<Words>,
    statistics: Statistics,
    /// None if nothing needs what the keys hold.
    longest_field: Option<usize>,
    /// The keys that may come due within the query's time. The feed follows no deadline that the index does not hold.
    deadlines: Timetable,
    /// Whether hashes must be asked for the deadlines of their fields. None until the first slice.
    must_ask: Option<bool>,
    bytes: usize,
}

impl Sweep {
    pub fn new(conditions: impl Iterator<Item = Condition>, ranking: Vec<Words>) -> Self {
        let statistics = Statistics { matches: vec![0; ranking.len()], ..Statistics::default() };
        let conditions: Vec<_> = conditions.map(|condition| (condition, KeySet::default())).collect();
        let all = Condition::Or(
            conditions
                .iter()
                .map(|(condition, _)| condition.clone())
                .chain(ranking.iter().cloned().map(Condition::Words))
                .collect(),
        );
        let reads_content = all.any(&mut |part| matches!(part, Condition::Words(_)) || !part.own_fields().is_empty());
        let longest_field = reads_content.then(|| all.longest_field());
        Self {
            cursor: Some(Cursor::default()),
            conditions,
            ranking,
            statistics,
            longest_field,
            deadlines: Timetable::default(),
            must_ask: None,
            bytes: 0,
        }
    }

    /// The keys that have come due since they were tested.
    pub fn take_due(&mut self, now: i64) -> Vec<BString> {
        std::iter::from_fn(|| self.deadlines.pop_due(now)).collect()
    }

    /// Tests the `changed` keys again and those that have come due, goes on until the time is up, and says whether it is done.
    pub fn advance(&mut self, host: &Host, run: &Run, changed: &KeyList, until: Instant) -> Result<bool> {
        if self.must_ask.is_some() {
            let due = self.take_due(host.now());
            changed
                .iter()
                .chain(due.iter().map(|key| &key[..]))
                .try_for_each(|key| self.test(host, run, key, false))?;
        } else if Instant::now() < until {
            self.must_ask = Some(self.longest_field.is_some() && host.has_hidden_field_deadlines());
        }
        while let Some(cursor) = self.cursor.as_ref().filter(|_| Instant::now() < until) {
            let (keys, has_more) = cursor.keys(host);
            self.cursor.take_if(|_| !has_more);
            keys.iter().try_for_each(|key| self.test(host, run, key, true))?;
        }
        match host.lasting_room().filter(|&room| self.bytes as u64 > room) {
            Some(bytes) => Err(Error::NoRoom { what: "the list of matches".into(), bytes }),
            None => run.meter.check().and_then(|()| run.meter.afford(self.bytes)).map(|()| self.cursor.is_none()),
        }
    }

    fn test(&mut self, host: &Host, run: &Run, key: &[u8], is_met: bool) -> Result<()> {
        let is_covered = run.is_covered(key)?;
        let analysis = match self.longest_field.filter(|_| is_covered) {
            Some(longest) => run.analysis(key, None, longest)?,
            None => Analysis::default(),
        };
        let mut is_match = false;
        for (condition, matches) in &mut self.conditions {
            let holds = is_covered && condition.holds(&Held(key, &analysis), run.meter)?;
            if holds && matches.insert(key.into()) {
                self.bytes += KEY_BYTES + key.len();
            } else if !holds && matches.swap_remove(key.as_bstr()) {
                self.bytes -= KEY_BYTES + key.len();
            }
            is_match |= holds;
        }
        if is_covered {
            self.note_deadline(host, run, key, is_match);
        }
        if is_covered && is_met && !self.ranking.is_empty() {
            self.statistics.documents += 1;
            self.statistics.lengths = self.statistics.lengths.plus(analysis.lengths(run.meter)?);
            for (words, count) in self.ranking.iter().zip(&mut self.statistics.matches) {
                *count += u64::from(analysis.has(words, run.meter)?);
            }
        }
        Ok(())
    }

    /// A key that is no match can become one by losing a field, but not by its own end.
    fn note_deadline(&mut self, host: &Host, run: &Run, key: &[u8], is_match: bool) {
        let Some(opened) = host.open(key) else { return };
        let (own, next) = (opened.deadline(), opened.next_deadline(self.must_ask == Some(true)));
        let is_in_time = |due: &i64| due.saturating_sub(host.now()) as u128 <= run.meter.time_left().as_millis();
        if let Some(due) = next.filter(|_| is_match || next != own).map(|due| due.max(host.now())).filter(is_in_time) {
            self.deadlines.set(key, Some(due));
        }
    }

    /// One for each condition, as the store would give it.
    pub fn answers(&mut self) -> impl Iterator<Item = Answer> {
        let answer = |(_, keys): (_, KeySet)| Answer {
            total: keys.len() as u64,
            keys: keys.iter().collect(),
            statistics: self.statistics.clone(),
            ..Answer::default()
        };
        std::mem::take(&mut self.conditions).into_iter().map(answer)
    }
}
