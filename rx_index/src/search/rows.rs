//! The matches, with what sorting, scoring and facets need of each.

use std::borrow::Cow;
use std::cell::OnceCell;

use bstr::BString;
use roaring::RoaringBitmap;
use rx_base::{Meter, Result};
use rx_model::condition::Field;
use rx_model::document::Document;
use rx_model::search::{Content, Rank, Rows, Scorer, Search, SortBy, Statistics, Walker};

use super::words::WordsPlan;
use super::{Set, readable, sees_all};
use crate::text::Index;

pub struct Matches<'a> {
    pub(super) index: &'a Index,
    pub(super) keys: &'a RoaringBitmap,
    /// The id of each column's field, if any key has it.
    columns: Vec<Option<u32>>,
    /// Each of the wanted words, with the keys that have it.
    pub(super) clauses: Vec<(WordsPlan<'a>, Set<'a>)>,
    pub(super) scorer: Scorer,
    pub(super) meter: &'a Meter,
    /// The scores of the contenders, by key, which are asked for again.
    pub(super) scored: OnceCell<Vec<(u32, f64)>>,
}

impl<'a> Matches<'a> {
    pub fn new(
        index: &'a Index,
        keys: &'a RoaringBitmap,
        search: &'a Search,
        meter: &'a Meter,
    ) -> Result<(Self, Statistics)> {
        let (mut statistics, mut clauses) = (Statistics::default(), Vec::new());
        if let Some(ranking) = &search.page.ranking {
            let visible = readable(index, Cow::Borrowed(&index.all), &search.access, meter)?;
            let within = Some(&*visible).filter(|_| !sees_all(index, &search.access));
            statistics.documents = visible.len();
            statistics.words = within.map_or(index.words, |keys| {
                keys.iter().map(|key| u64::from(index.summaries[key as usize].length())).sum()
            });
            for words in ranking {
                let plan = WordsPlan::new(index, words, meter)?;
                let having = plan.run(index, within, meter)?;
                meter.hold(having.serialized_size())?;
                statistics.matches.push(having.len());
                clauses.push((plan, having));
            }
        }
        let column =
            |field: Option<&Field>| if let Some(Field::Named(name)) = field { index.fields.find(name) } else { None };
        let columns = search.page.columns().map(column).collect();
        let scorer = Scorer::new(
            search.page.statistics.as_deref().unwrap_or(&statistics),
            search.page.ranking.as_deref().unwrap_or_default(),
        );
        Ok((Self { index, keys, columns, clauses, scorer, meter, scored: OnceCell::new() }, statistics))
    }
}

impl Rows for Matches<'_> {
    fn count(&self) -> u64 {
        self.keys.len()
    }

    fn rows_from(&self, id: u32) -> impl Iterator<Item = u32> {
        self.keys.range(id..)
    }

    fn contenders(&self, wanted: usize, below: f64) -> Result<Option<Vec<u32>>> {
        let is_worthwhile = !self.clauses.is_empty() && (wanted as u64) < self.keys.len() / 2;
        is_worthwhile.then(|| self.best_by_score(wanted, below)).transpose()
    }

    fn walk(&self, by: &SortBy, from: Option<&Rank<BString>>, wanted: usize, visit: Walker) -> Result<bool> {
        let (SortBy::Field { descending, .. }, Some(field)) = (by, self.columns[0]) else { return Ok(false) };
        self.walk_field(field, *descending, from, wanted, visit)
    }

    fn id(&self, row: u32) -> u32 {
        row
    }

    fn key(&self, row: u32) -> &[u8] {
        self.index.keys.name(row)
    }

    fn values<'a>(&'a self, row: u32, column: usize, mut visit: impl FnMut(&'a [u8])) -> Result<()> {
        let Some(field) = self.columns[column] else { return Ok(()) };
        let values = self.index.values_of(row);
        for value in values.map(|value| self.index.value(value)) {
            if value.field == field && value.role.is_scalar() {
                visit(value.text);
            }
        }
        self.meter.tick(values.0.len())
    }

    fn score(&self, row: u32) -> Result<f64> {
        if let Some(scored) = self.scored.get()
            && let Ok(at) = scored.binary_search_by_key(&row, |(key, _)| *key)
        {
            return Ok(scored[at].1);
        }
        self.meter.tick(self.clauses.len())?;
        let norm = self.scorer.norm(self.index.summaries[row as usize].length());
        let clauses = self
            .clauses
            .iter()
            .enumerate()
            .filter(|(_, (_, having))| std::ptr::eq(&**having, self.keys) || having.contains(row));
        clauses
            .map(|(clause, (plan, _))| {
                Ok(self.scorer.of_clause(clause)(plan.frequency_in_match(self.index, row, self.meter)?, norm))
            })
            .try_fold(0.0, |sum, score: Result<f64>| Ok(sum + score?))
    }

    fn document(&self, row: u32, content: &Content) -> Result<Document> {
        if *content == Content::None {
            return Ok(Document::default());
        }
        self.meter.tick(4 * self.index.values_of(row).len())?;
        Ok(self.index.document(row, content))
    }
}
