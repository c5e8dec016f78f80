//! A set of cells.

use std::ops::Range;

use super::tuple::{END, NULL, PAST, past};

/// Sorted ranges, none empty and no two touching.
#[derive(Clone, Debug, Default)]
pub struct Intervals(Vec<Range<Vec<u8>>>);

/// Sorts between NULL and every value.
pub const LOWEST_VALUE: [u8; 2] = [NULL, PAST];

impl Intervals {
    pub fn all() -> Self {
        Self::new([vec![NULL]..vec![END]])
    }

    pub fn values() -> Self {
        Self::new([LOWEST_VALUE.into()..vec![END]])
    }

    pub fn point(cell: Vec<u8>) -> Range<Vec<u8>> {
        let end = past(&cell);
        cell..end
    }

    /// The union of any ranges.
    pub fn new(ranges: impl IntoIterator<Item = Range<Vec<u8>>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_unstable_by(|a, b| a.start.cmp(&b.start));
        ranges.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches && later.end > earlier.end {
                earlier.end = std::mem::take(&mut later.end);
            }
            touches
        });
        Self(ranges)
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|range| 64 + range.start.len() + range.end.len()).sum()
    }

    pub fn contains(&self, cell: &[u8]) -> bool {
        self.0.get(self.0.partition_point(|range| range.end[..] <= *cell)).is_some_and(|range| range.start[..] <= *cell)
    }

    pub fn complement(self) -> Self {
        let mut start = vec![NULL];
        let gaps = self
            .into_iter()
            .chain([vec![END]..vec![END]])
            .map(|range| std::mem::replace(&mut start, range.end)..range.start);
        Self(gaps.filter(|gap| !gap.is_empty()).collect())
    }

    pub fn intersection(sets: impl IntoIterator<Item = Self>) -> Self {
        Self::new(sets.into_iter().flat_map(Self::complement)).complement()
    }
}

impl IntoIterator for Intervals {
    type Item = Range<Vec<u8>>;
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
