//! Queries that take several searches, each an ordinary one for a page.
//!
//! The keys of each `NEAREST(…)` in a query are searched for first. `RANKED` with `NEAREST` then searches twice, and fuses
//! the two orders. A job goes through these rounds on its own server, and a lead on all shards.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rx_base::{Error, Result};
use rx_model::lower::Neighbours;
use rx_model::search::{Answer, Detail, KeyList, Rank, SortBy};
use rx_model::vector::Effort;
use serde::{Deserialize, Serialize};
use sjiboleth::{Expr, SpatialFunction};

use crate::options::Options;
use crate::ordering::{Nearness, lowered};
use crate::parsed::Parsed;
use crate::shard::PartialPage;

/// A key at the place n of an order gets 1 / (this + n), as in the paper that reciprocal rank fusion comes from.
const DAMPING: f64 = 60.0;
/// So many of each order are fused, or as many as the page needs if that is more.
const FUSED: u64 = 100;
const MOST_NEAREST: usize = 64;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Part {
    #[default]
    Whole,
    /// The first `NEAREST(…)` whose keys are not known yet.
    Neighbours,
    ByWords,
    ByVector,
}

/// One search, and what those before it have found.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Round {
    pub part: Part,
    neighbours: Vec<KeyList>,
}

fn nearest_in(expr: &Expr) -> Vec<Neighbours<'_>> {
    let mut all = Vec::new();
    expr.each(&mut |part| match part {
        Expr::Spatial(spatial) if spatial.function == SpatialFunction::Nearest => all.push(Neighbours(spatial)),
        _ => {}
    });
    all
}

/// Whether the query is more than one search.
pub fn are_needed(expr: &Expr, options: &Options) -> bool {
    options.is_fused() || !nearest_in(expr).is_empty()
}

impl Round {
    /// Finds the keys of each `NEAREST(…)`, with a `search` for each. Gives the round that follows them.
    pub async fn after_neighbours(
        expr: &Expr,
        search: &mut impl AsyncFnMut(Round) -> Result<PartialPage>,
    ) -> Result<Self> {
        let (count, mut neighbours) = (nearest_in(expr).len(), Vec::new());
        if count > MOST_NEAREST {
            return Err(Error::invalid(format!("a query has NEAREST at most {MOST_NEAREST} times")));
        }
        while neighbours.len() < count {
            let found = search(Self { part: Part::Neighbours, neighbours: neighbours.clone() }).await?;
            neighbours.push(found.answer.keys);
        }
        Ok(Self { part: Part::Whole, neighbours })
    }

    /// The query of this round and its options, from those that the client gave.
    pub fn narrow(&self, whole: Arc<Parsed>, mut options: Options) -> Result<(Arc<Parsed>, Options)> {
        let nearest = nearest_in(&whole.query.expr);
        nearest.iter().zip(&self.neighbours).for_each(|(one, keys)| one.hand_over(keys, &mut options.parameters));
        let fused = options.limit.map(|(skip, take)| (0, skip.saturating_add(take).max(FUSED)));
        match self.part {
            Part::Whole => {}
            Part::Neighbours => {
                let next =
                    nearest.get(self.neighbours.len()).ok_or_else(|| Error::invalid("the query lacks a NEAREST"))?;
                let (vector, count) =
                    lowered(&whole.query.text, &options.parameters, |lowering| next.arguments(lowering))?;
                let nearness =
                    Some(Nearness { index: next.0.subject[0].clone(), vector, effort: Effort::Usual }.into());
                let (order, limit, timeout_ms) = (vec![SortBy::Nearest], Some((0, count)), options.timeout_ms);
                return Ok((Parsed::all()?, Options { nearness, order, limit, timeout_ms, ..Options::default() }));
            }
            Part::ByWords => {
                (options.nearness, options.limit, options.with_scores) = (None, fused, true);
                options.order.retain(|by| *by != SortBy::Nearest);
            }
            Part::ByVector => {
                (options.tallies, options.with_count) = Default::default();
                (options.limit, options.with_scores) = (fused, true);
                options.order.retain(|by| *by != SortBy::Score);
            }
        }
        Ok((whole, options))
    }

    /// The page by both orders. The total and the facets are those of all matches.
    pub async fn fused(
        self,
        options: &Options,
        search: &mut impl AsyncFnMut(Round) -> Result<PartialPage>,
    ) -> Result<PartialPage> {
        let mut page = search(Self { part: Part::ByWords, ..self.clone() }).await?;
        let by_vector = search(Self { part: Part::ByVector, ..self }).await?.answer.details;
        let (skip, take) = options.limit.map_or((0, usize::MAX), |(skip, take)| (skip as usize, take as usize));
        // A key without any of the words has no place among those with them.
        let by_words =
            std::mem::take(&mut page.answer.details).into_iter().take(skip.saturating_add(take).max(FUSED as usize));
        let by_words = by_words
            .zip(1..)
            .map(|(detail, place)| (if detail.score > 0.0 { f64::from(place) } else { f64::INFINITY }, detail));
        let by_words = by_words.map(|(place, mut detail)| {
            detail.place.ranks = [Rank::Missing].into();
            (place, detail)
        });
        let mut all = IndexMap::<_, Detail, RandomState>::default();
        for (place, detail) in (1..).map(f64::from).zip(by_vector).chain(by_words) {
            all.entry(detail.place.key.clone()).or_insert(Detail { score: 0.0, ..detail }).score +=
                1.0 / (DAMPING + place);
        }
        all.sort_by(|_, a, _, b| b.score.total_cmp(&a.score));
        let details: Vec<Detail> = all.into_values().skip(skip).take(take).collect();
        page.answer = Answer { keys: details.iter().map(|detail| &detail.place.key).collect(), details, ..page.answer };
        Ok(page)
    }
}
