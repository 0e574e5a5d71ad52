//! A table as it was at one moment. `read/snapshot.rs` has the ways to read its rows.

use std::path::PathBuf;
use std::sync::Arc;

use grainlog_types::Block;

use crate::column::Column;
use crate::part::Part;
use crate::platform::{Step, any_mapping_has_failed};
use crate::segment::{GranuleId, ListedSegment, Segment, Want, Wanted};
use crate::version::Version;
use crate::{Result, Share, TableSchema, TimeSpan};

/// The committed rows of a table at one moment. Cheap to take and to clone, and unmoved by later writes and merges.
#[derive(Clone)]
pub struct Snapshot {
    version: Arc<Version>,
    /// If other nodes read the rest.
    share: Option<Arc<Share>>,
}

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
    /// `None` if its rows have no time.
    pub times: Option<TimeSpan>,
}

impl Snapshot {
    pub(crate) fn new(version: Arc<Version>) -> Self {
        Self { version, share: None }
    }

    /// The schema that the table had at that moment.
    pub fn schema(&self) -> &Arc<TableSchema> {
        &self.version.schema
    }

    /// Rows in parts and in memory.
    pub fn rows(&self) -> u64 {
        self.segments().map(|segment| u64::from(segment.rows())).sum()
    }

    /// By partition, and then by age. It reads a row of each part, so it fails on a damaged one.
    pub fn parts(&self) -> Result<Vec<PartInfo>> {
        let remote = || self.version.parts.iter().filter(|part| part.remote().is_some());
        remote().for_each(|part| part.ask_to_open());
        for what in [Wanted::Layout, Wanted::Pages(1)] {
            let wants =
                Vec::from_iter(self.schema().partition_by.iter().map(|&id| Want { column: Some(id), run: 0, what }));
            for part in remote() {
                let _step = Step::begin();
                part.open()?.ask_for(&wants);
            }
        }
        self.version.parts.iter().map(|part| self.describe(part)).collect()
    }

    /// How many parts it has, and their bytes. Local ones are opened, so that damage shows.
    pub fn part_totals(&self) -> Result<(u64, u64)> {
        let parts = &self.version.parts;
        parts.iter().filter(|part| part.remote().is_none()).try_for_each(|part| self.describe(part).map(drop))?;
        Ok((parts.len() as u64, parts.iter().map(|part| part.bytes_on_disk()).sum()))
    }

    /// How many parts it has, and their granules. No file is opened.
    pub fn part_counts(&self) -> (u64, u64) {
        (self.version.parts.len() as u64, self.version.parts.iter().map(|part| part.granules()).sum())
    }

    /// The ids of its parts' files, if those are in a store.
    pub fn remote_parts(&self) -> Vec<u128> {
        self.version.parts.iter().filter_map(|part| Some(part.remote()?.id())).collect()
    }

    /// The same rows, of which reads give only this share.
    pub fn share(&self, share: Share) -> Self {
        Self { share: Some(Arc::new(share)), ..self.clone() }
    }

    /// The rows of just the parts that another node's [`Self::remote_parts`] gave, under that node's schema.
    /// `None` if one has been replaced.
    pub fn with_parts(&self, schema: &Arc<TableSchema>, ids: &[u128]) -> Option<Self> {
        let ids: foldhash::HashSet<_> = ids.iter().collect();
        let parts = self.version.parts.iter().filter(|part| part.remote().is_some_and(|file| ids.contains(&file.id())));
        let version = Version::of_parts(schema.clone(), parts.cloned());
        (version.parts.len() == ids.len()).then(|| Self::new(Arc::new(version)))
    }

    /// As [`Share::has`].
    #[inline]
    pub(crate) fn has_run(&self, part: Option<u128>, run: u32) -> bool {
        self.share.as_ref().is_none_or(|share| share.has(part, run))
    }

    /// How many parts a query or a merge has met damage in.
    pub fn damaged_parts(&self) -> usize {
        self.version.parts.iter().filter(|part| part.is_damaged()).count()
    }

    /// Passes on what a read has given, unless a part turned to zeros under it.
    pub(crate) fn vouch_for<T>(&self, read: Result<T>) -> Result<T> {
        if any_mapping_has_failed() {
            self.version.parts.iter().try_for_each(|part| part.check_intact())?;
        }
        read
    }

    pub(crate) fn segments(&self) -> impl Iterator<Item = Arc<dyn ListedSegment>> {
        let parts = self.version.parts.iter().map(|part| part.clone() as Arc<dyn ListedSegment>);
        parts.chain(self.version.chunks.iter().map(|chunk| chunk.clone() as Arc<dyn ListedSegment>))
    }

    fn describe(&self, part: &Part) -> Result<PartInfo> {
        let (_step, opened) = (Step::begin(), part.open()?);
        let first_value = |&id| {
            let (ty, layout) = (self.schema().column_type(id)?, self.schema().layout(id)?);
            let mut column = Column::new(layout.domain);
            let read =
                opened.page(id, layout, GranuleId::default()).and_then(|page| page.values.read(&[0], &mut column));
            read.and_then(|()| column.into_arrow(ty)).map_err(|damage| opened.damaged(damage))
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
            times: TimeSpan::of(part, self.schema())?,
        })
    }
}
