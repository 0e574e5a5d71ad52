//! A table's manifest: its schema, its live parts, and where the log starts that they do not cover.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use grainlog_index::{ColumnId, Domain};

use super::files::TableFile;
use super::key_files::KeyFiles;
use super::marks::Marks;
use crate::codec::{decode_domain, encode_domain};
use crate::column::ColumnLayout;
use crate::error::WriteFailure;
use crate::part::{Listing, OpenPart, Part, PartId, StoredBounds, StringBytes, V1Domains};
use crate::segment::ListedSegment;
use crate::stored::{self, v2};
use crate::time::TimeColumn;
use crate::{Error, Mark, Platform, Result, TableSchema, TimeSpan};

pub(crate) const MANIFEST_FILE: &str = "manifest";

/// Replaced whole and atomically, so a part and the end of the log that it covers are published together.
#[derive(Clone)]
pub(super) struct Manifest {
    /// As it is on the disk. The table's own may have more keys, or wider ones.
    pub(super) schema: Arc<TableSchema>,
    pub(super) key_files: KeyFiles,
    pub(super) parts: Vec<ListedPart>,
    /// It is stored for as long as any part is of version 1.
    pub(super) v1_domains: V1Domains,
    /// The parts hold every row of the log files before this one.
    pub(super) first_wal: u64,
    /// The `_seq` with which that file starts.
    pub(super) first_wal_seq: u64,
    /// As they were when that file started, with the receipts and the outbox.
    pub(super) marks: Marks,
}

/// The rows and the times are here so that they can be told once the part itself is damaged.
#[derive(Clone)]
pub(crate) struct ListedPart {
    pub(crate) id: PartId,
    pub(crate) rows: u32,
    pub(crate) times: Option<TimeSpan>,
    /// A manifest of version 1 has none, so its parts are opened at once.
    listing: Option<Arc<Listing>>,
}

impl ListedPart {
    pub(super) fn of(part: &Part, schema: &TableSchema) -> Result<Self> {
        let (times, listing) = (TimeSpan::of(part, schema)?, Some(part.listing.clone()));
        Ok(Self { id: part.id, rows: part.rows(), times, listing })
    }
}

/// The columns whose bounds a manifest lists: those that queries and retention rule parts out by. None of them widens.
pub(super) fn bounded_columns(schema: &TableSchema) -> Vec<(ColumnId, ColumnLayout)> {
    let times = [TimeColumn::of_rows(schema), TimeColumn::of_partitions(schema)].into_iter().flatten();
    let ids = times.map(|time| time.id).chain(schema.ttl.map(|ttl| ttl.column)).chain(schema.order_by.first().copied());
    let layouts = BTreeSet::from_iter(ids).into_iter().filter_map(|id| Some((id, schema.layout(id).ok()?)));
    layouts.filter(|(_, layout)| layout.domain != Domain::Bytes).collect()
}

impl Manifest {
    pub(super) fn of_empty_table(schema: Arc<TableSchema>) -> Self {
        let (key_files, parts, v1_domains, marks) = Default::default();
        Self { schema, key_files, parts, v1_domains, first_wal: 1, first_wal_seq: 0, marks }
    }

    pub(super) fn load(platform: &Platform, folder: &Path) -> Result<Self> {
        let file = stored::read(platform, &folder.join(MANIFEST_FILE))?;
        Self::parse(&file, folder, |keys| stored::read(platform, &keys.path(folder)))
    }

    /// `read` gives the files of keys that it names.
    pub(super) fn parse(file: &[u8], folder: &Path, read: impl FnMut(TableFile) -> Result<Vec<u8>>) -> Result<Self> {
        let path = folder.join(MANIFEST_FILE);
        let (
            version,
            v2::Manifest { schema, key_files, parts, v1_domains, first_wal, first_wal_seq, marks, row_policy },
        ) = stored::parse(file, &path)?;
        let (key_files, keys) = KeyFiles::read(key_files, folder, read)?;
        let mut schema = TableSchema::from_stored(schema, row_policy, keys).map_err(Error::damaged(&path))?;
        if version == 1 {
            schema.infer_keys_of_version_1();
        }
        let schema = Arc::new(schema);
        let marks = Marks(Arc::new(marks.into_iter().map(|v2::Mark { key, value }| Mark { key, value }).collect()));
        let parts: Vec<_> = parts.into_iter().map(ListedPart::from).collect();
        let mut v1_domains: BTreeMap<_, _> =
            v1_domains.into_iter().map(|(id, domain)| (ColumnId(id), decode_domain(domain))).collect();
        if v1_domains.is_empty() && parts.iter().any(|part| part.listing.is_none()) {
            let ids = schema.columns.iter().map(|column| column.id).chain([ColumnId::SEQ]);
            v1_domains = ids.map(|id| Ok((id, schema.layout(id)?.domain))).collect::<Result<_>>()?;
        }
        Ok(Self { schema, key_files, parts, v1_domains: Arc::new(v1_domains), first_wal, first_wal_seq, marks })
    }

