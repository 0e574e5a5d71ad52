//! The files that the command line names.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use grainlog_ingest::file::{MAGIC_BYTES, is_compressed};
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::xxh3_64;

const STANDARD_INPUT: &str = "-";

/// A file's device and inode, which stay as they are when it is renamed.
pub(crate) type FileId = (u64, u64);

pub(crate) struct Input {
    pub(crate) path: PathBuf,
    pub(crate) file: Arc<File>,
    /// Whether it can be read only once, and has no fingerprint.
    pub(crate) is_stream: bool,
}

impl Input {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let is_standard = path == STANDARD_INPUT;
        let file = if is_standard { io::stdin().as_fd().try_clone_to_owned()?.into() } else { File::open(path)? };
        Ok(Self { path: path.to_owned(), is_stream: is_standard || !file.metadata()?.is_file(), file: Arc::new(file) })
    }

    pub(crate) fn origin(&self) -> Origin {
        // A deleted file's inode is soon another's, but not its time of birth.
        let identity = self.file.metadata().map_or(0, |metadata| {
            let born = metadata.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
            xxh3_64(&[metadata.ino(), born.unwrap_or_default().as_nanos() as u64].map(u64::to_le_bytes).concat())
        });
        Origin { path: self.path.canonicalize().unwrap_or_else(|_| self.path.clone()), identity }
    }

    pub(crate) fn is_compressed(&self) -> bool {
        let mut magic = [0; MAGIC_BYTES];
        self.file.read_exact_at(&mut magic, 0).is_ok_and(|()| is_compressed(&magic))
    }

    pub(crate) fn revision(&self) -> Option<Revision> {
        self.file.metadata().ok().as_ref().map(Revision::of)
    }
}

/// Which file a text was read from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    /// From the root, and through no link.
    pub(crate) path: PathBuf,
    /// It stays the same when the file is renamed.
    pub(crate) identity: u64,
}

/// What tells that a file has been written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Revision {
    pub(crate) bytes: u64,
    modified: (i64, i64),
}

impl Revision {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self { bytes: metadata.len(), modified: (metadata.mtime(), metadata.mtime_nsec()) }
    }
}

pub(crate) fn metadata(path: &Path) -> io::Result<Metadata> {
    if path == STANDARD_INPUT { Input::open(path)?.file.metadata() } else { fs::metadata(path) }
}

pub(crate) fn id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

/// The files, with each folder's in the order of their names. Hidden ones and the `data` folder are left out.
pub(crate) fn list(named: &[PathBuf], data: Option<&Path>) -> Result<Vec<PathBuf>> {
    let data = data.and_then(|data| fs::metadata(data).ok()).map(|data| id(&data));
    let mut paths = Vec::new();
    for path in named {
        let unreadable = || format!("Cannot read {}", path.display());
        if metadata(path).with_context(unreadable)?.is_dir() {
            add_folder(path, data, &mut paths).with_context(unreadable)?;
        } else {
            paths.push(path.clone());
        }
    }
    Ok(paths)
}

fn add_folder(folder: &Path, data: Option<FileId>, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_data = |entry: &DirEntry| {
        let may_be_folder = entry.depth() == 0 || entry.file_type().is_dir();
        may_be_folder && fs::metadata(entry.path()).is_ok_and(|found| data == Some(id(&found)))
    };
    // Links to folders are not followed, as they could lead in a circle.
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !is_hidden(entry) && !is_data(entry)) {
        match entry {
            Ok(entry) => paths.extend(Some(entry.into_path()).filter(|path| path.is_file())),
            Err(error) if error.depth() == 0 => return Err(error.into()),
            // It is reported when it is opened, and costs no other file.
            Err(error) => paths.extend(error.path().map(Path::to_owned)),
        }
    }
    Ok(())
}

/// `None` if some input's size is not known.
pub(crate) fn total_bytes(paths: &[PathBuf]) -> Option<u64> {
    paths.iter().map(|path| metadata(path).ok().filter(Metadata::is_file).map(|file| file.len())).sum()
}
