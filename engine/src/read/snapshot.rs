//! The ways to read a snapshot: where every read begins.

use std::sync::Arc;

use grainlog_index::ColumnId;

use super::plan::Plan;
use super::{
    Explanation, GroupReader, Input, Measure, OpaqueCondition, ReadProgress, ReadRequest, Reader, estimate, explain,
};
use crate::Result;
use crate::snapshot::Snapshot;

impl Snapshot {
    /// Cheap: the work happens as the reader is pulled. `Predicate::Opaque(i)` is `conditions[i]`.
    pub fn read(
        &self,
        request: ReadRequest,
        conditions: Vec<Arc<dyn OpaqueCondition>>,
        progress: Arc<ReadProgress>,
    ) -> Result<Reader> {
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
        GroupReader::new(Plan::new(self, request, conditions, progress)?, keys.to_vec(), measures.to_vec())
    }

    /// What the indexes would do for a read. It classifies the whole table, and decodes no column.
    pub fn explain(&self, request: ReadRequest, conditions: Vec<Arc<dyn OpaqueCondition>>) -> Result<Explanation> {
        explain::explain(Plan::new(self, request, conditions, Arc::default())?)
    }

    /// About how many rows match the request's predicate, from the indexes and a small sample.
    pub fn estimate_rows(&self, request: ReadRequest, conditions: Vec<Arc<dyn OpaqueCondition>>) -> Result<u64> {
        estimate::matching_rows(&Plan::new(self, request, conditions, Arc::default())?)
    }

    /// About how many distinct values, other than NULL, the column has.
    pub fn estimate_distinct(&self, column: ColumnId) -> Result<u64> {
        let segments: Vec<_> = self.segments().collect();
        let ty = self.schema().column_type(column)?;
        estimate::distinct_values(&segments, column, ty)
    }
}
