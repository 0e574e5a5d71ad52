//! `import --follow`: a thread for each file, and a watch on which files the paths lead to.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use grainlog_types::{Error, ErrorCode};

use crate::Import;
use crate::inputs::{self, FileId, Input, Revision};
use crate::load::{self, LoadFailure, Loaded, Reading};
use crate::rotation::{self, Rotations};
use crate::source::{Following, UnnamedFlag};

const WATCH_PERIOD: Duration = Duration::from_millis(100);
/// With very many files, the pause between two looks at them is this many times as long as a look takes.
const REST_RATIO: u32 = 20;
/// New text under a rotated name is most likely a copy, and is left for so long to the thread of the file itself.
const COPY_GRACE: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);

struct WatchedFile<'scope> {
    /// Held open, so that no new file can take its inode while it is listed.
    _input: Option<Arc<Input>>,
    unnamed: UnnamedFlag,
    thread: Option<ScopedJoinHandle<'scope, Result<()>>>,
}

pub(crate) fn run(import: &Import) -> Result<()> {
    let rotations = &Rotations::new();
    thread::scope(|scope| {
        let mut watch = PathWatch { import, rotations, scope, files: HashMap::new(), is_first_look: true };
        let watched = watch.run();
        import.stopping.store(true, Relaxed);
        watch.files.into_values().filter_map(|file| file.thread).map(join).fold(watched, Result::and)
    })
}

struct PathWatch<'scope, 'env> {
    import: &'env Import,
    rotations: &'env Rotations,
    scope: &'scope Scope<'scope, 'env>,
    files: HashMap<FileId, WatchedFile<'scope>>,
    is_first_look: bool,
}

impl PathWatch<'_, '_> {
    fn run(&mut self) -> Result<()> {
        let named = &self.import.job.files;
        while !self.import.is_stopping() {
            let started = Instant::now();
            let is_any_awaited = self.look()?;
            self.is_first_look = false;
            for file in self.files.values_mut() {
                file.thread.take_if(|thread| thread.is_finished()).map_or(Ok(()), join)?;
            }
            self.files.retain(|_, file| file.thread.is_some() || !file.unnamed.load(Relaxed));
            let is_idle = self.files.values().all(|file| file.thread.is_none());
            if is_idle && !is_any_awaited && !named.iter().any(|path| path.is_dir()) {
                break;
            }
            thread::sleep(WATCH_PERIOD.max(started.elapsed() * REST_RATIO).min(RETRY_AFTER));
        }
        Ok(())
    }

    /// Starts on new files. Returns whether some path leads to none.
    fn look(&mut self) -> Result<bool> {
        let (job, mut present, mut is_any_awaited) = (&self.import.job, HashSet::new(), false);
        let list = |named: &PathBuf| inputs::list(slice::from_ref(named), job.data.as_deref());
        let paths: Vec<_> =
            job.files.iter().flat_map(|named| list(named).unwrap_or_else(|_| vec![named.clone()])).collect();
        let listed: HashSet<_> = paths.iter().collect();
        for path in &paths {
            let Ok(found) = inputs::metadata(path) else {
                is_any_awaited = true;
                continue;
            };
            let id = inputs::id(&found);
            if self.files.contains_key(&id) {
                present.insert(id);
                continue;
            }
            let is_rotated = rotation::unrotated_paths(path).any(|live| listed.contains(&live));
            present.insert(self.start(path, id, is_rotated)?);
        }
        self.files.iter().for_each(|(id, file)| file.unnamed.store(!present.contains(id), Relaxed));
        Ok(is_any_awaited)
    }

    /// Returns the id of the file that it opened, which differs from `seen` if the path was rotated in between.
    fn start(&mut self, path: &Path, seen: FileId, is_rotated: bool) -> Result<FileId> {
        let (import, unnamed) = (self.import, UnnamedFlag::default());
        let opened = Input::open(path).and_then(|input| Ok((inputs::id(&input.file.metadata()?), Arc::new(input))));
        let (id, input) = match opened {
            Ok((id, _)) if self.files.contains_key(&id) => return Ok(id),
            Ok(opened) => opened,
            Err(cause) => {
                import.summary.fail(path, &cause.to_string());
                self.files.insert(seen, WatchedFile { _input: None, unnamed, thread: None });
                return Ok(seen);
            }
        };
        let follower = Follower {
            import,
            rotations: self.rotations,
            input: input.clone(),
            unnamed: unnamed.clone(),
            is_rotated,
            was_there_at_start: self.is_first_look,
        };
        let thread = thread::Builder::new().spawn_scoped(self.scope, move || follower.run(id))?;
        self.files.insert(id, WatchedFile { _input: Some(input), unnamed, thread: Some(thread) });
        Ok(id)
    }
}

