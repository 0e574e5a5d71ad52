//! A table's manifest: its schema, its live parts, and where the log starts that they do not cover.

use std::path::Path;
use std::sync::Arc;

use grainlog_index::Damage;

use super::files::TableFile;
use super::key_files::KeyFiles;
use super::marks::Marks;
use crate::error::WriteFailure;
use crate::part::{Part, PartId};
use crate::segment::Segment;
use crate::stored::{self, v2};
use crate::{Error, Mark, Platform, Result, TableSchema, TimeSpan};

pub(crate) const MANIFEST_FILE: &str = "manifest";

/// Replaced whole and atomically, so a part and the end of the log that it covers are published together.
#[derive(Clone)]
pub(super) struct Manifest {
    /// As it is on the disk. The table's own may have more keys, or wider ones.
    pub(super) schema: Arc<TableSchema>,
    pub(super) key_files: KeyFiles,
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
    pub(super) fn of_empty_table(schema: Arc<TableSchema>) -> Self {
        let (key_files, parts, marks) = Default::default();
        Self { schema, key_files, parts, first_wal: 1, first_wal_seq: 0, marks }
    }

    pub(super) fn load(platform: &Platform, folder: &Path) -> Result<Self> {
        let file = stored::read(platform, &folder.join(MANIFEST_FILE))?;
        Self::parse(&file, folder, |keys| stored::read(platform, &keys.path(folder)))
    }

    /// `read` gives the files of keys that it names.
    pub(super) fn parse(file: &[u8], folder: &Path, read: impl FnMut(TableFile) -> Result<Vec<u8>>) -> Result<Self> {
        let path = folder.join(MANIFEST_FILE);
        let v2::Manifest { schema, key_files, parts, first_wal, first_wal_seq, marks } = stored::parse(file, &path)?;
        let (key_files, keys) = KeyFiles::read(key_files, folder, read)?;
        let schema = Arc::new(TableSchema::from_stored(schema, keys).map_err(Error::damaged(&path))?);
        let marks = Marks(Arc::new(marks.into_iter().map(|v2::Mark { key, value }| Mark { key, value }).collect()));
        let parts = parts.into_iter().map(ListedPart::from).collect();
        Ok(Self { schema, key_files, parts, first_wal, first_wal_seq, marks })
    }

    /// Writes the keys in which the schema differs from `stored`, the one on the disk, and then the manifest that
    /// names them. Returns the manifest as it then is.
    pub(super) fn store(&self, stored: &TableSchema, platform: &Platform, folder: &Path) -> Result<Self, WriteFailure> {
        let key_files = self.key_files.update(stored, &self.schema, platform, folder).map_err(WriteFailure::Undone)?;
        let updated = Self { key_files, ..self.clone() };
        let outcome = stored::store(platform, folder, MANIFEST_FILE, &v2::Manifest::from(&updated));
        match outcome {
            Ok(()) => self.key_files.discard_all_but(&updated.key_files, platform, folder),
            Err(WriteFailure::Undone(_)) => updated.key_files.discard_all_but(&self.key_files, platform, folder),
            Err(WriteFailure::InDoubt(_)) => {}
        }
        outcome.map(|()| updated)
    }
}

impl From<&Manifest> for v2::Manifest {
    fn from(Manifest { schema, key_files, parts, first_wal, first_wal_seq, marks: Marks(marks) }: &Manifest) -> Self {
        Self {
            schema: schema.to_stored(),
            key_files: key_files.to_stored(),
            parts: parts.iter().map(Into::into).collect(),
            first_wal: *first_wal,
            first_wal_seq: *first_wal_seq,
            marks: marks.iter().map(|mark| v2::Mark { key: mark.key, value: mark.value.clone() }).collect(),
        }
    }
}

impl From<&ListedPart> for v2::ListedPart {
    fn from(&ListedPart { id: PartId(id), rows, times }: &ListedPart) -> Self {
        Self { id, rows, times: times.map(|TimeSpan { first, last }| v2::TimeSpan { first, last }) }
    }
}

impl From<v2::ListedPart> for ListedPart {
    fn from(v2::ListedPart { id, rows, times }: v2::ListedPart) -> Self {
        Self { id: PartId(id), rows, times: times.map(|v2::TimeSpan { first, last }| TimeSpan { first, last }) }
    }
}
