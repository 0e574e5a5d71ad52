//! What the engine asks of files that are in an object store, where each read is a request that takes tens of
//! milliseconds. The `grainlog-store` crate has the other side.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{AppendFile, Patchwork};

/// The further calls of a [`FileSystem`](super::FileSystem) that is in an object store.
pub trait RemoteFiles {
    /// For a large file that is written, synced once and never changed. It has its name only once it is synced.
    fn create_large(&self, path: &Path) -> io::Result<Arc<dyn AppendFile>>;

    /// Opens such a file, with no request. It stays readable for as long as the result lives, even if it is removed.
    fn open_large(&self, path: &Path) -> io::Result<Arc<dyn RemoteFile>>;

    /// A file's bytes from this position, at which an earlier read of it ended.
    fn read_from(&self, path: &Path, start: usize) -> io::Result<Vec<u8>>;

    /// A number that changes whenever the file does, or any file directly in the folder.
    fn revision(&self, path: &Path) -> io::Result<u64>;
}

/// A large file, whose bytes come as they are asked for.
pub trait RemoteFile: Send + Sync {
    /// No other file of the store ever has it.
    fn id(&self) -> u128;

    /// Where its bytes are put. It is as long as the file.
    fn patchwork(&self) -> io::Result<Arc<Patchwork>>;

    /// Starts to fetch whatever is missing of these ranges, and waits for none of it.
    fn ask_for(&self, ranges: Vec<Range<usize>>);

    /// Returns once these bytes are in the patchwork. The caller has borrowed them, so they stay.
    fn fetch(&self, range: Range<usize>) -> io::Result<()>;

    /// Has the next fetch of these bytes go to the store, as the cached copy has failed its checksum.
    fn distrust(&self, range: Range<usize>);

    /// How many bytes one read may ask for ahead of its need, without pushing them out of the cache again.
    fn room_ahead(&self) -> usize;
}
