//! What became of each granule in a read, kept only for a caller that wants to draw it.

use parking_lot::Mutex;

/// What became of one granule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It provably holds no matching row.
    Disqualified,
    /// It provably holds only matching rows, and was not read.
    Qualified,
    /// It may hold some or was never classified, and was not read.
    Ambivalent,
    /// It was left unread because of the k-th min or the shared threshold.
    PrunedByThreshold,
    /// Some of its column data was decoded.
    Read,
}

/// The granules of one segment, for one read.
#[derive(Debug)]
pub(super) struct Fates {
    /// Where each run starts in `by_granule`.
    run_starts: Vec<usize>,
    by_granule: Mutex<Vec<Fate>>,
}

impl Fates {
    pub(super) fn new(granules_by_run: impl Iterator<Item = usize>, untouched: Fate) -> Self {
        let (mut run_starts, mut by_granule) = (Vec::new(), Vec::new());
        for granules in granules_by_run {
            run_starts.push(by_granule.len());
            by_granule.resize(by_granule.len() + granules, untouched);
        }
        Self { run_starts, by_granule: Mutex::new(by_granule) }
    }

    pub(super) fn disqualify_run(&self, run: u32, granules: usize) {
        self.by_granule.lock()[self.run_starts[run as usize]..][..granules].fill(Fate::Disqualified);
    }

    pub(super) fn disqualify_all(&self) {
        self.by_granule.lock().fill(Fate::Disqualified);
    }

    /// A top-K read leaves a granule that may match unread only if its threshold lets it, so that fate stays.
    pub(super) fn set(&self, run: u32, granule: usize, fate: Fate) {
        let known = &mut self.by_granule.lock()[self.run_starts[run as usize] + granule];
        if (*known, fate) != (Fate::PrunedByThreshold, Fate::Qualified) {
            *known = fate;
        }
    }

    pub(super) fn to_vec(&self) -> Vec<Fate> {
        self.by_granule.lock().clone()
    }
}
