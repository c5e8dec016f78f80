//! The matches of a search, as the index or the keys give them to be sorted, cut to a page and tallied.

use std::borrow::Cow;

use rx_base::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Content, Rank, SortBy};
use crate::condition::Field;
use crate::document::Document;
use crate::value::Number;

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
        let SortBy::Field { field, is_folded, .. } = by else {
            return self.score(row).map(|score| Rank::Number(Number::Real(score)));
        };
        let mut first = Rank::Missing;
        self.values(row, field, |text| {
            let rank = Rank::of(text, *is_folded);
            if by.compare(&rank, &first).is_lt() {
                first = rank;
            }
        })?;
        Ok(first)
    }
}
