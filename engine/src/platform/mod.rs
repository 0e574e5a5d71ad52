//! The disk and the time, as traits, so that a test can cut the power and skip an hour.

mod blocks;
mod loans;
mod mapping;
mod os;
mod patchwork;
mod remote;

use std::any::Any;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::blocks::{BLOCK_BYTES, VerifiedBlocks};
pub(crate) use self::loans::Step;
pub use self::loans::{StoreTraffic, count_loans, next_turn};
pub(crate) use self::mapping::any_mapping_has_failed;
pub use self::patchwork::Patchwork;
pub use self::remote::{RemoteFile, RemoteFiles};
use crate::UNAVAILABLE;
use crate::{Error, Result};

pub(crate) const LOCK_FILE: &str = "lock";
/// At the top of a disk that is otherwise empty.
pub(crate) const LOST_AND_FOUND: &str = "lost+found";

/// All that the engine asks of the system.
#[derive(Clone)]
pub struct Platform {
    /// Every file is read and written through this.
    pub files: Arc<dyn FileSystem>,
    /// Every decision that depends on the time asks this.
    pub clock: Arc<dyn Clock>,
}

/// A folder on some platform: on a disk, or in a store.
#[derive(Clone)]
pub struct DataFolder {
    /// What it is reached through.
    pub platform: Platform,
    /// For a store, its URL.
    pub path: PathBuf,
}

/// A file's bytes are durable only once it is synced, and its name only once its folder is.
/// What is made here, only its owner can read.
pub trait FileSystem: Send + Sync {
    /// Makes an empty file, in place of any of that name.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn AppendFile>>;

    /// The whole file.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// For a file that never changes again. The mapping outlives the file's removal.
    fn map(&self, path: &Path) -> io::Result<Box<dyn Mapping>>;

    /// Atomic, and replaces any file at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file, or a folder and all that is in it.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Makes the folder and any missing parent.
    fn create_folder(&self, path: &Path) -> io::Result<()>;

    /// The names in a folder, in any order.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// Syncs a file or a folder.
    fn sync(&self, path: &Path) -> io::Result<()>;

    /// Makes a file just so long, and takes that much of the disk for it. Its bytes mean nothing. After a failure it
    /// is as long as before.
    fn allocate(&self, path: &Path, len: u64) -> io::Result<()>;

    /// The room that is left on a folder's disk. `None` if the file system does not say.
    fn free_bytes(&self, folder: &Path) -> Option<u64>;

    /// When a file was last written, as the time since 1970.
    fn modified(&self, path: &Path) -> io::Result<Duration>;

    /// Takes away all rights to a file or a folder from those who are neither its owner nor in its group.
    fn shut_out_others(&self, path: &Path) -> io::Result<()>;

    /// Holds a lock until the result is dropped or the process dies. `None` if another holds it.
    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn Any + Send + Sync>>>;

    /// `None` unless the files are in an object store.
    fn remote(&self) -> Option<&dyn RemoteFiles> {
        None
    }
}

/// One thread may sync while another appends.
pub trait AppendFile: Send + Sync {
    /// After a failure, any first part of the bytes may be in the file.
    fn append(&self, bytes: &[u8]) -> io::Result<()>;

    /// Cuts the file to this length. The next append goes there.
    fn truncate(&self, len: u64) -> io::Result<()>;

    /// Makes all earlier appends durable. After a failure, some may be lost for good.
    fn sync(&self) -> io::Result<()>;
}

/// A file's bytes, in memory.
pub trait Mapping: Send + Sync {
    /// If the file is cut short or cannot be read, they turn to zeros, at least from there to the end.
    fn bytes(&self) -> &[u8];

    /// Says that these bytes will be read soon. Of any others, only the pages that are touched come from the disk.
    fn read_ahead(&self, _range: Range<usize>) {}

    /// Says that the bytes read so far need not stay in this process's memory. They can still be read.
    fn release(&self) {}
}

/// Two kinds of time: one for intervals, and one for dates.
pub trait Clock: Send + Sync {
    /// The time since some fixed moment. It never goes back.
    fn elapsed(&self) -> Duration;

    /// The time since 1970, by which rows expire.
    fn since_epoch(&self) -> Duration;
}

impl Platform {
    /// Of a file or a folder.
    pub fn sync(&self, path: &Path) -> Result<()> {
        self.files.sync(path).map_err(Error::io("sync", path))
    }

    pub(crate) fn read(&self, path: &Path) -> Result<Vec<u8>> {
        self.files.read(path).map_err(Error::io("read", path))
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.files.remote().is_some()
    }

    /// Makes a file that may be large, and that is synced once and then never changed.
    pub(crate) fn create_large(&self, path: &Path) -> Result<Arc<dyn AppendFile>> {
        let created = self.files.remote().map_or_else(|| self.files.create(path), |files| files.create_large(path));
        created.map_err(Error::io("create", path))
    }

    /// Writes a file and syncs it, though not its folder.
    pub fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let written = self.files.create(path).and_then(|file| file.append(bytes).and_then(|()| file.sync()));
        written.map_err(Error::io("write", path))
    }

    /// Makes the name of a folder durable, and those of its parents, which may be just as new.
    pub(crate) fn sync_parents(&self, folder: &Path) -> Result<()> {
        use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem};

        for parent in folder.ancestors().skip(1) {
            match self.sync(if parent.as_os_str().is_empty() { Path::new(".") } else { parent }) {
                // A folder that cannot be opened, or cannot be synced at all, is not of our making.
                Err(error) if matches!(error.io_kind(), Some(PermissionDenied | InvalidInput | ReadOnlyFilesystem)) => {
                }
                synced => synced?,
            }
        }
        Ok(())
    }

    /// With any missing parent.
    pub fn create_folder(&self, path: &Path) -> Result<()> {
        self.files.create_folder(path).map_err(Error::io("create the folder", path))
    }

    /// Closes to other accounts the files of ours in a folder that someone else may have made. The folder itself is
    /// closed too, unless it has another use.
    pub(crate) fn make_private(&self, folder: &Path, is_ours: impl Fn(&str) -> bool) -> Result<()> {
        let mut names = self.list(folder)?;
        names.retain(|name| name != LOST_AND_FOUND);
        for path in names.iter().filter(|name| is_ours(name)).map(|name| folder.join(name)) {
            if let Err(error) =
                self.files.shut_out_others(&path).map_err(Error::io("keep other accounts out of", &path))
            {
                tracing::warn!("{error}");
            }
        }
        if names.iter().all(|name| is_ours(name)) {
            // The top of a mounted disk may belong to another account. What is in it is closed by now.
            _ = self.files.shut_out_others(folder);
        }
        Ok(())
    }

    /// Keeps other processes out of a folder until the result is dropped.
    pub fn lock(&self, folder: &Path) -> Result<Box<dyn Any + Send + Sync>> {
        let lock = self.files.lock(&folder.join(LOCK_FILE)).map_err(Error::io("lock", folder))?;
        lock.ok_or_else(|| Error::Locked(folder.to_owned()))
    }

    pub(crate) fn list(&self, folder: &Path) -> Result<Vec<String>> {
        self.files.list(folder).map_err(Error::io("list", folder))
    }

    /// Removes what nothing refers to any more. A failure costs only space, and the next start tries again.
    pub(crate) fn discard(&self, path: &Path) {
        if let Err(error) = self.files.remove(path)
            && !matches!(error.kind(), io::ErrorKind::NotFound | UNAVAILABLE)
        {
            tracing::warn!("{}", Error::io("remove", path)(error));
        }
    }
}
