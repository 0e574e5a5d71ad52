//! A part as its table's manifest lists it. That is enough to plan merges and to rule it out by time, so its file is
//! opened only when a query reaches it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use grainlog_index::{ColumnId, Damage, Scalar, Summary};

use super::bytes::{PartBytes, tail_of};
use super::open::{OpenPart, StringBytes};
use super::v1::V1Domains;
use crate::column::ColumnLayout;
use crate::platform::Step;
use crate::segment::{ListedSegment, Segment};
use crate::{Error, Platform, RemoteFile, Result};

/// The partition keys of mixed parts, which hold rows of many partitions far from the present. No real key starts with
/// such a byte. Rows from the future are kept apart, as their dates say nothing of when they may go.
pub(crate) const MIXED_PAST: &[u8] = &[0xfe];
pub(crate) const MIXED_FUTURE: &[u8] = &[0xff];

/// Picks partitions by their keys, as [`Part::partition`] gives them.
pub(crate) type PartitionTest<'a> = dyn Fn(&[u8]) -> bool + 'a;

/// Names a part within its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PartId(pub(crate) u64);

/// What is known of a part without its file.
pub(crate) struct Listing {
    pub(crate) rows: u32,
    pub(crate) granules: u64,
    pub(crate) bytes_on_disk: u64,
    pub(crate) partition: Vec<u8>,
    pub(crate) level: u32,
    pub(crate) format_version: u32,
    pub(crate) string_bytes: StringBytes,
    /// For the few columns that the table is arranged by.
    pub(crate) bounds: Vec<StoredBounds>,
}

/// The summary of a column of words, whose type cannot widen.
#[derive(Clone, Copy)]
pub(crate) struct StoredBounds {
    pub(crate) column: ColumnId,
    pub(crate) nulls: u32,
    pub(crate) nans: u32,
    pub(crate) range: Option<(u64, u64)>,
}

impl Listing {
    pub(crate) fn of(part: &OpenPart, bounded: &[(ColumnId, ColumnLayout)]) -> Result<Self> {
        let _step = Step::begin();
        let bounds = bounded.iter().map(|&(column, layout)| {
            let Summary { nulls, nans, range, .. } = part.summary(column, layout, None)?;
            let range = if let Some((Scalar::Word(min), Scalar::Word(max))) = range { Some((min, max)) } else { None };
            Ok(StoredBounds { column, nulls, nans, range })
        });
        let bounds = bounds.collect::<Result<_, Damage>>().map_err(|damage| part.damaged(damage))?;
        part.check_intact()?;
        Ok(Self {
            rows: part.rows,
            granules: part.runs().iter().map(|run| run.granule_rows.len() as u64).sum(),
            bytes_on_disk: part.bytes_on_disk(),
            partition: part.footer.partition.clone(),
            level: part.footer.level,
            format_version: part.format_version,
            string_bytes: part.string_bytes(),
            bounds,
        })
    }
}

pub(crate) struct Part {
    pub(crate) id: PartId,
    pub(crate) listing: Arc<Listing>,
    platform: Platform,
    path: PathBuf,
    /// In a store, its file is held from the start. That costs no request, and keeps it from being deleted.
    remote: Option<Arc<dyn RemoteFile>>,
    v1_domains: V1Domains,
    opened: OnceLock<OpenPart>,
    /// Whether its footer has been found damaged. Other failures to open it may pass.
    is_unreadable: AtomicBool,
}

impl Part {
    pub(crate) fn listed(
        platform: &Platform,
        id: PartId,
        path: PathBuf,
        listing: Arc<Listing>,
        v1_domains: V1Domains,
    ) -> Self {
        let (opened, is_unreadable) = Default::default();
        // A file that is missing is reported when the part is opened.
        let remote = platform.files.remote().and_then(|files| files.open_large(&path).ok());
        Self { id, listing, platform: platform.clone(), path, remote, v1_domains, opened, is_unreadable }
    }

