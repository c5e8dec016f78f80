//! RXINDEX CHECK: the index against the keys, and against itself.

use bstr::BStr;
use foldhash::HashSet;
use rx_model::document::{Document, Kind};
use rx_model::search::Content;
use rx_model::text::words;
use rx_model::{Meter, Result};

use super::sorted::Entry;
use super::{Domain, Index, start_of};

impl Index {
    pub fn begin_check(&mut self) {
        self.unseen = self.all.clone();
    }

    pub fn mark_seen(&mut self, key: &[u8]) {
        self.keys.find(key).map(|id| self.unseen.remove(id));
    }

    /// What is wrong, if the index does not hold `actual` for the key.
    pub fn compare(&mut self, key: &[u8], actual: Option<Document<&BStr>>) -> Option<&'static str> {
        self.mark_seen(key);
        let (indexed, actual) = match (self.keys.find(key), actual) {
            (None, None) => return None,
            (None, Some(_)) => return Some("is missing from the index"),
            (Some(_), None) => return Some("should not be in the index"),
            (Some(id), Some(actual)) => (self.document(id, &Content::Whole), actual),
        };
        let indexed = indexed.borrowed();
        let [a, b] = [&indexed, &actual].map(|document| {
            let mut pairs: Vec<_> = document.pairs().collect();
            if document.kind == Kind::Hash {
                pairs.sort_unstable();
                pairs.dedup();
            }
            (document.kind, pairs)
        });
        (a != b).then_some("is indexed with other content than it has")
    }

    /// Reports the keys that the check has not met, and all that does not follow from the indexed content.
    pub fn audit(&self, meter: &Meter, report: &mut impl FnMut(&[u8], &str)) -> Result<()> {
        meter.tick(100 * (self.keys.len() + self.values.len() + self.words as usize))?;
        self.unseen.iter().for_each(|id| report(self.keys.name(id), "is in the index but not in the database"));
        let mut postings = [0; 3];
        for id in self.keys.ids() {
            let values: HashSet<u32> = self.values_of(id).collect();
            let fields: HashSet<u32> = values.iter().map(|&value| self.value(value).field).collect();
            let terms: HashSet<u32> = values.iter().flat_map(|&value| self.terms_of(value)).collect();
            let is_posted = self.all.contains(id)
                && values.iter().all(|&value| self.keys_with_value(value).contains(id) && self.is_sound(value))
                && fields.iter().all(|&field| self.keys_with_field(field).contains(id))
                && terms.iter().all(|&term| self.keys_with_term(term).contains(id));
            if !is_posted {
                report(self.keys.name(id), "cannot be found by all of its content");
            }
            postings = [
                postings[0] + values.len() as u64,
                postings[1] + fields.len() as u64,
                postings[2] + terms.len() as u64,
            ];
        }
        let held: [u64; 3] = [
            self.values.ids().map(|id| self.keys_with_value(id).len().max(1)).sum(),
            self.fields.ids().map(|id| self.keys_with_field(id).len().max(1)).sum(),
            self.terms.ids().map(|id| self.keys_with_term(id).len().max(1)).sum(),
        ];
        let is_ordered = |domain: &Domain| {
            self.order(*domain).len() == self.values.ids().filter(|&id| domain.key(self.value(id)).is_some()).count()
        };
        let is_listed = |id: u32| {
            let word = self.terms.name(id);
            self.dictionary.contains(Entry::new(0, start_of(word), id), |other| self.terms.name(other).cmp(word))
        };
        if held != postings
            || !Domain::ALL.iter().all(is_ordered)
            || self.dictionary.len() != self.terms.len()
            || !self.terms.ids().all(is_listed)
        {
            report(b"*", "the index holds entries that no key accounts for");
        }
        Ok(())
    }

    /// Whether the value has its words and its places in the orders.
    fn is_sound(&self, id: u32) -> bool {
        let value = self.value(id);
        let expected = if value.role.is_scalar() { words(value.text) } else { Vec::new() };
        let is_placed = |domain: Domain| {
            domain.entry(&self.values, id).is_none_or(|(entry, compare)| self.order(domain).contains(entry, compare))
        };
        self.terms_of(id).map(|term| self.terms.name(term)).eq(expected.iter().map(|word| &word.folded[..]))
            && Domain::ALL.into_iter().all(is_placed)
    }
}
