//! A large file as the engine reads it: from the cache where it can, and otherwise from the store.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use grainlog_engine::{Patchwork, RemoteFile, StoreTraffic, without_holding_the_pool};
use parking_lot::MutexGuard;

use super::{Cache, CachedFile, Hold, Stage, State};
use crate::bucket::unavailable;
use crate::journal::format::{FileId, LargeFile, PIECE_BYTES};
use crate::journal::read_newest;

/// A read that did not ask ahead is likely to go on to the bytes nearby, which cost far less now than another round.
const BYTES_AROUND_A_MISS: usize = 32 << 10;
const MAX_BYTES_AHEAD: u64 = 128 << 20;
/// Each has the client's own retries. A second is for a patch that was evicted before this read got to it.
const MAX_ROUNDS: usize = 4;

struct OpenFile {
    hold: Hold,
    file: LargeFile,
}

impl Cache {
    pub(crate) fn open_file(self: &Arc<Self>, file: LargeFile) -> Arc<dyn RemoteFile> {
        Arc::new(OpenFile { hold: self.hold(file.id), file })
    }

    /// Takes a request's outcome. `patches` start with its first byte.
    fn take_arrival(&self, id: FileId, patchwork: &Patchwork, patches: Vec<Range<usize>>, outcome: io::Result<Bytes>) {
        let first = patches[0].start;
        for range in patches {
            let bytes = match &outcome {
                // The object is shorter than it was written.
                Ok(bytes) => bytes.get(range.start - first..range.end - first).ok_or(ErrorKind::NotFound.into()),
                Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
            };
            let placed = bytes.and_then(|bytes| self.place(id, patchwork, range.clone(), bytes));
            let state = &mut *self.state.lock();
            state.mapped += 1;
            let file = state.files.entry(id).or_default();
            match placed {
                Ok(stage) => file.set(range, stage),
                Err(error) => {
                    file.patches.remove(&range.start);
                    file.failure = Some((error.kind(), error.to_string()));
                }
            }
        }
        self.arrived.notify_all();
    }

    /// If the folder is full or has failed, queries go on from memory, which keeps a patch no longer than it must.
    fn place(&self, id: FileId, patchwork: &Patchwork, range: Range<usize>, bytes: &[u8]) -> io::Result<Stage> {
        let filed = self.reserve(bytes.len()).then(|| self.write_file(id, range.start, bytes).ok()).flatten();
        let stage = if filed.is_some() || self.folder.is_none() { Stage::Mapped } else { Stage::Evicted };
        let file = filed.map_or_else(|| file_in_memory(bytes), Ok);
        let placed = file.and_then(|file| patchwork.place(range.clone(), &file));
        if placed.is_err() || stage == Stage::Evicted {
            self.remove_file(id, range.start);
            self.state.lock().bytes -= bytes.len() as u64;
        }
        placed.map(|()| stage).map_err(|error| unavailable(format!("it cannot be cached: {error}")))
    }
}

fn file_in_memory(bytes: &[u8]) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    let mut file = File::from(rustix::fs::memfd_create("patch", rustix::fs::MemfdFlags::CLOEXEC)?);
    #[cfg(not(target_os = "linux"))]
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes).map(|()| file)
}

impl OpenFile {
    fn cache(&self) -> &Arc<Cache> {
        &self.hold.cache
    }

