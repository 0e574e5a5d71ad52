//! Where a top-K search can go.

use std::sync::Arc;

use grainlog_index::Classification;

/// A segment, a run or a granule: a place in the tree of summaries that the search may visit.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// No row here has a better coarse rank.
    pub(super) coarse: u64,
    /// Among its parent's children.
    pub(super) number: u32,
    pub(super) granules: u64,
}

/// What some places are the children of.
#[derive(Clone)]
pub(super) enum Parent {
    Table,
    Segment { source: u32 },
    Run { source: u32, run: u32, classification: Arc<Classification> },
}
