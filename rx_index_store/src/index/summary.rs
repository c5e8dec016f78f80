//! What ranking needs to know of most keys, in eight bytes, so that the keys of a posting list lie in few cache lines.

use rx_model::document::Kind;
use smallvec::SmallVec;

const KINDS: [Kind; 3] = [Kind::String, Kind::Hash, Kind::List];
const MARKS: u32 = 128;

#[derive(Clone, Copy, Default)]
pub struct Summary {
    /// The number of words, which fits in 30 bits, and then the kind.
    length: u32,
    /// Three times ten bits for the most repeated terms, each a level and the low bits of the id. Then two bits
    /// for the level of the fourth, of which the highest stands for that of the third.
    levels: u32,
}

impl Summary {
    /// A term at level `n` occurs at most `n + 1` times. The last level has no limit.
    pub const LEVELS: usize = 8;

    pub fn new(kind: Kind, terms: &[u32]) -> Self {
        let (mut counts, mut repeated) = ([0u8; 4 * MARKS as usize], SmallVec::<[u32; 16]>::new());
        for place in terms.iter().map(|term| term % (4 * MARKS)) {
            let count = &mut counts[place as usize];
            *count = (*count + 1).min(Self::LEVELS as u8);
            repeated.extend((*count == 2).then_some(place));
        }
        repeated.iter_mut().for_each(|place| *place = u32::from(counts[*place as usize] - 1) * MARKS + *place % MARKS);
        repeated.sort_unstable_by(|a, b| b.cmp(a));
        let kind = KINDS.iter().position(|known| *known == kind).unwrap_or(0) as u32;
        let fourth = repeated.get(3).map_or(0, |fourth| (fourth / MARKS).min(3));
        let levels = (0..3).fold(fourth, |levels, at| levels << 10 | repeated.get(at).unwrap_or(&0));
        Self { length: terms.len() as u32 | kind << 30, levels }
    }

    #[inline]
    pub fn length(self) -> u32 {
        self.length % (1 << 30)
    }

    pub fn kind(self) -> Kind {
        KINDS[(self.length >> 30) as usize]
    }

    #[inline]
    pub fn level_of(self, term: u32) -> usize {
        // Adding to the bits in which each mark differs from the term's carries out of those that differ at all.
        const EACH: u32 = 1 | 1 << 10 | 1 << 20;
        let differs = ((self.levels ^ (term % MARKS * EACH)) & ((MARKS - 1) * EACH)) + (MARKS - 1) * EACH;
        if differs & (MARKS * EACH) == MARKS * EACH && self.levels >> 30 < 3 {
            return (self.levels >> 30) as usize;
        }
        let level = |shift: u32| (self.levels >> shift) / MARKS % 8;
        let own = |shift: u32| if (self.levels >> shift) % MARKS == term % MARKS { level(shift) } else { 0 };
        let others = if self.levels >> 30 == 3 { level(0) } else { self.levels >> 30 };
        others.max(own(0)).max(own(10)).max(own(20)) as usize
    }
}
