//! The order of results.

use std::borrow::Cow;
use std::cmp::Ordering;

use bstr::BString;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::condition::Field;
use crate::place::Around;
use crate::text::fold_text;
use crate::value::{Number, Untyped};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SortBy {
    Score,
    Field {
        field: Field,
        descending: bool,
        /// Whether text is compared without its case and accents.
        is_folded: bool,
    },
    Distance {
        around: Box<Around>,
        descending: bool,
    },
    /// By the distance from the page's [`Nearest`](crate::vector::Nearest).
    Nearest,
}

impl SortBy {
    /// The names of the fields that it reads.
    pub fn fields(&self) -> &[BString] {
        match self {
            Self::Field { field: Field::Named(name), .. } => std::slice::from_ref(name),
            Self::Distance { around, .. } => around.place.fields(),
            _ => &[],
        }
    }

    pub fn is_by_distance(&self) -> bool {
        matches!(self, Self::Distance { .. } | Self::Nearest)
    }

    /// When rising, numbers come first, then ISO 8601 times, then other text. Missing values come last in both directions.
    pub fn compare<A: AsRef<[u8]>, B: AsRef<[u8]>>(&self, a: &Rank<A>, b: &Rank<B>) -> Ordering {
        let rising = match (a, b) {
            (Rank::Missing, Rank::Missing) => return Ordering::Equal,
            (Rank::Missing, _) => return Ordering::Greater,
            (_, Rank::Missing) => return Ordering::Less,
            (Rank::Number(a), Rank::Number(b)) | (Rank::Time(a), Rank::Time(b)) => a.cmp(b),
            (Rank::Text(a), Rank::Text(b)) => a.as_ref().cmp(b.as_ref()),
            (Rank::Number(_), _) | (_, Rank::Text(_)) => Ordering::Less,
            (_, Rank::Number(_)) | (Rank::Text(_), _) => Ordering::Greater,
        };
        match self {
            Self::Score | Self::Field { descending: true, .. } | Self::Distance { descending: true, .. } => {
                rising.reverse()
            }
            _ => rising,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Rank<Text> {
    Number(Number),
    Text(Text),
    Missing,
    Time(Number),
}

impl<Text: AsRef<[u8]>> Rank<Text> {
    pub fn real(number: f64) -> Self {
        Self::Number(Number::Real(number))
    }

    pub fn owned(&self) -> Rank<BString> {
        match self {
            Self::Number(number) => Rank::Number(*number),
            Self::Text(text) => Rank::Text(text.as_ref().into()),
            Self::Time(seconds) => Rank::Time(*seconds),
            Self::Missing => Rank::Missing,
        }
    }

    /// Bits that rise as the ranks do, except that close ranks may tie. The top two are not both zero.
    pub fn coarse(&self) -> Option<u64> {
        let (kind, bits) = match self {
            Self::Number(number) => (1, number.sortable_bits()),
            Self::Time(seconds) => (2, seconds.sortable_bits()),
            Self::Text(text) => (3, start_of(text.as_ref())),
            Self::Missing => return None,
        };
        Some(kind << 62 | bits >> 2)
    }
}

/// The first bytes of `text`, as a number that sorts as they do.
pub fn start_of(text: &[u8]) -> u64 {
    let mut start = [0; 8];
    let length = text.len().min(8);
    start[..length].copy_from_slice(&text[..length]);
    u64::from_be_bytes(start)
}

impl<'a> Rank<Cow<'a, [u8]>> {
    pub fn of(text: Cow<'a, [u8]>, is_folded: bool) -> Self {
        let value = Untyped(&text);
        match value.iso_time().map(Self::Time).or_else(|| value.number().map(Self::Number)) {
            Some(rank) => rank,
            None if is_folded => Self::Text(fold_text(&text).into()),
            None => Self::Text(text),
        }
    }
}

/// Where a match stands among the others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Place<Text> {
    /// One for each [`SortBy`].
    pub ranks: SmallVec<[Rank<Text>; 1]>,
    /// The key's id in the index. Keys outside it have the highest.
    pub id: u32,
    pub key: Text,
}

impl<Text: AsRef<[u8]>> Place<Text> {
    pub fn compare(&self, other: &Place<impl AsRef<[u8]>>, order: &[SortBy]) -> Ordering {
        let ranks = order.iter().zip(self.ranks.iter().zip(&other.ranks));
        let first = ranks.map(|(by, (a, b))| by.compare(a, b)).find(|ordering| ordering.is_ne());
        let by_id = if order.is_empty() { self.id.cmp(&other.id) } else { Ordering::Equal };
        first.unwrap_or(by_id).then_with(|| self.key.as_ref().cmp(other.key.as_ref()))
    }

    pub fn owned(&self) -> Place<BString> {
        Place { ranks: self.ranks.iter().map(Rank::owned).collect(), id: self.id, key: self.key.as_ref().into() }
    }
}
