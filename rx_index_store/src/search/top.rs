//! The few matches that can be among the best by score. Most are ruled out by a bound that takes no more than their
//! summary to work out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use roaring::RoaringBitmap;
use rx_model::Result;
use rx_model::search::Rows;
use rx_model::seen::Seen;

use super::rows::Matches;
use super::union::in_blocks;
use crate::index::Summary;

/// Lengths from the last of these on share its bound.
const LENGTHS: usize = 64;
/// A bound is added up in another order, and with fewer digits, than the score is.
const ROUNDING: f32 = 1.0 + 1e-3;

impl Matches<'_> {
    /// For each level of repetition and each length, the most that a word with a rarity of 1 can score.
    fn weights(&self) -> [[f32; LENGTHS]; Summary::LEVELS] {
        let frequency = |level: usize| if level + 1 < Summary::LEVELS { level as u32 + 1 } else { u32::MAX };
        std::array::from_fn(|level| self.scorer.weights(frequency(level)))
    }

    /// At least the `wanted` best of the matches that score under `below`, with all that tie with them or with `below`.
    pub(super) fn best_by_score(&self, wanted: usize, below: f64) -> Result<Vec<u32>> {
        let Self { index, keys, scorer, meter, .. } = self;
        meter.tick(keys.len() as usize * self.clauses.len() / 4)?;
        meter.afford(12 * keys.len() as usize)?;
        let (weights, mut ids) = (self.weights(), Vec::with_capacity(keys.len() as usize));
        in_blocks(keys, |block| ids.extend_from_slice(block));
        let mut bounds = vec![0f32; ids.len()];
        for (clause, (plan, having)) in self.clauses.iter().enumerate() {
            let (rarity, term) = (scorer.rarity(clause) as f32 * ROUNDING, plan.only_term());
            let (summaries, weights) = (&index.summaries[..], &weights);
            let bound = move |key: u32| {
                let summary = summaries[key as usize];
                let level = term.map_or(Summary::LEVELS - 1, |term| summary.level_of(term));
                rarity * weights[level % Summary::LEVELS][(summary.length() as usize).min(LENGTHS - 1)]
            };
            if std::ptr::eq(&**having, *keys) {
                bounds.iter_mut().zip(&ids).for_each(|(sum, &key)| *sum += bound(key));
            } else {
                places(&ids, having, index.keys.bound(), |at| bounds[at] += bound(ids[at]));
            }
        }
        // The matches with the highest bounds are scored first, which leaves few of the others a chance.
        let size = (bounds.len() / (8 * wanted)).clamp(1, 64);
        let leaders: Vec<u32> = bounds
            .chunks(size)
            .map(|part| part.iter().fold(0, |most, bound| most.max(bound.to_bits() as i32)) as u32)
            .collect();
        let mut falling = leaders.clone();
        falling.sort_unstable_by(|a, b| b.cmp(a));
        let thresholds =
            std::iter::successors(Some(wanted), |place| place.checked_mul(2)).map_while(|place| falling.get(place));
        let (mut best, mut kept, mut least, mut done) = (BinaryHeap::new(), Vec::new(), 0.0, u32::MAX);
        for &threshold in thresholds.chain(&[0]) {
            // The bits of numbers that are not negative sort as the numbers do.
            let range = threshold.max((least as f32).to_bits())..done;
            if range.is_empty() {
                continue;
            }
            done = range.start;
            let mut chosen = Vec::with_capacity(64);
            for (part, bounds) in bounds.chunks(size).enumerate().filter(|(part, _)| leaders[*part] >= range.start) {
                chosen.extend(
                    (part * size..).zip(bounds).filter(|(_, bound)| range.contains(&bound.to_bits())).map(|(at, _)| at),
                );
            }
            index.fetch(chosen.iter().take(256).map(|&at| ids[at]));
            for at in chosen {
                let key = ids[at];
                if f64::from(bounds[at]) < least {
                    continue;
                }
                let score = self.score(key)?;
                if (least..=below).contains(&score) {
                    meter.push(&mut kept, (key, score))?;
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

/// Visits the places of those `ids` that are among `having`. All are below `bound`.
fn places(ids: &[u32], having: &RoaringBitmap, bound: u32, visit: impl FnMut(usize)) {
    if having.len() > 16 * ids.len() as u64 {
        return (0..ids.len()).filter(|&at| having.contains(ids[at])).for_each(visit);
    }
    let (mut seen, mut found, mut count) = (Seen::new(bound), vec![0; ids.len() + 1], 0);
    in_blocks(having, |block| _ = seen.insert_all(block.iter().copied()));
    for (at, &id) in ids.iter().enumerate() {
        // A branch here would be mispredicted half of the time.
        found[count] = at as u32;
        count += usize::from(seen.contains(id));
    }
    found[..count].iter().map(|&at| at as usize).for_each(visit);
}
