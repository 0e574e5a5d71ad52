//! One file of a table, as a backup holds it.

use std::path::Path;

use grainlog_index::Damage;
use xxhash_rust::xxh3::xxh3_128;

use crate::part::{OpenPart, PartId};
use crate::stored::v2;
use crate::table::TableFile;
use crate::{Error, Platform, Result};

pub(super) struct BackedUpFile {
    /// Its name in the table's folder. That is no name for a backup: another file can come to have it.
    pub(super) file: TableFile,
    hash: u128,
    pub(super) len: u64,
}

pub(super) enum Content {
    Part(Box<OpenPart>),
    /// A file of keys, or of the log.
    Bytes(Vec<u8>),
}

impl Content {
    fn hash(&self) -> Result<u128> {
        match self {
            Self::Part(part) => part.fingerprint(),
            Self::Bytes(bytes) => Ok(xxh3_128(bytes)),
        }
    }

    pub(super) fn verify(&self) -> Result<()> {
        if let Self::Part(part) = self { part.verify() } else { Ok(()) }
    }

    /// Verifies a part on the way. Syncs the file, though not its folder.
    pub(super) fn write_to(&self, platform: &Platform, path: &Path) -> Result<()> {
        let file = platform.create_large(path)?;
        let append = |piece: &[u8]| file.append(piece).map_err(Error::io("write", path));
        match self {
            Self::Bytes(bytes) => append(bytes)?,
            Self::Part(part) => part.copy(append)?,
        }
        file.sync().map_err(Error::io("sync", path))
    }
}

impl BackedUpFile {
    pub(super) fn new(file: TableFile, content: &Content) -> Result<Self> {
        let len = match content {
            Content::Part(part) => part.bytes_on_disk(),
            Content::Bytes(bytes) => bytes.len() as u64,
        };
        Ok(Self { file, hash: content.hash()?, len })
    }

    pub(super) fn name(&self) -> String {
        format!("{:032x}", self.hash)
    }

    pub(super) fn is_name(name: &str) -> bool {
        name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    /// A part's data is verified as it is read.
    pub(super) fn open(&self, platform: &Platform, files_folder: &Path) -> Result<Content> {
        let path = files_folder.join(self.name());
        let content = match self.file {
            TableFile::Part(_) => Content::Part(OpenPart::open(platform, &path, &Default::default())?.into()),
            _ => Content::Bytes(platform.read(&path)?),
        };
        if content.hash()? != self.hash {
            return Err(Error::damaged(&path)(Damage("it is not the file that was backed up")));
        }
        Ok(content)
    }
}

impl From<&BackedUpFile> for v2::BackedUpFile {
    fn from(&BackedUpFile { file, hash, len }: &BackedUpFile) -> Self {
        let file = match file {
            TableFile::Keys(number) => v2::TableFile::Keys(number),
            TableFile::Wal(number) => v2::TableFile::Wal(number),
            TableFile::Torn(number) => v2::TableFile::Torn(number),
            TableFile::Part(PartId(id)) => v2::TableFile::Part(id),
        };
        Self { file, hash, len }
    }
}

impl From<v2::BackedUpFile> for BackedUpFile {
    fn from(v2::BackedUpFile { file, hash, len }: v2::BackedUpFile) -> Self {
        let file = match file {
            v2::TableFile::Keys(number) => TableFile::Keys(number),
            v2::TableFile::Wal(number) => TableFile::Wal(number),
            v2::TableFile::Torn(number) => TableFile::Torn(number),
            v2::TableFile::Part(id) => TableFile::Part(PartId(id)),
        };
        Self { file, hash, len }
    }
}
