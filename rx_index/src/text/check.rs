//! RXINDEX CHECK: the index against the keys, and against itself.

use bstr::BStr;
use rx_base::{Meter, Result};
use rx_model::document::{Document, Kind};
use rx_model::search::Content;
use rx_model::text::Spellings;

use super::terms::digits_of;
use super::{Domain, Index, Listing, Sorted};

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
        self.settle();
        let (indexed, actual) = match (self.keys.find(key), actual) {
            (None, None) => return None,
            (None, Some(_)) => return Some("is missing from the index"),
            (Some(_), None) => return Some("should not be in the index"),
            (Some(id), _) if !self.is_posted(id) => return Some("cannot be found by all of its content"),
            (Some(id), Some(actual))
                if !self.spaces.iter().all(|space| space.agrees(id, actual.carried(&space.index.name))) =>
            {
                return Some("is indexed with another vector than it has");
            }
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

    /// The lists that a key belongs in, each as its term, its field and its digit.
    fn listings_of(&self, key: u32) -> Vec<(u32, u32, u8)> {
        let mut listings = Vec::new();
        for same in self.terms_in(key).chunk_by(PartialEq::eq) {
            let (term, field) = (same[0].0, self.dictionary.terms[same[0].0].listed_as(same[0].1));
            let digits = if field == Listing::SHARED { 1 } else { digits_of(same.len() as u32) };
            listings.extend((0..=digits.ilog2() as u8).filter(|at| digits >> at & 1 == 1).map(|at| (term, field, at)));
        }
        listings.sort_unstable();
        listings.dedup();
        listings
    }

    pub fn is_posted(&self, id: u32) -> bool {
        let is_posted = |value: u32| {
            self.keys_with_value(value).contains(id)
                && self.keys_with_field(self.value(value).field).contains(id)
                && self.is_sound(value)
        };
        let is_listed = |(term, field, digit): (u32, u32, u8)| {
            let mut listings = self.dictionary.terms[term].listings().iter();
            listings.any(|own| (own.field, own.digit) == (field, digit) && self.lists.keys(&own.keys).contains(id))
        };
        self.all.contains(id)
            && self.values_of(id).all(is_posted)
            && self.listings_of(id).into_iter().all(is_listed)
            && self.has_right_cells(id)
            && self.is_rightly_masked(id)
            && self.is_rightly_placed(id)
    }

    /// Reports the keys that the check has not met, and entries that no key accounts for. This needs one moment of the
    /// whole index, so it only counts.
    pub fn audit(&self, meter: &Meter, report: &mut impl FnMut(&[u8], &str)) -> Result<()> {
        meter.tick(10 * (self.keys.len() + self.values.len() + self.lengths.words as usize))?;
        self.unseen.iter().for_each(|id| report(self.keys.name(id), "is in the index but not in the database"));
        let (mut postings, mut ids) = ([0; 4], Vec::new());
        let mut distinct = |all: &mut dyn Iterator<Item = u32>| {
            ids.clear();
            ids.extend(all);
            ids.sort_unstable();
            ids.chunk_by(PartialEq::eq).count() as u64
        };
        for id in self.keys.ids() {
            let (values, listings) = (self.values_of(id), self.listings_of(id));
            postings[0] += distinct(&mut { values });
            postings[1] += distinct(&mut values.map(|value| self.value(value).field));
            postings[2] += distinct(&mut listings.iter().map(|(term, ..)| *term));
            postings[3] += listings.len() as u64;
        }
        let dictionary = &self.dictionary;
        let terms = || dictionary.terms.ids().map(|id| &dictionary.terms[id]);
        let held: [u64; 4] = [
            self.values.ids().map(|id| self.keys_with_value(id).len().max(1)).sum(),
            self.fields
                .ids()
                .map(|id| self.keys_with_field(id).len().max((self.fields[id].continuations == 0).into()))
                .sum(),
            terms().map(|term| term.count(&self.lists).max(1)).sum(),
            terms().flat_map(|term| term.listings()).map(|listing| self.lists.keys(&listing.keys).len().max(1)).sum(),
        ];
        let is_ordered = |domain: &Domain| {
            self.order(*domain).len() == self.values.ids().filter(|&id| domain.has(self.value(id))).count()
        };
        let are_terms_listed =
            [&dictionary.ordered, &dictionary.signed].map(Sorted::len) == [dictionary.terms.len(); 2];
        if held != postings || !Domain::ALL.iter().all(is_ordered) || !are_terms_listed {
            report(b"*", "the index holds entries that no key accounts for");
        }
        Ok(())
    }

    /// Whether the value has its words and its places in the orders.
    fn is_sound(&self, id: u32) -> bool {
        let (text, parts, mut is_right) = (self.text(id), self.texts().parts(id), true);
        let mut terms = [parts.terms, parts.joined];
        if self.value(id).role.has_words(&text) {
            Spellings::default().each(&text, |word, _, is_joined| {
                let is_its_term = |term| self.dictionary.terms.name(term) == word && self.dictionary.is_listed(term);
                is_right = terms[usize::from(is_joined)].next().is_some_and(is_its_term);
                is_right
            });
        }
        let is_placed = |domain: Domain| {
            let entry = domain.entry(self.texts(), id, &text);
            entry.is_none_or(|(entry, compare)| self.order(domain).contains(entry, compare))
        };
        is_right && terms.iter().all(|rest| rest.0.is_empty()) && Domain::ALL.into_iter().all(is_placed)
    }
}