    fn cached<'a>(&self, state: &'a mut State) -> &'a mut CachedFile {
        state.files.entry(self.file.id).or_default()
    }

    fn aligned(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        let end = end.next_multiple_of(Patchwork::alignment()).min(self.file.len as usize);
        (start - start % Patchwork::alignment()).min(end)..end
    }

    /// Maps the patches of these bytes that are in the folder, and forgets any that cannot be.
    fn map_filed(&self, state: &mut State, patchwork: &Patchwork, range: &Range<usize>) {
        let (cache, id) = (self.cache(), self.file.id);
        let filed = self.cached(state).overlapping(range).filter(|(_, stage)| *stage == Stage::Filed);
        for (range, _) in Vec::from_iter(filed) {
            // Its length is checked now, as a mapping past the end of a file would cost the whole patchwork.
            let file = cache.path_of(id, range.start).and_then(File::open).ok();
            let whole = file.filter(|file| file.metadata().is_ok_and(|metadata| metadata.len() == range.len() as u64));
            if whole.is_some_and(|file| patchwork.place(range.clone(), &file).is_ok()) {
                self.cached(state).set(range, Stage::Mapped);
                state.mapped += 1;
            } else {
                cache.forget(state, id, range.start);
            }
        }
        cache.limit_mappings(state);
    }

    fn start_requests(&self, state: &mut MutexGuard<'_, State>, patchwork: &Arc<Patchwork>, ranges: Vec<Range<usize>>) {
        let (cached, id) = (self.cached(state), self.file.id);
        let requests = cached.plan(ranges, self.cache().patch_bytes());
        requests.iter().flatten().for_each(|patch| cached.set(patch.clone(), Stage::Coming));
        MutexGuard::unlocked(state, || {
            for patches in requests {
                let (start, end) = (patches[0].start, patches[patches.len() - 1].end);
                let within = (start % PIECE_BYTES) as u64..(start % PIECE_BYTES + end - start) as u64;
                StoreTraffic::note_requests(1, (end - start) as u64);
                let (hold, patchwork) = (self.cache().hold(id), patchwork.clone());
                let arrive = move |outcome| hold.cache.take_arrival(id, &patchwork, patches, outcome);
                self.cache().bucket.start_get(&id.object(start / PIECE_BYTES), Some(within), Box::new(arrive));
            }
        });
    }

    /// A file that is gone is damage only if the store still names it. A node that was out of touch may just be late.
    fn explain(&self, (kind, cause): (ErrorKind, String)) -> io::Error {
        if kind != ErrorKind::NotFound {
            return unavailable(cause);
        }
        match read_newest(&*self.cache().bucket) {
            Ok(tree) if tree.large_files().any(|file| file == self.file) => {
                io::Error::new(kind, format!("the store has lost {}, or another piece of it", self.file.id.object(0)))
            }
            Ok(_) => unavailable("it has been replaced and deleted meanwhile. Run the query again"),
            Err(error) => unavailable(error),
        }
    }
}

impl RemoteFile for OpenFile {
    fn id(&self) -> u128 {
        self.file.id.as_number()
    }

    fn patchwork(&self) -> io::Result<Arc<Patchwork>> {
        match &mut self.cached(&mut self.cache().state.lock()).patchwork {
            Some(patchwork) => Ok(patchwork.clone()),
            none => Ok(none.insert(Arc::new(Patchwork::new(self.file.len as usize)?)).clone()),
        }
    }

    fn ask_for(&self, ranges: Vec<Range<usize>>) {
        let ranges = ranges.into_iter().map(|range| self.aligned(range)).filter(|range| !range.is_empty()).collect();
        if let Ok(patchwork) = self.patchwork() {
            self.start_requests(&mut self.cache().state.lock(), &patchwork, ranges);
        }
    }

    fn fetch(&self, range: Range<usize>) -> io::Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let (patchwork, mut state) = (self.patchwork()?, self.cache().state.lock());
        let is_coming = |state: &mut State| self.cached(state).overlapping(&range).any(|(_, it)| it == Stage::Coming);
        for round in 0..MAX_ROUNDS {
            self.map_filed(&mut state, &patchwork, &range);
            let is_missing = !self.cached(&mut state).gaps(&range).is_empty();
            if !is_missing && !is_coming(&mut state) {
                return Ok(());
            }
            StoreTraffic::note_wait();
            state.misses += u64::from(round == 0);
            if is_missing {
                if let Some(failure) = self.cached(&mut state).failure.take().filter(|_| round > 0) {
                    drop(state);
                    return Err(self.explain(failure));
                }
                let around = range.start.saturating_sub(BYTES_AROUND_A_MISS)..range.end + BYTES_AROUND_A_MISS;
                self.start_requests(&mut state, &patchwork, vec![self.aligned(around)]);
            }
            if is_coming(&mut state) {
                without_holding_the_pool(|| self.cache().arrived.wait_while(&mut state, |state| is_coming(state)));
            }
        }
        Err(unavailable("its requests keep failing"))
    }

    fn distrust(&self, range: Range<usize>) {
        let state = &mut *self.cache().state.lock();
        let arrived = self.cached(state).overlapping(&range).filter(|(_, stage)| *stage != Stage::Coming);
        // What is mapped stays, for those who have it on loan, until the new bytes are mapped over it.
        Vec::from_iter(arrived)
            .into_iter()
            .for_each(|(range, _)| self.cache().forget(state, self.file.id, range.start));
    }

    fn room_ahead(&self) -> usize {
        MAX_BYTES_AHEAD.min(self.cache().state.lock().max_bytes / 4) as usize
    }
}
