//! A folder or a store, as a flag names it.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, ensure};
use grainlog_engine::{Backup, DataFolder};
use grainlog_server::note_backup;
use grainlog_store::{CacheFolder, Purpose, StoreUrl, Visit};
use tracing::warn;

#[derive(Clone)]
pub(super) enum Place {
    Folder(PathBuf),
    Store(StoreUrl, Purpose),
}

impl Place {
    /// A folder of backups is the same whether it is written as a path or as a `file://` URL.
    pub(super) fn of_backups(text: &str) -> Result<Self, String> {
        if !StoreUrl::is_meant(text) {
            return Ok(Self::Folder(text.into()));
        }
        let url = StoreUrl::from_str(text)?;
        Ok(url.folder().map(Path::to_owned).map_or(Self::Store(url, Purpose::Backups), Self::Folder))
    }

    /// From `--data` and `--store`. A folder that is a cache stands for its store.
    pub(super) fn of_tables(data: Option<&Path>, store: Option<&StoreUrl>) -> Result<Self> {
        let data = data.unwrap_or(Path::new(""));
        let url = store.cloned().map_or_else(|| CacheFolder::store_of(data), |url| Ok(Some(url)))?;
        Ok(url.map_or_else(|| Self::Folder(data.to_owned()), |url| Self::Store(url, Purpose::Tables)))
    }

    /// A server may be using it.
    pub(super) fn read<T>(&self, work: impl FnOnce(DataFolder) -> Result<T>) -> Result<T> {
        match self {
            Self::Folder(path) => work(DataFolder::local(path)),
            Self::Store(url, purpose) => {
                Visit::to_read(url, *purpose).map_err(Into::into).and_then(|visit| work(visit.folder()))
            }
        }
    }

    /// As [`Self::read`], for a backup. It leaves the backup's time there, for the server's metrics.
    pub(super) fn back_up(&self, take: impl FnOnce(DataFolder) -> Result<Backup>) -> Result<Backup> {
        let (backup, noted): (_, Result<()>) = match self {
            Self::Folder(path) => {
                let backup = take(DataFolder::local(path))?;
                (backup, note_backup(path, backup.taken_at).map_err(Into::into))
            }
            Self::Store(url, purpose) => {
                let visit = Visit::to_read(url, *purpose)?;
                let backup = take(visit.folder())?;
                (backup, visit.note_backup(backup.taken_at).map_err(Into::into))
            }
        };
        if let Err(error) = noted {
            warn!(
                "The backup is whole, but the server's metrics will not show it, as its time cannot be noted: {error}"
            );
        }
        Ok(backup)
    }

    /// It never takes tables over from a server that may be running.
    pub(super) fn write<T>(&self, work: impl FnOnce(DataFolder) -> grainlog_engine::Result<T>) -> Result<T> {
        let (url, purpose) = match self {
            Self::Folder(path) => return Ok(work(DataFolder::local(path))?),
            Self::Store(url, purpose) => (url, *purpose),
        };
        let visit = Visit::to_write(url, purpose)?;
        ensure!(
            purpose == Purpose::Backups || !visit.has_writer(),
            "A server is using the store {url}, or did not stop cleanly. Stop it, or start it and stop it"
        );
        Ok(visit.claim(work)?)
    }
}
