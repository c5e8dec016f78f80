//! The few matches that can be among the best by score. The posting lists give the scores of plain words. For a phrase
//! or a word in one field they give a bound, and only the keys with a high one are read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rx_base::Result;
use rx_base::seen::Numbered;
use rx_model::search::Rows;

use super::rows::Matches;
use super::union::in_blocks;
use crate::text::Keys;

/// Keeps a bound above its score, however each is rounded.
const ROUNDING: f64 = 1.0 + 1e-9;

impl Matches<'_> {
    /// For each of the matches, the most that it can score.
    fn bounds(&self, ids: &[u32]) -> Result<Vec<f64>> {
        let Self { index, scorer, meter, .. } = self;
        let numbered = Numbered::new(ids, index.keys.bound());
        let places = Places { ids, numbered: &numbered };
        let norms: Vec<f64> = ids.iter().map(|&key| scorer.norm(index.summaries[key as usize].length())).collect();
        let (mut bounds, mut counts) = (vec![0.0; ids.len()], vec![0u32; ids.len()]);
        for (clause, (plan, having)) in self.clauses.iter().enumerate() {
            // A key that has the only term need not be looked for in its list.
            let terms = plan.rarest(index);
            let known = u32::from(terms.len() == 1);
            for &term in terms {
                let first = (known == 0).then(|| (1, index.keys_with_term(term)));
                for (times, keys) in first.into_iter().chain(index.repeats_of(term)) {
                    meter.tick(places.cost(keys))?;
                    places.each(keys, |at| counts[at] += times);
                }
            }
            meter.tick(places.cost(Keys::Many(having)) + ids.len() / 32)?;
            let score = scorer.of_clause(clause);
            if std::ptr::eq(&**having, self.keys) {
                let each = bounds.iter_mut().zip(&counts).zip(&norms);
                each.for_each(|((bound, count), &norm)| *bound += score(known + count, norm));
            } else {
                places.each(Keys::Many(having), |at| bounds[at] += score(known + counts[at], norms[at]));
            }
            counts.fill(0);
        }
        Ok(bounds)
    }

    /// At least the `wanted` best of the matches that score under `below`, with all that tie with them or with `below`.
    pub(super) fn best_by_score(&self, wanted: usize, below: f64) -> Result<Vec<u32>> {
        let Self { index, keys, meter, .. } = self;
        meter.tick(keys.len() as usize / 2)?;
        meter.afford(24 * keys.len() as usize + 64 * wanted + Numbered::bytes(index.keys.bound()))?;
        let mut ids = Vec::with_capacity(keys.len() as usize);
        in_blocks(keys, |block| ids.extend_from_slice(block));
        let is_exact = self.clauses.iter().all(|(plan, _)| plan.alternatives().is_some());
        let mut bounds = self.bounds(&ids)?;
        if !is_exact {
            bounds.iter_mut().for_each(|bound| *bound *= ROUNDING);
        }
        // The matches with the highest bounds are scored first, which leaves few of the others a chance.
        let size = (bounds.len() / (4 * wanted)).clamp(1, 64);
        let highest = |part: &[f64]| part.iter().fold(0.0, |most, &bound| if bound > most { bound } else { most });
        let leaders: Vec<f64> = bounds.chunks(size).map(highest).collect();
        let mut falling: Vec<_> = leaders.iter().map(|bound| Reverse(bound.to_bits())).collect();
        let (mut best, mut kept) = (BinaryHeap::with_capacity(wanted + 1), Vec::with_capacity(2 * wanted));
        let (mut least, mut done, mut place) = (0f64, f64::INFINITY, wanted - 1);
        while least < done {
            // The bits of numbers that are not negative sort as the numbers do.
            let threshold = if place < falling.len() { falling.select_nth_unstable(place).1.0 } else { 0 };
            let range = least.max(f64::from_bits(threshold))..done;
            (done, place) = (range.start, 2 * place + 1);
            let mut chosen = Vec::with_capacity(2 * wanted);
            for (part, bounds) in bounds.chunks(size).enumerate().filter(|(part, _)| leaders[*part] >= range.start) {
                chosen.extend((part * size..).zip(bounds).filter(|(_, bound)| range.contains(bound)).map(|(at, _)| at));
            }
            if !is_exact {
                index.fetch(chosen.iter().take(256).map(|&at| ids[at]));
            }
            for at in chosen {
                if bounds[at] < least {
                    continue;
                }
                let score = if is_exact { bounds[at] } else { self.score(ids[at])? };
                if (least..=below).contains(&score) {
                    meter.push(&mut kept, (ids[at], score))?;
                    best.extend((score < below).then_some(Reverse(score.to_bits())));
                    if best.len() > wanted {
                        best.pop();
                    }
                    least = best.peek().filter(|_| best.len() == wanted).map_or(0.0, |last| f64::from_bits(last.0));
                }
            }
        }
        kept.retain(|(_, score)| *score >= least);
        kept.sort_unstable_by_key(|(key, _)| *key);
        Ok(self.scored.get_or_init(|| kept).iter().map(|(key, _)| *key).collect())
    }
}

/// Finds the keys of a posting list among the matches.
struct Places<'a> {
    ids: &'a [u32],
    numbered: &'a Numbered,
}

impl Places<'_> {
    /// A list this many times as long as the matches is searched, and not walked.
    const LONG: usize = 16;

    fn cost(&self, keys: Keys) -> usize {
        10 + (keys.len() as usize).min(Self::LONG * self.ids.len()) / 4
    }

    #[inline]
    fn each(&self, keys: Keys, mut visit: impl FnMut(usize)) {
        if keys.len() as usize > Self::LONG * self.ids.len() {
            return (0..self.ids.len()).filter(|&at| keys.contains(self.ids[at])).for_each(visit);
        }
        let mut walk = |ids: &[u32]| ids.iter().filter_map(|&id| self.numbered.place_of(id)).for_each(&mut visit);
        match keys {
            Keys::Few(ids) => walk(ids),
            Keys::Many(bitmap) => in_blocks(bitmap, walk),
        }
    }
}
