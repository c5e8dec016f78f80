//! The posting lists of a term: for each field, the keys that have it there, and how often.
//!
//! A key's occurrences beyond the first are a binary number, and each digit of that has a list of its own. So the lists
//! give a term's exact frequency in every field of every key, without any key being read.

use smallvec::SmallVec;
use triomphe::Arc;

use super::postings::{Lists, Postings};

/// A term has lists for this many fields. The keys that have it in any further one share a list, and are read where the
/// field or the frequency matters. A hash may have a million fields with the same word.
const MOST_FIELDS: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct Listing {
    pub field: u32,
    pub keys: Postings,
    /// 0 for the list of all keys, and otherwise one more than the place of the digit.
    pub digit: u8,
    /// No key in the list has fewer words in the field.
    pub shortest: u8,
}

impl Listing {
    /// The field of the shared list.
    pub const SHARED: u32 = u32::MAX;

    /// The occurrences that the list stands for.
    pub fn times(&self) -> u64 {
        1 << self.digit.saturating_sub(1)
    }
}

/// A bit for each list that a key with so many occurrences belongs in.
pub fn digits_of(count: u32) -> u64 {
    count.checked_sub(1).map_or(0, |more| u64::from(more) << 1 | 1)
}

#[derive(Clone)]
pub struct Several {
    /// The number of keys in all of them.
    keys: u32,
    listings: SmallVec<[Listing; 3]>,
}

#[derive(Clone)]
pub enum Term {
    /// Its list may be empty.
    One(Listing),
    Several(Arc<Several>),
}

impl Default for Term {
    fn default() -> Self {
        Self::One(Listing::default())
    }
}

impl Term {
    #[inline]
    pub fn listings(&self) -> &[Listing] {
        match self {
            Self::One(only) => &std::slice::from_ref(only)[..usize::from(!only.keys.is_empty())],
            Self::Several(several) => &several.listings,
        }
    }

    /// The number of keys that have it in any field.
    #[inline]
    pub fn count(&self, lists: &Lists) -> u64 {
        match self {
            Self::One(only) => lists.keys(&only.keys).len(),
            Self::Several(several) => several.keys.into(),
        }
    }

    pub fn is_in(&self, key: u32, lists: &Lists) -> bool {
        self.listings().iter().any(|listing| listing.digit == 0 && lists.keys(&listing.keys).contains(key))
    }

    /// The field under which its occurrences in `field` are listed. No field gets a list while there is a shared one, so
    /// this stays the same for as long as any key has the term in that field.
    #[inline]
    pub fn listed_as(&self, field: u32) -> u32 {
        let (listings, has) = (self.listings(), |field: u32| self.listings().iter().any(|own| own.field == field));
        let has_room = || listings.iter().filter(|listing| listing.digit == 0).count() < MOST_FIELDS;
        if has(field) || (has_room() && !has(Listing::SHARED)) { field } else { Listing::SHARED }
    }

    /// The list, which is made if there is none. [`Self::settle`] must follow.
    #[inline]
    pub fn listing(&mut self, field: u32, digit: u8) -> &mut Listing {
        let fresh = Listing { field, digit, keys: Postings::default(), shortest: u8::MAX };
        let is_wanted = |listing: &Listing| (listing.field, listing.digit) == (field, digit);
        match self {
            Self::One(only) if only.keys.is_empty() => *only = fresh,
            Self::One(only) if !is_wanted(only) => {
                *self = Self::Several(Arc::new(Several { keys: 0, listings: SmallVec::from_slice(&[*only]) }))
            }
            _ => {}
        }
        match self {
            Self::One(only) => only,
            Self::Several(several) => {
                let listings = &mut Arc::make_mut(several).listings;
                let at = listings.iter().position(is_wanted).unwrap_or_else(|| {
                    listings.push(fresh);
                    listings.len() - 1
                });
                &mut listings[at]
            }
        }
    }

    /// Ends the changes for one key, after which so many keys have it. `has_lost` says that a list may be empty.
    #[inline]
    pub fn settle(&mut self, keys: u64, has_lost: bool) {
        let Self::Several(several) = self else { return };
        let several = Arc::make_mut(several);
        several.keys = keys as u32;
        if has_lost {
            several.listings.retain(|listing| !listing.keys.is_empty());
            if several.listings.len() <= 1 {
                *self = Self::One(several.listings.first().copied().unwrap_or_default());
            }
        }
    }
}
