//! Words and phrases: from patterns to terms, and from terms to keys.

use std::sync::OnceLock;

use levenshtein_automata::{Distance, LevenshteinAutomatonBuilder, SINK_STATE};
use roaring::RoaringBitmap;
use rx_base::{Error, Meter, Result};
use rx_model::condition::Words;
use rx_model::document::is_within;
use rx_model::text::Pattern;
use smallvec::SmallVec;

use super::union::Union;
use super::{Set, intersect, retain};
use crate::text::{Index, start_of};

/// Term ids, sorted.
type Terms = SmallVec<[u32; 4]>;

pub struct WordsPlan<'a> {
    pub words: &'a Words,
    /// The terms that each pattern matches.
    positions: SmallVec<[Terms; 1]>,
}

impl<'a> WordsPlan<'a> {
    pub fn new(index: &Index, words: &'a Words, meter: &Meter) -> Result<Self> {
        Ok(Self {
            words,
            positions: words.patterns.iter().map(|pattern| terms(index, pattern, meter)).collect::<Result<_>>()?,
        })
    }

    pub fn terms(&self) -> usize {
        self.positions.iter().map(Terms::len).sum()
    }

    pub fn estimate(&self, index: &Index) -> u64 {
        self.positions.iter().map(|terms| keys_of(index, terms)).min().unwrap_or(0)
    }

    /// The terms of the pattern with the fewest keys. The words occur in a key no more often than these do.
    pub fn rarest(&self, index: &Index) -> &[u32] {
        match &self.positions[..] {
            [only] => only,
            // With a gap, several occurrences can share a later word.
            [first, ..] if self.words.gap > 0 => first,
            several => several.iter().min_by_key(|terms| keys_of(index, terms)).map_or(&[], |terms| terms),
        }
    }

    /// The terms, if a key matches exactly when it has one of them.
    pub fn alternatives(&self) -> Option<&[u32]> {
        if let ([terms], None) = (&self.positions[..], &self.words.field) { Some(terms) } else { None }
    }

    pub fn run<'i>(&self, index: &'i Index, within: Option<&RoaringBitmap>, meter: &Meter) -> Result<Set<'i>> {
        let mut positions: SmallVec<[&Terms; 4]> = self.positions.iter().collect();
        positions.sort_by_cached_key(|terms| keys_of(index, terms));
        let mut keys: Option<Set> = None;
        let mut needs_reading = positions.len() > 1 || self.words.field.is_some();
        for terms in positions {
            let known = keys.as_deref().or(within);
            // A few candidates are quicker to read than many terms are to unite.
            if known.is_some_and(|known| known.len() * 8 < terms.len() as u64) {
                needs_reading = true;
                continue;
            }
            let mut union = Union::default();
            union.extend(terms.iter().map(|&term| index.keys_with_term(term)), meter)?;
            keys = Some(intersect(union.finish(meter)?, known, meter)?);
        }
        match keys.as_deref().or(within).filter(|_| needs_reading) {
            Some(candidates) => retain(candidates, meter, |key| Ok(self.frequency(index, key, 1, meter)? > 0)),
            None => Ok(keys.unwrap_or_default()),
        }
    }

    /// How often the words occur in a key that is known to have them.
    pub fn frequency_in_match(&self, index: &Index, key: u32, meter: &Meter) -> Result<u32> {
        if let [terms] = &self.positions[..]
            && let [term] = terms[..]
        {
            meter.tick(10)?;
            let anywhere = index.frequency(term, key);
            if anywhere == 1 || self.words.field.is_none() {
                return Ok(anywhere);
            }
        }
        self.frequency(index, key, u32::MAX, meter)
    }

    /// How often the words occur in the key, counted up to `enough`.
    pub fn frequency(&self, index: &Index, key: u32, enough: u32, meter: &Meter) -> Result<u32> {
        let mut count = 0;
        let Some(first) = self.positions.first() else { return Ok(0) };
        let fits = |pattern: usize, term: u32| Ok(self.positions[pattern].binary_search(&term).is_ok());
        for value in index.values_of(key) {
            let mut terms = index.terms_of(value);
            meter.tick(3 + terms.0.len() * (self.positions.len() + self.words.gap as usize) / 8)?;
            let mut is_in_field = self.words.field.is_none();
            while let Some(term) = terms.next() {
                if first.binary_search(&term).is_err() || self.words.reach(terms, fits)?.is_none() {
                    continue;
                }
                if let Some(field) = self.words.field.as_ref().filter(|_| !is_in_field) {
                    let name = index.fields.name(index.value(value).field);
                    meter.tick(name.len() / 8)?;
                    is_in_field = is_within(&name, field);
                }
                if !is_in_field {
                    break;
                }
                count += 1;
                if count >= enough {
                    return Ok(count);
                }
            }
        }
        Ok(count)
    }
}

fn keys_of(index: &Index, terms: &Terms) -> u64 {
    terms.iter().map(|&term| index.keys_with_term(term).len()).sum()
}

fn terms(index: &Index, pattern: &Pattern, meter: &Meter) -> Result<Terms> {
    meter.tick(10)?;
    let mut terms = Terms::new();
    match pattern {
        Pattern::Exact(word) => terms.extend(index.terms.find(word)),
        Pattern::Stem(_, stem) => {
            terms.extend(index.stems.find(stem).into_iter().flat_map(|stem| index.stems[stem].iter().copied()))
        }
        Pattern::Wildcard(glob) => {
            let span = index.dictionary.with_prefix(0, &glob.prefix(), |term| index.terms.name(term));
            meter.tick(4 * index.dictionary.count(span))?;
            let is_prefix = glob.is_prefix();
            for term in index.dictionary.ids(span) {
                if is_prefix || glob.matches(index.terms.name(term), meter)? {
                    terms.push(term);
                }
            }
        }
        Pattern::Fuzzy(word, edits) => near(index, word, *edits, &mut terms, meter)?,
    }
    meter.hold(4 * terms.len())?;
    terms.sort_unstable();
    Ok(terms)
}

/// Walks the dictionary with an automaton, and leaps over all terms that share a hopeless beginning.
fn near(index: &Index, word: &str, edits: u8, found: &mut Terms, meter: &Meter) -> Result<()> {
    static BUILDERS: [OnceLock<LevenshteinAutomatonBuilder>; 3] = [const { OnceLock::new() }; 3];
    let builder = BUILDERS.get(usize::from(edits)).filter(|_| word.len() <= Pattern::LONGEST_FUZZY);
    let builder = builder.ok_or_else(|| Error::invalid("a fuzzy word is too long or allows too many edits"))?;
    meter.tick(2000 * word.len() * usize::from(edits * edits))?;
    let automaton = builder.get_or_init(|| LevenshteinAutomatonBuilder::new(edits, true)).build_dfa(word);
    let text = |term| index.terms.name(term);
    let mut position = index.dictionary.seek(0, 0, |_| false);
    while let Some(entry) = index.dictionary.get(position) {
        meter.tick(30)?;
        let (term, mut state) = (text(entry.id), automaton.initial_state());
        let hopeless = term.iter().position(|&byte| {
            state = automaton.transition(state, byte);
            state == SINK_STATE
        });
        position = match hopeless {
            Some(at) => index.dictionary.with_prefix(0, &term[..=at], text).1,
            None => index.dictionary.seek(0, start_of(term), |other| text(other) <= term),
        };
        if matches!(automaton.distance(state), Distance::Exact(_)) && str::from_utf8(term).is_ok() {
            found.push(entry.id);
        }
    }
    Ok(())
}
