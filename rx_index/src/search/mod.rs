//! Answers a search from one index: a condition becomes a plan, the plan a bitmap, and the bitmap a page.

mod comparison;
mod describe;
mod plan;
mod rows;
#[cfg(test)]
mod tests;
mod top;
mod union;
mod walk;
mod words;

use std::borrow::Cow;

pub use describe::describe;
use plan::Plan;
use roaring::RoaringBitmap;
use rx_base::{Meter, Result};
use rx_model::access::Access;
use rx_model::search::{Answer, Page, Search, collect};

use crate::text::Index;

/// Key ids, borrowed from the index where one posting list is the whole answer.
type Set<'a> = Cow<'a, RoaringBitmap>;

pub fn answer(index: &Index, search: &Search, meter: &Meter) -> Result<Answer> {
    search.page.check_generation(index.generation)?;
    let plan = Plan::new(index, &search.condition, &search.given, meter)?;
    let Page { take, facets, ranking, .. } = &search.page;
    if *take == 0 && facets.is_empty() && ranking.is_none() && sees_all(index, &search.access) {
        return Ok(Answer { total: plan.count(index, meter)?, generation: index.generation, ..Answer::default() });
    }
    let matches = readable(index, plan.run(index, None, meter)?, &search.access, meter)?;
    let (rows, statistics) = rows::Matches::new(index, &matches, search, meter)?;
    Ok(Answer { statistics, generation: index.generation, ..collect(&rows, &search.page, meter)? })
}

pub fn explain(index: &Index, search: &Search, meter: &Meter) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    Plan::new(index, &search.condition, &search.given, meter)?.explain(0, &mut lines);
    Ok(lines)
}

fn sees_all(index: &Index, access: &Access) -> bool {
    let is_within = |share| index.slots.as_ref().is_some_and(|slots| slots.is_within(share));
    access.permits_all() && access.share.as_deref().is_none_or(is_within)
}

fn readable<'a>(index: &Index, keys: Set<'a>, access: &Access, meter: &Meter) -> Result<Set<'a>> {
    if sees_all(index, access) {
        Ok(keys)
    } else {
        retain(&keys, meter, |id| access.allows(index.keys.name(id), || index.summaries[id as usize].kind(), meter))
    }
}

fn retain<'a>(keys: &RoaringBitmap, meter: &Meter, mut test: impl FnMut(u32) -> Result<bool>) -> Result<Set<'a>> {
    meter.tick(4 * keys.len() as usize)?;
    let mut kept = Vec::new();
    for id in keys {
        if test(id)? {
            kept.push(id);
        }
    }
    Ok(Cow::Owned(union::from_sorted(&kept)))
}

fn intersect<'a>(keys: Set<'a>, within: Option<&RoaringBitmap>, meter: &Meter) -> Result<Set<'a>> {
    let Some(within) = within else { return Ok(keys) };
    meter.tick(keys.len().min(within.len()) as usize / 16)?;
    Ok(Cow::Owned(&*keys & within))
}
