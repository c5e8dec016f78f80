//! Sets of key ids. Most terms and values belong to one key, and such a set takes four bytes.

use roaring::RoaringBitmap;
use rx_base::Result;
use rx_base::pages::roomy_capacity;
use rx_base::slab::Slab;
use smallvec::SmallVec;
use triomphe::Arc;

const INLINE: usize = 5;
/// Up to here a plain array is quicker to extend and to read than a bitmap, and in a large database no larger.
const LISTED: usize = 1024;
const EMPTY: u32 = u32::MAX;
const IS_LIST: u32 = 1 << 31;

/// Nothing, the one key itself, or a place among the [`Lists`].
#[derive(Clone, Copy)]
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

impl<'a> Keys<'a> {
    /// The most that [`Self::in_blocks`] visits at once.
    pub const BLOCK: usize = 512;

    #[inline]
    pub fn len(self) -> u64 {
        match self {
            Self::Few(ids) => ids.len() as u64,
            Self::Many(bitmap) => bitmap.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        match self {
            Self::Few(ids) => ids.is_empty(),
            Self::Many(bitmap) => bitmap.is_empty(),
        }
    }

    /// Those from `id` on, in order.
    pub fn from(self, id: u32) -> impl Iterator<Item = u32> + 'a {
        let (few, many) = match self {
            Self::Few(ids) => (&ids[ids.partition_point(|&other| other < id)..], None),
            Self::Many(bitmap) => (&[][..], Some(bitmap.range(id..))),
        };
        few.iter().copied().chain(many.into_iter().flatten())
    }

    /// At most `count` of them.
    pub fn first(self, count: usize) -> Vec<u32> {
        match self {
            Self::Few(ids) => ids[..count.min(ids.len())].into(),
            Self::Many(bitmap) => {
                let mut ids = vec![0; count.min(bitmap.len() as usize)];
                _ = bitmap.iter().next_many(&mut ids);
                ids
            }
        }
    }

    /// Visits them in order, some hundreds at a time. This is several times as quick as taking them one by one.
    #[inline]
    pub fn in_blocks(self, mut visit: impl FnMut(&[u32]) -> Result<()>) -> Result<()> {
        let bitmap = match self {
            Self::Few(ids) => return ids.chunks(Keys::BLOCK).try_for_each(visit),
            Self::Many(bitmap) => bitmap,
        };
        let (mut keys, mut buffer) = (bitmap.iter(), [0; Keys::BLOCK]);
        while let block @ [_, ..] = keys.next_many(&mut buffer) {
            visit(block)?;
        }
        Ok(())
    }

    #[inline]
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
    Listed(Vec<u32>),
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

    /// Brings the head of a list into the processor's cache, with no branch that depends on it.
    #[inline]
    pub fn fetch_head(&self, postings: Postings) -> u32 {
        let place = std::hint::select_unpredictable(postings.list().is_some(), postings.0 & !IS_LIST, 0);
        (place < self.0.bound() && matches!(self.0[place], List::Inline(..))).into()
    }

    /// Brings the end of a list into the processor's cache.
    #[inline]
    pub fn fetch(&self, postings: Postings) -> u32 {
        match postings.list().map(|list| &self.0[list]) {
            Some(List::Listed(ids)) => ids.last().copied().unwrap_or(0),
            _ => 0,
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

    /// It may be there already.
    #[inline]
    pub fn insert(&mut self, postings: &mut Postings, id: u32) {
        assert!(id < IS_LIST, "a database has more keys than the index can number");
        match postings.list().map(|list| &mut self.0[list]) {
            Some(List::Bitmap(bitmap, last)) => {
                // Pushing spares a sparse list its search, but looks through up to 8 KiB of a dense one for its end.
                let (bitmap, is_sparse) = (Arc::make_mut(bitmap), std::mem::replace(last, id) + 8 < id);
                _ = (is_sparse && bitmap.try_push(id).is_ok()) || bitmap.insert(id);
            }
            Some(List::Listed(ids)) if ids.len() < LISTED => {
                let place = if ids.last() < Some(&id) { Err(ids.len()) } else { ids.binary_search(&id) };
                let Err(at) = place else { return };
                if ids.len() == ids.capacity() {
                    ids.reserve_exact(roomy_capacity(ids.len() + 1, size_of::<u32>()) - ids.len());
                }
                ids.insert(at, id);
            }
            _ => self.reshape(postings, id, true),
        }
    }

    /// It may not be there.
    pub fn remove(&mut self, postings: &mut Postings, id: u32) {
        match postings.list().map(|list| &mut self.0[list]) {
            Some(List::Bitmap(bitmap, _)) => {
                // The gap keeps a set at the boundary from changing its form on every write.
                if Arc::make_mut(bitmap).remove(id) && bitmap.len() <= LISTED as u64 / 2 {
                    let ids: Vec<u32> = bitmap.iter().collect();
                    self.set(postings, &ids);
                }
            }
            Some(List::Listed(ids)) if ids.len() > INLINE + 1 => {
                _ = ids.binary_search(&id).map(|at| ids.remove(at));
                if ids.capacity() > 2 * ids.len() {
                    ids.shrink_to_fit();
                }
            }
            _ => self.reshape(postings, id, false),
        }
    }

    /// Adds or removes a key where the list may take another form.
    fn reshape(&mut self, postings: &mut Postings, id: u32, is_added: bool) {
        let Keys::Few(ids) = self.keys(postings) else { return };
        let mut ids = SmallVec::<[u32; 8]>::from_slice(ids);
        match ids.binary_search(&id) {
            Err(at) if is_added => ids.insert(at, id),
            Ok(at) if !is_added => _ = ids.remove(at),
            _ => return,
        }
        self.set(postings, &ids);
    }
}
