//! The union of many posting lists.

use std::borrow::Cow;

use roaring::{MultiOps, RoaringBitmap};
use rx_model::{Meter, Result};

use super::Set;
use crate::index::Postings;

#[derive(Default)]
pub struct Union<'a> {
    ids: Vec<u32>,
    bitmaps: Vec<&'a RoaringBitmap>,
}

impl<'a> Union<'a> {
    pub fn add(&mut self, postings: &'a Postings, meter: &Meter) -> Result<()> {
        match postings.view() {
            Ok(ids) => self.ids.extend_from_slice(ids),
            Err(bitmap) => self.bitmaps.push(bitmap),
        }
        meter.tick(2 + postings.view().map_or(20, <[u32]>::len))
    }

    pub fn finish(self, meter: &Meter) -> Result<Set<'a>> {
        if let ([], [only]) = (&self.ids[..], &self.bitmaps[..]) {
            return Ok(Cow::Borrowed(only));
        }
        meter.tick(self.bitmaps.iter().map(|bitmap| bitmap.len() as usize / 16).sum())?;
        let listed = from_unsorted(self.ids);
        Ok(Cow::Owned(if self.bitmaps.is_empty() { listed } else { self.bitmaps.into_iter().chain([&listed]).union() }))
    }
}

pub fn from_sorted(ids: &[u32]) -> RoaringBitmap {
    RoaringBitmap::from_sorted_iter(ids.iter().copied()).expect("the ids rise")
}

pub fn from_unsorted(mut ids: Vec<u32>) -> RoaringBitmap {
    let bytes = ids.iter().max().map_or(0, |&highest| highest as usize / 8 + 1);
    // Setting bits beats sorting unless the ids are far apart.
    if ids.len() * 32 < bytes {
        ids.sort_unstable();
        ids.dedup();
        return from_sorted(&ids);
    }
    let mut bits = vec![0u8; bytes];
    ids.into_iter().for_each(|id| bits[id as usize / 8] |= 1 << (id % 8));
    RoaringBitmap::from_lsb0_bytes(0, &bits)
}
