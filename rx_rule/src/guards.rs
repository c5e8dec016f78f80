//! An index of the rules, so that a write is tried only against those that it could satisfy.

use bstr::{BString, ByteSlice};
use foldhash::HashMap;
use rx_model::condition::{Condition, Field, Test};
use rx_model::document::Document;
use rx_model::text::{Pattern, Spellings, each_kin};
use rx_model::value::Untyped;

use crate::rule::Slot;

/// Something that a document has.
#[derive(Clone, Copy)]
enum Trigger<'a> {
    Field(&'a BString),
    Text(&'a BString, &'a BString),
    Number(&'a BString, u64),
    Word(&'a BString),
}

#[derive(Default)]
struct OnField {
    present: Vec<Slot>,
    texts: HashMap<BString, Vec<Slot>>,
    numbers: HashMap<u64, Vec<Slot>>,
}

#[derive(Default)]
pub struct Guards {
    fields: HashMap<BString, OnField>,
    words: HashMap<BString, Vec<Slot>>,
    /// The rules that any document could satisfy.
    always: Vec<Slot>,
    pub longest_field: usize,
}

impl Guards {
    pub fn new<'a>(guards: impl Iterator<Item = (Slot, &'a Condition)>) -> Self {
        let mut index = Self::default();
        for (slot, guard) in guards {
            index.longest_field = index.longest_field.max(guard.longest_field());
            match index.triggers(guard) {
                Some(triggers) => triggers.into_iter().for_each(|trigger| index.add(trigger, slot)),
                None => index.always.push(slot),
            }
        }
        index
    }

    fn add(&mut self, trigger: Trigger, slot: Slot) {
        let list = match trigger {
            Trigger::Field(field) => &mut self.fields.entry(field.clone()).or_default().present,
            Trigger::Text(field, text) => {
                self.fields.entry(field.clone()).or_default().texts.entry(text.clone()).or_default()
            }
            Trigger::Number(field, bits) => {
                self.fields.entry(field.clone()).or_default().numbers.entry(bits).or_default()
            }
            Trigger::Word(word) => return each_kin(word, |kin| self.words.entry(kin.into()).or_default().push(slot)),
        };
        list.push(slot);
    }

    /// How often a trigger is likely to fire in vain. One that many rules share is a poor one.
    fn cost(&self, trigger: &Trigger) -> usize {
        let (base, shared) = match *trigger {
            Trigger::Field(field) => (1000, self.fields.get(field).map(|on| &on.present)),
            Trigger::Text(field, text) => (1, self.fields.get(field).and_then(|on| on.texts.get(text))),
            Trigger::Number(field, bits) => (1, self.fields.get(field).and_then(|on| on.numbers.get(&bits))),
            Trigger::Word(word) => (2, self.words.get(word)),
        };
        base + 2 * shared.map_or(0, Vec::len)
    }

    /// Every document that meets the condition has one of these.
    fn triggers<'a>(&self, condition: &'a Condition) -> Option<Vec<Trigger<'a>>> {
        match condition {
            Condition::Compare(Field::Named(field), Test::OneOf(choices)) => Some(
                choices
                    .texts
                    .iter()
                    .map(|text| Trigger::Text(field, text))
                    .chain(choices.numbers().map(|number| Trigger::Number(field, number.sortable_bits())))
                    .collect(),
            ),
            Condition::Compare(Field::Named(field), _) => Some(vec![Trigger::Field(field)]),
            Condition::Words(words) => words.patterns.iter().find_map(|pattern| {
                if let Pattern::Exact(word) = pattern { Some(vec![Trigger::Word(word)]) } else { None }
            }),
            Condition::Element(path, _) => Some(vec![Trigger::Field(path)]),
            Condition::And(operands) => operands
                .iter()
                .filter_map(|operand| self.triggers(operand))
                .min_by_key(|triggers| triggers.iter().map(|trigger| self.cost(trigger)).sum::<usize>()),
            Condition::Or(operands) | Condition::Xor(operands) => {
                Some(operands.iter().map(|operand| self.triggers(operand)).collect::<Option<Vec<_>>>()?.concat())
            }
            Condition::Except(operands) => self.triggers(&operands[0]),
            _ => None,
        }
    }

    /// Adds the rules whose guards the document could meet. A rule may be added more than once.
    pub fn candidates(&self, document: &Document<impl AsRef<[u8]>>, slots: &mut impl Extend<Slot>) {
        let mut add = |found: Option<&Vec<Slot>>| slots.extend(found.into_iter().flatten().copied());
        add(Some(&self.always));
        let mut spellings = Spellings::default();
        document.entries(|role, field, text| {
            if let Some(on) = (field.len() <= self.longest_field).then(|| self.fields.get(field.as_bstr())).flatten() {
                add(Some(&on.present));
                add(on.texts.get(text.as_bstr()));
                add(Some(&on.numbers)
                    .filter(|numbers| !numbers.is_empty())
                    .and_then(|numbers| numbers.get(&Untyped(text).number()?.sortable_bits())));
            }
            if !self.words.is_empty() && role.has_words(text) {
                spellings.each(text, |word, _, _| {
                    add(self.words.get(word.as_bstr()));
                    true
                });
            }
        });
    }
}
