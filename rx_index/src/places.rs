//! The keys of one [place](rx_model::place), in the order of a curve that keeps neighbours on the globe together.
//!
//! The curve is the Z-order: a spot's code has the bits of its two coordinates in turn. So each square of a quadtree is
//! one run of codes, and a few such squares cover any box.

use roaring::RoaringBitmap;
use rx_base::pages::Pages;
use rx_model::place::{Bounds, Point, Spot};

use crate::sorted::{Entry, Sorted, Span};

/// A box is covered with squares of which at most so many lie side by side.
const SQUARES_ACROSS: u32 = 4;

/// Moves each bit to twice its place.
fn spread(half: u32) -> u64 {
    (0..5)
        .rev()
        .fold(half.into(), |bits: u64, step| (bits | bits << (1 << step)) & (u64::MAX / ((1 << (1 << step)) + 1)))
}

#[inline]
fn gathered(bits: u64) -> u32 {
    let bits = (0..5).fold(bits, |bits, step| {
        let kept = bits & (u64::MAX / ((1 << (1 << step)) + 1));
        kept | kept >> (1 << step)
    });
    bits as u32
}

/// As the start of an [`Entry`], which keeps the upper seven bytes. It is never 0.
fn code(Spot { x, y }: Spot) -> u64 {
    1 << 63 | (spread(x) << 1 | spread(y)) << 8
}

#[inline]
fn spot(code: u64) -> Spot {
    Spot { x: gathered(code << 1 >> 10), y: gathered(code << 1 >> 9) }
}

#[derive(Clone, Default)]
pub struct Atlas {
    /// For each key with one point its code, and otherwise 0.
    codes: Pages<u64>,
    order: Sorted,
    /// The keys that are in the order.
    pub single: RoaringBitmap,
    /// Those with more points, which must be read.
    pub several: RoaringBitmap,
}

impl Atlas {
    pub fn bytes(keys: u32) -> usize {
        24 * keys as usize
    }

    #[inline]
    pub fn spot_of(&self, key: u32) -> Option<Spot> {
        ((key as usize) < self.codes.len()).then(|| self.codes[key as usize]).filter(|code| *code != 0).map(spot)
    }

    pub fn has(&self, key: u32, points: &[Point]) -> bool {
        let only = if let [only] = points { Some(only.spot()) } else { None };
        self.spot_of(key) == only && self.several.contains(key) == (points.len() > 1)
    }

    pub fn set(&mut self, key: u32, points: &[Point]) {
        if self.has(key, points) {
            return;
        }
        self.codes.resize(self.codes.len().max(key as usize + 1));
        let new = if let [only] = points { code(only.spot()) } else { 0 };
        let old = std::mem::replace(&mut self.codes[key as usize], new);
        if old != 0 {
            self.order.remove(Entry::new(0, old, key), |other| other.cmp(&key));
        }
        if new != 0 {
            self.order.insert(Entry::new(0, new, key), |other| other.cmp(&key));
        }
        for (keys, belongs) in [(&mut self.single, new != 0), (&mut self.several, points.len() > 1)] {
            _ = if belongs { keys.insert(key) } else { keys.remove(key) };
        }
    }

    /// Runs of the order that hold every key within the box.
    pub fn cover(&self, [low, high]: Bounds) -> Vec<Span> {
        let extent = high.x.saturating_sub(low.x).max(high.y.saturating_sub(low.y));
        let shift = (extent / (SQUARES_ACROSS - 1) + 1).next_power_of_two().ilog2().min(27);
        let row = |y: u32| (low.x >> shift..=high.x >> shift).map(move |x| code(Spot { x: x << shift, y: y << shift }));
        let mut squares: Vec<u64> = (low.y >> shift..=high.y >> shift).flat_map(row).collect();
        squares.sort_unstable();
        let (size, seek) = (1 << (2 * shift + 8), |code| self.order.seek(0, code, |_| false));
        squares.chunk_by(|a, b| a + size == *b).map(|run| (seek(run[0]), seek(run[run.len() - 1] + size))).collect()
    }

    pub fn count(&self, span: Span) -> usize {
        self.order.count(span)
    }

    /// The keys of a run with their spots, some at a time.
    pub fn runs(&self, (from, to): Span) -> impl Iterator<Item = impl ExactSizeIterator<Item = (u32, Spot)>> {
        self.order.slices(from, to).map(|entries| entries.iter().map(|entry| (entry.id, spot(entry.start()))))
    }

    /// Up to `count` spots on each side of a point in the order. They are near it, though not the nearest.
    pub fn beside(&self, point: Point, count: usize) -> impl Iterator<Item = Spot> {
        let ((first, end), here) = (self.order.groups(0, 0), self.order.seek(0, code(point.spot()), |_| false));
        let sides = [((first, here), true), ((here, end), false)];
        let keys = sides.into_iter().flat_map(move |(span, falls)| self.order.ids_towards(span, falls).take(count));
        keys.filter_map(|key| self.spot_of(key))
    }
}
