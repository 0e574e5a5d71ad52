//! A table's manifest: its schema, its live parts, and where the log starts that they do not cover.

use std::path::Path;
use std::sync::Arc;

use grainlog_index::Damage;

use super::files::TableFile;
use super::marks::Marks;
use crate::error::WriteFailure;
use crate::part::{Part, PartId};
use crate::segment::Segment;
use crate::stored::{self, Stored, v1};
use crate::{Error, Mark, Platform, Result, TableSchema, TimeSpan};

pub(crate) const MANIFEST_FILE: &str = "manifest";

/// Replaced whole and atomically, so a part and the end of the log that it covers are published together.
#[derive(Clone)]
pub(super) struct Manifest {
    pub(super) schema: Arc<TableSchema>,
    pub(super) parts: Vec<ListedPart>,
    /// The parts hold every row of the log files before this one.
    pub(super) first_wal: u64,
    /// The `_seq` with which that file starts.
    pub(super) first_wal_seq: u64,
    /// As they were when that file started.
    pub(super) marks: Marks,
}

/// The rows and the times are here so that they can be told once the part itself is damaged.
#[derive(Clone, Copy)]
pub(crate) struct ListedPart {
    pub(crate) id: PartId,
    pub(crate) rows: u32,
    pub(crate) times: Option<TimeSpan>,
}

impl ListedPart {
    pub(super) fn open(&self, platform: &Platform, folder: &Path) -> Result<Part> {
        let path = TableFile::Part(self.id).path(folder);
        let part = Part::open(platform, self.id, &path)?;
        if part.rows() != self.rows {
            return Err(Error::damaged(&path)(Damage("it does not have the rows that the manifest says")));
        }
        Ok(part)
    }
}

impl Manifest {
    pub(super) fn store(&self, platform: &Platform, folder: &Path) -> Result<(), WriteFailure> {
        stored::store(platform, folder, MANIFEST_FILE, self)
    }
}

impl Stored for Manifest {
    type V1 = v1::Manifest;

    fn to_v1(&self) -> Self::V1 {
        let Self { schema, parts, first_wal, first_wal_seq, marks: Marks(marks) } = self;
        v1::Manifest {
            schema: schema.to_v1(),
            parts: parts.to_v1(),
            first_wal: *first_wal,
            first_wal_seq: *first_wal_seq,
            marks: marks.iter().map(|mark| v1::Mark { key: mark.key, value: mark.value.clone() }).collect(),
        }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        let marks = stored.marks.into_iter().map(|v1::Mark { key, value }| Mark { key, value });
        Ok(Self {
            schema: Arc::new(Stored::from_v1(stored.schema)?),
            parts: Stored::from_v1(stored.parts)?,
            first_wal: stored.first_wal,
            first_wal_seq: stored.first_wal_seq,
            marks: Marks(Arc::new(marks.collect())),
        })
    }
}

impl Stored for ListedPart {
    type V1 = v1::ListedPart;

    fn to_v1(&self) -> Self::V1 {
        let Self { id: PartId(id), rows, times } = *self;
        v1::ListedPart { id, rows, times: times.map(|TimeSpan { first, last }| v1::TimeSpan { first, last }) }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        let times = stored.times.map(|v1::TimeSpan { first, last }| TimeSpan { first, last });
        Ok(Self { id: PartId(stored.id), rows: stored.rows, times })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn version_1_keeps_its_bytes() {
        crate::stored::fixture::assert_written_as_in_v1::<super::Manifest>(&[
            "data/tables/1/manifest",
            "data/tables/2/manifest",
            "data/tables/3/manifest",
            "data/tables/4/manifest",
        ]);
    }
}
