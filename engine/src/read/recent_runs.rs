//! The rows that pass a condition which is tested for a whole run at once, kept while a read is within that run.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::source::Source;
use crate::Result;

/// A top-K goes back and forth among the runs that it has reached. Each that is kept takes a bit for each row.
const KEPT_RUNS: usize = 256;

/// The address of a source, one of its runs, and a node of the condition.
type Question = (usize, u32, usize);
type Answer = Arc<OnceLock<Result<BooleanBuffer>>>;

/// The one that was last asked about comes first.
#[derive(Default)]
pub(super) struct RecentRuns(Mutex<VecDeque<(Question, Answer)>>);

impl RecentRuns {
    pub(super) fn get_or_find(
        &self,
        (source, run, node): (&Source, u32, usize),
        find: impl FnOnce() -> Result<BooleanBuffer>,
    ) -> Result<BooleanBuffer> {
        let (question, mut recent) = ((std::ptr::from_ref(source).addr(), run, node), self.0.lock());
        let known = recent.iter().position(|(asked, _)| *asked == question).and_then(|at| recent.remove(at));
        let answer = known.map(|(_, answer)| answer).unwrap_or_default();
        recent.push_front((question, answer.clone()));
        recent.truncate(KEPT_RUNS);
        drop(recent);
        answer.get_or_init(find).clone()
    }
}
