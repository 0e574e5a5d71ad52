//! A store as a command such as `check` or `backup` uses it, beside any server.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::Bytes;
use grainlog_engine::{DataFolder, Error, Platform, Result};
use uuid::Uuid;

use crate::collector::VISITOR_TIMEOUT;
use crate::journal::format::READERS_FOLDER;
use crate::last_backup::LastBackup;
use crate::{Bucket, Node, Purpose, Store, StoreUrl};

/// The store's files, for as long as this lives.
pub struct Visit {
    node: Node,
    _presence: Option<Presence>,
}

impl Visit {
    /// The files as they are now. None of them is deleted until the visit ends.
    pub fn to_read(url: &StoreUrl, purpose: Purpose) -> Result<Self> {
        let store = Store::open_to_read(connect(url)?, Platform::real().clock, &url.to_string(), purpose)?;
        let presence = Presence::announce(store.bucket.clone());
        Ok(Self { node: open_node(store)?, _presence: presence })
    }

    /// Makes the store if there is none. It changes nothing before [`Self::claim`].
    pub fn to_write(url: &StoreUrl, purpose: Purpose) -> Result<Self> {
        let store = Store::open_to_write(connect(url)?, Platform::real().clock, &url.to_string(), purpose)?;
        Ok(Self { node: open_node(store)?, _presence: None })
    }

    /// To read.
    pub fn folder(&self) -> DataFolder {
        self.node.committed_folder()
    }

    /// Leaves the time of a backup of these files for [`Store::last_backup`].
    pub fn note_backup(&self, taken_at: u64) -> Result<()> {
        LastBackup::note(&*self.node.store().bucket, taken_at).map_err(self.node.store().error("write"))
    }

    /// Whether a process has claimed the store and has not resigned. It may have died.
    pub fn has_writer(&self) -> bool {
        self.node.store().writer().is_some()
    }

    /// Takes the store over, runs `work` on it, and gives it up. It fails if another has written since it was opened.
    pub fn claim<T>(&self, work: impl FnOnce(DataFolder) -> Result<T>) -> Result<T> {
        if !self.node.claim()? {
            return Err(Error::Locked(self.node.store().root.clone()));
        }
        let outcome = work(self.node.folder()?);
        let resigned = self.node.resign(Some(&[]), true);
        outcome.and_then(|value| resigned.map(|()| value))
    }
}

fn connect(url: &StoreUrl) -> Result<Arc<dyn Bucket>> {
    url.connect().map_err(Error::io("open the store", Path::new(&url.to_string())))
}

fn open_node(store: Store) -> Result<Node> {
    Node::open(store, Uuid::new_v4().as_u128(), None, &std::env::temp_dir())
}

/// An object that tells the writer to delete no file for now.
struct Presence {
    /// Never sent on: closing it ends the thread.
    ending: Option<mpsc::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Presence {
    const RENEWAL: Duration = Duration::from_secs(VISITOR_TIMEOUT.as_secs() / 10);

    /// `None` for credentials that may only read. The visit then fails if a merge removes a part under it.
    fn announce(bucket: Arc<dyn Bucket>) -> Option<Self> {
        let (name, (ending, ended)) = (format!("{READERS_FOLDER}/{}", Uuid::new_v4()), mpsc::channel());
        bucket.put(&name, Bytes::new()).ok()?;
        let renew = move || {
            while ended.recv_timeout(Self::RENEWAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                _ = bucket.put(&name, Bytes::new());
            }
            // The writer deletes one that is left.
            _ = bucket.delete(&[name]);
        };
        Some(Self { ending: Some(ending), thread: Some(thread::Builder::new().spawn(renew).ok()?) })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.ending = None;
        self.thread.take().map(JoinHandle::join);
    }
}
