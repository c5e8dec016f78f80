//! From matches to an answer: sorting, paging and facets.

use bstr::BString;
use foldhash::HashMap;
use roaring::RoaringBitmap;
use rx_base::{Meter, Result};

use super::{Answer, Content, Detail, KeyList, Page, Place, Rank, SortBy};
use crate::condition::Field;
use crate::document::Document;
use crate::value::{Number, Untyped};

/// Is given a row with its rank, and says whether to go on.
pub type Walker<'a> = &'a mut dyn FnMut(&Rank<&[u8]>, u32) -> Result<bool>;

/// The matches of a search, by row number.
pub trait Rows {
    fn count(&self) -> u64;

    /// The rows whose id is at least `id`, by id and then by key.
    fn rows_from(&self, id: u32) -> impl Iterator<Item = u32>;

    /// If they are quicker to find than all scores are: some rows, among them the `wanted` best that score under
    /// `below`, and all that tie with one of those or with `below`.
    fn contenders(&self, _wanted: usize, _below: f64) -> Result<Option<Vec<u32>>> {
        Ok(None)
    }

    /// If it is quicker than looking at all rows: visits rows in the order `by`, from the rank `from` on, each with the
    /// rank of one of its values, for as long as `visit` returns true. It may leave off at any point. Says whether it was
    /// `visit` that ended the walk.
    fn walk(&self, _by: &SortBy, _from: Option<&Rank<BString>>, _wanted: usize, _visit: Walker) -> Result<bool> {
        Ok(false)
    }

    fn id(&self, row: u32) -> u32;

    fn key(&self, row: u32) -> &[u8];

    /// Visits the scalar values of the named field that stands at `column` of [`Page::columns`].
    fn values<'a>(&'a self, row: u32, column: usize, visit: impl FnMut(&'a [u8])) -> Result<()>;

    fn score(&self, row: u32) -> Result<f64>;

    fn document(&self, row: u32, content: &Content) -> Result<Document>;
}

pub fn collect(rows: &impl Rows, page: &Page, meter: &Meter) -> Result<Answer> {
    let mut answer = Answer { total: rows.count(), ..Answer::default() };
    for (index, field) in page.facets.iter().enumerate() {
        answer.facets.push(facet(rows, field, page.order.len() + index, meter)?);
    }
    let add = |row: u32| -> Result<()> {
        meter.tick(4)?;
        meter.hold(rows.key(row).len() + 4)?;
        answer.keys.push(rows.key(row));
        if page.detailed || page.marked == Some(answer.keys.len() as u64 - 1) {
            let mut place = Place::default();
            locate(rows, row, &page.order, &mut place)?;
            let score = if page.ranking.is_some() { rows.score(row)? } else { 0.0 };
            let document = rows.document(row, &page.content)?;
            meter.hold(256 + document.size() + weight(&place))?;
            answer.details.push(Detail { place: place.owned(), score, document });
        }
        Ok(())
    };
    let (skip, take) = (page.skip as usize, page.take as usize);
    if take > 0 && page.order.is_empty() {
        let after = page.after.as_ref();
        let seen = |&row: &u32| {
            after.is_some_and(|after| {
                (rows.id(row), rows.key(row)) <= (after.id, &after.key[..])
                    || (rows.id(row) == after.id && after.id < u32::MAX)
            })
        };
        meter.tick(skip.min(rows.count() as usize) / 4)?;
        rows.rows_from(after.map_or(0, |after| after.id)).skip_while(seen).skip(skip).take(take).try_for_each(add)?;
    } else if take > 0 {
        best(rows, page, skip.saturating_add(take), meter)?.into_iter().skip(skip).try_for_each(add)?;
    }
    Ok(answer)
}

fn weight(place: &Place<&[u8]>) -> usize {
    place.ranks.iter().map(|rank| 48 + if let Rank::Text(text) = rank { text.len() } else { 0 }).sum()
}

fn values<'a>(rows: &'a impl Rows, row: u32, field: &Field, column: usize, visit: impl FnMut(&'a [u8])) -> Result<()> {
    if let Field::Named(_) = field {
        return rows.values(row, column, visit);
    }
    field.of_key(rows.key(row)).into_iter().for_each(visit);
    Ok(())
}

/// A field with several values sorts by the one that comes first.
fn locate<'a>(rows: &'a impl Rows, row: u32, order: &[SortBy], place: &mut Place<&'a [u8]>) -> Result<()> {
    (place.id, place.key) = (rows.id(row), rows.key(row));
    place.ranks.clear();
    for (column, by) in order.iter().enumerate() {
        let mut first = Rank::Missing;
        match by.field() {
            None => first = Rank::Number(Number::Real(rows.score(row)?)),
            Some(field) => values(rows, row, field, column, |text| {
                let rank = Rank::from(Untyped(text));
                if by.compare(&rank, &first).is_lt() {
                    first = rank;
                }
            })?,
        }
        place.ranks.push(first);
    }
    Ok(())
}

/// The best of the rows that it has been shown. It holds at most twice as many as are wanted.
struct Best<'a, R> {
    rows: &'a R,
    page: &'a Page,
    wanted: usize,
    meter: &'a Meter,
    kept: Vec<(Place<&'a [u8]>, u32)>,
    /// Whether the first `wanted` of them have been picked out, so that the last of those is the one to beat.
    is_cut: bool,
    place: Place<&'a [u8]>,
}

