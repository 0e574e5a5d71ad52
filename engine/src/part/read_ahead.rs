//! Telling a scan from a lookup. A lookup should bring only its own page from the disk, and a scan a whole run's pages
//! in one request.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

/// Whoever reads this granule straight after the one before it is taken to be scanning.
pub(super) const SCANNING_GRANULE: u32 = 1;
/// To ask for bytes costs a system call even if they are in memory, where they are taken to stay for this long.
const KEPT_SECONDS: u32 = 30;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// How one run of one column has been read of late.
#[derive(Default)]
pub(super) struct ReadAhead {
    /// The granule after the last that was noted.
    expected: AtomicU32,
    /// The second until which its pages need not be asked for again.
    kept_until: AtomicU32,
}

impl ReadAhead {
    /// For the granules up to [`SCANNING_GRANULE`]. Calls `ask` if the rest of the run should be read ahead.
    pub(super) fn note_read(&self, granule: u32, ask: impl FnOnce()) {
        if self.expected.swap(granule + 1, Relaxed) == granule && granule == SCANNING_GRANULE {
            let now = START.elapsed().as_secs() as u32;
            if self.kept_until.load(Relaxed) <= now {
                self.kept_until.store(now + KEPT_SECONDS, Relaxed);
                ask();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_asks_once_and_a_lookup_never() {
        let (run, mut asked) = (ReadAhead::default(), Vec::new());
        for (step, granule) in [1, 1, 0, 0, 1, 0, 1].into_iter().enumerate() {
            run.note_read(granule, || asked.push(step));
        }
        assert_eq!(asked, [4]);
    }
}
