//! Allocates through the server, so that Mercator's memory shows in `used_memory` and counts towards `maxmemory`.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw;

/// What every allocator that a server may be built with guarantees.
const NATURAL_ALIGNMENT: usize = 8;

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

/// The bytes that this module has asked for and not freed.
pub fn allocated_bytes() -> u64 {
    ALLOCATED.load(Relaxed) as u64
}

thread_local!(static BY_THREAD: Cell<usize> = const { Cell::new(0) });

/// The bytes that this thread has asked for, less those that it has freed. It wraps, so only a difference means anything.
pub fn allocated_by_thread() -> u64 {
    BY_THREAD.get() as u64
}

/// `bytes` wraps for what is freed.
#[inline]
fn count(bytes: usize) {
    ALLOCATED.fetch_add(bytes, Relaxed);
    BY_THREAD.set(BY_THREAD.get().wrapping_add(bytes));
}

/// A query makes some dozens of small blocks and frees them again. The server accounts for each, which takes longer
/// than the allocation, so each thread keeps a few of every size up to this. They count as in use.
const SMALL: usize = 4096;
/// Above this size there are fewer sizes, as there are in the server's own allocator, and fewer blocks of each are kept.
const TINY: usize = 512;
const STEP: usize = 128;

/// Free blocks of one size. Each begins with the address of the next.
struct Shelf {
    first: Cell<*mut u8>,
    count: Cell<u32>,
}

thread_local!(static SHELVES: [Shelf; shelf_of(SMALL) + 1] = const {
    [const { Shelf { first: Cell::new(std::ptr::null_mut()), count: Cell::new(0) } }; _]
});

#[inline]
fn is_small(layout: Layout) -> bool {
    layout.size() <= SMALL && layout.align() <= NATURAL_ALIGNMENT
}

#[inline]
fn rounded(size: usize) -> usize {
    if (TINY..=SMALL).contains(&size) { size.next_multiple_of(STEP) } else { size.next_multiple_of(NATURAL_ALIGNMENT) }
}

/// For a rounded size.
#[inline]
const fn shelf_of(size: usize) -> usize {
    if size <= TINY { size / NATURAL_ALIGNMENT } else { TINY / NATURAL_ALIGNMENT + (size - TINY) / STEP }
}

pub struct Allocator;

// SAFETY: the server's allocator is thread-safe, and its functions are set before the module runs any other code.
// Every block has its rounded size, so one on a shelf has room for an address and fits any layout of that shelf.
// A block with a wider alignment is cut from a larger one, whose address is kept just before it.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = rounded(layout.size());
        let take = |shelves: &[Shelf; _]| {
            let Shelf { first, count } = &shelves[shelf_of(size)];
            count.set(count.get().checked_sub(1)?);
            Some(first.replace(unsafe { first.get().cast::<*mut u8>().read() }))
        };
        if is_small(layout)
            && let Some(block) = SHELVES.with(take)
        {
            return block;
        }
        count(size);
        unsafe {
            let Some(allocate) = raw::RedisModule_Alloc else { return std::ptr::null_mut() };
            if layout.align() <= NATURAL_ALIGNMENT {
                return allocate(size).cast();
            }
            let block: *mut u8 = allocate(size + layout.align()).cast();
            let aligned = block.add(layout.align() - block.addr() % layout.align());
            aligned.cast::<*mut u8>().sub(1).write(block);
            aligned
        }
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        let size = rounded(layout.size());
        let keep = |shelves: &[Shelf; _]| {
            let Shelf { first, count } = &shelves[shelf_of(size)];
            (count.get() < (2048 / size as u32).clamp(2, 48)).then(|| {
                count.set(count.get() + 1);
                unsafe { pointer.cast::<*mut u8>().write(first.replace(pointer)) }
            })
        };
        if is_small(layout) && SHELVES.with(keep).is_some() {
            return;
        }
        count(size.wrapping_neg());
        unsafe {
            let is_cut = layout.align() > NATURAL_ALIGNMENT;
            let block = if is_cut { pointer.cast::<*mut u8>().sub(1).read() } else { pointer };
            if let Some(free) = raw::RedisModule_Free {
                free(block.cast());
            }
        }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if rounded(size) == rounded(layout.size()) {
            return pointer;
        }
        unsafe {
            if let Some(reallocate) = raw::RedisModule_Realloc
                && layout.align() <= NATURAL_ALIGNMENT
                && size > SMALL
            {
                count(rounded(size).wrapping_sub(rounded(layout.size())));
                return reallocate(pointer.cast(), rounded(size)).cast();
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            moved.copy_from_nonoverlapping(pointer, layout.size().min(size));
            self.dealloc(pointer, layout);
            moved
        }
    }
}
