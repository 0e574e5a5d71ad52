//! Telling a scan from a lookup. A lookup should bring only its own page from the disk, and a scan a whole run's pages
//! in one request. And telling whether a file is on the disk, so that several lookups should ask for their pages at once.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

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

/// Reading a block that is in memory never takes this long, and reading one from a disk always does.
const DISK_WAIT: Duration = Duration::from_micros(40);
/// Once so many blocks in a row have come without a wait, the rest are taken to be in memory too.
const QUICK_BLOCKS: u32 = 64;

/// Whether a file's blocks have lately had to come from the disk. Asking ahead for one that has not wastes a system call.
#[derive(Default)]
pub(super) struct DiskWaits {
    /// How many more quick blocks it would take. Threads may overwrite each other's counts, which does no harm.
    doubt: AtomicU32,
}

impl DiskWaits {
    pub(super) fn is_cold(&self) -> bool {
        self.doubt.load(Relaxed) > 0
    }

    /// For the first read of a block.
    pub(super) fn time<T>(&self, read: impl FnOnce() -> T) -> T {
        let (start, outcome) = (Instant::now(), read());
        let doubt = if start.elapsed() > DISK_WAIT { QUICK_BLOCKS } else { self.doubt.load(Relaxed).saturating_sub(1) };
        self.doubt.store(doubt, Relaxed);
        outcome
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
