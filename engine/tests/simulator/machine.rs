//! A disk and a clock for the engine, on which any step may fail, find no room, or be the process's last.

use std::any::Any;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use grainlog_engine::{AppendFile, Clock, DataFolder, FileSystem, Mapping, Platform};
use parking_lot::{Mutex, MutexGuard};

use crate::storage::{Inode, Storage};

/// A point within one of the engine's steps, at which another thread could run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    SyncingLog,
    WritingPart,
    Reading,
}

#[derive(Clone)]
pub(crate) struct Machine(Arc<Mutex<State>>);

pub(crate) struct State {
    storage: Storage,
    pub(crate) random: Rng,
    pub(crate) now: Duration,
    other_thread: Option<Box<dyn FnMut(Moment) + Send>>,
    has_two_threads: bool,
    /// The syncs that report success and do nothing, as if they had been taken out of the code.
    pub(crate) skips_sync: fn(&Path) -> bool,
    /// The files that cannot be created.
    pub(crate) refuses_file: fn(&Path) -> bool,
    pub(crate) prints_steps: bool,
    steps: DefaultHasher,

    pub(crate) steps_to_live: Option<u32>,
    pub(crate) is_dead: bool,
    /// Set while the schedule itself looks at a table, which may open its parts. That is no step of the process.
    pub(crate) is_observing: bool,
    pub(crate) failure_rate: f32,
    /// Whether an I/O error has been given since the process started.
    pub(crate) has_failed: bool,
    /// Whether the cache may show bytes that will never reach the medium.
    pub(crate) cache_is_ahead: bool,
    capacity: Option<usize>,
    /// The lengths of the files that only hold room.
    allocated: BTreeMap<PathBuf, usize>,
    /// How many steps have found no room.
    pub(crate) refusals: usize,
}

impl Machine {
    pub(crate) fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            storage: Storage::new(),
            random: Rng::with_seed(seed),
            now: Duration::ZERO,
            other_thread: None,
            has_two_threads: false,
            skips_sync: |_| false,
            refuses_file: |_| false,
            prints_steps: false,
            steps: DefaultHasher::new(),
            steps_to_live: None,
            is_dead: false,
            is_observing: false,
            failure_rate: 0.0,
            has_failed: false,
            cache_is_ahead: false,
            capacity: None,
            allocated: BTreeMap::new(),
            refusals: 0,
        })))
    }

    pub(crate) fn platform(&self) -> Platform {
        Platform { files: Arc::new(self.clone()), clock: Arc::new(self.clone()) }
    }

    pub(crate) fn folder(&self, path: &str) -> DataFolder {
        DataFolder { platform: self.platform(), path: path.into() }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// Runs `step`, and calls `other_thread` at each [`Moment`] of it. There are never more than these two.
    pub(crate) fn with_other_thread<T>(
        &self,
        step: impl FnOnce() -> T,
        other_thread: impl FnMut(Moment) + Send + 'static,
    ) -> T {
        if std::mem::replace(&mut self.state().has_two_threads, true) {
            return step();
        }
        self.state().other_thread = Some(Box::new(other_thread));
        let outcome = step();
        let mut state = self.state();
        (state.other_thread, state.has_two_threads) = (None, false);
        outcome
    }

    fn yield_at(&self, moment: Moment) {
        let Some(mut other_thread) = self.state().other_thread.take() else { return };
        other_thread(moment);
        self.state().other_thread = Some(other_thread);
    }

    fn contents(&self, action: &str, path: &Path) -> io::Result<Vec<u8>> {
        self.yield_at(Moment::Reading);
        let mut state = self.state();
        state.step(action, path)?;
        let inode = state.storage.find(path)?;
        Ok(state.storage.file(inode)?.cached.clone())
    }
}

impl State {
    /// Ends the process, if it still lives. Without a power cut, the next one finds the cache as it was.
    pub(crate) fn reboot(&mut self, cuts_power: bool) {
        self.note(if cuts_power { "the power is cut" } else { "the process is killed" });
        if cuts_power {
            self.storage.cut_power(&mut self.random);
            self.cache_is_ahead = false;
        }
        (self.steps_to_live, self.is_dead, self.has_failed) = (None, false, false);
    }

    /// Leaves so many bytes free, or any number.
    pub(crate) fn set_room(&mut self, bytes: Option<usize>) {
        self.capacity = bytes.map(|bytes| self.used_bytes() + bytes);
    }

    pub(crate) fn may_fill_up(&self) -> bool {
        self.capacity.is_some()
    }

    fn used_bytes(&self) -> usize {
        self.storage.used_bytes() + self.allocated.values().sum::<usize>()
    }

    pub(crate) fn note(&self, event: &str) {
        if self.prints_steps {
            println!("{event}");
        }
    }

    /// Differs between two runs that took different steps.
    pub(crate) fn digest(&self) -> u64 {
        self.steps.finish()
    }

    fn step(&mut self, action: &str, path: &Path) -> io::Result<()> {
        if self.is_observing {
            return Ok(());
        }
        if self.is_dead {
            return Err(io::Error::other("the process is dead"));
        }
        self.is_dead = self.steps_to_live == Some(0);
        self.steps_to_live = self.steps_to_live.map(|steps| steps.saturating_sub(1));
        let fails = self.is_dead || self.random.f32() < self.failure_rate;
        self.has_failed |= fails;
        (action, path, fails).hash(&mut self.steps);
        if self.prints_steps {
            let fate =
                [(self.is_dead, ": dies"), (fails, ": fails")].iter().find(|fate| fate.0).map_or("", |fate| fate.1);
            println!("    {action} {}{fate}", path.display());
        }
        if fails { Err(io::Error::other("the disk failed")) } else { Ok(()) }
    }

