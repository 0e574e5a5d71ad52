//! A table's manifest: its schema, its live parts, and where the log starts that they do not cover.

use std::path::Path;
use std::sync::Arc;

use grainlog_index::Damage;
use serde::{Deserialize, Serialize};

use super::files::TableFile;
use super::marks::Marks;
use crate::error::WriteFailure;
use crate::part::{Part, PartId};
use crate::segment::Segment;
use crate::{Error, Platform, Result, TableSchema, TimeSpan, stored};

pub(crate) const MANIFEST_FILE: &str = "manifest";

/// Replaced whole and atomically, so a part and the end of the log that it covers are published together.
#[derive(Clone, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Serialize, Deserialize)]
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
