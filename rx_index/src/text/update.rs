//! Writes. Only the values that differ from those the key had are analysed or posted.

use byteyarn::ByteYarn;
use rx_model::document::{Document, Kind};
use rx_model::text::each_word;

use super::fields::Trail;
use super::repeats::digits_of;
use super::sorted::Entry;
use super::{Domain, Ids, Index, Summary, ValueName, WithTerms, packed, start_of};

/// Buffers that each write uses again.
#[derive(Clone, Default)]
pub struct Scratch {
    name: Vec<u8>,
    bytes: Vec<u8>,
    word: Vec<u8>,
    new: Parts,
    old: Parts,
}

/// The ids of what a key has.
#[derive(Clone, Default)]
struct Parts {
    values: Vec<u32>,
    terms: Vec<u32>,
    fields: Vec<u32>,
}

impl Parts {
    fn lists(&mut self) -> [&mut Vec<u32>; 3] {
        [&mut self.values, &mut self.terms, &mut self.fields]
    }
}

/// Leaves in `ids` those that are not among `kept`, each once.
fn subtract(ids: &mut Vec<u32>, kept: &mut [u32]) {
    if !ids.is_empty() {
        kept.sort_unstable();
        ids.sort_unstable();
        ids.dedup();
        ids.retain(|id| kept.binary_search(id).is_err());
    }
}

impl Index {
    pub fn put(&mut self, key: &[u8], document: &Document<impl AsRef<[u8]>>) {
        let (id, is_new) = self.keys.intern(key);
        if is_new {
            self.all.insert(id);
            self.slots.iter_mut().for_each(|slots| slots.add(key));
            self.summaries.resize(self.keys.bound() as usize);
        }
        let (mut scratch, mut trail) = (std::mem::take(&mut self.scratch), Trail::default());
        document.entries(|role, field, text| {
            let field = self.fields.intern(field, &mut trail);
            let value = self.intern_value(ValueName { field, role, text }, &mut scratch);
            let Parts { values, terms, fields } = &mut scratch.new;
            let first_term = terms.len();
            terms.extend(self.terms_of(value));
            values.push(value);
            fields.push(field);
            if self.lists.insert(&mut self.values[value], id) {
                self.lists.insert(&mut self.fields[field].keys, id);
                terms[first_term..].iter().for_each(|&term| _ = self.lists.insert(&mut self.terms[term], id));
            }
        });
        self.replace(id, document.kind, scratch);
    }

    pub fn remove(&mut self, key: &[u8]) {
        let Some(id) = self.keys.find(key) else { return };
        let scratch = std::mem::take(&mut self.scratch);
        self.replace(id, Kind::Other, scratch);
        self.keys.remove(id);
        self.summaries[id as usize] = Summary::default();
        self.all.remove(id);
        self.slots.iter_mut().for_each(|slots| slots.remove(key));
        self.summaries.resize(self.keys.bound() as usize);
        if self.keys.is_empty() {
            *self = Self { generation: self.generation, ..Self::new(self.language, self.slots.is_some()) };
        }
    }

    fn intern_value(&mut self, value: ValueName, Scratch { name, bytes, word, .. }: &mut Scratch) -> u32 {
        value.write(name);
        let hash = self.values.hash(name);
        if let Some(id) = self.values.find_hashed(hash, name) {
            return id;
        }
        bytes.clear();
        packed::push(bytes, name.len() as u32);
        bytes.extend_from_slice(name);
        if value.role.has_words(value.text) {
            each_word(value.text, word, |word, _| packed::push(bytes, self.intern_term(word)));
        }
        let id = self.values.add(hash, bytes);
        self.fields[value.field].values += 1;
        for domain in Domain::ALL {
            if let Some((entry, compare)) = domain.entry(&self.values, id) {
                self.orders[domain as usize].insert(entry, compare);
                self.fields[value.field].times += u32::from(domain != Domain::Text);
            }
        }
        id
    }

    fn intern_term(&mut self, word: &[u8]) -> u32 {
        let (id, is_new) = self.terms.intern(word);
        if is_new {
            self.dictionary.insert(Entry::new(0, start_of(word), id), |other| self.terms.name(other).cmp(word));
            if let Some(language) = self.language {
                let (stem, _) = self.stems.intern(&language.stem(word));
                self.stems[stem].push(id);
            }
        }
        id
    }

    /// Takes the key out of all that it had and has no more. Its new parts have been posted.
    fn replace(&mut self, key: u32, kind: Kind, mut scratch: Scratch) {
        let Scratch { new, old, bytes, .. } = &mut scratch;
        if !self.unseen.is_empty() {
            self.unseen.remove(key);
        }
        let before = std::mem::replace(&mut self.summaries[key as usize], Summary::new(kind, new.terms.len()));
        self.words = self.words + new.terms.len() as u64 - u64::from(before.length());
        self.recount(key, &self.digits_in(key), &digits_of(new.terms.iter().copied()));
        bytes.clear();
        new.values.iter().for_each(|&value| packed::push(bytes, value));
        old.values.extend(Ids(&std::mem::replace(&mut self.keys[key], ByteYarn::copy(bytes))));

        subtract(&mut old.values, &mut new.values);
        for &value in &old.values {
            let (name, terms) = WithTerms::split(self.values.stored(value));
            old.terms.extend(Ids(terms));
            old.fields.push(ValueName::parse(name).field);
        }
        subtract(&mut old.terms, &mut new.terms);
        subtract(&mut old.fields, &mut new.fields);
        old.values.iter().for_each(|&value| self.unpost_value(key, value));
        old.terms.iter().for_each(|&term| self.unpost_term(key, term));
        for &field in &old.fields {
            self.lists.remove(&mut self.fields[field].keys, key);
            self.fields.release(field);
        }
        let lists = new.lists().into_iter().chain(old.lists());
        let room: usize = lists.map(|ids| (ids.clear(), 4 * ids.capacity()).1).sum();
        // What a large key has used is let go.
        if room + scratch.name.capacity() < 32 << 10 {
            self.scratch = scratch;
        }
    }

    fn unpost_value(&mut self, key: u32, value: u32) {
        self.lists.remove(&mut self.values[value], key);
        if self.values[value].is_empty() {
            let field = self.value(value).field;
            for domain in Domain::ALL {
                if let Some((entry, compare)) = domain.entry(&self.values, value) {
                    self.orders[domain as usize].remove(entry, compare);
                    self.fields[field].times -= u32::from(domain != Domain::Text);
                }
            }
            self.fields[field].values -= 1;
            self.values.remove(value);
        }
    }

    fn unpost_term(&mut self, key: u32, term: u32) {
        self.lists.remove(&mut self.terms[term], key);
        if !self.terms[term].is_empty() {
            return;
        }
        let word = self.terms.name(term);
        self.dictionary.remove(Entry::new(0, start_of(word), term), |other| self.terms.name(other).cmp(word));
        if let Some(stem) = self.language.and_then(|language| self.stems.find(&language.stem(word))) {
            self.stems[stem].retain(|other| *other != term);
            if self.stems[stem].is_empty() {
                self.stems.remove(stem);
            }
        }
        self.terms.remove(term);
    }
}
