//! From the memtable to parts, one for each partition.

use std::sync::Arc;
use std::time::Duration;

use grainlog_index::ColumnId;
use parking_lot::MutexGuard;

use super::files::Drafts;
use super::{Table, partition, sort};
use crate::column::Pick;
use crate::memtable::{self, Chunk};
use crate::segment::Run;
use crate::{Result, TableSchema, parallel};

/// Larger would mean fewer merges, but more rows without indexes, and a longer replay after a crash.
const FLUSH_BYTES: usize = 64 << 20;
/// Writers wait at this much: one memtable being flushed, and the next one full.
const MAX_HELD_BYTES: usize = 2 * FLUSH_BYTES + FLUSH_BYTES / 4;
const MAX_AGE: Duration = Duration::from_secs(30);
/// When writes pause, rows enough to slow a search get their indexes at once.
const PAUSE: Duration = Duration::from_millis(500);
const PAUSE_FLUSH_BYTES: usize = 4 << 20;
const FLOWING: Duration = Duration::from_millis(50);

impl Table {
    /// Commits what has been appended, and turns all rows in memory into parts.
    pub fn flush(&self) -> Result<()> {
        self.flush_locked(&self.flushing.lock())
    }

    pub fn flush_if_due(&self) -> Result<()> {
        let Some(flushing) = self.flushing.try_lock() else { return Ok(()) };
        let log = self.log.lock();
        let now = self.platform.clock.elapsed();
        let is_due = log.is_inherited
            || log.held_bytes >= FLUSH_BYTES
            || (log.held_bytes > 0 && now - log.first_write >= MAX_AGE)
            || (log.held_bytes >= PAUSE_FLUSH_BYTES && now - log.last_write >= PAUSE);
        drop(log);
        if is_due { self.flush_locked(&flushing) } else { Ok(()) }
    }

    /// Back-pressure. The writer waits for the flush under way, or else does one itself.
    pub(super) fn flush_if_behind(&self) -> Result<()> {
        let is_behind = || {
            let log = self.log.lock();
            log.is_inherited || log.held_bytes >= MAX_HELD_BYTES
        };
        while is_behind() {
            if let Some(flushing) = self.flushing.try_lock_for(Duration::from_millis(5))
                && is_behind()
            {
                self.flush_locked(&flushing)?;
            }
        }
        Ok(())
    }

    /// A core is left to the writers while they keep writing and have room to. Sharing theirs would only stall them, and
    /// leave it idle once the flush was over.
    fn flush_threads(&self) -> usize {
        let log = self.log.lock();
        let is_flowing = self.platform.clock.elapsed() - log.last_write < FLOWING && log.fresh_bytes < FLUSH_BYTES;
        (parallel::threads(0) - usize::from(is_flowing)).max(1)
    }

    fn flush_locked(&self, flushing: &MutexGuard<'_, ()>) -> Result<()> {
        self.flush_without(&|_| false, flushing)
    }

    /// A flush that leaves out some partitions, and drops their parts in the same step. For that, hold `merging`.
    pub(super) fn flush_without(
        &self,
        is_dropped: &dyn Fn(&[u8]) -> bool,
        _flushing: &MutexGuard<'_, ()>,
    ) -> Result<()> {
        let syncing = self.syncing.lock();
        let mut log = self.log.lock();
        let group = self.close_file(&mut log);
        let (first_wal, first_wal_seq, bytes) = (log.next_file, log.next_seq, log.held_bytes);
        log.fresh_bytes = 0;
        let marks = log.marks.clone();
        drop(log);
        self.commit_group(group, &syncing)?;
        self.publish(|version| version.frozen_chunks = version.chunks.len());
        let version = self.version();
        drop(syncing);
        let dropped = version.parts_in(is_dropped);
        if dropped.is_empty() && first_wal == self.manifest.lock().first_wal {
            return Ok(());
        }

        let parts = self.write_parts(&version.schema, &version.chunks, is_dropped)?;
        self.change_parts(&dropped, parts, |manifest| {
            (manifest.first_wal, manifest.first_wal_seq, manifest.marks) = (first_wal, first_wal_seq, marks);
            Ok(())
        })?;
        let mut log = self.log.lock();
        log.held_bytes -= bytes;
        log.is_inherited = false;
        Ok(())
    }

    fn write_parts(
        &self,
        schema: &TableSchema,
        chunks: &[Arc<Chunk>],
        is_dropped: &dyn Fn(&[u8]) -> bool,
    ) -> Result<Drafts<'_>> {
        let arrived = memtable::all_rows(chunks);
        let keys = |ids: &[ColumnId], picks: &[Pick]| {
            ids.iter()
                .map(|&id| Ok(memtable::gather(chunks, id, schema.layout(id)?, picks)))
                .collect::<Result<Vec<_>>>()
        };
        let mut order: Vec<_> = (0..arrived.len() as u32).collect();
        let mut groups: Vec<_> = std::iter::once(0..order.len()).collect();
        sort::refine(&mut order, &mut groups, &keys(&schema.partition_by, &arrived)?);
        let partitions = groups.clone();
        // The sort is stable and chunks are in order of arrival, so ties end up in the order of `_seq`.
        sort::refine(&mut order, &mut groups, &keys(&schema.order_by, &arrived)?);

        let mut parts = Drafts::new(self);
        for rows in partitions.into_iter().filter(|rows| !rows.is_empty()) {
            let picks: Vec<_> = order[rows].iter().map(|&row| arrived[row as usize]).collect();
            let partition = partition::key(&keys(&schema.partition_by, &picks[..1])?, 0);
            if is_dropped(&partition) {
                continue;
            }
            let columns = chunks.iter().flat_map(|chunk| chunk.column_ids()).collect();
            let part = self.write_part(schema, (partition, 0), columns, |writer| {
                let row_bytes: Vec<_> = chunks.iter().map(|chunk| chunk.row_bytes()).collect();
                let mut rest = &picks[..];
                while !rest.is_empty() {
                    self.check_writable()?;
                    let mut run = Run::default();
                    let fits = |pick: &&Pick| run.extend(1, row_bytes[pick.source as usize], schema.granule_rows) == 1;
                    let (taken, after) = rest.split_at(rest.iter().take_while(fits).count());
                    let values = |id, layout| Ok(memtable::gather_for_part(chunks, id, layout, taken));
                    writer.write_run(run, self.flush_threads(), values)?;
                    rest = after;
                }
                Ok(())
            })?;
            parts.extend([part]);
        }
        Ok(parts)
    }
}
