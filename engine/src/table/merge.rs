//! From several parts of a partition to one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::interleave::interleave;
use super::migration::Migration;
use super::rewrite::all_rows;
use super::{Table, merge_policy};
use crate::limits::MAX_PARTS;
use crate::part::Part;
use crate::segment::ListedSegment;
use crate::{Error, Result, parallel};

/// A table counts as busy for this long after a write.
const BUSY_FOR: Duration = Duration::from_secs(3);
/// With this many parts waiting to be merged in one partition, writers merge before they write.
const MAX_PARTITION_PARTS: usize = 300;
/// After upgrading old parts for this long, a table lets other merges have their turn.
const UPGRADE_TURN: Duration = Duration::from_secs(2);
/// Some steps of a merge use one core, so with parts this large a forced merge works on several partitions at once.
const OVERLAPPED_ROWS: u32 = 1 << 16;
const OVERLAPPED_MERGES: usize = 3;

impl Table {
    /// Flushes, merges each partition to one part, and returns once the replaced files are gone.
    pub fn optimize(&self) -> Result<()> {
        let _merging = self.interrupt_merges();
        self.flush()?;
        // Parts flushed from here on are left alone, so this ends even while rows keep coming.
        let partitions: Vec<_> = self.version().partitions().map(<[_]>::to_vec).collect();
        let is_large = partitions.iter().flatten().any(|part| part.rows() >= OVERLAPPED_ROWS);
        let threads = if is_large { OVERLAPPED_MERGES } else { 1 };
        let partitions = Mutex::new(partitions);
        parallel::repeat_on_all(threads, || {
            let next = partitions.lock().pop();
            next.map_or(Ok(false), |parts| self.merge_to_one(parts).map(|()| true))
        })?;
        while self.upgrade_a_part(&|| false)? {}
        Ok(())
    }

    fn merge_to_one(&self, mut parts: Vec<Arc<Part>>) -> Result<()> {
        loop {
            parts.sort_by_key(|part| part.rows());
            let mut rows = 0;
            let fitting = parts.iter().take(merge_policy::MAX_INPUTS).take_while(|part| {
                rows += u64::from(part.rows());
                rows <= u32::MAX.into()
            });
            let count @ 2.. = fitting.count() else {
                return parts.iter().try_for_each(|part| self.sum_part(part, &|| false));
            };
            let merged = self.merge(&parts[..count], parts[0].partition(), &|| false)?;
            parts.splice(..count, [merged]);
        }
    }

    /// While this is on, no row expires in the background.
    /// Parts are merged only by [`Self::optimize`], and when they are so many that they hold up a writer.
    pub fn stop_merges(&self, is_on: bool) {
        self.are_merges_stopped.store(is_on, Relaxed);
    }

    /// How many parts would be due for a merge if writes paused now. Those of a merge under way count until it ends.
    pub fn merge_backlog(&self) -> usize {
        let all_if_due = |sizes: &[u64]| match merge_policy::choose(sizes, false) {
            // One merge takes no more, however many wait.
            merge_policy::MAX_INPUTS => sizes.len(),
            count => count,
        };
        self.due_merges(0, all_if_due).iter().map(Vec::len).sum()
    }

    /// Merges once in each partition that is due, and then upgrades old parts for a while, unless `stop` is set first.
    pub fn merge_if_due(&self, stop: &AtomicBool) -> Result<()> {
        let Some(_merging) = self.merging.try_lock().filter(|_| !self.are_merges_stopped.load(Relaxed)) else {
            return Ok(());
        };
        let last_write = self.log.lock().last_write;
        let is_busy = self.platform.clock.elapsed() - last_write < BUSY_FOR;
        let gives_way = || self.must_give_way(stop);
        self.merge_due(is_busy, 0, &gives_way)?;
        let start = self.platform.clock.elapsed();
        while self.upgrade_a_part(&gives_way)? && self.platform.clock.elapsed() - start < UPGRADE_TURN {}
        Ok(())
    }

    /// As [`Self::merge_if_due`], for a process that only loads. A large merge would add half again to its memory, so
    /// that is left to a server for as long as the parts are well short of holding up a writer.
    pub(crate) fn merge_small_if_due(&self, stop: &AtomicBool) -> Result<()> {
        if self.version().parts.len() >= MAX_PARTITION_PARTS * 2 / 3 {
            return self.merge_if_due(stop);
        }
        let Some(_merging) = self.merging.try_lock() else { return Ok(()) };
        let due = self.due_merges(0, merge_policy::choose_cheap);
        due.iter().try_for_each(|inputs| self.merge_and_sum(inputs, &|| self.must_give_way(stop)))
    }

