//! The real disk and the real time.

use std::any::Any;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use rustix::fs::FallocateFlags;

use super::mapping::MappedFile;
use super::{AppendFile, Clock, DataFolder, FileSystem, Mapping, Platform};

impl Platform {
    /// The operating system's files and clocks.
    pub fn real() -> Self {
        Self { files: Arc::new(OsFiles), clock: Arc::new(Instant::now()) }
    }
}

impl DataFolder {
    /// On the operating system's files.
    pub fn local(path: &Path) -> Self {
        Self { platform: Platform::real(), path: path.to_owned() }
    }
}

struct OsFiles;

impl FileSystem for OsFiles {
    fn create(&self, path: &Path) -> io::Result<Arc<dyn AppendFile>> {
        let file = open_private(path)?;
        file.set_len(0)?;
        Ok(Arc::new(file))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn map(&self, path: &Path) -> io::Result<Box<dyn Mapping>> {
        Ok(Box::new(MappedFile::new(&File::open(path)?)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        require_local(path)?;
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        require_local(folder)?;
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn allocate(&self, path: &Path, len: u64) -> io::Result<()> {
        let file = open_private(path)?;
        let before = file.metadata()?.len();
        if len <= before {
            return file.set_len(len);
        }
        let allocated = rustix::fs::fallocate(&file, FallocateFlags::empty(), before, len - before);
        allocated.or_else(|error| file.set_len(before).and(Err(error.into())))
    }

    fn free_bytes(&self, folder: &Path) -> Option<u64> {
        // A file system that does not count gives zero for everything.
        let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    fn modified(&self, path: &Path) -> io::Result<Duration> {
        Ok(fs::metadata(path)?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    fn shut_out_others(&self, path: &Path) -> io::Result<()> {
        match fs::metadata(path)?.permissions().mode() {
            mode if mode & 0o007 == 0 => Ok(()),
            mode => fs::set_permissions(path, Permissions::from_mode(mode & !0o007)),
        }
    }

    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn Any + Send + Sync>>> {
        let file = open_private(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

fn open_private(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}

/// Refuses `s3://bucket`, `host:/path` and `user@host:path`. To the system each is a relative path, so whoever meant
/// another machine would get a folder on this one.
fn require_local(folder: &Path) -> io::Result<()> {
    let text = folder.to_string_lossy();
    let first = text.split('/').next().unwrap_or_default();
    if first.ends_with(':') || first.split_once(':').is_some_and(|(host, _)| host.contains('@')) {
        let why = format!("this must be a local folder, and no URL or host. If it is one, write ./{text}");
        return Err(io::Error::new(io::ErrorKind::Unsupported, why));
    }
    Ok(())
}

impl AppendFile for File {
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        (&mut &*self).write_all(bytes)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

impl Clock for Instant {
    fn elapsed(&self) -> Duration {
        Instant::elapsed(self)
    }

    fn since_epoch(&self) -> Duration {
        UNIX_EPOCH.elapsed().unwrap_or_default()
    }
}
