//! Scores, and the few matches that can be among the best.
//!
//! Each posting list has a bound on what it adds to a score. Some good matches are scored first, and the worst of those
//! that would fill the page is the score to reach. The longest lists, as far as their bounds together stay under it,
//! bring no contender of their own, and the next brings only its keys with a short enough field. So most matches of a
//! common word are never scored.

use std::cmp::Reverse;

use foldhash::HashMap;
use rx_base::Result;
use rx_base::seen::Numbered;
use rx_model::score::{Lengths, Scorer, Statistics};
use rx_model::search::{Page, Rank, Search};
use smallvec::SmallVec;

use super::plan::Plan;
use super::set::{Set, is_quicker_to_search};
use super::union::Union;
use super::words::{POSTINGS_IN_A_READ, WordsPlan};
use super::{Contenders, Work, wanted};
use crate::text::{Cells, Column, Keys};

/// Keeps a bound above its score, however each is rounded.
const ROUNDING: f64 = 1.0 + 1e-6;
/// A presence whose score falls short of its limit by less than that.
const BOUNDLESS: u64 = 1 << 62;
/// So many good matches are scored first, at the least.
const SEEDS: usize = 48;

type Matching<'f, 'm> = &'f dyn Fn(Option<Keys>) -> Result<Set<'m>>;

/// Keys in which one of the wanted words has occurrences.
struct List<'a> {
    clause: usize,
    keys: Keys<'a>,
    /// The field, and the occurrences times their fit. None for all matches of words that must be read.
    gain: Option<(u32, u64)>,
    /// The most that it adds to the presence of the words. It may be so high that the score is at its limit.
    most: u64,
}

pub struct Ranker<'p, 'a> {
    work: Work<'a>,
    /// One for each of the wanted words.
    clauses: Vec<Clause<'p, 'a>>,
    scorer: Scorer,
    /// The scores of the contenders, by key, which are asked for again.
    scored: Vec<(u32, f64)>,
}

enum Clause<'p, 'a> {
    /// The words are part of the condition too.
    Planned(&'p WordsPlan<'a>),
    Own(Box<WordsPlan<'a>>),
}

impl<'a> Clause<'_, 'a> {
    fn plan(&self) -> &WordsPlan<'a> {
        match self {
            Self::Planned(plan) => plan,
            Self::Own(plan) => plan,
        }
    }
}

impl<'p, 'a> Ranker<'p, 'a> {
    /// Also gives the statistics of this index.
    pub fn new(work: Work<'a>, plan: &'p Plan<'a>, search: &'a Search) -> Result<(Self, Statistics)> {
        let (mut statistics, mut clauses) = (Statistics::default(), Vec::new());
        let ranking = search.page.ranking.as_deref().unwrap_or_default();
        if search.page.ranking.is_some() {
            let filter = work.filter_of(&search.access);
            let visible = filter.as_ref().map(|filter| work.filtered(filter, None)).transpose()?;
            statistics.documents = visible.as_ref().map_or(work.index.keys.len() as u64, Set::len);
            statistics.lengths = match (filter.and_then(|filter| work.index.mask(&filter)), &visible) {
                (Some(mask), _) => mask.lengths,
                (_, None) => work.index.lengths,
                (_, Some(keys)) => {
                    let each = keys.keys().from(0).map(|key| work.index.summaries[key as usize].lengths());
                    each.fold(Lengths::default(), Lengths::plus)
                }
            };
            let mut planned = Vec::new();
            plan.each_words(&mut |plan| planned.push(plan));
            for words in ranking {
                work.meter.tick(planned.len().min(64))?;
                clauses.push(match planned.iter().take(64).position(|plan| plan.words == words) {
                    Some(at) => Clause::Planned(planned.remove(at)),
                    None => Clause::Own(WordsPlan::new(work, words)?.into()),
                });
                let (plan, visible) = (clauses[clauses.len() - 1].plan(), visible.as_ref().map(Set::keys));
                let is_counted = plan.counting_lists(work).is_some();
                if !is_counted || visible.is_some() {
                    let all = plan.find(work, visible)?;
                    work.meter.hold(4 * all.len() as usize)?;
                    plan.all.get_or_init(|| all);
                }
                statistics.matches.push(plan.all.get().map_or_else(|| plan.count(work), |all| Ok(all.len()))?);
            }
        }
        let scorer = Scorer::new(search.page.statistics.as_deref().unwrap_or(&statistics), ranking);
        Ok((Self { work, clauses, scorer, scored: Vec::new() }, statistics))
    }

    pub fn score(&self, key: u32) -> Result<f64> {
        if let Ok(at) = self.scored.binary_search_by_key(&key, |(key, _)| *key) {
            return Ok(self.scored[at].1);
        }
        let mut lengths = FieldLengths::new(self.work);
        (0..self.clauses.len())
            .try_fold(0.0, |sum, clause| Ok(sum + self.scorer.score(clause, self.read(clause, key, &mut lengths)?)))
    }

