//! Sets of key ids. Most terms and values belong to one key, and such a set takes four bytes.

use roaring::RoaringBitmap;
use rx_base::slab::Slab;
use triomphe::Arc;

const INLINE: usize = 5;
const LISTED: usize = 64;
const EMPTY: u32 = u32::MAX;
const IS_LIST: u32 = 1 << 31;

/// Nothing, the one key itself, or a place among the [`Lists`].
#[derive(Clone)]
pub struct Postings(u32);

impl Default for Postings {
    fn default() -> Self {
        Self(EMPTY)
    }
}

impl Postings {
    pub fn is_empty(&self) -> bool {
        self.0 == EMPTY
    }

    fn list(&self) -> Option<u32> {
        (IS_LIST..EMPTY).contains(&self.0).then_some(self.0 & !IS_LIST)
    }
}

/// The keys of a posting list, in order.
#[derive(Clone, Copy)]
pub enum Keys<'a> {
    Few(&'a [u32]),
    Many(&'a RoaringBitmap),
}

impl Keys<'_> {
    pub fn len(self) -> u64 {
        match self {
            Self::Few(ids) => ids.len() as u64,
            Self::Many(bitmap) => bitmap.len(),
        }
    }

    pub fn contains(self, id: u32) -> bool {
        match self {
            Self::Few(ids) => ids.binary_search(&id).is_ok(),
            Self::Many(bitmap) => bitmap.contains(id),
        }
    }
}

#[derive(Clone)]
enum List {
    Inline(u8, [u32; INLINE]),
    Listed(Box<[u32]>),
    /// With the key that came last.
    Bitmap(Arc<RoaringBitmap>, u32),
}

impl Default for List {
    fn default() -> Self {
        Self::Inline(0, [0; INLINE])
    }
}

/// The posting lists with more than one key.
#[derive(Clone, Default)]
pub struct Lists(Slab<List>);

impl Lists {
    #[inline]
    pub fn keys<'a>(&'a self, postings: &'a Postings) -> Keys<'a> {
        match postings.list().map(|list| &self.0[list]) {
            None => Keys::Few(&std::slice::from_ref(&postings.0)[..usize::from(!postings.is_empty())]),
            Some(List::Inline(length, ids)) => Keys::Few(&ids[..usize::from(*length)]),
            Some(List::Listed(ids)) => Keys::Few(ids),
            Some(List::Bitmap(bitmap, _)) => Keys::Many(bitmap),
        }
    }

    fn bitmap_mut(&mut self, postings: &Postings) -> Option<(&mut RoaringBitmap, &mut u32)> {
        if let List::Bitmap(bitmap, last) = &mut self.0[postings.list()?] {
            Some((Arc::make_mut(bitmap), last))
        } else {
            None
        }
    }

    fn set(&mut self, postings: &mut Postings, ids: &[u32]) {
        let list = match ids.len() {
            ..2 => {
                postings.list().map(|list| self.0.remove(list));
                return postings.0 = ids.first().copied().unwrap_or(EMPTY);
            }
            length if length <= INLINE => {
                List::Inline(length as u8, std::array::from_fn(|at| ids.get(at).copied().unwrap_or(0)))
            }
            length if length <= LISTED => List::Listed(ids.into()),
            _ => List::Bitmap(Arc::new(ids.iter().collect()), ids[ids.len() - 1]),
        };
        match postings.list() {
            Some(place) => self.0[place] = list,
            None => postings.0 = IS_LIST | self.0.insert(list),
        }
    }

    /// Says whether the key is new.
    pub fn insert(&mut self, postings: &mut Postings, id: u32) -> bool {
        assert!(id < IS_LIST, "a database has more keys than the index can number");
        if let Some((bitmap, last)) = self.bitmap_mut(postings) {
            // Pushing spares a sparse list its search, but looks through up to 8 KiB of a dense one for its end.
            let is_sparse = std::mem::replace(last, id) + 64 < id;
            return (is_sparse && bitmap.try_push(id).is_ok()) || bitmap.insert(id);
        }
        let Keys::Few(ids) = self.keys(postings) else { return false };
        let Err(at) = ids.binary_search(&id) else { return false };
        let (mut grown, length) = ([id; LISTED + 1], ids.len() + 1);
        grown[..at].copy_from_slice(&ids[..at]);
        grown[at + 1..length].copy_from_slice(&ids[at..]);
        self.set(postings, &grown[..length]);
        true
    }

    pub fn remove(&mut self, postings: &mut Postings, id: u32) {
        if let Some((bitmap, _)) = self.bitmap_mut(postings) {
            // The gap keeps a set at the boundary from changing its form on every write.
            if bitmap.remove(id) && bitmap.len() <= LISTED as u64 / 2 {
                let ids: Vec<u32> = bitmap.iter().collect();
                self.set(postings, &ids);
            }
        } else if let Keys::Few(ids) = self.keys(postings)
            && let Ok(at) = ids.binary_search(&id)
        {
            let (mut shrunk, length) = ([0; LISTED], ids.len() - 1);
            shrunk[..at].copy_from_slice(&ids[..at]);
            shrunk[at..length].copy_from_slice(&ids[at + 1..]);
            self.set(postings, &shrunk[..length]);
        }
    }
}
