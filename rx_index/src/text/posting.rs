//! Moves a key among the lists of terms, from those of what its changed fields held to those of what they hold.

use std::cell::OnceCell;
use std::hint::black_box;

use super::Index;
use super::terms::{Listing, digits_of};
use super::values::Parts;

/// The age of what a key had before a write, and of what it has after.
pub const OLD: u8 = 0;
pub const NEW: u8 = 1;

#[derive(Clone, Copy)]
pub struct Changed {
    pub field: u32,
    /// Its length at each age.
    pub words: [u32; 2],
}

/// The terms in the changed fields of one key.
#[derive(Clone, Default)]
pub struct Occurrences {
    /// By their ids.
    pub fields: Vec<Changed>,
    /// Those of them that the key has no more.
    pub lost_fields: Vec<u32>,
    /// From the top: the term, the place of the field among `fields`, and the age in one bit.
    all: Vec<u64>,
}

fn term_of(occurrence: u64) -> u32 {
    (occurrence >> 32) as u32
}

impl Occurrences {
    pub fn begin_field(&mut self, field: u32) {
        self.fields.push(Changed { field, words: [0; 2] });
    }

    /// Takes in a value of the last field.
    pub fn add(&mut self, Parts { terms, joined, .. }: Parts, age: u8) {
        let (place, before) = (self.fields.len() - 1, self.all.len());
        let occurrence = |term: u32| u64::from(term) << 32 | (place as u64) << 1 | u64::from(age);
        self.all.extend(terms.map(occurrence));
        self.fields[place].words[usize::from(age)] += (self.all.len() - before) as u32;
        self.all.extend(joined.map(occurrence));
    }

    pub fn bytes(&self) -> usize {
        size_of::<u64>() * self.all.capacity()
    }

    pub fn clear(&mut self) {
        self.fields.clear();
        self.lost_fields.clear();
        self.all.clear();
    }
}

impl Index {
    /// The key must have its new values. `is_new` says that it had none.
    pub(super) fn post_terms(&mut self, key: u32, is_new: bool, Occurrences { fields, all, .. }: &mut Occurrences) {
        all.sort_unstable();
        let whole_key = OnceCell::new();
        self.fetch_lists(&all[..all.len().min(256)]);
        for of_term in all.chunk_by(|a, b| term_of(*a) == term_of(*b)) {
            let (id, has) = (term_of(of_term[0]), |age| of_term.iter().any(|one| *one as u8 & 1 == age));
            let term = &self.dictionary.terms[id];
            let (keys, has_old) = (term.count(&self.lists), !is_new && has(OLD));
            let was_in = has_old || (!is_new && term.is_in(key, &self.lists));
            for in_field in of_term.chunk_by(|a, b| a ^ b <= 1) {
                let old = in_field.iter().take_while(|one| **one as u8 & 1 == OLD).count() as u32;
                let changed = fields[in_field[0] as u32 as usize >> 1];
                self.post_term(key, id, changed, [old, in_field.len() as u32 - old], &whole_key);
            }
            let term = &mut self.dictionary.terms[id];
            let is_in = is_new || has(NEW) || term.is_in(key, &self.lists);
            term.settle(keys + u64::from(is_in) - u64::from(was_in), has_old);
            if term.listings().is_empty() {
                self.dictionary.remove(id);
            }
        }
    }

    /// Each list is several steps away through memory. This way all terms take each step side by side.
    fn fetch_lists(&self, occurrences: &[u64]) {
        let listings = || occurrences.iter().map(|&one| self.dictionary.terms[term_of(one)].listings());
        black_box(listings().map(<[Listing]>::len).sum::<usize>());
        black_box(
            listings().filter_map(<[Listing]>::first).map(|first| self.lists.fetch(first.keys)).fold(0, |a, b| a ^ b),
        );
    }

    /// `counts` are the term's occurrences in the field at each age.
    #[inline]
    fn post_term(
        &mut self,
        key: u32,
        id: u32,
        changed: Changed,
        counts: [u32; 2],
        whole_key: &OnceCell<Vec<(u32, u32)>>,
    ) {
        let field = self.dictionary.terms[id].listed_as(changed.field);
        let [old, new] = match field {
            Listing::SHARED => {
                [1, u64::from(counts[1] > 0 || self.shares_list(id, whole_key.get_or_init(|| self.terms_in(key))))]
            }
            _ => counts.map(digits_of),
        };
        let (term, mut digits) = (&mut self.dictionary.terms[id], old | new);
        while digits != 0 {
            let digit = digits.trailing_zeros();
            digits &= digits - 1;
            let listing = term.listing(field, digit as u8);
            if new >> digit & 1 == 0 {
                self.lists.remove(&mut listing.keys, key);
                continue;
            } else if old >> digit & 1 == 0 || field == Listing::SHARED {
                self.lists.insert(&mut listing.keys, key);
            }
            listing.shortest = changed.words[1].min(listing.shortest.into()) as u8;
        }
    }

    /// Each term of a key with its field, as often as it occurs there, in order.
    pub(super) fn terms_in(&self, key: u32) -> Vec<(u32, u32)> {
        let mut terms = Vec::new();
        for value in self.values_of(key) {
            let (parts, field) = (self.texts().parts(value), self.value(value).field);
            terms.extend(parts.terms.chain(parts.joined).map(|term| (term, field)));
        }
        terms.sort_unstable();
        terms
    }

    /// Whether a key with these terms belongs in the shared list of one of them.
    fn shares_list(&self, id: u32, terms: &[(u32, u32)]) -> bool {
        let own = terms[terms.partition_point(|(term, _)| *term < id)..].iter().take_while(|(term, _)| *term == id);
        own.into_iter().any(|&(_, field)| self.dictionary.terms[id].listed_as(field) == Listing::SHARED)
    }
}
