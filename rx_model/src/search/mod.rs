//! A whole set query as the store receives it, and its answer.

mod collect;
mod keys;
mod order;
mod score;

use bstr::BString;
pub use collect::{Rows, Walker, collect};
pub use keys::KeyList;
pub use order::{Place, Rank, SortBy};
use rx_base::{Error, Limits, Result};
pub use score::{Scorer, Statistics};
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::condition::{Condition, Field, Words};
use crate::document::{Document, VALUE_FIELD, is_within};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    pub db: u32,
    pub condition: Condition,
    /// The keys of each [`Condition::Given`].
    pub given: Vec<KeyList>,
    pub access: Access,
    pub page: Page,
    pub limits: Limits,
}

/// Which of the matches are wanted, and what of each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Page {
    /// Without any, matches come in the order of their ids in the index.
    pub order: Vec<SortBy>,
    /// Or else in that of the one traversal that yields them. The id of each is then its place among them.
    pub keeps_order: bool,
    pub after: Option<Box<Place<BString>>>,
    /// The [`Answer::generation`] that `after` comes from.
    pub generation: u64,
    pub skip: u64,
    pub take: u64,
    /// Whether each key needs a [`Detail`].
    pub detailed: bool,
    /// If not, the place on the page of one key that does.
    pub marked: Option<u64>,
    /// The words to score by, if scores are wanted.
    pub ranking: Option<Vec<Words>>,
    /// Those of the whole cluster, to score by instead of this index's own.
    pub statistics: Option<Box<Statistics>>,
    pub content: Content,
    pub facets: Vec<Field>,
}

impl Page {
    pub fn all_keys() -> Self {
        Self { take: u64::MAX, ..Self::default() }
    }

    /// Without an order, a page goes on from an id, which means something only to the index that gave it. An answer that
    /// comes from the keys has the generation 0.
    pub fn check_generation(&self, generation: u64) -> Result<()> {
        if self.after.is_some() && self.order.is_empty() && self.generation != generation {
            let problem = "the AFTER token is from an index that has been rebuilt: start again, or use SORTBY";
            return Err(Error::invalid(problem));
        }
        Ok(())
    }

    /// The length of the longest field that it sorts, counts or scores by.
    pub fn longest_field(&self) -> usize {
        let named =
            self.columns().filter_map(|field| if let Some(Field::Named(name)) = field { Some(name) } else { None });
        named
            .chain(self.ranking.iter().flatten().filter_map(|words| words.field.as_ref()))
            .map(|name| name.len())
            .max()
            .unwrap_or(0)
    }

    /// The fields that [`Rows::values`] is asked for: those to sort on, then the facets.
    pub fn columns(&self) -> impl Iterator<Item = Option<&Field>> {
        self.order.iter().map(SortBy::field).chain(self.facets.iter().map(Some))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Content {
    #[default]
    None,
    /// The stored fields that hold these fields or JSON paths.
    Fields(Vec<BString>),
    Whole,
}

impl Content {
    pub fn wants(&self, stored: &[u8]) -> bool {
        match self {
            Self::None => false,
            Self::Fields(fields) => stored == VALUE_FIELD || fields.iter().any(|field| is_within(field, stored)),
            Self::Whole => true,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub total: u64,
    pub keys: KeyList,
    /// Those that the page asks for.
    pub details: Vec<Detail>,
    /// For each facet, its values with their counts, the most frequent first.
    pub facets: Vec<Vec<(BString, u64)>>,
    pub statistics: Statistics,
    /// Ids mean the same for as long as this does.
    pub generation: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Detail {
    pub place: Place<BString>,
    pub score: f64,
    pub document: Document,
}

/// One field, as RXDESCRIBE reports it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldSummary {
    pub name: BString,
    pub keys: u64,
    /// The number of values of each of [`Self::KINDS`].
    pub kinds: [u64; 5],
}

impl FieldSummary {
    pub const KINDS: [&str; 5] = ["text", "number", "time", "json", "binary"];
}

/// The options of RXQUERY. The first of them among its arguments ends the query.
pub const OPTIONS: [&str; 14] = [
    "COUNT",
    "RANKED",
    "SORTBY",
    "LIMIT",
    "AFTER",
    "WITHSCORES",
    "WITHVALUES",
    "RETURN",
    "HIGHLIGHT",
    "WITHCOUNT",
    "FACET",
    "PARAMS",
    "TIMEOUT",
    "FORMAT",
];
