//! Each granule's verdict in a read, and what became of it. They are kept only for a caller that wants to draw them.
//!
//! Each is noted where [`ReadCounts`](super::ReadCounts) counts it, so that the two agree.

use std::ops::Range;

use grainlog_index::Verdict;
use parking_lot::Mutex;

/// What a read did with one granule, whatever its verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The indexes said enough of it, or the read ended first.
    Unread,
    /// It was left unread because of the k-th min or the shared threshold.
    PrunedByThreshold,
    /// Some of its column data was decoded.
    Read,
    /// It is in another node's share of the read, and only that node knows more.
    OnAnotherNode,
}

/// One granule in one read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GranuleRecord {
    /// Ambivalent too if the read never needed to classify it.
    pub verdict: Verdict,
    /// What the read then did.
    pub fate: Fate,
}

const UNTOUCHED: GranuleRecord = GranuleRecord { verdict: Verdict::Ambivalent, fate: Fate::Unread };
const DISQUALIFIED: GranuleRecord = GranuleRecord { verdict: Verdict::Disqualified, fate: Fate::Unread };

/// The granules of one segment, for one read.
#[derive(Debug)]
pub(super) struct Fates {
    /// Where each run is in `by_granule`.
    runs: Vec<Range<usize>>,
    by_granule: Mutex<Vec<GranuleRecord>>,
}

impl Fates {
    /// Takes how many granules each run has, and whether it is in this node's share.
    pub(super) fn new(sizes: impl Iterator<Item = (usize, bool)>) -> Self {
        let (mut runs, mut by_granule) = (Vec::new(), Vec::new());
        for (granules, is_ours) in sizes {
            let (start, fate) = (by_granule.len(), if is_ours { Fate::Unread } else { Fate::OnAnotherNode });
            runs.push(start..start + granules);
            by_granule.resize(start + granules, GranuleRecord { fate, ..UNTOUCHED });
        }
        Self { runs, by_granule: Mutex::new(by_granule) }
    }

    /// Of one run, or of the whole segment.
    fn change(&self, run: Option<u32>, change: impl FnOnce(&mut [GranuleRecord])) {
        let mut all = self.by_granule.lock();
        let span = run.map_or(0..all.len(), |run| self.runs[run as usize].clone());
        change(&mut all[span]);
    }

    /// One run, or the whole segment.
    pub(super) fn disqualify(&self, run: Option<u32>) {
        self.change(run, |records| records.fill(DISQUALIFIED));
    }

    /// One run, or this node's share of the whole segment.
    pub(super) fn prune(&self, run: Option<u32>) {
        self.change(run, |records| {
            let ours = records.iter_mut().filter(|record| record.fate != Fate::OnAnotherNode);
            ours.for_each(|record| record.fate = Fate::PrunedByThreshold);
        });
    }

    pub(super) fn classify(&self, run: u32, verdict_of: impl Fn(usize) -> Verdict) {
        self.change(Some(run), |records| {
            records.iter_mut().enumerate().for_each(|(granule, record)| record.verdict = verdict_of(granule));
        });
    }

    pub(super) fn set(&self, run: u32, granule: usize, fate: Fate) {
        self.change(Some(run), |records| records[granule].fate = fate);
    }

    pub(super) fn to_vec(&self) -> Vec<GranuleRecord> {
        self.by_granule.lock().clone()
    }
}
