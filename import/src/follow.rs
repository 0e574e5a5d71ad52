//! `import --follow`: a thread for each file, and a watch on which files the paths lead to.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use grainlog_ingest::file::{MAGIC_BYTES, is_compressed};
use grainlog_types::{Error, ErrorCode};

use crate::Import;
use crate::inputs::{self, FileId, Input};
use crate::load::{self, LoadFailure};
use crate::source::UnnamedFlag;

const WATCH_PERIOD: Duration = Duration::from_millis(100);
/// With very many files, the pause between two looks at them is this many times as long as a look takes.
const REST_RATIO: u32 = 20;
const RETRY_AFTER: Duration = Duration::from_secs(1);

struct WatchedFile<'scope> {
    /// Held open, so that no new file can take its inode while it is listed.
    _input: Option<Arc<Input>>,
    unnamed: UnnamedFlag,
    thread: Option<ScopedJoinHandle<'scope, Result<()>>>,
}

pub(crate) fn run(import: &Import) -> Result<()> {
    thread::scope(|scope| {
        let mut watch = PathWatch { import, scope, files: HashMap::new(), is_first_look: true };
        let watched = watch.run();
        import.stopping.store(true, Relaxed);
        watch.files.into_values().filter_map(|file| file.thread).map(join).fold(watched, Result::and)
    })
}

struct PathWatch<'scope, 'env> {
    import: &'env Import,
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

    /// Starts on new files. Returns whether some path leads to none, or to one that has no text yet.
    fn look(&mut self) -> Result<bool> {
        let (job, mut present, mut is_any_awaited) = (&self.import.job, HashSet::new(), false);
        let list = |named: &PathBuf| inputs::list(slice::from_ref(named), job.data.as_deref());
        for path in job.files.iter().flat_map(|named| list(named).unwrap_or_else(|_| vec![named.clone()])) {
            match inputs::metadata(&path).map(|found| (inputs::id(&found), found)) {
                Ok((id, _)) if self.files.contains_key(&id) => _ = present.insert(id),
                Ok((id, found)) if !found.is_file() || found.len() >= MAGIC_BYTES as u64 => {
                    present.insert(self.start(&path, id)?);
                }
                _ => is_any_awaited = true,
            }
        }
        self.files.iter().for_each(|(id, file)| file.unnamed.store(!present.contains(id), Relaxed));
        Ok(is_any_awaited)
    }

    /// Returns the id of the file that it opened, which differs from `seen` if the path was rotated in between.
    fn start(&mut self, path: &Path, seen: FileId) -> Result<FileId> {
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
        let mut magic = [0; MAGIC_BYTES];
        let grows =
            !input.is_stream && input.file.read_exact_at(&mut magic, 0).map_or(true, |()| !is_compressed(&magic));
        // A compressed file that turns up later is a rotated log, whose text has been followed.
        let thread = (grows || self.is_first_look).then(|| {
            let (input, follows) = (input.clone(), grows.then(|| unnamed.clone()));
            let again = import.job.again && self.is_first_look;
            thread::Builder::new().spawn_scoped(self.scope, move || follow(import, &input, follows.as_ref(), again))
        });
        self.files.insert(id, WatchedFile { _input: Some(input), unnamed, thread: thread.transpose()? });
        Ok(id)
    }
}

/// Starts over whenever the file is truncated or the server comes back. Its fingerprint keeps rows from doubling.
fn follow(import: &Import, input: &Input, follows: Option<&UnnamedFlag>, mut again: bool) -> Result<()> {
    let mut complaint = None;
    while !import.is_stopping() {
        match load::run(import, input, follows.cloned(), std::mem::take(&mut again)) {
            Ok(()) if follows.is_some_and(|unnamed| !unnamed.load(Relaxed)) => complaint = None,
            Ok(()) => break,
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
    Ok(())
}

fn may_pass(error: &Error) -> bool {
    use ErrorCode::*;

    matches!(error.code, NetworkError | SocketTimeout | Aborted | NotEnoughSpace | TooManySimultaneousQueries)
}

fn join(thread: ScopedJoinHandle<'_, Result<()>>) -> Result<()> {
    thread.join().unwrap_or_else(|_| Err(anyhow!("The import met a bug in Grainlog")))
}