    fn take_room(&mut self, bytes: usize) -> io::Result<()> {
        if self.capacity.is_some_and(|capacity| self.used_bytes() + bytes > capacity) {
            self.refusals += 1;
            self.note("    no room");
            return Err(ErrorKind::StorageFull.into());
        }
        Ok(())
    }

    fn sync(&mut self, inode: Inode, path: &Path) -> io::Result<()> {
        let outcome = self.step("sync", path);
        if outcome.is_ok() && !(self.skips_sync)(path) {
            self.storage.sync(inode);
        } else if outcome.is_err() && !self.is_dead {
            self.storage.fail_to_sync(inode, &mut self.random);
            self.cache_is_ahead = true;
        }
        outcome
    }
}

impl FileSystem for Machine {
    fn create(&self, path: &Path) -> io::Result<Arc<dyn AppendFile>> {
        let mut state = self.state();
        state.step("create", path)?;
        if (state.refuses_file)(path) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let inode = match state.storage.find(path) {
            Ok(inode) => {
                state.storage.file(inode)?.truncate(0);
                inode
            }
            Err(_) => state.take_room(1).and_then(|()| state.storage.add_file(path))?,
        };
        state.storage.file(inode)?.created = state.now;
        Ok(Arc::new(OpenFile { machine: self.clone(), inode, path: path.to_owned() }))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.contents("read", path)
    }

    fn map(&self, path: &Path) -> io::Result<Box<dyn Mapping>> {
        Ok(Box::new(Mapped(self.contents("map", path)?)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        assert_eq!(from.parent(), to.parent());
        let mut state = self.state();
        let outcome = state.step("rename", from);
        // A rename that meets an I/O error may have happened all the same.
        if outcome.is_ok() || (!state.is_dead && state.random.bool()) {
            let inode = state.storage.find(from)?;
            let (_, new_name) = state.storage.parent(to)?;
            let (folder, old_name) = state.storage.parent(from)?;
            folder.change(vec![(old_name, None), (new_name, Some(inode))]);
        }
        outcome
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let is_folder = {
            let storage = &mut self.state().storage;
            storage.find(path).and_then(|inode| storage.folder(inode).map(drop)).is_ok()
        };
        if is_folder {
            self.list(path)?.iter().try_for_each(|name| self.remove(&path.join(name)))?;
        }
        let mut state = self.state();
        state.step("remove", path)?;
        state.allocated.remove(path);
        state.storage.find(path)?;
        let (folder, name) = state.storage.parent(path)?;
        folder.change(vec![(name, None)]);
        Ok(())
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        if self.state().storage.find(path).is_err() {
            self.create_folder(path.parent().unwrap())?;
            let mut state = self.state();
            state.step("create the folder", path)?;
            state.take_room(1)?;
            state.storage.add_folder(path)?;
        }
        Ok(())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        self.yield_at(Moment::Reading);
        let mut state = self.state();
        state.step("list", folder)?;
        let inode = state.storage.find(folder)?;
        let mut names: Vec<_> = state.storage.folder(inode)?.cached.keys().cloned().collect();
        state.random.shuffle(&mut names);
        Ok(names)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state();
        let inode = state.storage.find(path)?;
        state.sync(inode, path)
    }

    fn allocate(&self, path: &Path, len: u64) -> io::Result<()> {
        let mut state = self.state();
        state.step("allocate", path)?;
        if let more @ 1.. = (len as usize).saturating_sub(state.allocated.get(path).copied().unwrap_or_default()) {
            state.take_room(more)?;
        }
        state.allocated.insert(path.to_owned(), len as usize);
        Ok(())
    }

    /// Untold, so that the engine finds out the hard way.
    fn free_bytes(&self, _folder: &Path) -> Option<u64> {
        None
    }

    fn modified(&self, path: &Path) -> io::Result<Duration> {
        let mut state = self.state();
        let inode = state.storage.find(path)?;
        Ok(state.storage.file(inode)?.created)
    }

    fn shut_out_others(&self, path: &Path) -> io::Result<()> {
        self.state().step("shut others out of", path)
    }

    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn Any + Send + Sync>>> {
        self.state().step("lock", path)?;
        Ok(Some(Box::new(())))
    }
}

struct OpenFile {
    machine: Machine,
    inode: Inode,
    path: PathBuf,
}

impl AppendFile for OpenFile {
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.machine.state();
        let was_dead = state.is_dead;
        let outcome = state.step("append to", &self.path).and_then(|()| state.take_room(bytes.len()));
        let written = if outcome.is_ok() { bytes.len() } else { state.random.usize(..=bytes.len() / 2) };
        if !was_dead {
            state.storage.file(self.inode)?.append(&bytes[..written]);
        }
        outcome
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let mut state = self.machine.state();
        state.step("truncate", &self.path)?;
        state.storage.file(self.inode)?.truncate(len as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let moment = match self.path.extension().and_then(|extension| extension.to_str()) {
            Some("wal") => Some(Moment::SyncingLog),
            Some("part") => Some(Moment::WritingPart),
            _ => None,
        };
        // What another thread appends during a sync may be covered by it, or not.
        moment.into_iter().for_each(|moment| self.machine.yield_at(moment));
        let outcome = self.machine.state().sync(self.inode, &self.path);
        moment.into_iter().for_each(|moment| self.machine.yield_at(moment));
        outcome
    }
}

struct Mapped(Vec<u8>);

impl Mapping for Mapped {
    fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Clock for Machine {
    fn elapsed(&self) -> Duration {
        self.state().now
    }

    fn since_epoch(&self) -> Duration {
        self.state().now
    }
}
