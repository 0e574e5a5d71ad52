//! Accounts for the places that the threshold rules out.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::place::{Parent, Place};
use crate::read::ReadProgress;
use crate::read::fates::{Fate, Fates};
use crate::read::plan::Plan;

pub(super) struct Pruned {
    progress: Arc<ReadProgress>,
    /// For each source, if the read records them.
    fates: Vec<Arc<Fates>>,
}

impl Pruned {
    pub(super) fn new(plan: &Plan) -> Self {
        let fates = plan.sources.iter().filter_map(|source| source.fates.clone()).collect();
        Self { progress: plan.progress.clone(), fates }
    }

    pub(super) fn add<'a>(&self, parent: &Parent, places: impl IntoIterator<Item = &'a Place>) {
        let mut granules = 0;
        for place in places {
            granules += place.granules;
            if !self.fates.is_empty() {
                self.record(parent, place.number);
            }
        }
        self.progress.granules_pruned_by_threshold.fetch_add(granules, Relaxed);
    }

    fn record(&self, parent: &Parent, child: u32) {
        match *parent {
            Parent::Table => self.fates[child as usize].prune(None),
            Parent::Segment { source } => self.fates[source as usize].prune(Some(child)),
            Parent::Run { source, run, .. } => {
                self.fates[source as usize].set(run, child as usize, Fate::PrunedByThreshold);
            }
        }
    }
}
