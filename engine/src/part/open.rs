//! A part whose footer has been read.

use std::mem::take;
use std::path::Path;
use std::sync::OnceLock;

use grainlog_index::Damage;

use super::bytes::PartBytes;
use super::file::PartFile;
use super::footer::{Directory, Footer};
use super::read_ahead::ReadAhead;
use super::v1::{self, V1Domains};
use crate::platform::Step;
use crate::segment::Run;
use crate::{Error, Platform, Result, stored};

pub(crate) struct OpenPart {
    pub(super) file: PartFile,
    /// Without the sizes of its granules, which are in `runs`.
    pub(super) footer: Footer,
    pub(super) runs: Vec<Run>,
    /// For each column of the footer.
    pub(super) columns: Vec<OnceLock<OpenColumn>>,
    pub(super) rows: u32,
    pub(super) format_version: u32,
}

/// A column's directory, once it has been read.
pub(super) struct OpenColumn {
    pub(super) directory: Directory,
    pub(super) has_every_run: bool,
    /// For each run.
    pub(super) read_ahead: Vec<ReadAhead>,
}

impl OpenColumn {
    pub(super) fn new(directory: Directory) -> Self {
        let read_ahead = directory.runs.iter().map(|_| ReadAhead::default()).collect();
        Self { has_every_run: directory.runs.iter().all(Option::is_some), read_ahead, directory }
    }
}

/// The memory that a part's strings and rare keys take once decoded. Unlike its numbers, they may be of any size.
#[derive(Clone, Copy, Default)]
pub(crate) struct StringBytes {
    pub(crate) total: u64,
    pub(crate) largest_granule: u64,
}

impl OpenPart {
    /// Reads the footer alone.
    pub(crate) fn open(platform: &Platform, path: &Path, v1_domains: &V1Domains) -> Result<Self> {
        Self::of_bytes(PartBytes::open(platform, path)?, path, v1_domains)
    }

    pub(super) fn of_bytes(bytes: PartBytes, path: &Path, v1_domains: &V1Domains) -> Result<Self> {
        let _step = Step::begin();
        let fetch_footer = || bytes.fetch_footer().map_err(Error::io("read", path));
        let start = fetch_footer()?;
        let (before, format_version, body) = match stored::unseal(bytes.all(), path) {
            // It may be only the cache's copy that is damaged.
            Err(Error::Damaged { .. }) if bytes.distrust(start..bytes.all().len()) => {
                fetch_footer().and_then(|_| stored::unseal(bytes.all(), path))?
            }
            unsealed => unsealed?,
        };
        let decoded = match format_version {
            1 => v1::upgrade(body, v1_domains),
            _ => stored::deserialize::<Footer>(body).map(|footer| (footer, Vec::new())),
        };
        let (mut footer, directories) = decoded.map_err(Error::damaged(path))?;
        let (rows, before_footer) = (footer.check().map_err(Error::damaged(path))?, before.len());
        let file = PartFile::new(path, bytes, footer.data_len, before_footer)?;
        let mut columns: Vec<_> = directories.into_iter().map(OpenColumn::new).map(OnceLock::from).collect();
        columns.resize_with(footer.columns.len(), OnceLock::new);
        let runs =
            footer.runs.iter_mut().map(|run| Run::new(take(&mut run.granule_rows), take(&mut run.granule_bytes)));
        let runs = runs.collect();
        Ok(Self { file, footer, runs, columns, rows, format_version })
    }

    pub(crate) fn check_rows(&self, listed: u32) -> Result<()> {
        let mismatch = Damage("it does not have the rows that the manifest says");
        if self.rows == listed { Ok(()) } else { Err(Error::damaged(self.path())(mismatch)) }
    }

    /// The memory that so many decoded rows of a run take whatever they hold: a word or an offset in each common column.
    pub(crate) fn fixed_bytes(&self, run: u32, rows: u32) -> u64 {
        u64::from(rows) * u64::from(self.footer.runs[run as usize].common_columns) * size_of::<u64>() as u64
    }

    pub(super) fn string_bytes(&self) -> StringBytes {
        let granules = self.runs.iter().zip(0..).flat_map(|(run, number)| {
            let sizes = run.granule_rows.iter().zip(&run.granule_bytes);
            sizes.map(move |(&rows, bytes)| bytes.saturating_sub(self.fixed_bytes(number, rows)))
        });
        granules.fold(StringBytes::default(), |so_far, bytes| StringBytes {
            total: so_far.total.saturating_add(bytes),
            largest_granule: so_far.largest_granule.max(bytes),
        })
    }

    pub(crate) fn path(&self) -> &Path {
        self.file.path()
    }

    pub(crate) fn bytes_on_disk(&self) -> u64 {
        self.file.len()
    }

    /// Checks every byte against its checksum.
    pub(crate) fn verify(&self) -> Result<()> {
        self.file.verify_all().map_err(|damage| self.file.explain(damage))
    }

    /// For after a read, as the file may have been cut short or lost a sector in the middle of it.
    pub(crate) fn check_intact(&self) -> Result<()> {
        self.file.check_intact().map_err(|damage| self.file.explain(damage))
    }

    /// Whether a read has met damage.
    pub(crate) fn is_damaged(&self) -> bool {
        self.file.is_damaged()
    }

    /// Tells this part from any other, without reading its data.
    pub(crate) fn fingerprint(&self) -> Result<u128> {
        self.file.fingerprint().map_err(|damage| self.file.explain(damage))
    }

    /// Gives the whole file, a verified piece at a time.
    pub(crate) fn copy(&self, write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.file.copy(write)
    }

    /// Lets go of the pages read so far, so that one pass over a large part takes bounded memory.
    pub(crate) fn release_memory(&self) {
        self.file.release_memory();
    }
}
