//! Asks the processor for memory that is about to be read, so that several pieces come side by side.

const LINE_BYTES: usize = 64;
/// The processor goes on by itself through anything longer.
const MOST_LINES: usize = 16;

#[inline(always)]
pub fn prefetch<T>(items: &[T]) {
    let step = (LINE_BYTES / size_of::<T>()).max(1);
    for at in (0..items.len().min(MOST_LINES * step)).step_by(step) {
        prefetch_index::prefetch_index(items, at);
    }
    prefetch_index::prefetch_index(items, items.len().saturating_sub(1));
}
