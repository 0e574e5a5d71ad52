//! Deleting what nothing needs any more: commits that a checkpoint covers, and large files that no reader can reach.
//!
//! It deletes only by what has been committed, and a file that has lost its name never gets one again. So even a writer
//! that has been fenced, and does not know it yet, deletes nothing that the tables hold.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Store;
use crate::journal::Removed;
use crate::journal::format::{FILES_FOLDER, FileId, LOG_FOLDER, LogObject, READERS_FOLDER, Tree, seal};
use crate::term::Term;

/// Each checkpoint and each round of deleting costs a few requests.
const MIN_PAUSE: Duration = Duration::from_secs(5);
/// A start fetches every commit since the last checkpoint.
const MAX_COMMITS: u64 = 500;
/// Rows that were deleted stay in old commits until a checkpoint has replaced those.
const MAX_ERASING: Duration = Duration::from_secs(60);
/// Listing every object finds what an earlier writer uploaded in vain, or had no time to delete.
const SWEEP_PERIOD: Duration = Duration::from_secs(3600);
/// A visitor's object that has not been written again for this long was left by one that died.
pub(crate) const VISITOR_TIMEOUT: Duration = Duration::from_secs(300);

/// What another node may still read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReaderReport {
    /// Its new queries read the tree of this commit, or of a later one.
    pub number: u64,
    /// The files of earlier trees that its queries have not left.
    pub(crate) held: BTreeSet<FileId>,
}

pub(crate) struct Collector {
    term: Arc<Term>,
    /// The number of the last checkpoint of this term, and its time.
    checkpoint: (u64, Duration),
    has_covered_commits: bool,
    /// The bytes of small files that have been removed since then.
    dead_bytes: usize,
    /// Large files that have no name, each with a commit by which it had none, and with its objects.
    garbage: BTreeMap<FileId, (u64, Vec<String>)>,
    next_sweep: Duration,
    next_deleting: Duration,
    /// When each visitor's object was written, and when this process first saw that.
    visitors: BTreeMap<String, (Duration, Duration)>,
}

impl Collector {
    pub(crate) fn new(term: Arc<Term>) -> Self {
        let now = term.store.clock.elapsed();
        Self {
            checkpoint: (0, now),
            term,
            has_covered_commits: false,
            dead_bytes: 0,
            garbage: BTreeMap::new(),
            next_sweep: now + MIN_PAUSE,
            next_deleting: now,
            visitors: BTreeMap::new(),
        }
    }

    /// Does what is due, or with `is_last` all that it can. `readers` are the other nodes, if those are known.
    pub(crate) fn collect(&mut self, readers: Option<&[ReaderReport]>, is_last: bool) -> io::Result<()> {
        let store = self.term.store.clone();
        let (now, Removed { large, small_bytes }) = (store.clock.elapsed(), self.term.take_removed());
        self.garbage.extend(large.into_iter().map(|file| (file.id, (store.number(), file.objects().collect()))));
        self.dead_bytes += small_bytes;
        if is_last || self.is_checkpoint_due(&store.tree.read(), now) {
            let tree = store.tree.read().clone();
            store.bucket.put(&LogObject::Checkpoint.name(tree.number), seal(&tree)?)?;
            (self.checkpoint, self.has_covered_commits, self.dead_bytes) = ((tree.number, now), true, 0);
        }
        if self.has_covered_commits {
            self.delete_covered(&store)?;
            self.has_covered_commits = false;
        }
        if now >= self.next_sweep {
            self.sweep(&store)?;
            self.next_sweep = now + SWEEP_PERIOD;
        }
        match readers {
            Some(readers) if is_last || now >= self.next_deleting => self.delete_garbage(&store, readers, now),
            _ => Ok(()),
        }
    }

    /// Has the next call list every object.
    pub(crate) fn sweep_next(&mut self) {
        self.next_sweep = Duration::ZERO;
    }

