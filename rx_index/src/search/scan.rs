//! Loops over whole arrays. Each is compiled for the processor's vector instructions too, which are chosen at run time.

use rx_base::Result;
use rx_base::pages::Pages;

use super::Work;
use crate::simd::vectorised;
use crate::text::{Signature, Span};

/// Cells from the first up to the second, which is included.
pub type Bounds = (u64, u64);

#[inline(always)]
pub fn is_within(cell: u64, (low, high): Bounds) -> bool {
    cell.wrapping_sub(low) <= high - low
}

impl Work<'_> {
    /// A bit for each key, which says whether its cell is within any of the bounds.
    pub fn scan_column(self, cells: &Pages<u64>, bounds: &[Bounds]) -> Result<Vec<u64>> {
        self.meter.afford(cells.len() / 4)?;
        let mut words = Vec::with_capacity(cells.len() / 64 + 16);
        for page in cells.slices() {
            self.meter.tick(page.len() * bounds.len() / 64)?;
            vectorised(
                #[inline(always)]
                || {
                    let bits = |cells: &[u64], bounds: Bounds| {
                        cells
                            .iter()
                            .zip(0..)
                            .fold(0, |word, (&cell, at): (_, u64)| word | u64::from(is_within(cell, bounds)) << at)
                    };
                    let (whole, rest) = page.as_chunks::<64>();
                    for cells in whole {
                        words.push(bounds.iter().fold(0, |word, &bounds| word | bits(cells, bounds)));
                    }
                    words.extend(
                        (!rest.is_empty()).then(|| bounds.iter().fold(0, |word, &bounds| word | bits(rest, bounds))),
                    );
                },
            );
        }
        Ok(words)
    }

    /// Adds the terms in a span of the signed ones whose signatures pass.
    #[inline]
    pub fn scan_signatures(self, span: Span, passes: impl Fn(Signature) -> bool, found: &mut Vec<u32>) -> Result<()> {
        for entries in self.index.dictionary.signed.slices(span.0, span.1) {
            self.meter.tick(1 + entries.len() / 8)?;
            vectorised(
                #[inline(always)]
                || {
                    for entry in entries {
                        if passes(Signature(entry.start())) {
                            found.push(entry.id);
                        }
                    }
                },
            );
        }
        Ok(())
    }
}
