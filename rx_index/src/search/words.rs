//! Words and phrases: from terms to their posting lists, and from those to keys.

use std::cell::OnceCell;

use bstr::Finder;
use rx_base::Result;
use rx_model::condition::Words;
use rx_model::document::is_within;
use rx_model::text::Fit;
use smallvec::SmallVec;

use super::Work;
use super::lookup::Terms;
use super::set::Set;
use super::union::Union;
use crate::text::{Cells, Column, Keys, Listing, pack_id, pair_mark};

/// Reading a key takes as long as going through this many postings.
pub const POSTINGS_IN_A_READ: u64 = 100;

/// What one pattern matches.
struct Position<'a> {
    terms: Terms,
    /// Those of the terms in the wanted fields.
    lists: SmallVec<[Keys<'a>; 2]>,
    /// Their lengths together.
    size: u64,
}

impl Position<'_> {
    #[inline]
    fn fit(&self, term: u32) -> Option<Fit> {
        match self.terms[..] {
            [(only, fit)] => (only == term).then_some(fit),
            _ => self.terms.binary_search_by_key(&term, |(term, _)| *term).ok().map(|at| self.terms[at].1),
        }
    }
}

pub struct WordsPlan<'a> {
    pub words: &'a Words,
    positions: SmallVec<[Position<'a>; 1]>,
    /// Whether some of the lists are shared by several fields.
    has_shared: bool,
    /// For a phrase that begins with two single terms, their ids as a value has them.
    opening: Option<Box<Finder<'static>>>,
    /// All matches, once a ranking has needed them.
    pub all: OnceCell<Set<'a>>,
}

impl<'a> WordsPlan<'a> {
    pub fn new(work: Work<'a>, words: &'a Words) -> Result<Self> {
        let (positions, all) = (SmallVec::new(), OnceCell::new());
        let mut plan = Self { words, positions, has_shared: false, opening: None, all };
        for pattern in &words.patterns {
            let (terms, mut lists) = (work.terms(pattern)?, SmallVec::<[Keys; 2]>::new());
            for listing in plan.listings(work, &terms).map(|(listing, _)| listing).filter(|listing| listing.digit == 0)
            {
                work.meter.tick(3)?;
                plan.has_shared |= listing.field == Listing::SHARED;
                lists.push(work.index.lists.keys(&listing.keys));
            }
            plan.positions.push(Position { size: lists.iter().map(|keys| keys.len()).sum(), terms, lists });
        }
        if let ([first, second, ..], 0) = (&plan.positions[..], words.gap)
            && let ([(first, _)], [(second, _)]) = (&first.terms[..], &second.terms[..])
        {
            let mut packed = Vec::new();
            [first, second].into_iter().for_each(|&term| pack_id(&mut packed, term));
            plan.opening = Some(Finder::new(&packed).into_owned().into());
        }
        Ok(plan)
    }

