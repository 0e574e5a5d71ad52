//! Where a part's bytes come from: a local file, or a store. Checksums are for `file.rs`.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::platform::{Patchwork, VerifiedBlocks};
use crate::{Error, Mapping, Platform, RemoteFile, Result, StoreTraffic, UNAVAILABLE, stored};

/// A part's footer, checksums and directories are about this share of it, and a query needs them all.
const TAIL_SHARE: usize = 400;
const MIN_TAIL_BYTES: usize = 64 << 10;

pub(super) enum PartBytes {
    Local(Box<dyn Mapping>),
    Remote(Arc<dyn RemoteFile>, Arc<Patchwork>),
}

impl PartBytes {
    pub(super) fn open(platform: &Platform, path: &Path) -> Result<Self> {
        let opened = match platform.files.remote() {
            Some(files) => files.open_large(path).and_then(Self::remote),
            None => platform.files.map(path).map(Self::Local),
        };
        opened.map_err(Error::io("open", path))
    }

    pub(super) fn remote(file: Arc<dyn RemoteFile>) -> io::Result<Self> {
        file.patchwork().map(|patchwork| Self::Remote(file, patchwork))
    }

    /// Of a remote file, only those count that this step has fetched, or has borrowed and found verified.
    #[inline]
    pub(super) fn all(&self) -> &[u8] {
        match self {
            Self::Local(mapping) => mapping.bytes(),
            Self::Remote(_, patchwork) => patchwork.bytes(),
        }
    }

    pub(super) fn verified_blocks(&self) -> VerifiedBlocks {
        match self {
            Self::Local(mapping) => VerifiedBlocks::none_of(mapping.bytes().len()),
            Self::Remote(_, patchwork) => patchwork.verified.clone(),
        }
    }

    #[inline]
    pub(super) fn borrow(&self, range: Range<usize>) {
        if let Self::Remote(_, patchwork) = self {
            patchwork.borrow(range);
        }
    }

    pub(super) fn fetch(&self, range: Range<usize>) -> io::Result<()> {
        let Self::Remote(file, patchwork) = self else { return Ok(()) };
        patchwork.borrow(range.clone());
        let Some(traffic) = StoreTraffic::of_this_thread() else { return file.fetch(range) };
        traffic.outage.get().map_or(Ok(()), |why| Err(io::Error::new(UNAVAILABLE, why.clone())))?;
        file.fetch(range).inspect_err(|error| {
            if error.kind() == UNAVAILABLE {
                traffic.outage.get_or_init(|| error.to_string());
            }
        })
    }

    /// Returns whether another fetch may give other bytes.
    pub(super) fn distrust(&self, range: Range<usize>) -> bool {
        let Self::Remote(file, _) = self else { return false };
        file.distrust(range);
        true
    }

    /// Says that these bytes will be read soon.
    pub(super) fn read_ahead(&self, range: Range<usize>) {
        match self {
            Self::Local(mapping) => mapping.read_ahead(range),
            Self::Remote(file, _) => file.ask_for(vec![range]),
        }
    }

    pub(super) fn release(&self) {
        match self {
            Self::Local(mapping) => mapping.release(),
            Self::Remote(_, patchwork) => patchwork.release(),
        }
    }

    /// Whether the bytes have turned to zeros, as the file under them was cut short or could not be read.
    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        match self {
            Self::Local(mapping) => !stored::has_trailer(mapping.bytes()),
            Self::Remote(_, patchwork) => patchwork.has_failed(),
        }
    }

    /// Fetches the sealed structure with which the file ends, and gives where that starts.
    pub(super) fn fetch_footer(&self) -> io::Result<usize> {
        let len = self.all().len();
        self.fetch(tail_of(len))?;
        let start = len.saturating_sub(stored::sealed_len(self.all()));
        self.fetch(start..len).map(|()| start)
    }
}

/// The end of a file so long that one round of requests is likely to bring all that opening it takes.
pub(super) fn tail_of(len: usize) -> Range<usize> {
    len.saturating_sub(len / TAIL_SHARE + MIN_TAIL_BYTES)..len
}
