//! A table's folder. Of its files, only those count that the manifest says do.
//!
//! ```text
//! manifest
//! <number>.keys
//! <number>.wal
//! <number>.torn
//! <id>.part
//! ```

use std::path::{Path, PathBuf};

use crate::part::PartId;
use crate::{Platform, Result};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TableFile {
    Keys(u64),
    Wal(u64),
    Torn(u64),
    Part(PartId),
}

impl TableFile {
    /// In order of kind and number.
    pub(super) fn list(platform: &Platform, folder: &Path) -> Result<Vec<Self>> {
        let mut files: Vec<_> = platform.list(folder)?.iter().filter_map(|name| Self::parse(name)).collect();
        files.sort_unstable();
        Ok(files)
    }

    fn parse(name: &str) -> Option<Self> {
        match name.split_once('.')? {
            (number, "keys") => number.parse().ok().map(Self::Keys),
            (number, "wal") => number.parse().ok().map(Self::Wal),
            (number, "torn") => number.parse().ok().map(Self::Torn),
            (id, "part") => id.parse().ok().map(PartId).map(Self::Part),
            _ => None,
        }
    }

    pub(crate) fn path(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::Keys(number) => format!("{number}.keys"),
            Self::Wal(number) => format!("{number}.wal"),
            Self::Torn(number) => format!("{number}.torn"),
            Self::Part(PartId(id)) => format!("{id}.part"),
        })
    }
}
