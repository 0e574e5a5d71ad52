//! Keeping the cache within its size, and free of files that are gone. The patches that were read longest ago go first.

use std::ops::Range;

use super::{Cache, Stage, State};
use crate::journal::format::FileId;

/// Each eviction sorts all patches, so it frees this share of the cache more than it must.
const SPARE_SHARE: u64 = 16;
/// Linux allows a process 65,530 mappings, and the gap after each patch is one too.
const MAX_MAPPED: usize = 16_000;

impl State {
    fn oldest_first(&self) -> Vec<(FileId, Range<usize>, Stage)> {
        let mut all = Vec::new();
        for (&id, file) in &self.files {
            for (&start, patch) in file.patches.iter().filter(|(_, patch)| patch.stage != Stage::Coming) {
                // A patch of an earlier process may not fit its file, and is then never mapped.
                let mapped = file.patchwork.as_ref().filter(|_| patch.stage != Stage::Filed);
                let read = mapped.map_or(0, |patchwork| patchwork.last_turn(start..patch.end));
                all.push((read.max(patch.turn), id, start..patch.end, patch.stage));
            }
        }
        all.sort_unstable_by_key(|(turn, ..)| *turn);
        all.into_iter().map(|(_, id, range, stage)| (id, range, stage)).collect()
    }

    /// Returns whether the patch is no longer mapped.
    fn try_unmap(&self, id: FileId, range: Range<usize>) -> bool {
        self.files.get(&id).and_then(|file| file.patchwork.as_ref()).is_none_or(|patchwork| patchwork.try_clear(range))
    }

    fn set_stage(&mut self, id: FileId, start: usize, stage: Stage) {
        self.files.entry(id).or_default().patches.entry(start).and_modify(|patch| patch.stage = stage);
    }
}

impl Cache {
    pub(super) fn make_room(&self, state: &mut State, more: u64) {
        self.limit_mappings(state);
        if state.bytes + more <= state.max_bytes {
            return;
        }
        let goal = (state.max_bytes - state.max_bytes / SPARE_SHARE).saturating_sub(more);
        let bytes_before = state.bytes;
        for (id, range, stage) in state.oldest_first() {
            if state.bytes > goal || stage == Stage::Evicted {
                self.evict(state, id, range, stage);
            }
        }
        state.evicted_bytes += bytes_before - state.bytes;
    }

    fn evict(&self, state: &mut State, id: FileId, range: Range<usize>, stage: Stage) {
        let is_unmapped = stage == Stage::Filed || state.try_unmap(id, range.clone());
        self.forget(state, id, range.start);
        if !is_unmapped {
            state.files.entry(id).or_default().set(range, Stage::Evicted);
        }
    }

    /// Removes a patch and its file, and leaves any mapping alone.
    pub(super) fn forget(&self, state: &mut State, id: FileId, start: usize) {
        let patch = state.files.get_mut(&id).and_then(|file| file.patches.remove(&start));
        if let Some(patch) = patch.filter(|patch| patch.stage != Stage::Evicted) {
            self.remove_file(id, start);
            state.bytes -= (patch.end - start) as u64;
        }
    }

    /// Patches that are in the folder stay there, and are mapped again when they are next read.
    pub(super) fn limit_mappings(&self, state: &mut State) {
        if state.mapped <= MAX_MAPPED {
            return;
        }
        let mut mapped = state.oldest_first();
        mapped.retain(|(.., stage)| *stage != Stage::Filed);
        state.mapped = mapped.len().min(MAX_MAPPED / 2);
        mapped.truncate(mapped.len() - state.mapped);
        for (id, range, stage) in mapped {
            match stage {
                Stage::Mapped if self.folder.is_some() && state.try_unmap(id, range.clone()) => {
                    state.set_stage(id, range.start, Stage::Filed);
                }
                Stage::Mapped if self.folder.is_some() => state.mapped += 1,
                _ => self.evict(state, id, range, stage),
            }
        }
    }

    /// Drops every file that is not held, and that the store no longer names. Also unmaps what was evicted on loan.
    pub(crate) fn tidy(&self, is_named: impl Fn(FileId) -> bool) {
        let state = &mut *self.state.lock();
        let gone: Vec<_> = state.files.extract_if(.., |&id, file| file.holds == 0 && !is_named(id)).collect();
        for (id, file) in gone {
            for (start, patch) in file.patches.into_iter().filter(|(_, patch)| patch.stage != Stage::Evicted) {
                self.remove_file(id, start);
                state.bytes -= (patch.end - start) as u64;
            }
        }
        for file in state.files.values_mut() {
            let Some(patchwork) = &file.patchwork else { continue };
            file.patches
                .retain(|&start, patch| patch.stage != Stage::Evicted || !patchwork.try_clear(start..patch.end));
        }
    }
}