impl<R: Rows> Best<'_, R> {
    #[inline]
    fn consider(&mut self, row: u32) -> Result<()> {
        let Self { rows, page, wanted, meter, kept, is_cut, place } = self;
        let (order, wanted) = (&page.order[..], *wanted);
        meter.tick(6 * order.len())?;
        locate(*rows, row, order, place)?;
        let is_past = page.after.as_ref().is_some_and(|after| place.compare(after, order).is_le());
        if is_past || (*is_cut && place.compare(&kept[wanted - 1].0, order).is_gt()) {
            return Ok(());
        }
        let size = 96 + 48 * order.len();
        meter.hold(size)?;
        kept.push((place.clone(), row));
        if kept.len() / 2 >= wanted {
            kept.select_nth_unstable_by(wanted - 1, |a, b| a.0.compare(&b.0, order));
            kept.truncate(wanted);
            meter.release(size * wanted);
            *is_cut = true;
        }
        Ok(())
    }
}

/// The first `wanted` rows in order.
fn best(rows: &impl Rows, page: &Page, wanted: usize, meter: &Meter) -> Result<Vec<u32>> {
    let (by, from) = (&page.order[0], page.after.as_ref().and_then(|after| after.ranks.first()));
    let kept = Vec::with_capacity(wanted.min(16) * 2);
    let mut best = Best { rows, page, wanted, meter, kept, is_cut: false, place: Place::default() };
    let below = if let Some(Rank::Number(score)) = from { score.approximate() } else { f64::INFINITY };
    // Once there are enough, the walk goes on only through the rows that tie with the last.
    let (mut walked, mut last) = (RoaringBitmap::new(), None);
    let mut walker = |rank: &Rank<&[u8]>, row: u32| {
        if last.as_ref().is_some_and(|last| by.compare(last, rank).is_ne()) {
            return Ok(false);
        } else if walked.insert(row) {
            best.consider(row)?;
        }
        if last.is_none() && best.kept.len() >= wanted {
            last = Some(rank.owned());
        }
        Ok(true)
    };
    if let Some(contenders) = (*by == SortBy::Score).then(|| rows.contenders(wanted, below)).transpose()?.flatten() {
        contenders.into_iter().try_for_each(|row| best.consider(row))?;
    } else if !rows.walk(by, from, wanted, &mut walker)? {
        rows.rows_from(0).filter(|&row| !walked.contains(row)).try_for_each(|row| best.consider(row))?;
    }
    meter.tick(best.kept.len() * 30)?;
    best.kept.sort_unstable_by(|a, b| a.0.compare(&b.0, &page.order));
    Ok(best.kept.into_iter().take(wanted).map(|(_, row)| row).collect())
}

fn facet(rows: &impl Rows, field: &Field, column: usize, meter: &Meter) -> Result<Vec<(BString, u64)>> {
    // The last row that had the value keeps an array from counting twice.
    let mut counts: HashMap<&[u8], (u64, Option<u32>)> = HashMap::default();
    for row in rows.rows_from(0) {
        let mut added = 0;
        values(rows, row, field, column, |text| {
            let (count, last) = counts.entry(text).or_default();
            added += if last.is_none() { 96 + text.len() } else { 0 };
            *count += u64::from(last.replace(row) != Some(row));
        })?;
        meter.tick(6)?;
        meter.hold(added)?;
    }
    Ok(most_frequent_first(counts.into_iter().map(|(text, (count, _))| (text.into(), count))))
}

fn most_frequent_first(counts: impl Iterator<Item = (BString, u64)>) -> Vec<(BString, u64)> {
    let mut counts: Vec<_> = counts.collect();
    counts.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    counts
}

impl Page {
    /// The page to ask of each of several parts, so that [`Answer::merge`] can cut this one from them.
    pub fn for_part(&self) -> Self {
        let take = if self.take == 0 { 0 } else { self.take.saturating_add(self.skip) };
        Self {
            skip: 0,
            take,
            detailed: self.detailed || self.marked.is_some() || !self.order.is_empty(),
            ..self.clone()
        }
    }
}

impl Answer {
    /// Joins the answers for two sets of keys that have none in common. The ids of `other` are the higher.
    pub fn merge(mut self, other: Self, page: &Page) -> Self {
        self.total += other.total;
        for (facet, more) in self.facets.iter_mut().zip(other.facets) {
            let mut counts: HashMap<BString, u64> = facet.drain(..).collect();
            more.into_iter().for_each(|(text, count)| *counts.entry(text).or_default() += count);
            *facet = most_frequent_first(counts.into_iter());
        }
        let (skip, take) = (page.skip as usize, page.take as usize);
        self.details.extend(other.details);
        if self.details.is_empty() {
            self.keys = self.keys.iter().chain(other.keys.iter()).skip(skip).take(take).collect();
        } else {
            self.details.sort_by(|a, b| a.place.compare(&b.place, &page.order));
            self.details = self.details.into_iter().skip(skip).take(take).collect();
            self.keys = self.details.iter().map(|detail| &detail.place.key).collect::<KeyList>();
        }
        self
    }
}
