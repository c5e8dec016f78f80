//! The union of many posting lists.

use std::borrow::Cow;

use roaring::{MultiOps, RoaringBitmap};
use rx_base::seen::Seen;
use rx_base::{Meter, Result};

use super::Set;
use crate::text::{Index, Keys};

#[derive(Default)]
pub struct Union<'a> {
    ids: Vec<u32>,
    bitmaps: Vec<&'a RoaringBitmap>,
}

impl<'a> Union<'a> {
    #[inline]
    pub fn add(&mut self, keys: Keys<'a>) {
        match keys {
            Keys::Few(&[id]) => self.ids.push(id),
            Keys::Few(ids) => self.ids.extend_from_slice(ids),
            Keys::Many(bitmap) => self.bitmaps.push(bitmap),
        }
    }

    /// Reports the work in pieces, so that a wide union is not made whole before it is refused.
    pub fn extend(&mut self, mut lists: impl Iterator<Item = Keys<'a>>, meter: &Meter) -> Result<()> {
        loop {
            let before = self.ids.len() + 8 * self.bitmaps.len();
            lists.by_ref().take(1024).for_each(|keys| self.add(keys));
            match self.ids.len() + 8 * self.bitmaps.len() - before {
                0 => return Ok(()),
                added => meter.tick(added)?,
            }
        }
    }

    fn size(&self) -> u64 {
        self.ids.len() as u64 + self.bitmaps.iter().map(|bitmap| bitmap.len()).sum::<u64>()
    }

    pub fn count(self, index: &Index, meter: &Meter) -> Result<u64> {
        /// Up to this many keys, marking each is quicker than making a bitmap of them.
        const MARKED: u64 = 16_384;
        meter.tick(self.size() as usize / 16)?;
        match (&self.ids[..], &self.bitmaps[..]) {
            ([], [only]) => Ok(only.len()),
            ([], [a, b]) => Ok(a.union_len(b)),
            _ if self.size() > MARKED => self.finish(meter).map(|keys| keys.len()),
            (ids, bitmaps) => {
                let mut seen = Seen::new(index.keys.bound());
                let mut count = seen.insert_all(ids.iter().copied());
                bitmaps
                    .iter()
                    .for_each(|bitmap| in_blocks(bitmap, |ids| count += seen.insert_all(ids.iter().copied())));
                Ok(count)
            }
        }
    }

    pub fn finish(self, meter: &Meter) -> Result<Set<'a>> {
        if let ([], [only]) = (&self.ids[..], &self.bitmaps[..]) {
            return Ok(Cow::Borrowed(only));
        }
        meter.tick(self.size() as usize / 16)?;
        let listed = from_unsorted(self.ids);
        Ok(Cow::Owned(if self.bitmaps.is_empty() { listed } else { self.bitmaps.into_iter().chain([&listed]).union() }))
    }
}

/// Visits the keys in order. This is several times as quick as taking them one by one.
pub fn in_blocks(keys: &RoaringBitmap, mut visit: impl FnMut(&[u32])) {
    let (mut keys, mut buffer) = (keys.iter(), [0; 512]);
    while let block @ [_, ..] = keys.next_many(&mut buffer) {
        visit(block);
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
