//! Moves keys among the lists of terms, from those of what their changed fields held to those of what they hold.
//!
//! Each list is several steps away through memory. So while keys only gain words, their occurrences are gathered, and
//! each list then takes all of its own at once. The index must [settle](Index::settle) before it is read.

use std::cell::OnceCell;
use std::hint::black_box;

use smallvec::SmallVec;

use super::Index;
use super::postings::Lists;
use super::terms::{Listing, Term, digits_of};
use super::values::Parts;

/// The age of what a key had before a write, and of what it has after.
pub const OLD: u8 = 0;
pub const NEW: u8 = 1;

/// The most occurrences that are gathered: for each key in the index, and in all. Those take a query a few milliseconds.
const GATHERED_FOR_A_KEY: usize = 8;
const MOST_GATHERED: usize = 1 << 18;

/// One field in one write.
#[derive(Clone, Copy)]
pub struct Changed {
    pub key: u32,
    pub field: u32,
    /// Its length at each age.
    pub words: [u32; 2],
    /// The place behind the write's last field.
    end: u32,
    /// Whether the key had no values before.
    is_new: bool,
}

/// The terms in changed fields that have not been posted yet.
#[derive(Clone, Default)]
pub struct Occurrences {
    /// Those of one write are in the order of their ids.
    fields: Vec<Changed>,
    /// The place of the last write's first field.
    write: usize,
    /// From the top: the term, the place of the field among `fields`, and the age in one bit.
    all: Vec<u64>,
    /// Whether the last write has taken words away.
    has_old: bool,
}

fn term_of(occurrence: u64) -> u32 {
    (occurrence >> 32) as u32
}

fn age_of(occurrence: u64) -> u8 {
    occurrence as u8 & 1
}

impl Occurrences {
    pub fn begin_write(&mut self) {
        self.write = self.fields.len();
    }

    /// The fields that the last write has changed.
    pub fn changed(&self) -> &[Changed] {
        &self.fields[self.write..]
    }

    pub fn begin_field(&mut self, key: u32, is_new: bool, field: u32) {
        self.fields.push(Changed { key, field, words: [0; 2], end: 0, is_new });
    }

    /// Takes in a value of the last field.
    pub fn add(&mut self, Parts { terms, joined, .. }: Parts, age: u8) {
        let (place, before) = (self.fields.len() - 1, self.all.len());
        let occurrence = |term: u32| u64::from(term) << 32 | (place as u64) << 1 | u64::from(age);
        self.all.extend(terms.map(occurrence));
        self.fields[place].words[usize::from(age)] += (self.all.len() - before) as u32;
        self.all.extend(joined.map(occurrence));
        self.has_old |= age == OLD;
    }

    fn field_of(&self, occurrence: u64) -> Changed {
        self.fields[occurrence as u32 as usize >> 1]
    }
}

impl Index {
    pub fn is_settled(&self) -> bool {
        self.unposted.fields.is_empty()
    }

    /// Ends a write. One that takes words away is posted at once, since that may need the key as it is now.
    pub(super) fn end_write(&mut self) {
        let Occurrences { fields, write, all, has_old } = &mut self.unposted;
        let end = fields.len() as u32;
        fields[*write..].iter_mut().for_each(|changed| changed.end = end);
        if *has_old || fields.len() + all.len() > MOST_GATHERED.min(GATHERED_FOR_A_KEY * self.keys.len()) {
            self.settle();
        }
    }

    /// Posts what has been gathered.
    pub fn settle(&mut self) {
        let mut unposted = std::mem::take(&mut self.unposted);
        match unposted.all.len() {
            ..2000 => unposted.all.sort_unstable(),
            // Within a term they are in order already.
            _ => radsort::sort_by_key(&mut unposted.all, |&occurrence| term_of(occurrence)),
        }
        let (mut terms, whole_key) = (unposted.all.chunk_by(|a, b| term_of(*a) == term_of(*b)), OnceCell::new());
        while let some @ [_, ..] = &terms.by_ref().take(32).collect::<SmallVec<[_; 32]>>()[..] {
            self.fetch_lists(some);
            some.iter().for_each(|of_term| self.post_term(of_term, &unposted, &whole_key));
        }
        // Only small buffers are kept.
        if unposted.all.capacity() + 3 * unposted.fields.capacity() < 2048 {
            unposted.all.clear();
            unposted.fields.clear();
            self.unposted = Occurrences { write: 0, has_old: false, ..unposted };
        }
    }

    /// This way several terms take each step through memory side by side.
    fn fetch_lists(&self, terms: &[&[u64]]) {
        let listings = || terms.iter().map(|of_term| self.dictionary.terms[term_of(of_term[0])].listings());
        black_box(listings().map(<[Listing]>::len).sum::<usize>());
        black_box(listings().filter_map(<[Listing]>::first).fold(0, |all, first| all ^ self.lists.fetch(first.keys)));
    }

    fn post_term(&mut self, of_term: &[u64], unposted: &Occurrences, whole_key: &OnceCell<Vec<(u32, u32)>>) {
        let id = term_of(of_term[0]);
        let is_shared = || self.dictionary.terms[id].listings().iter().any(|own| own.field == Listing::SHARED);
        let last_key = || whole_key.get_or_init(|| self.terms_in(unposted.changed()[0].key));
        let stays_shared = unposted.has_old && is_shared() && self.shares_list(id, last_key());
        let (term, lists) = (&mut self.dictionary.terms[id], &mut self.lists);
        let (mut keys, mut rest) = (term.count(lists), of_term);
        while let Some(&first) = rest.first() {
            let Changed { key, is_new, end, .. } = unposted.field_of(first);
            let of_write;
            (of_write, rest) = rest.split_at(rest.iter().take_while(|&&one| (one as u32) < 2 * end).count());
            let was_in = !is_new && term.is_in(key, lists);
            for in_field in of_write.chunk_by(|a, b| a ^ b <= 1) {
                let old = in_field.iter().filter(|&&one| age_of(one) == OLD).count() as u32;
                let counts = [old, in_field.len() as u32 - old];
                post_in_field(term, lists, unposted.field_of(in_field[0]), counts, stays_shared);
            }
            keys = keys + u64::from(is_new || term.is_in(key, lists)) - u64::from(was_in);
        }
        term.settle(keys, unposted.has_old);
        if term.listings().is_empty() {
            self.dictionary.remove(id);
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

/// `counts` are the term's occurrences in the field at each age. `stays_shared` says that the key belongs in the shared
/// list for the sake of another field.
#[inline]
fn post_in_field(term: &mut Term, lists: &mut Lists, changed: Changed, counts: [u32; 2], stays_shared: bool) {
    let field = term.listed_as(changed.field);
    let [old, new] = match field {
        Listing::SHARED => [1, u64::from(counts[1] > 0 || stays_shared)],
        _ => counts.map(digits_of),
    };
    let mut digits = old | new;
    while digits != 0 {
        let digit = digits.trailing_zeros();
        digits &= digits - 1;
        let listing = term.listing(field, digit as u8);
        if new >> digit & 1 == 0 {
            lists.remove(&mut listing.keys, changed.key);
            continue;
        } else if old >> digit & 1 == 0 || field == Listing::SHARED {
            lists.insert(&mut listing.keys, changed.key);
        }
        listing.shortest = changed.words[1].min(listing.shortest.into()) as u8;
    }
}
