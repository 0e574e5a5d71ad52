//! From the memtable to parts, one for each partition.

use std::time::Duration;

use grainlog_index::ColumnId;
use parking_lot::MutexGuard;

use super::budget::RECHECK_AFTER;
use super::mixed::{self, PartRows};
use super::replace::{Drafts, rows_in};
use super::{Table, Version, partition, sort};
use crate::column::{Drawing, Pick};
use crate::part::{PartitionTest, RunValues};
use crate::segment::{ListedSegment, Run};
use crate::{Result, memtable, parallel};

const MAX_AGE: Duration = Duration::from_secs(30);
/// When writes pause, rows enough to slow a search get their indexes at once.
const PAUSE: Duration = Duration::from_millis(500);
const PAUSE_FLUSH_BYTES: usize = 4 << 20;
const FLOWING: Duration = Duration::from_millis(50);

impl Table {
    /// Commits what has been appended, and turns all rows in memory into parts.
    pub fn flush(&self) -> Result<()> {
        self.flush_locked(&self.flushing.lock())?;
        self.disk.flush_reserve.fit_roughly();
        Ok(())
    }

    /// The background's step: flushes if the memtable is large or old, or writes have paused.
    pub fn flush_if_due(&self) -> Result<()> {
        let Some(flushing) = self.flushing.try_lock() else { return Ok(()) };
        let log = self.log.lock();
        let (now, held_bytes) = (self.platform.clock.elapsed(), self.unflushed.bytes());
        let is_due = log.is_inherited
            || (log.has_parcels_in_manifest && log.outbox.is_empty() && now - log.last_write >= PAUSE)
            || held_bytes >= self.unflushed.budget.memtable_bytes()
            || (held_bytes > 0 && now - log.first_write >= MAX_AGE)
            || (held_bytes >= PAUSE_FLUSH_BYTES && now - log.last_write >= PAUSE);
        drop(log);
        if is_due { self.flush_locked(&flushing) } else { Ok(()) }
    }

    pub(super) fn flush_if_inherited(&self) -> Result<()> {
        let is_inherited = self.log.lock().is_inherited;
        if is_inherited { self.flush() } else { Ok(()) }
    }

    /// Returns false, and does nothing, if another thread is flushing.
    pub(super) fn flush_unless_busy(&self) -> Result<bool> {
        let Some(flushing) = self.flushing.try_lock_for(RECHECK_AFTER) else { return Ok(false) };
        self.flush_locked(&flushing).map(|()| true)
    }

    /// Back-pressure for this table's own rows. The writer waits for the flush under way, or else does one itself.
    pub(super) fn flush_if_behind(&self) -> Result<()> {
        let is_behind =
            || self.log.lock().is_inherited || self.unflushed.bytes() >= self.unflushed.budget.table_limit();
        while is_behind() {
            if let Some(flushing) = self.flushing.try_lock_for(RECHECK_AFTER)
                && is_behind()
            {
                self.flush_locked(&flushing)?;
            }
        }
        Ok(())
    }

    /// How many threads a flush may use. While writes keep coming and the next memtable has room, one core is left to
    /// them: taking it would stall the writers now, and leave a core idle once the flush was over.
    fn flush_threads(&self) -> usize {
        let log = self.log.lock();
        let is_flowing = self.platform.clock.elapsed() - log.last_write < FLOWING
            && log.fresh_bytes < self.unflushed.budget.memtable_bytes();
        (parallel::threads(0) - usize::from(is_flowing)).max(1)
    }

    fn flush_locked(&self, flushing: &MutexGuard<'_, ()>) -> Result<()> {
        self.flush_without(None, flushing).map(drop)
    }

