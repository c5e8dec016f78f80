//! A set of key ids. Most terms and values belong to a few keys, and those sets take no allocation.

use std::borrow::Cow;

use roaring::RoaringBitmap;

const INLINE: usize = 5;
const LISTED: usize = 64;

pub enum Postings {
    Inline(u8, [u32; INLINE]),
    List(Box<[u32]>),
    Bitmap(Box<RoaringBitmap>),
}

impl Default for Postings {
    fn default() -> Self {
        Self::Inline(0, [0; INLINE])
    }
}

impl Postings {
    fn from_sorted(ids: &[u32]) -> Self {
        match ids.len() {
            length @ ..=INLINE => {
                Self::Inline(length as u8, std::array::from_fn(|index| ids.get(index).copied().unwrap_or(0)))
            }
            ..=LISTED => Self::List(ids.into()),
            _ => Self::Bitmap(Box::new(ids.iter().collect())),
        }
    }

    /// The sorted ids, or the bitmap that holds them.
    pub fn view(&self) -> Result<&[u32], &RoaringBitmap> {
        match self {
            Self::Inline(length, ids) => Ok(&ids[..usize::from(*length)]),
            Self::List(ids) => Ok(ids),
            Self::Bitmap(bitmap) => Err(bitmap),
        }
    }

    pub fn len(&self) -> u64 {
        self.view().map_or_else(RoaringBitmap::len, |ids| ids.len() as u64)
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Inline(0, _))
    }

    pub fn contains(&self, id: u32) -> bool {
        self.view().map_or_else(|bitmap| bitmap.contains(id), |ids| ids.binary_search(&id).is_ok())
    }

    pub fn bitmap(&self) -> Cow<'_, RoaringBitmap> {
        self.view().map_or_else(Cow::Borrowed, |ids| Cow::Owned(ids.iter().collect()))
    }

    pub fn insert(&mut self, id: u32) {
        if let Self::Bitmap(bitmap) = self {
            if bitmap.try_push(id).is_err() {
                bitmap.insert(id);
            }
        } else if let Ok(ids) = self.view()
            && let Err(at) = ids.binary_search(&id)
        {
            let mut grown = [id; LISTED + 1];
            grown[..at].copy_from_slice(&ids[..at]);
            grown[at + 1..=ids.len()].copy_from_slice(&ids[at..]);
            *self = Self::from_sorted(&grown[..=ids.len()]);
        }
    }

    pub fn remove(&mut self, id: u32) {
        if let Self::Bitmap(bitmap) = self {
            // The gap keeps a set at the boundary from changing its form on every write.
            if bitmap.remove(id) && bitmap.select(LISTED as u32 / 2).is_none() {
                *self = Self::from_sorted(&bitmap.iter().collect::<Vec<_>>());
            }
        } else if let Ok(ids) = self.view()
            && let Ok(at) = ids.binary_search(&id)
        {
            let mut shrunk = [0; LISTED];
            shrunk[..at].copy_from_slice(&ids[..at]);
            shrunk[at..ids.len() - 1].copy_from_slice(&ids[at + 1..]);
            *self = Self::from_sorted(&shrunk[..ids.len() - 1]);
        }
    }
}