    /// The lists of these terms in the wanted fields, each with the fit of its term.
    fn listings<'t>(&self, work: Work<'a>, terms: &'t Terms) -> impl Iterator<Item = (&'a Listing, Fit)> + use<'a, 't> {
        let (words, dictionary) = (self.words, &work.index.dictionary);
        let of_term =
            move |&(term, fit): &(u32, Fit)| dictionary.terms[term].listings().iter().map(move |own| (own, fit));
        terms
            .iter()
            .flat_map(of_term)
            .filter(move |(own, _)| own.field == Listing::SHARED || work.has_field(words, own.field))
    }

    /// The lists that give all occurrences with their fields, if there are such.
    pub fn counting_lists(&self, work: Work<'a>) -> Option<impl Iterator<Item = (&'a Listing, Fit)>> {
        if let ([only], false) = (&self.positions[..], self.has_shared) {
            Some(self.listings(work, &only.terms))
        } else {
            None
        }
    }

    pub fn terms(&self) -> usize {
        self.positions.iter().map(|position| position.terms.len()).sum()
    }

    pub fn estimate(&self, work: Work) -> u64 {
        self.known_count(work).unwrap_or_else(|| self.positions.iter().map(|position| position.size).min().unwrap_or(0))
    }

    pub fn count(&self, work: Work<'a>) -> Result<u64> {
        match (self.known_count(work), self.alternatives()) {
            (Some(count), _) => Ok(count),
            (_, Some(lists)) => Union::of(lists.iter().copied(), work)?.count(work),
            _ => self.find(work, None).map(|keys| keys.len()),
        }
    }

    /// The number of matches, if the index has it ready.
    fn known_count(&self, work: Work) -> Option<u64> {
        match (&self.positions[..], &self.words.field) {
            ([Position { terms, .. }], None) if terms.len() == 1 => {
                Some(work.index.dictionary.terms[terms[0].0].count(&work.index.lists))
            }
            _ => self.all.get().map(Set::len),
        }
    }

    /// The lists, if a key matches exactly when it is in one of them.
    pub fn alternatives(&self) -> Option<&[Keys<'a>]> {
        let is_vague = self.has_shared && self.words.field.is_some();
        if let ([only], false) = (&self.positions[..], is_vague) { Some(&only.lists) } else { None }
    }

    pub fn run<'s>(&'s self, work: Work<'a>, within: Option<Keys>) -> Result<Set<'s>> {
        match self.all.get() {
            Some(all) => work.narrow(all.keys().into(), within),
            None => self.find(work, within),
        }
    }

    /// [`Self::run`] without a look at what is known.
    pub fn find(&self, work: Work<'a>, within: Option<Keys>) -> Result<Set<'a>> {
        let mut positions: SmallVec<[&Position; 4]> = self.positions.iter().collect();
        positions.sort_by_key(|position| position.size);
        let (mut keys, mut needs_reading) = (None::<Set>, self.alternatives().is_none());
        for (number, Position { lists, size, .. }) in positions.into_iter().enumerate() {
            if number == 1 && keys.as_ref().is_some_and(|keys| keys.len() < size / 4 && self.has_pairs(work)) {
                // The filter of pairs costs less than the longer lists would.
                break;
            }
            let known = keys.as_ref().map(Set::keys).or(within);
            keys = Some(match known {
                // A few candidates are quicker to read than many lists are to go through.
                Some(known)
                    if POSTINGS_IN_A_READ * known.len() < (*size).min(16 * known.len() * lists.len() as u64) =>
                {
                    needs_reading = true;
                    continue;
                }
                Some(known) if known.len() < *size && (2..=6).contains(&lists.len()) => {
                    let parts = lists
                        .iter()
                        .map(|&list| work.intersection(list, known))
                        .collect::<Result<SmallVec<[_; 2]>>>()?;
                    Union::of(parts.iter().map(Set::keys), work)?.finish(work)?.into_owned()
                }
                _ => work.narrow(Union::of(lists.iter().copied(), work)?.finish(work)?, known)?,
            });
        }
        let Some(candidates) =
            keys.as_ref().map(Set::keys).or(within).filter(|_| needs_reading && !self.positions.is_empty())
        else {
            return Ok(keys.unwrap_or_default());
        };
        let paired = self.with_pairs(work, candidates)?;
        let is_match = |key: u32| self.each_occurrence(work, key, |_, _| false).map(|is_exhausted| !is_exhausted);
        work.select_by_reading(paired.as_deref().map_or(candidates, Keys::Few), is_match).map(Set::from)
    }

    /// For each two patterns that must follow each other and have few terms, the marks of the pairs that would do.
    fn pairs(&self) -> impl Iterator<Item = SmallVec<[(u8, u64); 2]>> {
        let neighbours = self.positions.windows(2).filter(|_| self.words.gap == 0);
        neighbours.filter(|two| two[0].terms.len() * two[1].terms.len() <= 4).take(4).map(|two| {
            let with = |&(first, _): &(u32, Fit)| two[1].terms.iter().map(move |&(second, _)| pair_mark(first, second));
            two[0].terms.iter().flat_map(with).collect()
        })
    }

    fn has_pairs(&self, work: Work) -> bool {
        self.pairs()
            .next()
            .is_some_and(|marks| marks.iter().all(|(part, _)| work.cells(Column::Pairs(*part)).kept.is_some()))
    }

    /// The candidates that the filter of pairs lets through, if it can tell anything.
    fn with_pairs(&self, work: Work, candidates: Keys) -> Result<Option<Vec<u32>>> {
        let mut kept: Option<Vec<u32>> = None;
        for marks in self.pairs() {
            let keys = kept.as_deref().map_or(candidates, Keys::Few);
            let parts: SmallVec<[(Cells, u64); 2]> =
                marks.iter().map(|&(part, bits)| (work.cells(Column::Pairs(part)), bits)).collect();
            if parts.iter().all(|(cells, _)| cells.kept.is_some()) {
                kept =
                    Some(work.select(keys, 3, |key| parts.iter().any(|(cells, bits)| cells.get(key) & bits == *bits))?);
            } else {
                parts.iter().for_each(|(cells, _)| cells.miss(keys.len()));
            }
        }
        Ok(kept)
    }

    /// Reads a key, and visits the field and the fit of each occurrence for as long as `visit` returns true. Says whether
    /// it always did.
    pub fn each_occurrence(&self, work: Work, key: u32, mut visit: impl FnMut(u32, Fit) -> bool) -> Result<bool> {
        let Some(first) = self.positions.first() else { return Ok(true) };
        let fit = |pattern: usize, term: u32| Ok(self.positions[pattern].fit(term));
        for value in work.index.values_of(key) {
            let parts = work.index.texts().parts(value);
            let (mut terms, mut joined, mut field) = (parts.terms, parts.joined, None);
            work.meter.tick(1 + terms.0.len() / 64)?;
            if self.opening.as_ref().is_some_and(|opening| opening.find(terms.0).is_none()) {
                continue;
            }
            work.meter.tick(terms.0.len() * (self.positions.len() + self.words.gap as usize) / 8)?;
            while let Some(term) = terms.next().or_else(|| joined.next().filter(|_| self.positions.len() == 1)) {
                let reach = first.fit(term).map(|first| self.words.reach(first, terms, fit)).transpose()?;
                let Some((_, worst)) = reach.flatten() else { continue };
                let own = work.index.value(value).field;
                if !*field.get_or_insert_with(|| work.has_field(self.words, own)) {
                    break;
                } else if !visit(own, worst) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

impl<'a> Work<'a> {
    /// Whether the words are wanted in this field.
    #[inline]
    fn has_field(self, words: &Words, field: u32) -> bool {
        words.field.as_ref().is_none_or(|wanted| is_within(&self.index.fields.name(field), wanted))
    }

    pub fn cells(self, column: Column) -> Cells<'a> {
        self.index.cells(column, self.meter)
    }
}
