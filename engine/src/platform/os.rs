//! The real disk and the real time.

use std::any::Any;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use memmap2::Mmap;

use super::{AppendFile, Clock, FileSystem, Mapping, Platform};

impl Platform {
    pub fn real() -> Self {
        Self { files: Arc::new(OsFiles), clock: Arc::new(Instant::now()) }
    }
}

struct OsFiles;

impl FileSystem for OsFiles {
    fn create(&self, path: &Path) -> io::Result<Arc<dyn AppendFile>> {
        let file = File::options().create(true).append(true).open(path)?;
        file.set_len(0)?;
        Ok(Arc::new(file))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn map(&self, path: &Path) -> io::Result<Box<dyn Mapping>> {
        // SAFETY: a mapping is sound while its file does not change. Only finished parts are mapped, the engine never
        // writes to one again, and the folder's lock keeps other engines out.
        Ok(Box::new(unsafe { Mmap::map(&File::open(path)?) }?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn Any + Send + Sync>>> {
        let file = File::options().create(true).append(true).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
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

impl Mapping for Mmap {
    fn bytes(&self) -> &[u8] {
        self
    }

    #[cfg(unix)]
    fn release(&self) {
        // SAFETY: the mapping is shared and read-only, so a dropped page comes back from the file with the same bytes,
        // and no borrower can see a change. It is only advice, so a failure does not matter.
        let _ = unsafe { self.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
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
