//! A table as it was at one moment. `read/snapshot.rs` has the ways to read its rows.

use std::path::PathBuf;
use std::sync::Arc;

use grainlog_types::Block;

use crate::column::Column;
use crate::part::Part;
use crate::platform::any_mapping_has_failed;
use crate::segment::{GranuleId, ListedSegment, Segment};
use crate::version::Version;
use crate::{Error, Result, TableSchema};

/// The committed rows of a table at one moment. Cheap to take and to clone, and unmoved by later writes and merges.
#[derive(Clone)]
pub struct Snapshot(Arc<Version>);

/// One part, as `system.parts` shows it.
pub struct PartInfo {
    /// Unique within its table.
    pub name: String,
    /// Its one file.
    pub path: PathBuf,
    /// One row of the `partition_by` columns. `None` for a part that mixes partitions far from the present.
    pub partition: Option<Block>,
    /// Never zero.
    pub rows: u64,
    /// In all its runs.
    pub granules: u64,
    /// The size of the file.
    pub bytes_on_disk: u64,
    /// The memory that its values take once decoded.
    pub uncompressed_bytes: u64,
    /// 0 for a flush, and one more for each merge.
    pub level: u32,
}

impl Snapshot {
    pub(crate) fn new(version: Arc<Version>) -> Self {
        Self(version)
    }

    /// The schema that the table had at that moment.
    pub fn schema(&self) -> &Arc<TableSchema> {
        &self.0.schema
    }

    /// Rows in parts and in memory.
    pub fn rows(&self) -> u64 {
        self.segments().map(|segment| u64::from(segment.rows())).sum()
    }

    /// By partition, and then by age. It reads a row of each part, so it fails on a damaged one.
    pub fn parts(&self) -> Result<Vec<PartInfo>> {
        self.0.parts.iter().map(|part| self.describe(part)).collect()
    }

    /// How many parts a query or a merge has met damage in.
    pub fn damaged_parts(&self) -> usize {
        self.0.parts.iter().filter(|part| part.is_damaged()).count()
    }

    /// Passes on what a read has given, unless a part turned to zeros under it.
    pub(crate) fn vouch_for<T>(&self, read: Result<T>) -> Result<T> {
        if any_mapping_has_failed() {
            self.0.parts.iter().try_for_each(|part| part.check_intact())?;
        }
        read
    }

    pub(crate) fn segments(&self) -> impl Iterator<Item = Arc<dyn ListedSegment>> {
        let parts = self.0.parts.iter().map(|part| part.clone() as Arc<dyn ListedSegment>);
        parts.chain(self.0.chunks.iter().map(|chunk| chunk.clone() as Arc<dyn ListedSegment>))
    }

    fn describe(&self, part: &Part) -> Result<PartInfo> {
        let opened = part.open()?;
        let first_value = |&id| {
            let (ty, layout) = (self.schema().column_type(id)?, self.schema().layout(id)?);
            let mut column = Column::new(layout.domain);
            let read =
                opened.page(id, layout, GranuleId::default()).and_then(|page| page.values.read(&[0], &mut column));
            read.and_then(|()| column.into_arrow(ty)).map_err(Error::damaged(part.path()))
        };
        let columns = self.schema().partition_by.iter().map(first_value).collect::<Result<_>>()?;
        Ok(PartInfo {
            name: part.id.0.to_string(),
            path: part.path().to_owned(),
            partition: (!part.is_mixed()).then_some(Block { columns, rows: 1 }),
            rows: part.rows().into(),
            granules: part.granules(),
            bytes_on_disk: part.bytes_on_disk(),
            uncompressed_bytes: opened.runs().iter().flat_map(|run| &run.granule_bytes).sum(),
            level: part.level(),
        })
    }
}