    /// The presence of some words in a key, from its values.
    fn read(&self, clause: usize, key: u32, lengths: &mut FieldLengths<'a>) -> Result<u64> {
        let (plan, mut presence, mut last) = (self.clauses[clause].plan(), 0, None);
        if plan.all.get().is_some_and(|all| !all.keys().contains(key)) {
            return self.work.meter.tick(2).map(|()| 0);
        }
        let mut fields = 0;
        plan.each_occurrence(self.work, key, |field, fit| {
            if last.is_none_or(|(known, _)| known != field) {
                fields += 1;
                last = Some((field, self.scorer.density(lengths.of(field).get(key) as u32)));
            }
            presence += fit as u64 * last.map_or(0, |(_, density)| density);
            true
        })?;
        self.work.meter.tick(fields * self.work.index.values_of(key).0.len()).map(|()| presence)
    }

    /// Those of all clauses, in their order.
    fn lists(&self) -> Result<Vec<List<'_>>> {
        let mut lists = Vec::new();
        for (clause, plan) in self.clauses.iter().map(Clause::plan).enumerate() {
            let Some(listings) = plan.counting_lists(self.work) else {
                lists.extend(plan.all.get().map(|all| List { clause, keys: all.keys(), gain: None, most: BOUNDLESS }));
                continue;
            };
            for (listing, fit) in listings {
                let (keys, gain) = (self.work.index.lists.keys(&listing.keys), fit as u64 * listing.times());
                let most = gain.saturating_mul(self.scorer.density(listing.shortest.into())).min(BOUNDLESS);
                self.work.meter.push(&mut lists, List { clause, keys, gain: Some((listing.field, gain)), most })?;
            }
        }
        Ok(lists)
    }

    /// The scores of some keys, which are in order.
    fn scores(&self, lists: &[List], keys: &[u32]) -> Result<Vec<f64>> {
        let (Work { index, meter }, count) = (self.work, keys.len() as u64);
        meter.afford(32 * keys.len() + Numbered::bytes(index.keys.bound()))?;
        let (numbered, mut lengths) = (Numbered::new(keys, index.keys.bound()), FieldLengths::new(self.work));
        let (mut scores, mut presences, mut places) = (vec![0.0; keys.len()], vec![0; keys.len()], Vec::new());
        for of_clause in lists.chunk_by(|a, b| a.clause == b.clause) {
            let clause = of_clause[0].clause;
            let by_lists: u64 = of_clause.iter().map(|list| 8 + list.keys.len().min(16 * count)).sum();
            let is_read = of_clause[0].gain.is_none() || by_lists > POSTINGS_IN_A_READ * count;
            for list in of_clause.iter().take_while(|_| !is_read) {
                let (field, gain) = list.gain.unwrap_or_default();
                find_places(self.work, list.keys, keys, &numbered, &mut places)?;
                let cells = lengths.of(field);
                meter.tick(places.len() * (cells.cost() + 2) / 8)?;
                for &at in &places {
                    presences[at as usize] += gain * self.scorer.density(cells.get(keys[at as usize]) as u32);
                }
            }
            for (presence, &key) in presences.iter_mut().zip(keys).take_while(|_| is_read) {
                *presence = self.read(clause, key, &mut lengths)?;
            }
            meter.tick(keys.len() / 8)?;
            for (score, presence) in scores.iter_mut().zip(&mut presences) {
                *score += self.scorer.score(clause, std::mem::take(presence));
            }
        }
        Ok(scores)
    }

    /// None if all matches score the same. `matching` gives the matches among some keys or among all, which are about
    /// `estimate`.
    pub fn contenders<'m>(
        &mut self,
        estimate: u64,
        matching: Matching<'_, 'm>,
        page: &Page,
    ) -> Result<Option<Contenders>> {
        if self.clauses.is_empty() {
            return Ok(None);
        }
        let (wanted, lists) = (wanted(page), self.lists()?);
        let below = match page.after.as_ref().and_then(|after| after.ranks.first()) {
            Some(Rank::Number(score)) => score.approximate(),
            _ => f64::INFINITY,
        };
        // The lowest score on the page if the matches were only these. Those that tie with the last page may be on it or not.
        let lowest = |scores: &[f64]| {
            let mut falling: Vec<_> =
                scores.iter().filter(|score| **score < below).map(|score| Reverse(score.to_bits())).collect();
            // The bits of numbers that are not negative sort as the numbers do.
            (wanted <= falling.len()).then(|| f64::from_bits(falling.select_nth_unstable(wanted - 1).1.0))
        };
        let (count, mut needed) = (SEEDS.max(2 * wanted), None);
        if estimate > 8 * count as u64 {
            let seeds = self.seeds(&lists, matching, count)?;
            let lowest = lowest(&self.scores(&lists, &seeds)?).filter(|lowest| *lowest > 0.0);
            needed = lowest.map(|lowest| self.may_reach(lowest, &lists, 4 * estimate)).transpose()?.flatten();
        }
        let candidates = matching(needed.as_ref().map(Set::keys))?;
        self.work.meter.afford(48 * candidates.len() as usize)?;
        let mut keys = Vec::with_capacity(candidates.len() as usize);
        candidates.keys().in_blocks(|ids| self.work.meter.tick(1).map(|()| keys.extend_from_slice(ids)))?;
        let scores = self.scores(&lists, &keys)?;
        let on_page = lowest(&scores).unwrap_or(0.0)..=below;
        let scored: Vec<_> = keys.into_iter().zip(scores).filter(|(_, score)| on_page.contains(score)).collect();
        drop(needed);
        drop(lists);
        self.scored = scored;
        Ok(Some(Contenders { keys: self.scored.iter().map(|(key, _)| *key).collect(), passed: 0 }))
    }

    /// About `count` matches from the lists that can add the most.
    fn seeds(&self, lists: &[List], matching: Matching, count: usize) -> Result<Vec<u32>> {
        let mut best: Vec<&List> = lists.iter().collect();
        best.sort_by_cached_key(|list| (Reverse(self.scorer.score(list.clause, list.most).to_bits()), list.keys.len()));
        let mut seeds = Vec::new();
        for list in best.into_iter().take(64) {
            // Most often all keys of a list match, and the first few are enough.
            for tried in [0..2 * count, 2 * count..16 * count] {
                let keys: Vec<u32> = list.keys.from(0).take(tried.end).skip(tried.start).collect();
                self.work.meter.tick(keys.len())?;
                seeds.extend(matching(Some(Keys::Few(&keys)))?.keys().from(0).take(2 * count - seeds.len()));
                if seeds.len() >= count {
                    return Ok(Set::of_unsorted(seeds).keys().from(0).collect());
                }
            }
        }
        Ok(Set::of_unsorted(seeds).keys().from(0).collect())
    }

    /// The keys that may score `lowest` or more. None if it would take over `most` postings to find them.
    fn may_reach(&self, lowest: f64, lists: &[List], most: u64) -> Result<Option<Set<'static>>> {
        let mut longest: Vec<&List> = lists.iter().collect();
        longest.sort_by_cached_key(|list| Reverse(list.keys.len()));
        // The most that a key can get from the lists that are passed over.
        let (mut presences, mut bound) = (SmallVec::<[u64; 8]>::from_elem(0, self.clauses.len()), 0.0);
        let gain = |clause: usize, presence: u64, more: u64| {
            self.scorer.score(clause, (presence + more).min(BOUNDLESS)) - self.scorer.score(clause, presence)
        };
        longest.retain(|list| {
            let raised = bound + gain(list.clause, presences[list.clause], list.most);
            let is_passed = raised * ROUNDING < lowest;
            if is_passed {
                (presences[list.clause], bound) = ((presences[list.clause] + list.most).min(BOUNDLESS), raised);
            }
            !is_passed
        });
        if longest.iter().map(|list| list.keys.len()).sum::<u64>() > most {
            return Ok(None);
        }
        // A key that is in another needed list too comes in through that one.
        let mut short = None;
        if let Some(&&List { clause, keys, gain: Some((field, each)), .. }) = longest.first() {
            let falls_short = |length: u32| {
                let more = each.saturating_mul(self.scorer.density(length)).min(BOUNDLESS);
                (bound + gain(clause, presences[clause], more)) * ROUNDING < lowest
            };
            let with_bit =
                |enough: u32, bit: u32| if falls_short(enough | 1 << bit) { enough } else { enough | 1 << bit };
            let (enough, lengths) = ((0..u32::BITS).rev().fold(0, with_bit), self.work.cells(Column::Length(field)));
            short = Some(self.work.select(keys, lengths.cost(), |key| lengths.get(key) as u32 <= enough)?);
        }
        let whole = longest.iter().skip(usize::from(short.is_some())).map(|list| list.keys);
        let needed = Union::of(whole.chain(short.as_deref().map(Keys::Few)), self.work)?;
        Ok(Some(needed.finish(self.work)?.into_owned()))
    }
}

/// Replaces `places` by those among `keys` of the keys of a list.
fn find_places(work: Work, list: Keys, keys: &[u32], numbered: &Numbered, places: &mut Vec<u32>) -> Result<()> {
    places.clear();
    if is_quicker_to_search(list, keys.len() as u64) {
        places.extend((0..).zip(keys).filter(|(_, key)| list.contains(**key)).map(|(at, _)| at));
        return work.meter.tick(1 + keys.len());
    }
    let found = work.select(list, 1, |id| numbered.contains(id))?;
    places.extend(found.iter().filter_map(|&id| numbered.place_of(id)).map(|at| at as u32));
    work.meter.tick(found.len() / 8)
}

/// The lengths of the fields that words have turned out to be in.
struct FieldLengths<'a> {
    work: Work<'a>,
    fields: HashMap<u32, Cells<'a>>,
}

impl<'a> FieldLengths<'a> {
    fn new(work: Work<'a>) -> Self {
        Self { work, fields: HashMap::default() }
    }

    fn of(&mut self, field: u32) -> &Cells<'a> {
        self.fields.entry(field).or_insert_with(|| self.work.cells(Column::Length(field)))
    }
}