    /// Writes a part of an earlier format version again, and puts the copy in its place as a merge would. Returns false
    /// if there is none. The last partition, which is mostly the newest, comes first. The caller holds `merging`.
    fn upgrade_a_part(&self, gives_way: &dyn Fn() -> bool) -> Result<bool> {
        let version = self.version();
        let Some(part) = version.parts.iter().rfind(|part| part.is_outdated() && !part.is_damaged()) else {
            return Ok(false);
        };
        let copy =
            self.rewrite_part(part, all_rows(part.open()?).map(Ok), &Migration::unchanged(&version.schema), gives_way)?;
        self.replace_parts(std::slice::from_ref(part), Vec::from_iter(copy)).map(|()| true)
    }

    /// Back-pressure. The writer waits for the merge under way, and then does one itself.
    pub(super) fn merge_if_behind(&self) -> Result<()> {
        let parts = self.version().parts.len();
        let is_none_due = || self.due_merges(MAX_PARTITION_PARTS, |sizes| merge_policy::choose(sizes, true)).is_empty();
        if parts < MAX_PARTITION_PARTS || (parts < MAX_PARTS && is_none_due()) {
            return Ok(());
        }
        let _merging = self.merging.lock();
        self.merge_due(true, MAX_PARTITION_PARTS, &|| false)
    }

    /// The caller holds `merging`.
    fn merge_due(&self, is_busy: bool, min_parts: usize, gives_way: &dyn Fn() -> bool) -> Result<()> {
        while let Some((inputs, partition)) = self.due_gathering() {
            self.merge(&inputs, partition, gives_way)?;
            if self.version().parts.len() < MAX_PARTS {
                break;
            }
        }
        let due = self.due_merges(min_parts, |sizes| merge_policy::choose(sizes, is_busy));
        due.iter().try_for_each(|inputs| self.merge_and_sum(inputs, gives_way))
    }

    fn merge_and_sum(&self, inputs: &[Arc<Part>], gives_way: &dyn Fn() -> bool) -> Result<()> {
        self.sum_part(&self.merge(inputs, inputs[0].partition(), gives_way)?, gives_way)
    }

    fn due_merges(&self, min_parts: usize, choose: impl Fn(&[u64]) -> usize) -> Vec<Vec<Arc<Part>>> {
        let version = self.version();
        let chosen = version.partitions().filter(|parts| parts.len() >= min_parts.max(2)).map(|parts| {
            // A damaged part would fail every merge, and in the end every write that waits for one.
            let mut parts: Vec<_> = parts.iter().filter(|part| !part.is_damaged()).cloned().collect();
            parts.sort_by_key(|part| merge_policy::size(part));
            let sizes: Vec<_> = parts.iter().map(|part| merge_policy::size(part)).collect();
            parts.truncate(choose(&sizes));
            parts
        });
        chosen.filter(|inputs| !inputs.is_empty()).collect()
    }

    /// Makes one part of two or more, in several passes if their rows are very long. The caller holds `merging`.
    fn merge(&self, inputs: &[Arc<Part>], partition: &[u8], gives_way: &dyn Fn() -> bool) -> Result<Arc<Part>> {
        let mut waiting = inputs.to_vec();
        loop {
            let count = merge_policy::inputs_of_a_pass(waiting.iter().map(|part| &**part));
            let merged = self.merge_in_one_pass(&waiting.drain(..count).collect::<Vec<_>>(), partition, gives_way)?;
            if waiting.is_empty() {
                return Ok(merged);
            }
            waiting.push(merged);
        }
    }

    fn merge_in_one_pass(
        &self,
        inputs: &[Arc<Part>],
        partition: &[u8],
        gives_way: &dyn Fn() -> bool,
    ) -> Result<Arc<Part>> {
        let schema = self.schema();
        let level = inputs.iter().map(|part| part.level() + 1).max().unwrap_or_default();
        let merged = self.write_part(&schema, partition.to_vec(), level, |writer| {
            interleave(inputs, &schema, writer, || {
                self.check_writable()?;
                if gives_way() { Err(Error::Cancelled) } else { Ok(()) }
            })
        })?;
        self.replace_parts(inputs, vec![merged.clone()])?;
        Ok(merged)
    }
}
