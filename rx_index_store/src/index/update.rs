//! Writes. Only the values that differ from those the key had are analysed or posted.

use rx_model::document::Document;
use rx_model::text::each_word;
use smallvec::SmallVec;

use super::sorted::Entry;
use super::{Domain, Index, Scratch, ValueName, start_of};

impl Index {
    pub fn put(&mut self, key: &[u8], document: &Document<impl AsRef<[u8]>>) {
        let (id, is_new) = self.keys.intern(key);
        if is_new && self.all.try_push(id).is_err() {
            self.all.insert(id);
        }
        self.slots.iter_mut().filter(|_| is_new).for_each(|slots| slots.add(key));
        let mut scratch = std::mem::take(&mut self.scratch);
        let mut values = SmallVec::new();
        document.entries(|role, field, text| {
            let (field, _) = self.fields.intern(field);
            let value = self.intern_value(ValueName { field, role, text }, &mut scratch);
            self.post(id, value);
            values.push(value);
        });
        self.scratch = scratch;
        values.shrink_to_fit();
        self.keys[id].kind = document.kind;
        self.replace_values(id, values);
    }

    pub fn remove(&mut self, key: &[u8]) {
        let Some(id) = self.keys.find(key) else { return };
        self.replace_values(id, SmallVec::new());
        self.keys.remove(id);
        self.all.remove(id);
        self.slots.iter_mut().for_each(|slots| slots.remove(key));
        if self.keys.is_empty() {
            *self = Self { generation: self.generation, ..Self::new(self.language, self.slots.is_some()) };
        }
    }

    fn intern_value(&mut self, value: ValueName, scratch: &mut Scratch) -> u32 {
        value.write(&mut scratch.name);
        let (id, is_new) = self.values.intern(&scratch.name);
        if !is_new {
            return id;
        }
        self.fields[value.field].values += 1;
        for domain in Domain::ALL {
            if let Some((entry, compare)) = domain.entry(&self.values, id) {
                self.orders[domain as usize].insert(entry, compare);
            }
        }
        if value.role.is_scalar() {
            scratch.terms.clear();
            each_word(value.text, &mut scratch.word, |word, _| scratch.terms.push(self.intern_term(word)));
            self.values[id].terms = scratch.terms[..].into();
        }
        id
    }

    fn intern_term(&mut self, word: &[u8]) -> u32 {
        let (id, is_new) = self.terms.intern(word);
        if is_new {
            self.dictionary
                .insert(Entry { group: 0, start: start_of(word), id }, |other| self.terms.name(other).cmp(word));
            if let Some(language) = self.language {
                let (stem, _) = self.stems.intern(&language.stem(word));
                self.stems[stem].push(id);
            }
        }
        id
    }

    fn post(&mut self, key: u32, value: u32) {
        if self.values[value].keys.contains(key) {
            return;
        }
        let field = self.value(value).field;
        self.fields[field].keys.insert(key);
        let value = &mut self.values[value];
        value.keys.insert(key);
        value.terms.iter().for_each(|&term| self.terms[term].insert(key));
    }

    /// Takes the key out of all that it had and has no more. The new `values` have been posted.
    fn replace_values(&mut self, key: u32, values: SmallVec<[u32; 4]>) {
        self.unseen.remove(key);
        let length = values.iter().map(|&value| self.values[value].terms.len() as u32).sum();
        self.words = self.words + u64::from(length) - u64::from(std::mem::replace(&mut self.keys[key].length, length));
        self.keys[key].note_repeats(values.iter().flat_map(|&value| &self.values[value].terms));
        let old = std::mem::replace(&mut self.keys[key].values, values);
        let mut scratch = std::mem::take(&mut self.scratch);
        let Scratch { lost_values, lost_terms, lost_fields, .. } = &mut scratch;
        lost_values.extend(old);
        if !lost_values.is_empty() {
            self.keys[key].values.iter().for_each(|value| _ = lost_values.remove(value));
        }
        for &value in lost_values.iter() {
            lost_terms.extend(&self.values[value].terms);
            lost_fields.insert(self.value(value).field);
        }
        for &value in self.keys[key].values.iter().filter(|_| !lost_values.is_empty()) {
            self.values[value].terms.iter().for_each(|term| _ = lost_terms.remove(term));
            lost_fields.remove(&self.value(value).field);
        }
        lost_values.drain().for_each(|value| self.unpost_value(key, value));
        lost_terms.drain().for_each(|term| self.unpost_term(key, term));
        for field in lost_fields.drain() {
            self.fields[field].keys.remove(key);
            if self.fields[field].keys.is_empty() {
                self.fields.remove(field);
            }
        }
        // Emptying a set takes as long as it has ever been large, so what a large key used is let go.
        if scratch.lost_values.capacity() + scratch.lost_terms.capacity() + scratch.name.capacity() / 16 < 2048 {
            self.scratch = scratch;
        }
    }

    fn unpost_value(&mut self, key: u32, value: u32) {
        self.values[value].keys.remove(key);
        if self.values[value].keys.is_empty() {
            for domain in Domain::ALL {
                if let Some((entry, compare)) = domain.entry(&self.values, value) {
                    self.orders[domain as usize].remove(entry, compare);
                }
            }
            let field = self.value(value).field;
            self.fields[field].values -= 1;
            self.values.remove(value);
        }
    }

    fn unpost_term(&mut self, key: u32, term: u32) {
        self.terms[term].remove(key);
        if !self.terms[term].is_empty() {
            return;
        }
        let word = self.terms.name(term);
        self.dictionary
            .remove(Entry { group: 0, start: start_of(word), id: term }, |other| self.terms.name(other).cmp(word));
        if let Some(stem) = self.language.and_then(|language| self.stems.find(&language.stem(word))) {
            self.stems[stem].retain(|other| *other != term);
            if self.stems[stem].is_empty() {
                self.stems.remove(stem);
            }
        }
        self.terms.remove(term);
    }
}