    /// `bounded` are the columns to list the bounds of.
    pub(crate) fn opened(
        platform: &Platform,
        id: PartId,
        part: OpenPart,
        bounded: &[(ColumnId, ColumnLayout)],
    ) -> Result<Self> {
        let listing = Arc::new(Listing::of(&part, bounded)?);
        let listed = Self::listed(platform, id, part.path().to_owned(), listing, V1Domains::default());
        Ok(Self { opened: part.into(), ..listed })
    }

    #[inline]
    pub(crate) fn open(&self) -> Result<&OpenPart> {
        self.opened.get().map_or_else(|| self.open_file(), Ok)
    }

    #[cold]
    fn open_file(&self) -> Result<&OpenPart> {
        let bytes = match &self.remote {
            Some(file) => PartBytes::remote(file.clone()).map_err(Error::io("open", &self.path)),
            None => PartBytes::open(&self.platform, &self.path),
        };
        let opened = bytes.and_then(|bytes| OpenPart::of_bytes(bytes, &self.path, &self.v1_domains));
        match opened.and_then(|part| part.check_rows(self.listing.rows).map(|()| part)) {
            Ok(part) => Ok(self.opened.get_or_init(|| part)),
            // Whoever removes a part opens it first, and may have done both since this began.
            Err(_) if let Some(part) = self.opened.get() => Ok(part),
            Err(error) => {
                let is_damage = matches!(error, Error::Damaged { .. }) || error.is_missing_file();
                if is_damage && !self.is_unreadable.swap(true, Relaxed) {
                    super::file::log_damage(&error);
                }
                Err(error)
            }
        }
    }

    /// For before its file is removed. A snapshot may yet reach the part, and a mapping outlives the file's name.
    pub(crate) fn keep_readable(&self) {
        if self.remote.is_none() {
            _ = self.open();
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The key of its partition. A mixed part has [`MIXED_PAST`] or [`MIXED_FUTURE`].
    pub(crate) fn partition(&self) -> &[u8] {
        &self.listing.partition
    }

    pub(crate) fn is_mixed(&self) -> bool {
        [MIXED_PAST, MIXED_FUTURE].contains(&self.partition())
    }

    pub(crate) fn level(&self) -> u32 {
        self.listing.level
    }

    pub(crate) fn bytes_on_disk(&self) -> u64 {
        self.listing.bytes_on_disk
    }

    pub(crate) fn string_bytes(&self) -> StringBytes {
        self.listing.string_bytes
    }

    /// Whether it is of an earlier format version, and so is yet to be written again.
    pub(crate) fn is_outdated(&self) -> bool {
        self.listing.format_version < crate::stored::FORMAT_VERSION
    }

    /// For after a read, as the file may have been cut short or lost a sector in the middle of it.
    pub(crate) fn check_intact(&self) -> Result<()> {
        self.opened.get().map_or(Ok(()), OpenPart::check_intact)
    }

    /// Whether a read has met damage.
    pub(crate) fn is_damaged(&self) -> bool {
        self.is_unreadable.load(Relaxed) || self.opened.get().is_some_and(OpenPart::is_damaged)
    }
}

impl ListedSegment for Part {
    fn rows(&self) -> u32 {
        self.listing.rows
    }

    fn granules(&self) -> u64 {
        self.listing.granules
    }

    fn listed_summary(&self, column: ColumnId) -> Option<Summary<'static>> {
        let &StoredBounds { nulls, nans, range, .. } = self.listing.bounds.iter().find(|own| own.column == column)?;
        Some(Summary {
            rows: self.listing.rows,
            nulls,
            nans,
            range: range.map(|(min, max)| (Scalar::Word(min), Scalar::Word(max))),
        })
    }

    #[inline]
    fn segment(&self) -> Result<&dyn Segment> {
        Ok(self.open()?)
    }

    fn remote(&self) -> Option<&dyn RemoteFile> {
        self.remote.as_deref()
    }

    fn ask_to_open(&self) {
        if let Some(file) = self.remote.as_ref().filter(|_| self.opened.get().is_none()) {
            file.ask_for(vec![tail_of(self.listing.bytes_on_disk as usize)]);
        }
    }
}
