//! Allocates through the server, so that Mercator's memory shows in `used_memory` and counts towards `maxmemory`.

use std::alloc::{GlobalAlloc, Layout};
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

pub struct Allocator;

// SAFETY: the server's allocator is thread-safe, and its functions are set before the module runs any other code.
// A block with a wider alignment is cut from a larger one, whose address is kept just before it.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.fetch_add(layout.size(), Relaxed);
        unsafe {
            let Some(allocate) = raw::RedisModule_Alloc else { return std::ptr::null_mut() };
            if layout.align() <= NATURAL_ALIGNMENT {
                return allocate(layout.size()).cast();
            }
            let block: *mut u8 = allocate(layout.size() + layout.align()).cast();
            let aligned = block.add(layout.align() - block.addr() % layout.align());
            aligned.cast::<*mut u8>().sub(1).write(block);
            aligned
        }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATED.fetch_sub(layout.size(), Relaxed);
        unsafe {
            let is_cut = layout.align() > NATURAL_ALIGNMENT;
            let block = if is_cut { pointer.cast::<*mut u8>().sub(1).read() } else { pointer };
            if let Some(free) = raw::RedisModule_Free {
                free(block.cast());
            }
        }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if let Some(reallocate) = raw::RedisModule_Realloc
                && layout.align() <= NATURAL_ALIGNMENT
            {
                ALLOCATED.fetch_add(size.wrapping_sub(layout.size()), Relaxed);
                return reallocate(pointer.cast(), size).cast();
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            moved.copy_from_nonoverlapping(pointer, layout.size().min(size));
            self.dealloc(pointer, layout);
            moved
        }
    }
}