    /// A checkpoint repeats every small file, and so is not worth writing for a little.
    fn is_checkpoint_due(&self, tree: &Tree, now: Duration) -> bool {
        let (commits, age) = (tree.number - self.checkpoint.0, now - self.checkpoint.1);
        let has_erasing = self.dead_bytes > 0 && (age >= MAX_ERASING || 2 * self.dead_bytes >= tree.inline_bytes());
        age >= MIN_PAUSE && (self.checkpoint.0 == 0 || commits >= MAX_COMMITS || has_erasing)
    }

    fn delete_covered(&self, store: &Store) -> io::Result<()> {
        let (covered, fences) = (self.checkpoint.0, BTreeSet::from_iter(store.tree.read().fences.iter().copied()));
        let (mut checkpoints, mut others) = (Vec::new(), Vec::new());
        for object in store.bucket.list(LOG_FOLDER)? {
            match LogObject::parse(&object.name) {
                Some((number, Some(LogObject::Checkpoint))) if number < covered => checkpoints.push(object.name),
                Some((number, Some(LogObject::Commit))) if number <= covered && !fences.contains(&number) => {
                    others.push(object.name);
                }
                Some((number, Some(LogObject::Wanted))) if number < self.term.epoch => others.push(object.name),
                Some((number, None)) if number < covered => others.push(object.name),
                _ => {}
            }
        }
        // Checkpoints first, so that nobody starts from one whose next commit is gone.
        [checkpoints, others].iter().filter(|names| !names.is_empty()).try_for_each(|names| store.bucket.delete(names))
    }

    fn sweep(&mut self, store: &Store) -> io::Result<()> {
        let mut objects = BTreeMap::<_, Vec<_>>::new();
        for object in store.bucket.list(FILES_FOLDER)? {
            let id = object.name.rsplit('/').next().and_then(FileId::parse).map(|(id, _)| id);
            // A later writer's uploads are its own affair.
            id.filter(|id| id.epoch <= self.term.epoch).into_iter().for_each(|id| {
                objects.entry(id).or_default().push(object.name.clone());
            });
        }
        // In the order in which a new file passes through them.
        let mut in_use = store.cache.held();
        let number = self.term.between_commits(|| {
            self.term.check()?;
            self.term.with_tree(|tree| in_use.extend(tree.large_files().map(|file| file.id)));
            let tree = store.tree.read();
            in_use.extend(tree.large_files().map(|file| file.id));
            io::Result::Ok(tree.number)
        })?;
        let unnamed = objects.into_iter().filter(|(id, _)| !in_use.contains(id));
        self.garbage.extend(unnamed.map(|(id, names)| (id, (number, names))));
        Ok(())
    }

    fn delete_garbage(&mut self, store: &Store, readers: &[ReaderReport], now: Duration) -> io::Result<()> {
        let held = store.cache.held();
        let is_free = |id: &FileId, since: u64| {
            !held.contains(id) && readers.iter().all(|reader| reader.number >= since && !reader.held.contains(id))
        };
        let free = self.garbage.iter().filter(|(id, (since, _))| is_free(id, *since));
        let (ids, names): (Vec<_>, Vec<_>) = free.map(|(id, (_, names))| (*id, names.clone())).unzip();
        if ids.is_empty() {
            return Ok(());
        }
        self.next_deleting = now + MIN_PAUSE;
        // One that has put its object since this listing began will read a tree that has none of these files.
        if self.has_visitors(store, now)? {
            return Ok(());
        }
        store.bucket.delete(&names.concat())?;
        ids.iter().for_each(|id| _ = self.garbage.remove(id));
        Ok(())
    }

    /// It goes by its own clock alone, as the store's may differ.
    fn has_visitors(&mut self, store: &Store, now: Duration) -> io::Result<bool> {
        let earlier = std::mem::take(&mut self.visitors);
        let mut dead = Vec::new();
        for object in store.bucket.list(READERS_FOLDER)? {
            match earlier.get(&object.name).filter(|(modified, _)| *modified == object.modified) {
                Some((_, seen)) if now - *seen >= VISITOR_TIMEOUT => dead.push(object.name),
                known => _ = self.visitors.insert(object.name, known.copied().unwrap_or((object.modified, now))),
            }
        }
        if !dead.is_empty() {
            store.bucket.delete(&dead)?;
        }
        Ok(!self.visitors.is_empty())
    }
}