    /// A flush that leaves out some partitions, and drops their parts in the same step. For that, hold `merging`.
    /// Returns how many rows have gone.
    pub(super) fn flush_without(
        &self,
        is_dropped: Option<&PartitionTest<'_>>,
        _flushing: &MutexGuard<'_, ()>,
    ) -> Result<u64> {
        let under_way = self.unflushed.begin_flush();
        let syncing = self.syncing.lock();
        let mut log = self.log.lock();
        let group = self.close_file(&mut log);
        let (first_wal, first_wal_seq) = (log.next_file, log.next_seq);
        log.fresh_bytes = 0;
        let (file_bytes, room_bytes) = (log.file_bytes, log.flush_claim.bytes());
        let marks = log.marks.clone().with(log.receipts.current(self.platform.clock.since_epoch()));
        let marks = marks.with(log.outbox.received_marks());
        let (parcel_bytes, has_parcels_in_manifest) = (log.parcel_bytes, log.has_parcels_in_manifest);
        drop(log);
        self.commit_group(group, &syncing)?;
        self.publish(|version| version.frozen_chunks = version.chunks.len());
        let version = self.version();
        drop(syncing);
        let is_up_to_date = || first_wal == self.manifest.lock().first_wal && self.has_stored_all_keys();
        if is_dropped.is_none() && !has_parcels_in_manifest && is_up_to_date() {
            return Ok(0);
        }

        let removed = self.disk.flush_reserve.lend_to(|| {
            let (mut old, mut new) = (Vec::new(), self.write_parts(&version, is_dropped.unwrap_or(&|_| false))?);
            if let Some(is_dropped) = is_dropped {
                old = [version.parts_in(is_dropped), self.sift_mixed_parts(&version, is_dropped, &mut new)?].concat();
            }
            let removed =
                rows_in(&old) + version.chunks.iter().map(|chunk| u64::from(chunk.rows())).sum::<u64>() - new.rows();
            let covers_log = self.change_parts(&old, new, |manifest| {
                // As late as can be, since most parcels are delivered while the parts are written.
                let marks = marks.clone().with(self.log.lock().outbox.sent_marks(first_wal_seq));
                (manifest.first_wal, manifest.first_wal_seq, manifest.marks) = (first_wal, first_wal_seq, marks);
                Ok(())
            });
            covers_log.map(|()| removed)
        })?;
        let flushed_bytes = memtable::bytes_of(&version.chunks);
        drop(version);
        self.unflushed.exchange(flushed_bytes + parcel_bytes, 0);
        under_way.succeed();
        let marks = self.manifest.lock().marks.clone();
        let mut log = self.log.lock();
        log.file_bytes -= file_bytes;
        log.parcel_bytes -= parcel_bytes;
        log.has_parcels_in_manifest = marks.has_parcels();
        log.flush_claim.give_back(room_bytes);
        // Every later manifest holds the marks again, and the reserve is too small for many.
        log.flush_claim.absorb(self.disk.flush_reserve.owe(marks.stored_bytes()));
        log.is_inherited = false;
        Ok(removed)
    }

    fn write_parts(&self, version: &Version, is_dropped: &PartitionTest<'_>) -> Result<Drafts<'_>> {
        let Version { schema, chunks, .. } = version;
        let arrived = memtable::all_rows(chunks);
        let keys = |ids: &[ColumnId]| {
            ids.iter().map(|&id| Ok(memtable::whole_column(chunks, id, schema.layout(id)?))).collect::<Result<Vec<_>>>()
        };
        let mut order: Vec<_> = (0..arrived.len() as u32).collect();
        let mut groups: Vec<_> = std::iter::once(0..order.len()).collect();
        let partition_keys = keys(&schema.partition_by)?;
        sort::refine(&mut order, &mut groups, &partition_keys);
        let partitions = groups.into_iter().filter(|rows| !rows.is_empty());
        let named = partitions
            .map(|rows| PartRows { partition: partition::key(&partition_keys, order[rows.start] as usize), rows });
        let mut partitions: Vec<_> = named.filter(|rows| !is_dropped(&rows.partition)).collect();
        drop(partition_keys);
        mixed::mix(&mut partitions, &mut order, &arrived, version, self.platform.clock.since_epoch());
        // The sort is stable and chunks are in order of arrival, so ties end up in the order of `_seq`.
        let mut groups = partitions.iter().map(|part| part.rows.clone()).collect();
        sort::refine(&mut order, &mut groups, &keys(&schema.order_by)?);

        // Each row's own size, since sorting may bring the few large ones together.
        let row_bytes: Vec<_> = chunks.iter().map(|chunk| chunk.row_bytes()).collect();
        let bytes_of = |pick: &Pick| row_bytes[pick.source as usize][pick.row as usize];
        let mut parts = Drafts::new(self);
        for PartRows { partition, rows } in partitions {
            let picks: Vec<_> = order[rows].iter().map(|&row| arrived[row as usize]).collect();
            let part = self.write_part(schema, partition, 0, |writer| {
                let mut rest = &picks[..];
                while !rest.is_empty() {
                    self.check_writable()?;
                    let mut run = Run::default();
                    let fits = |pick: &&Pick| run.extend(1, bytes_of(pick), schema.granule_rows) == 1;
                    let (taken, after) = rest.split_at(rest.iter().take_while(fits).count());
                    let drawing = Drawing::new(taken);
                    let columns = memtable::holders(chunks, &drawing);
                    writer.write_run(run, self.flush_threads(), &columns, |_, layout, holders| {
                        Ok(RunValues::gather(&drawing, layout, holders))
                    })?;
                    rest = after;
                }
                Ok(())
            })?;
            parts.extend([part]);
        }
        Ok(parts)
    }
}