/// The thread of one file.
struct Follower<'a> {
    import: &'a Import,
    rotations: &'a Rotations,
    input: Arc<Input>,
    unnamed: UnnamedFlag,
    /// Whether it has a rotated name of another followed file.
    is_rotated: bool,
    was_there_at_start: bool,
}

impl Follower<'_> {
    fn run(self, id: FileId) -> Result<()> {
        if self.is_rotated {
            return self.follow();
        }
        self.rotations.note(id, None);
        self.follow()?;
        self.rotations.note(id, self.input.revision());
        Ok(())
    }

    /// Starts over whenever the file is truncated. Its fingerprint keeps rows from doubling.
    fn follow(&self) -> Result<()> {
        let mut again = self.import.job.again && self.was_there_at_start;
        if self.input.is_stream {
            return self.load(&self.input, Reading::Whole, again).map(drop);
        }
        let mut copy_at = None;
        let mut is_old = self.was_there_at_start && self.input.revision().is_some_and(|revision| revision.bytes > 0);
        while let Some(following) = self.wait_for_text(copy_at)? {
            if self.is_rotated && !std::mem::take(&mut is_old) && !self.rest(COPY_GRACE) {
                break;
            }
            if self.input.is_compressed() {
                // One that turns up later is a rotated log, whose text has been followed.
                return if self.was_there_at_start {
                    self.load(&self.input, Reading::Whole, again).map(drop)
                } else {
                    Ok(())
                };
            }
            let revision = self.input.revision();
            match self.load(&self.input, Reading::Followed(&following), std::mem::take(&mut again))? {
                Some(Loaded::ToItsEnd) if self.unnamed.load(Relaxed) => break,
                Some(loaded) => copy_at = revision.filter(|_| loaded == Loaded::NothingOfACopy),
                None => break,
            }
        }
        Ok(())
    }

    /// Loads the file's copies until it has text of its own, other than at `known`. `None` if none is to be waited for.
    fn wait_for_text(&self, known: Option<Revision>) -> Result<Option<Following>> {
        let mut looked_at = None;
        while !self.import.is_stopping() {
            // Before the copies are sought, so that no rotation can come in between unnoticed.
            let (following, revision) = (Following::from_now(&self.input, &self.unnamed), self.input.revision());
            let has_changed = std::mem::replace(&mut looked_at, revision) != revision;
            let copies = if has_changed { self.rotations.unread_copies(&self.input) } else { Vec::new() };
            for (copy, metadata) in &copies {
                self.load(copy, Reading::Rotated, false)?;
                self.rotations.note(inputs::id(metadata), Some(Revision::of(metadata)));
            }
            if !copies.is_empty() {
                // It may have been rotated again in that time.
                continue;
            }
            if revision != known && following.has_text() {
                return Ok(Some(following));
            }
            if self.unnamed.load(Relaxed) {
                break;
            }
            thread::sleep(WATCH_PERIOD);
        }
        Ok(None)
    }

    /// False if the import is stopping.
    fn rest(&self, time: Duration) -> bool {
        let started = Instant::now();
        while started.elapsed() < time && !self.import.is_stopping() {
            thread::sleep(WATCH_PERIOD);
        }
        !self.import.is_stopping()
    }

    /// Starts over when the server comes back. `None` if the file cannot be read, or the import is stopping.
    fn load(&self, input: &Input, reading: Reading<'_>, mut again: bool) -> Result<Option<Loaded>> {
        let (import, mut complaint) = (self.import, None);
        while !import.is_stopping() {
            match load::run(import, input, reading, std::mem::take(&mut again)) {
                Ok(loaded) => return Ok(Some(loaded)),
                Err(LoadFailure::File(cause)) => {
                    import.summary.fail(&input.path, &cause);
                    break;
                }
                Err(LoadFailure::Destination(error)) if may_pass(&error) && !input.is_stream => {
                    if complaint.replace(error.code) != Some(error.code) {
                        import.summary.warn(&input.path, &format!("Trying again every second. {}", error.message));
                    }
                    thread::sleep(RETRY_AFTER);
                }
                Err(LoadFailure::Destination(error)) => {
                    anyhow::bail!("Cannot store {}: {}", input.path.display(), error.message)
                }
            }
        }
        Ok(None)
    }
}

fn may_pass(error: &Error) -> bool {
    use ErrorCode::*;

    matches!(error.code, NetworkError | SocketTimeout | Aborted | NotEnoughSpace | TooManySimultaneousQueries)
}

fn join(thread: ScopedJoinHandle<'_, Result<()>>) -> Result<()> {
    thread.join().unwrap_or_else(|_| Err(anyhow!("The import met a bug in Grainlog")))
}
