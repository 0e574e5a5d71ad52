//! The ways to read a snapshot: where every read begins.

use std::sync::Arc;

use grainlog_index::ColumnId;

use super::plan::Plan;
use super::{
    Explanation, GroupReader, Input, Measure, OpaqueCondition, ReadProgress, ReadRequest, Reader, estimate, explain,
};
use crate::Result;
use crate::platform::Step;
use crate::snapshot::Snapshot;

impl Snapshot {
    /// Cheap: the work happens as the reader is pulled. `Predicate::Opaque(i)` is `conditions[i]`.
    pub fn read(
        &self,
        request: ReadRequest,
        conditions: Vec<Arc<dyn OpaqueCondition>>,
        progress: Arc<ReadProgress>,
    ) -> Result<Reader> {
        let _step = progress.step();
        Reader::new(Plan::new(self, request, conditions, progress)?)
    }

    /// Groups the rows that match the request's predicate. Its columns, order and limit play no part.
    pub fn group(
        &self,
        request: ReadRequest,
        conditions: Vec<Arc<dyn OpaqueCondition>>,
        progress: Arc<ReadProgress>,
        keys: &[Input],
        measures: &[Measure],
    ) -> Result<GroupReader> {
        let _step = progress.step();
        GroupReader::new(Plan::new(self, request, conditions, progress)?, keys.to_vec(), measures.to_vec())
    }

    /// What the indexes would do for a read. It classifies the whole table, and decodes no column.
    pub fn explain(&self, request: ReadRequest, conditions: Vec<Arc<dyn OpaqueCondition>>) -> Result<Explanation> {
        let progress = Arc::<ReadProgress>::default();
        let _step = progress.step();
        explain::explain(Plan::new(self, request, conditions, progress)?)
    }

    /// About how many rows match the request's predicate, from the indexes and a small sample.
    pub fn estimate_rows(&self, request: ReadRequest, conditions: Vec<Arc<dyn OpaqueCondition>>) -> Result<u64> {
        let progress = Arc::<ReadProgress>::default();
        let _step = progress.step();
        estimate::matching_rows(&Plan::new(self, request, conditions, progress)?)
    }

    /// About how many rows a scan would read, from a few runs' indexes. Without `with_sure`, it leaves out the granules
    /// whose matches the indexes can count.
    pub fn estimate_work(
        &self,
        request: ReadRequest,
        conditions: Vec<Arc<dyn OpaqueCondition>>,
        progress: Arc<ReadProgress>,
        with_sure: bool,
    ) -> Result<u64> {
        let _step = progress.step();
        estimate::rows_to_read(
            Plan::new(self, request, conditions, Arc::new(ReadProgress::part_of(&progress)))?,
            with_sure,
        )
    }

    /// About how many distinct values, other than NULL, the column has.
    pub fn estimate_distinct(&self, column: ColumnId) -> Result<u64> {
        let _step = Step::begin();
        let segments: Vec<_> = self.segments().collect();
        let ty = self.schema().column_type(column)?;
        estimate::distinct_values(&segments, column, ty)
    }
}
