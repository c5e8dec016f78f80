//! The set bits of a word.

/// Their places, the lowest first. It knows its length, so a vector that takes them tests for room once.
#[inline]
pub fn ones(mut word: u64) -> impl ExactSizeIterator<Item = u32> {
    (0..word.count_ones()).map(move |_| {
        let lowest = word.trailing_zeros();
        word &= word - 1;
        lowest
    })
}
