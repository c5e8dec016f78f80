//! Keys in the order of a time.

use std::collections::BTreeSet;

use bstr::BString;

use crate::names::Names;

#[derive(Default)]
pub struct Timetable {
    times: Names<i64>,
    order: BTreeSet<(i64, u32)>,
}

impl Timetable {
    pub fn get(&self, key: &[u8]) -> Option<i64> {
        self.find(key).map(|id| self.times[id])
    }

    fn find(&self, key: &[u8]) -> Option<u32> {
        if self.times.is_empty() { None } else { self.times.find(key) }
    }

    pub fn set(&mut self, key: &[u8], time: Option<i64>) {
        if let Some(id) = self.find(key) {
            if Some(self.times[id]) == time {
                return;
            }
            self.order.remove(&(self.times.remove(id), id));
        }
        if let Some(time) = time {
            let (id, _) = self.times.intern(key);
            self.times[id] = time;
            self.order.insert((time, id));
        }
    }

    pub fn first(&self) -> Option<i64> {
        self.order.first().map(|(time, _)| *time)
    }

    /// Removes and gives the first key, if its time is before `now`.
    pub fn pop_due(&mut self, now: i64) -> Option<BString> {
        let &(_, id) = self.order.first().filter(|(time, _)| *time < now)?;
        let key = BString::from(self.times.name(id));
        self.set(&key, None);
        Some(key)
    }
}
