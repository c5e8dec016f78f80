//! The ids of short words that writes have used of late. The dictionary takes three steps through memory, and this one.

use smallvec::SmallVec;

/// The words that fit beside an id.
const LONGEST: usize = 12;
const MOST_SLOTS: usize = 1 << 16;
/// The bits of a slot that hold the word.
const WORD: u128 = u128::MAX >> 32;

/// Its length is a power of two, or 0.
#[derive(Default)]
pub struct Recent(Vec<u128>);

/// A snapshot has no use for it.
impl Clone for Recent {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// A short word as a number. No word has a zero byte.
#[derive(Clone, Copy)]
pub struct Short(u128);

impl Short {
    /// Overlapping reads spare it a loop.
    #[inline]
    pub fn of(word: &[u8]) -> Option<Self> {
        let length = word.len();
        let four =
            |at: usize| u128::from(u32::from_le_bytes(word[at..at + 4].try_into().unwrap_or_default())) << (8 * at);
        let one = |at: usize| u128::from(word[at]) << (8 * at);
        match length {
            1..4 => Some(Self(one(0) | one(length / 2) | one(length - 1))),
            4..=LONGEST => Some(Self(four(0) | four((length - 4) / 2) | four(length - 4))),
            _ => None,
        }
    }

    pub fn bytes(self) -> SmallVec<[u8; 16]> {
        SmallVec::from_buf_and_len(self.0.to_le_bytes(), 16 - self.0.leading_zeros() as usize / 8)
    }
}

impl Recent {
    #[inline]
    fn place(&self, word: u128) -> usize {
        let hash = (word as u64 ^ ((word >> 64) as u64).rotate_left(29)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (hash >> 48) as usize & self.0.len().wrapping_sub(1)
    }

    #[inline]
    pub fn find(&self, Short(word): Short) -> Option<u32> {
        self.0.get(self.place(word)).filter(|&&slot| slot & WORD == word).map(|slot| (slot >> 96) as u32)
    }

    /// Brings the word's slot into the processor's cache.
    #[inline]
    pub fn fetch(&self, Short(word): Short) -> u32 {
        self.0.get(self.place(word)).map_or(0, |&slot| slot as u32)
    }

    /// It stays small beside a dictionary of so many `terms`.
    pub fn note(&mut self, word: &[u8], id: u32, terms: usize) {
        let slots = (terms / 4).next_power_of_two().min(MOST_SLOTS);
        if !(slots..4 * slots).contains(&self.0.len()) {
            self.0 = vec![0; slots];
        }
        let Some(Short(word)) = Short::of(word) else { return };
        let place = self.place(word);
        self.0[place] = word | u128::from(id) << 96;
    }

    pub fn forget(&mut self, word: &[u8]) {
        let place = Short::of(word).map_or(usize::MAX, |Short(word)| self.place(word));
        self.0.get_mut(place).into_iter().for_each(|slot| *slot = 0);
    }
}
