//! One process's view of a store: what it has read of the commits, and its cache.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use grainlog_engine::{Clock, Error, Result};
use parking_lot::{Mutex, RwLock};

use crate::bucket::Counted;
use crate::cache::Cache;
use crate::identity::Identity;
use crate::journal::format::{Commit, Tree, unseal};
use crate::journal::{self, Removed, Update, commit_name};
use crate::last_backup::LastBackup;
use crate::{Bucket, CacheOptions, CacheUsage, Purpose, Traffic, Writer};

/// Other nodes ask for new commits several times a second. One that has missed more than this reads the store.
const RECENT_COMMITS: usize = 256;
const RECENT_BYTES: usize = 32 << 20;

/// An open store.
pub struct Store {
    pub(crate) bucket: Arc<dyn Bucket>,
    pub(crate) clock: Arc<dyn Clock>,
    /// Its URL, with which the paths of its files start.
    pub(crate) root: PathBuf,
    pub(crate) identity: Identity,
    pub(crate) cache: Arc<Cache>,
    /// What has been committed, as far as this process knows.
    pub(crate) tree: RwLock<Tree>,
    /// The latest commits that it has made itself, each with its number.
    recent: Mutex<VecDeque<(u64, Bytes)>>,
    counted: Arc<Counted>,
    last_backup: LastBackup,
}

impl Store {
    /// Makes the store if there is none, and checks that it is safe to write to.
    pub fn open_to_write(bucket: Arc<dyn Bucket>, clock: Arc<dyn Clock>, url: &str, purpose: Purpose) -> Result<Self> {
        let open = |bucket: &dyn Bucket| {
            let identity =
                Identity::find(bucket, purpose)?.map_or_else(|| Identity::create(bucket, &*clock, purpose), Ok)?;
            identity.test_conditional_puts(bucket).map(|()| identity)
        };
        Self::open(bucket, clock.clone(), url, open)
    }

    /// Fails if there is no store.
    pub fn open_to_read(bucket: Arc<dyn Bucket>, clock: Arc<dyn Clock>, url: &str, purpose: Purpose) -> Result<Self> {
        let missing = || io::Error::new(ErrorKind::NotFound, "nothing of Grainlog's is there");
        Self::open(bucket, clock, url, |bucket| Identity::find(bucket, purpose)?.ok_or_else(missing))
    }

    fn open(
        bucket: Arc<dyn Bucket>,
        clock: Arc<dyn Clock>,
        url: &str,
        identify: impl FnOnce(&dyn Bucket) -> io::Result<Identity>,
    ) -> Result<Self> {
        grainlog_engine::count_loans();
        let (counted, root) = (Arc::new(Counted::new(bucket)), PathBuf::from(url));
        let identity = identify(&*counted).map_err(Error::io("open the store", &root))?;
        let cache = Cache::without_folder(counted.clone());
        let (tree, recent, last_backup) = Default::default();
        Ok(Self { bucket: counted.clone(), clock, root, identity, cache, tree, recent, counted, last_backup })
    }

    /// Until this is called, it caches a little in memory.
    pub fn with_cache(self, options: &CacheOptions) -> Result<Self> {
        let cache = Cache::open(self.bucket.clone(), options).map_err(Error::io("open the cache", &self.root))?;
        Ok(Self { cache, ..self })
    }

    /// Its URL.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// What the nodes of its cluster know each other by.
    pub fn secret(&self) -> [u8; 32] {
        self.identity.secret
    }

    /// The number of the last commit that this process knows.
    pub fn number(&self) -> u64 {
        self.tree.read().number
    }

    /// As of that commit. `None` if there has been none, or it has resigned.
    pub fn writer(&self) -> Option<Writer> {
        self.tree.read().writer.clone()
    }

    /// So far.
    pub fn traffic(&self) -> Traffic {
        self.counted.traffic()
    }

    /// Just now.
    pub fn cache_usage(&self) -> CacheUsage {
        self.cache.usage()
    }

    /// The latest time of a backup that this process has seen, in seconds since 1970. It never waits for the store: once
    /// a minute a call asks again, and later calls have the answer.
    pub fn last_backup(&self) -> Option<u64> {
        self.last_backup.taken_at(&*self.bucket, self.clock.elapsed())
    }

    /// Every commit after this number, for another node. `None` if some are no longer at hand.
    pub fn commits_after(&self, number: u64) -> Option<Vec<Bytes>> {
        let (last, recent) = (self.number(), self.recent.lock());
        let wanted = recent.iter().filter(|(own, _)| (number + 1..=last).contains(own)).map(|(_, bytes)| bytes.clone());
        Some(Vec::from_iter(wanted)).filter(|commits| last.checked_sub(number) == Some(commits.len() as u64))
    }

    pub(crate) fn error(&self, action: &'static str) -> impl FnOnce(io::Error) -> Error {
        Error::io(action, &self.root)
    }

    /// Takes in every commit that was made before the call. No term may be under way.
    pub(crate) fn read_on(&self) -> Result<()> {
        let Update { checkpoint, commits } =
            journal::read_after(&*self.bucket, self.number()).map_err(self.error("read"))?;
        let mut tree = self.tree.write();
        checkpoint.into_iter().for_each(|checkpoint| *tree = checkpoint);
        commits.into_iter().for_each(|commit| _ = tree.apply(commit));
        Ok(())
    }

    /// Takes in what [`Self::commits_after`] gave another node, but for the commits that are known by now.
    pub(crate) fn take_commits(&self, after: u64, commits: &[Bytes]) -> Result<()> {
        let mut tree = self.tree.write();
        for (bytes, number) in commits.iter().zip(after + 1..) {
            if number == tree.number + 1 {
                tree.apply(unseal(bytes, &commit_name(number)).map_err(self.error("read"))?);
            }
        }
        Ok(())
    }

    /// For the next commit, once this process has made it.
    pub(crate) fn take_own_commit(&self, commit: Commit, bytes: Bytes, is_shared: bool) -> Removed {
        // Before the tree, so that no node is told of a number whose commit is not at hand.
        let (number, mut recent) = (self.number() + 1, self.recent.lock());
        recent.extend(is_shared.then_some((number, bytes)));
        let size = |recent: &VecDeque<(u64, Bytes)>| recent.iter().skip(1).map(|(_, bytes)| bytes.len()).sum::<usize>();
        while recent.len() > RECENT_COMMITS || size(&recent) > RECENT_BYTES {
            recent.pop_front();
        }
        drop(recent);
        self.tree.write().apply(commit)
    }
}
