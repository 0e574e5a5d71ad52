//! A table as it was at one moment.

use std::path::PathBuf;
use std::sync::Arc;

use grainlog_index::ColumnId;
use grainlog_types::Block;

use super::plan::Plan;
use super::{
    Explanation, Input, Measure, OpaqueCondition, ReadProgress, ReadRequest, Reader, estimate, explain, group,
};
use crate::column::Column;
use crate::part::Part;
use crate::platform::any_mapping_has_failed;
use crate::segment::{GranuleId, Segment};
use crate::table::{Version, is_mixed};
use crate::{Error, Result, TableSchema};

/// The committed rows of a table at one moment. Cheap to take and to clone, and unmoved by later writes and merges.
#[derive(Clone)]
pub struct Snapshot(Arc<Version>);

pub struct PartInfo {
    pub name: String,
    pub path: PathBuf,
    /// One row of the `partition_by` columns. `None` for a part that mixes partitions far from the present.
    pub partition: Option<Block>,
    pub rows: u64,
    pub granules: u64,
    pub bytes_on_disk: u64,
    pub uncompressed_bytes: u64,
    /// 0 for a flush, and one more for each merge.
    pub level: u32,
}

impl Snapshot {
    pub(crate) fn new(version: Arc<Version>) -> Self {
        Self(version)
    }

    pub fn schema(&self) -> &Arc<TableSchema> {
        &self.0.schema
    }

    /// Rows in parts and in memory.
    pub fn rows(&self) -> u64 {
        self.segments().map(|segment| u64::from(segment.rows())).sum()
    }

    pub fn parts(&self) -> Result<Vec<PartInfo>> {
        self.0.parts.iter().map(|part| self.describe(part)).collect()
    }

    /// How many parts a query or a merge has met damage in.
    pub fn damaged_parts(&self) -> usize {
        self.0.parts.iter().filter(|part| part.is_damaged()).count()
    }

    /// Cheap: the work happens as the reader is pulled. `Predicate::Opaque(i)` is `conditions[i]`.
    pub fn read(
        &self,
        request: ReadRequest,
        conditions: Vec<Arc<dyn OpaqueCondition>>,
        progress: Arc<ReadProgress>,
    ) -> Result<Reader> {
        Reader::new(Plan::new(self, request, conditions, progress)?, self.clone())
    }

    /// Groups the rows that match the request's predicate, and gives the keys and then the measures of each group, in
    /// no order. With no keys there is one group, even of no rows. The request's columns, order and limit play no part.
    pub fn group(
        &self,
        request: ReadRequest,
        conditions: Vec<Arc<dyn OpaqueCondition>>,
        progress: Arc<ReadProgress>,
        keys: &[Input],
        measures: &[Measure],
    ) -> Result<Block> {
        self.vouch_for(group::group(Plan::new(self, request, conditions, progress)?, keys, measures))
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
        let is_integer = self.schema().column_type(column)?.is_integer();
        estimate::distinct_values(&segments.iter().map(|segment| &**segment).collect::<Vec<_>>(), column, is_integer)
    }

    /// Passes on what a read has given, unless a part turned to zeros under it.
    pub(super) fn vouch_for<T>(&self, read: Result<T>) -> Result<T> {
        if any_mapping_has_failed() {
            self.0.parts.iter().try_for_each(|part| part.check_whole())?;
        }
        read
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = Arc<dyn Segment>> {
        let parts = self.0.parts.iter().map(|part| part.clone() as Arc<dyn Segment>);
        parts.chain(self.0.chunks.iter().map(|chunk| chunk.clone() as Arc<dyn Segment>))
    }

    fn describe(&self, part: &Part) -> Result<PartInfo> {
        let first_value = |&id| {
            let (ty, layout) = (self.schema().column_type(id)?, self.schema().layout(id)?);
            let mut column = Column::new(layout.domain);
            let read = part.page(id, layout, GranuleId::default()).and_then(|page| page.read(&[0], &mut column));
            read.and_then(|()| column.into_arrow(ty)).map_err(Error::damaged(part.path()))
        };
        let columns = self.schema().partition_by.iter().map(first_value).collect::<Result<_>>()?;
        Ok(PartInfo {
            name: part.id.0.to_string(),
            path: part.path().to_owned(),
            partition: (!is_mixed(part)).then_some(Block { columns, rows: 1 }),
            rows: part.rows().into(),
            granules: part.granules(),
            bytes_on_disk: part.bytes_on_disk(),
            uncompressed_bytes: part.runs().iter().flat_map(|run| &run.granule_bytes).sum(),
            level: part.level(),
        })
    }
}
