//! The process's allocator.

use std::ffi::{c_int, c_long};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    fn the_option_is_the_one_whose_default_is_a_second() {
        assert_eq!(mi_option_get(PURGE_DELAY), 1000);
    }
}
