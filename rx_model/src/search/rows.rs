//! The matches of a search, as the index or the keys give them to be sorted, cut to a page and tallied.

use std::borrow::Cow;

use rx_base::{Error, Result};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Content, Rank, SortBy};
use crate::condition::Field;
use crate::document::Document;
use crate::place::{Place, Point};

/// Where a match has its values for a tally.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Field(Field),
    /// What one of the query's traversals yields from it, by the number of that.
    Traversal(u32),
}

impl Source {
    pub fn field(&self) -> Option<&Field> {
        if let Self::Field(field) = self { Some(field) } else { None }
    }
}

/// The matches, by row number.
pub trait Rows {
    /// The rows whose id is at least `id`, by id and then by key.
    fn rows_from(&self, id: u32) -> impl Iterator<Item = u32>;

    fn id(&self, row: u32) -> u32;

    fn key(&self, row: u32) -> &[u8];

    /// Visits the scalar values of one of the [fields of the page](super::Page::fields).
    fn field<'a>(&'a self, row: u32, name: &[u8], visit: impl FnMut(Cow<'a, [u8]>)) -> Result<()>;

    fn yielded(&self, _row: u32, _traversal: u32) -> Result<Vec<Vec<u8>>> {
        Err(Error::Internal("a traversal is sent to the store".into()))
    }

    fn score(&self, row: u32) -> Result<f64>;

    fn points(&self, row: u32, place: &Place) -> Result<SmallVec<[Point; 2]>>;

    /// The distance from the page's [`Nearest`](crate::vector::Nearest). Only the keys themselves can tell it.
    fn nearness(&self, _row: u32) -> Result<Option<f64>> {
        Ok(None)
    }

    fn document(&self, row: u32, content: &Content) -> Result<Document>;

    fn values<'a>(&'a self, row: u32, field: &Field, visit: impl FnMut(Cow<'a, [u8]>)) -> Result<()> {
        if let Field::Named(name) = field {
            return self.field(row, name, visit);
        }
        field.of_key(self.key(row)).into_iter().map(Cow::Borrowed).for_each(visit);
        Ok(())
    }

    /// A field with several values sorts by the one that comes first.
    fn rank(&self, row: u32, by: &SortBy) -> Result<Rank<Cow<'_, [u8]>>> {
        let mut first = Rank::Missing;
        let mut offer = |rank| {
            if by.compare(&rank, &first).is_lt() {
                first = rank;
            }
        };
        match by {
            SortBy::Score => offer(Rank::real(self.score(row)?)),
            SortBy::Nearest => self.nearness(row)?.into_iter().map(Rank::real).for_each(offer),
            SortBy::Field { field, is_folded, .. } => {
                self.values(row, field, |text| offer(Rank::of(text, *is_folded)))?
            }
            SortBy::Distance { around, .. } => {
                let points = self.points(row, &around.place)?.into_iter();
                points.map(Point::spot).map(around.centre.ruler()).map(Rank::real).for_each(offer);
            }
        }
        Ok(first)
    }
}
