//! From matches to a page of them, in order.

use std::borrow::Cow;

use rx_base::{Meter, Result};

use super::{Answer, Detail, Page, Place, Rank, Rows, SortBy};

type RowPlace<'a> = Place<Cow<'a, [u8]>>;

/// An answer with the keys and the details of the page. `passed` is the number of matches that the page skips and that
/// are not among the rows.
pub fn cut_page<'a>(rows: &'a impl Rows, page: &Page, passed: u64, meter: &Meter) -> Result<Answer> {
    let mut answer = Answer::default();
    let mut add = |row: u32, place: Option<RowPlace<'a>>| -> Result<()> {
        meter.tick(4)?;
        meter.hold(rows.key(row).len() + 4)?;
        answer.keys.push(rows.key(row));
        if page.detailed || page.marked == Some(answer.keys.len() as u64 - 1) {
            let place = place.map_or_else(|| locate(rows, row, &page.order), Ok)?;
            let score = if page.ranking.is_some() { rows.score(row)? } else { 0.0 };
            let document = rows.document(row, &page.content)?;
            meter.hold(256 + document.size() + weight(&place))?;
            answer.details.push(Detail { place: place.owned(), score, document });
        }
        Ok(())
    };
    let (skip, take) = ((page.skip - passed) as usize, page.take as usize);
    if take > 0 && page.order.is_empty() {
        let after = page.after.as_ref();
        let seen = |&row: &u32| {
            after.is_some_and(|after| {
                (rows.id(row), rows.key(row)) <= (after.id, &after.key[..])
                    || (rows.id(row) == after.id && after.id < u32::MAX)
            })
        };
        let mut rest = rows.rows_from(after.map_or(0, |after| after.id)).skip_while(seen);
        meter.tick(rest.by_ref().take(skip).count() / 4)?;
        rest.take(take).try_for_each(|row| add(row, None))?;
    } else if take > 0 {
        let best = best(rows, page, skip.saturating_add(take), meter)?;
        best.into_iter().skip(skip).try_for_each(|(place, row)| add(row, Some(place)))?;
    }
    Ok(answer)
}

fn weight(place: &RowPlace) -> usize {
    place.ranks.iter().map(|rank| 64 + if let Rank::Text(text) = rank { text.len() } else { 0 }).sum()
}

#[inline]
fn locate<'a>(rows: &'a impl Rows, row: u32, order: &[SortBy]) -> Result<RowPlace<'a>> {
    let mut place = Place { id: rows.id(row), key: rows.key(row).into(), ranks: Default::default() };
    for by in order {
        place.ranks.push(rows.rank(row, by)?);
    }
    Ok(place)
}

/// The first `wanted` rows in order. It holds at most twice as many on the way.
fn best<'a>(rows: &'a impl Rows, page: &Page, wanted: usize, meter: &Meter) -> Result<Vec<(RowPlace<'a>, u32)>> {
    let (order, mut kept) = (&page.order[..], Vec::<(RowPlace, u32)>::with_capacity(wanted.min(16) * 2));
    let size = |place: &RowPlace| 96 + weight(place);
    // Whether the first `wanted` have been picked out, so that the last of those is the one to beat.
    let mut is_cut = false;
    for row in rows.rows_from(0) {
        meter.tick(8 * order.len())?;
        let place = locate(rows, row, order)?;
        let is_past = page.after.as_ref().is_some_and(|after| place.compare(after, order).is_le());
        if is_past || (is_cut && place.compare(&kept[wanted - 1].0, order).is_gt()) {
            continue;
        }
        meter.hold(size(&place))?;
        kept.push((place, row));
        if kept.len() / 2 >= wanted {
            kept.select_nth_unstable_by(wanted - 1, |a, b| a.0.compare(&b.0, order));
            meter.release(kept.drain(wanted..).map(|(place, _)| size(&place)).sum());
            is_cut = true;
        }
    }
    meter.tick(kept.len() * 30)?;
    kept.sort_unstable_by(|a, b| a.0.compare(&b.0, order));
    kept.truncate(wanted);
    Ok(kept)
}
