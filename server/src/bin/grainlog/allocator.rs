//! The process's allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_int, c_long};

use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

/// From this size on, the C library maps each block by itself. It then grows with no copy, and goes back to the system
/// when it is freed. mimalloc would copy it at each doubling and keep all the copies for a while.
const HUGE_BYTES: usize = 32 << 20;

/// Huge blocks come from the system's allocator, and all others from mimalloc.
struct BySize;

macro_rules! by_size {
    ($layout:ident, $($call:tt)*) => {
        if $layout.size() < HUGE_BYTES { MiMalloc.$($call)* } else { System.$($call)* }
    };
}

// SAFETY: a block's size alone decides its allocator, callers give the size that the block has, and `realloc` moves a
// block whose new size belongs to the other. So each allocator only meets its own blocks, under the caller's promises.
unsafe impl GlobalAlloc for BySize {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        unsafe { by_size!(layout, alloc(layout)) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        unsafe { by_size!(layout, alloc_zeroed(layout)) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe { by_size!(layout, dealloc(block, layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: see above. The caller vouches for the new layout, and the copy is within both blocks.
        unsafe {
            if (layout.size() < HUGE_BYTES) == (size < HUGE_BYTES) {
                return by_size!(layout, realloc(block, layout, size));
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

/// `mi_option_purge_delay` in `mimalloc.h`, which the crate does not name.
const PURGE_DELAY: c_int = 15;
const PURGE_DELAY_MS: c_long = 5000;

// SAFETY: these are the declarations in `mimalloc.h`. None takes a pointer, and those for options check their index.
unsafe extern "C" {
    safe fn mi_option_set(option: c_int, value: c_long);
    safe fn mi_collect(force: bool);
    #[cfg(test)]
    safe fn mi_option_get(option: c_int) -> c_long;
}

/// Ingest frees a memtable and fills another several times a second. If that memory went back to the system as soon
/// as by default, the kernel would spend a tenth of the load's time clearing it again.
pub(crate) fn keep_freed_memory_longer() {
    mi_option_set(PURGE_DELAY, PURGE_DELAY_MS);
}

/// Gives freed memory back to the system now. In that delay, queries that spill could free several times their limit.
pub(crate) fn trim() {
    mi_collect(true);
}

/// Each connection has a thread, and each thread a stack and a heap of its own. On huge pages these take over 1 MiB
/// for a connection that does nothing, and neither loads nor queries are faster for it.
pub(crate) fn refuse_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_thp_disable(true);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_from_one_allocator_to_the_other() {
        let mut bytes = b"first".to_vec();
        for size in [HUGE_BYTES - 1, HUGE_BYTES, 3 * HUGE_BYTES] {
            bytes.reserve_exact(size - bytes.len());
        }
        bytes.shrink_to_fit();
        assert_eq!(bytes, b"first");
    }

    #[test]
    fn the_option_is_the_one_whose_default_is_a_second() {
        assert_eq!(mi_option_get(PURGE_DELAY), 1000);
    }
}
