//! The local folder of a server that has a store.
//!
//! ```text
//! lock
//! store     three lines: the store's URL, its id, and a random name for this folder
//! cache/    the patches
//! ```
//!
//! A folder that still has tables of its own moves them up. The commit that brings them also leaves a file with the
//! folder's name in the store. So if a crash comes before the local tables are removed, the next start knows that they
//! have arrived, and does not take them for another store's.

use std::any::Any;
use std::fs;
use std::io::Write;
use std::path::Path;

use grainlog_engine::{CACHE_MARKER_FILE, DataFolder, Error, Platform, Result};
use uuid::Uuid;

use crate::bucket::unless_missing;
use crate::{CacheOptions, Node, Store, StoreUrl};

const CACHE_FOLDER: &str = "cache";
/// The rest of the folder takes no more than this.
const MARKER_BYTES: u64 = 4096;

/// It is locked for this process.
pub struct CacheFolder {
    local: DataFolder,
    _lock: Box<dyn Any + Send + Sync>,
}

struct Marker {
    url: String,
    store_id: String,
    folder_name: String,
}

impl Marker {
    fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(CACHE_MARKER_FILE);
        let Some(text) = unless_missing(fs::read_to_string(&path)).map_err(Error::io("read", &path))? else {
            return Ok(None);
        };
        match <[_; 3]>::try_from(Vec::from_iter(text.lines().map(str::to_owned))) {
            Ok([url, store_id, folder_name]) => Ok(Some(Self { url, store_id, folder_name })),
            Err(_) => Err(Error::Damaged { path, reason: "it does not name a store" }),
        }
    }

    fn write(&self, DataFolder { platform, path: folder }: &DataFolder) -> Result<()> {
        let (Self { url, store_id, folder_name }, path) = (self, folder.join(CACHE_MARKER_FILE));
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(draft, "{url}\n{store_id}\n{folder_name}")?;
            draft.as_file().sync_data()?;
            Ok(draft.persist(&path).map(drop)?)
        };
        write().map_err(Error::io("write", &path)).and_then(|()| platform.sync(folder))
    }
}

impl CacheFolder {
    /// Makes the folder if it is missing.
    pub fn lock(path: &Path) -> Result<Self> {
        let platform = Platform::real();
        platform.create_folder(path)?;
        Ok(Self { _lock: platform.lock(path)?, local: DataFolder::local(path) })
    }

    /// The store whose cache a folder is, if it is one.
    pub fn store_of(path: &Path) -> Result<Option<StoreUrl>> {
        let marker = if path.is_dir() { Marker::read(path)? } else { None };
        marker.map(|marker| marker.url.parse().map_err(Error::Invalid)).transpose()
    }

    /// Has the store cache here, within `max_bytes`. It refuses a folder that belongs to another.
    pub fn attach(&self, store: Store, max_bytes: u64) -> Result<Store> {
        let path = &self.local.path;
        if let Some(Marker { url, store_id, .. }) = Marker::read(path)?
            && store_id != id_of(&store)
        {
            let (path, asked) = (path.display(), store.root.display().to_string());
            return Err(Error::Invalid(match url == asked {
                true => format!(
                    "{path} belongs to a store that was at {url}, and is there no longer. Check the endpoint, or delete {path}"
                ),
                false => format!("{path} belongs to the store {url}, and not to {asked}. Give each its own folder"),
            }));
        }
        store.with_cache(&CacheOptions { folder: Some(path.join(CACHE_FOLDER)), max_bytes: max_bytes - MARKER_BYTES })
    }

    /// Moves any tables of the folder up, for which the node takes the store over, and marks the folder as a cache.
    pub fn hand_over(&self, node: &Node, pause: impl Fn()) -> Result<()> {
        let (store, remote) = (node.store(), node.committed_folder());
        let earlier = Marker::read(&self.local.path)?;
        let folder_name = earlier.map_or_else(|| Uuid::new_v4().to_string(), |marker| marker.folder_name);
        let receipt = remote.path.join(format!("moved-from-{folder_name}"));
        let must_move = self.local.has_tables()? && remote.platform.files.modified(&receipt).is_err();
        let require_empty = |remote: &DataFolder| match must_move && remote.has_tables()? {
            false => Ok(()),
            true => Err(Error::Invalid(format!(
                "Both {} and the store {} have tables. Use an empty folder as the cache, or an empty store to move them to",
                self.local.path.display(),
                remote.path.display()
            ))),
        };
        let mark =
            || Marker { url: store.root.display().to_string(), store_id: id_of(store), folder_name }.write(&self.local);
        require_empty(&remote)?;
        if must_move {
            node.take_over(pause)?;
            let remote = node.folder()?;
            require_empty(&remote)?;
            tracing::info!(folder = %self.local.path.display(), "Moving the tables up to the store");
            remote.platform.write(&receipt, &[])?;
            // Until the marker is there, the folder still serves without the store.
            self.local.copy_to_store(&remote, mark)?;
        } else {
            mark()?;
        }
        self.local.remove_tables()
    }
}

fn id_of(store: &Store) -> String {
    Uuid::from_u128(store.identity.id).to_string()
}
