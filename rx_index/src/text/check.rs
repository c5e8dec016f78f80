//! RXINDEX CHECK: the index against the keys, and against itself.

use bstr::BStr;
use rx_base::{Meter, Result};
use rx_model::document::{Document, Kind};
use rx_model::search::Content;
use rx_model::text::words;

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
            (Some(id), _) if !self.is_posted(id) => return Some("cannot be found by all of its content"),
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

    pub fn is_posted(&self, id: u32) -> bool {
        let is_posted = |value: u32| {
            self.keys_with_value(value).contains(id)
                && self.keys_with_field(self.value(value).field).contains(id)
                && self.terms_of(value).all(|term| self.keys_with_term(term).contains(id))
                && self.is_sound(value)
        };
        let is_counted = |digit| self.repeats.get(digit).is_some_and(|keys| self.lists.keys(keys).contains(id));
        let digits = self.digits_in(id);
        self.all.contains(id) && self.values_of(id).all(is_posted) && digits.iter().all(is_counted)
    }

    /// Reports the keys that the check has not met, and entries that no key accounts for. This needs one moment of the
    /// whole index, so it only counts.
    pub fn audit(&self, meter: &Meter, report: &mut impl FnMut(&[u8], &str)) -> Result<()> {
        meter.tick(10 * (self.keys.len() + self.values.len() + self.words as usize))?;
        self.unseen.iter().for_each(|id| report(self.keys.name(id), "is in the index but not in the database"));
        let (mut postings, mut ids) = ([0; 4], Vec::new());
        let mut distinct = |all: &mut dyn Iterator<Item = u32>| {
            ids.clear();
            ids.extend(all);
            ids.sort_unstable();
            ids.chunk_by(PartialEq::eq).count() as u64
        };
        for id in self.keys.ids() {
            let values = self.values_of(id);
            postings[0] += distinct(&mut { values });
            postings[1] += distinct(&mut values.map(|value| self.value(value).field));
            postings[2] += distinct(&mut values.flat_map(|value| self.terms_of(value)));
            postings[3] += self.digits_in(id).len() as u64;
        }
        let held: [u64; 4] = [
            self.values.ids().map(|id| self.keys_with_value(id).len().max(1)).sum(),
            self.fields
                .ids()
                .map(|id| self.keys_with_field(id).len().max((self.fields[id].continuations == 0).into()))
                .sum(),
            self.terms.ids().map(|id| self.keys_with_term(id).len().max(1)).sum(),
            self.repeats.values().map(|keys| self.lists.keys(keys).len().max(1)).sum(),
        ];
        let is_ordered = |domain: &Domain| {
            self.order(*domain).len() == self.values.ids().filter(|&id| domain.key(self.value(id)).is_some()).count()
        };
        if held != postings || !Domain::ALL.iter().all(is_ordered) || self.dictionary.len() != self.terms.len() {
            report(b"*", "the index holds entries that no key accounts for");
        }
        Ok(())
    }

    /// Whether the value has its words and its places in the orders.
    fn is_sound(&self, id: u32) -> bool {
        let value = self.value(id);
        let expected = if value.role.has_words(value.text) { words(value.text) } else { Vec::new() };
        let is_placed = |domain: Domain| {
            domain.entry(&self.values, id).is_none_or(|(entry, compare)| self.order(domain).contains(entry, compare))
        };
        let is_listed = |term: u32| {
            let word = self.terms.name(term);
            self.dictionary.contains(Entry::new(0, start_of(word), term), |other| self.terms.name(other).cmp(word))
        };
        self.terms_of(id).map(|term| self.terms.name(term)).eq(expected.iter().map(|word| &word.folded[..]))
            && self.terms_of(id).all(is_listed)
            && Domain::ALL.into_iter().all(is_placed)
    }
}
