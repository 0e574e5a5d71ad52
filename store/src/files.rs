//! The store as the engine's file system.
//!
//! Commits keep changes in order, so a crash leaves some first part of them. That is more than the engine asks of a disk.

use std::any::Any;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use grainlog_engine::{AppendFile, DataFolder, FileSystem, Mapping, Platform, RemoteFile, RemoteFiles};

use crate::Store;
use crate::bucket::unavailable;
use crate::journal::format::{Change, Content, Tree};
use crate::term::Term;
use crate::upload::Upload;

struct StoreFiles {
    store: Arc<Store>,
    /// With none, it shows what has been committed, and takes no change.
    term: Option<Arc<Term>>,
}

pub(crate) fn for_reader(store: &Arc<Store>) -> DataFolder {
    StoreFiles { store: store.clone(), term: None }.into_folder()
}

pub(crate) fn for_writer(term: &Arc<Term>) -> DataFolder {
    StoreFiles { store: term.store.clone(), term: Some(term.clone()) }.into_folder()
}

impl StoreFiles {
    fn into_folder(self) -> DataFolder {
        let (clock, path) = (self.store.clock.clone(), self.store.root.clone());
        DataFolder { platform: Platform { files: Arc::new(self), clock }, path }
    }

    /// The path as commits have it.
    fn within(&self, path: &Path) -> io::Result<String> {
        let path = path.strip_prefix(&self.store.root).ok().and_then(Path::to_str);
        path.map(str::to_owned).ok_or(ErrorKind::NotFound.into())
    }

    fn look<T>(&self, path: &Path, look: impl FnOnce(&Tree, &str) -> io::Result<T>) -> io::Result<T> {
        let path = self.within(path)?;
        match &self.term {
            Some(term) => term.with_tree(|tree| look(tree, &path)),
            None => look(&self.store.tree.read(), &path),
        }
    }

    fn term(&self) -> io::Result<&Arc<Term>> {
        self.term.as_ref().ok_or_else(|| unavailable("this node is not its writer"))
    }
}

impl FileSystem for StoreFiles {
    fn create(&self, path: &Path) -> io::Result<Arc<dyn AppendFile>> {
        let (term, path, time) = (self.term()?.clone(), self.within(path)?, self.store.clock.since_epoch().as_secs());
        let created = term.change(Change::Create { path: path.clone(), content: Content::Small(Vec::new()), time })?;
        Ok(Arc::new(SmallFile { term, path, created, changed: created.into() }))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_from(path, 0)
    }

    /// The engine opens parts with [`RemoteFiles::open_large`].
    fn map(&self, _path: &Path) -> io::Result<Box<dyn Mapping>> {
        Err(ErrorKind::Unsupported.into())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.term()?.change(Change::Rename { from: self.within(from)?, to: self.within(to)? }).map(drop)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.term()?.change(Change::Remove(self.within(path)?)).map(drop)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        if self.look(path, |tree, path| Ok(tree.has_folder(path)))? {
            return Ok(());
        }
        self.term()?.change(Change::CreateFolder(self.within(path)?)).map(drop)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.look(folder, Tree::list)
    }

    fn sync(&self, _path: &Path) -> io::Result<()> {
        self.term.as_ref().map_or(Ok(()), |term| term.commit())
    }

    /// A store does not fill up, so no room need be kept.
    fn allocate(&self, _path: &Path, _len: u64) -> io::Result<()> {
        Ok(())
    }

    fn free_bytes(&self, _folder: &Path) -> Option<u64> {
        None
    }

    fn modified(&self, path: &Path) -> io::Result<Duration> {
        self.look(path, |tree, path| Ok(Duration::from_secs(tree.file(path)?.time)))
    }

    /// The bucket's policy decides who reads.
    fn shut_out_others(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }

    /// The writer's claim is the lock.
    fn lock(&self, _path: &Path) -> io::Result<Option<Box<dyn Any + Send + Sync>>> {
        self.term()?.check().map(|()| Some(Box::new(()) as _))
    }

    fn remote(&self) -> Option<&dyn RemoteFiles> {
        Some(self)
    }
}

impl RemoteFiles for StoreFiles {
    fn create_large(&self, path: &Path) -> io::Result<Arc<dyn AppendFile>> {
        Ok(Arc::new(Upload::start(self.term()?.clone(), self.within(path)?)?))
    }

    fn open_large(&self, path: &Path) -> io::Result<Arc<dyn RemoteFile>> {
        // It is held before the tree can change, so that the collector sees the one or the other.
        self.look(path, |tree, path| match tree.file(path)?.content {
            Content::Large(file) => Ok(self.store.cache.open_file(file)),
            Content::Small(_) => Err(io::Error::new(ErrorKind::InvalidData, "it is no part")),
        })
    }

    fn read_from(&self, path: &Path, start: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, mut skipped) = (Vec::new(), 0);
        match self.look(path, |tree, path| Ok(tree.file(path)?.content.clone()))? {
            Content::Large(file) if start as u64 >= file.len => {}
            Content::Large(file) => bytes = self.store.bucket.get_each(file.objects())?.concat().split_off(start),
            Content::Small(blocks) => {
                for block in blocks {
                    let (len, _) = lz4_flex::block::uncompressed_size(&block).map_err(io::Error::other)?;
                    match skipped < start {
                        true => skipped += len,
                        false => bytes.extend(lz4_flex::decompress_size_prepended(&block).map_err(io::Error::other)?),
                    }
                }
            }
        }
        Ok(bytes)
    }

    fn revision(&self, path: &Path) -> io::Result<u64> {
        self.look(path, |tree, path| match tree.folders.get(path) {
            Some(folder) => Ok(folder.revision),
            None => Ok(tree.file(path)?.revision),
        })
    }
}

/// A file whose bytes are in the commits.
struct SmallFile {
    term: Arc<Term>,
    path: String,
    /// The positions of its first change and of its last.
    created: u64,
    changed: AtomicU64,
}

impl AppendFile for SmallFile {
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let mut block = lz4_flex::compress_prepend_size(bytes);
        block.shrink_to_fit();
        let position = self.term.change(Change::Append { path: self.path.clone(), block: block.into() })?;
        self.changed.fetch_max(position, SeqCst);
        Ok(())
    }

    /// The engine does this only to undo an append that failed. One fails only once the term has ended.
    fn truncate(&self, _len: u64) -> io::Result<()> {
        self.term.check().and(Err(ErrorKind::Unsupported.into()))
    }

    fn sync(&self) -> io::Result<()> {
        // Until its folder is synced nothing is promised of the file, and that sync will bring its bytes along.
        if !self.term.is_committed(self.created) {
            return self.term.check();
        }
        self.term.commit_through(self.changed.load(SeqCst))
    }
}