    /// Opens one of its parts.
    pub(super) fn open_part(&self, part: &ListedPart, platform: &Platform, folder: &Path) -> Result<OpenPart> {
        let opened = OpenPart::open(platform, &TableFile::Part(part.id).path(folder), &self.v1_domains)?;
        opened.check_rows(part.rows).map(|()| opened)
    }

    /// Its parts, of which only those that it knows too little of are opened. It then knows enough of all.
    pub(super) fn list_parts(&mut self, platform: &Platform, folder: &Path) -> Result<Vec<Arc<Part>>> {
        let bounded = bounded_columns(&self.schema);
        let parts = self.parts.iter().map(|part| match part.listing.clone() {
            Some(listing) => Ok(Part::listed(
                platform,
                part.id,
                TableFile::Part(part.id).path(folder),
                listing,
                self.v1_domains.clone(),
            )),
            None => Part::opened(platform, part.id, self.open_part(part, platform, folder)?, &bounded),
        });
        let parts = parts.map(|part| part.map(Arc::new)).collect::<Result<Vec<_>>>()?;
        self.parts.iter_mut().zip(&parts).for_each(|(listed, part)| listed.listing = Some(part.listing.clone()));
        Ok(parts)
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
    fn from(manifest: &Manifest) -> Self {
        let Manifest { schema, key_files, parts, v1_domains, first_wal, first_wal_seq, marks: Marks(marks) } = manifest;
        let has_v1 = parts.iter().any(|part| part.listing.as_ref().is_none_or(|listing| listing.format_version == 1));
        Self {
            schema: schema.to_stored(),
            key_files: key_files.to_stored(),
            parts: parts.iter().map(Into::into).collect(),
            v1_domains: v1_domains
                .iter()
                .filter(|_| has_v1)
                .map(|(id, &domain)| (id.0, encode_domain(domain)))
                .collect(),
            first_wal: *first_wal,
            first_wal_seq: *first_wal_seq,
            marks: marks.iter().map(|mark| v2::Mark { key: mark.key, value: mark.value.clone() }).collect(),
            row_policy: (&schema.row_policy).into(),
        }
    }
}

impl From<&ListedPart> for v2::ListedPart {
    fn from(&ListedPart { id: PartId(id), rows, times, ref listing }: &ListedPart) -> Self {
        let bounds = |&StoredBounds { column, nulls, nans, range }| v2::Bounds { column: column.0, nulls, nans, range };
        let listing = listing.as_ref().map(|listing| v2::Listing {
            granules: listing.granules,
            bytes_on_disk: listing.bytes_on_disk,
            partition: listing.partition.clone(),
            level: listing.level,
            format_version: listing.format_version,
            string_bytes: listing.string_bytes.total,
            largest_granule_string_bytes: listing.string_bytes.largest_granule,
            bounds: listing.bounds.iter().map(bounds).collect(),
        });
        Self { id, rows, times: times.map(|TimeSpan { first, last }| v2::TimeSpan { first, last }), listing }
    }
}

impl From<v2::ListedPart> for ListedPart {
    fn from(v2::ListedPart { id, rows, times, listing }: v2::ListedPart) -> Self {
        let bounds =
            |v2::Bounds { column, nulls, nans, range }| StoredBounds { column: ColumnId(column), nulls, nans, range };
        let listing = listing.map(|listing| Listing {
            rows,
            granules: listing.granules,
            bytes_on_disk: listing.bytes_on_disk,
            partition: listing.partition,
            level: listing.level,
            format_version: listing.format_version,
            string_bytes: StringBytes {
                total: listing.string_bytes,
                largest_granule: listing.largest_granule_string_bytes,
            },
            bounds: listing.bounds.into_iter().map(bounds).collect(),
        });
        let times = times.map(|v2::TimeSpan { first, last }| TimeSpan { first, last });
        Self { id: PartId(id), rows, times, listing: listing.map(Arc::new) }
    }
}
