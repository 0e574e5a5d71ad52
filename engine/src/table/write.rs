//! From a caller's rows to the log, and from there, once synced, to the memtable.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use grainlog_index::ColumnId;
use grainlog_types::Block;
use parking_lot::MutexGuard;

use super::files::TableFile;
use super::marks::{MarkChange, Marks};
use super::{Table, partition};
use crate::column::Column;
use crate::error::WriteFailure;
use crate::limits::MAX_PARTS;
use crate::memtable::{self, Chunk, Rows};
use crate::wal::{Record, WalFile};
use crate::{Error, Result, TableSchema};

/// Rows to write: `block.columns[i]` holds column `columns[i]`. An absent column reads NULL or its type's default.
pub struct Batch {
    pub columns: Vec<ColumnId>,
    pub block: Block,
}

/// Names a write for [`Table::commit`]. A later ticket of one table covers the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

pub(super) struct Log {
    /// Made at the first write after a flush or a start.
    file: Option<Arc<WalFile>>,
    pub(super) next_file: u64,
    pub(super) next_seq: u64,
    pub(super) marks: Marks,
    /// Whether files of an earlier process are still part of the log. None is ever built on: after a failed fsync, the
    /// kernel's cache can show records that the disk will never get.
    pub(super) is_inherited: bool,
    /// In the file, and not yet synced or visible.
    unsynced: Vec<Arc<Chunk>>,
    /// The memory of the rows that no finished flush has taken, and of those that no flush has begun on.
    pub(super) held_bytes: usize,
    pub(super) fresh_bytes: usize,
    /// When the oldest of the rows that no flush has begun on came, and the newest of all.
    pub(super) first_write: Duration,
    pub(super) last_write: Duration,
}

/// Rows that are in the log, taken out of it to be synced.
pub(super) struct Group {
    file: Option<Arc<WalFile>>,
    chunks: Vec<Arc<Chunk>>,
    end_seq: u64,
}

impl Log {
    pub(super) fn new(next_file: u64, next_seq: u64, marks: Marks, replayed: &[Arc<Chunk>], now: Duration) -> Self {
        let held_bytes = replayed.iter().map(|chunk| chunk.bytes()).sum();
        let (file, unsynced) = (None, Vec::new());
        Self {
            file,
            next_file,
            next_seq,
            marks,
            is_inherited: false,
            unsynced,
            held_bytes,
            fresh_bytes: held_bytes,
            first_write: now,
            last_write: now,
        }
    }
}

impl Table {
    /// Writes the batches to the log as one record, so a crash keeps all of them or none. They are neither durable
    /// nor visible until a commit. While flushes or merges are behind, this first waits for them, or does one.
    pub fn append(&self, batches: &[Batch]) -> Result<Ticket> {
        self.append_under(&self.schema(), batches)
    }

    /// As [`Self::append`], for batches that were made for an earlier schema of this table. They go through each
    /// migration since, just as if they had been stored before it.
    pub fn append_under(&self, schema: &TableSchema, batches: &[Batch]) -> Result<Ticket> {
        self.append_marked(schema, batches, None)
    }

    /// As [`Self::append_under`]. A crash keeps both the rows and the mark, or neither.
    pub fn append_marked(
        &self,
        schema: &TableSchema,
        batches: &[Batch],
        change: Option<&MarkChange>,
    ) -> Result<Ticket> {
        self.check_writable()?;
        let mark = change.map(|change| &change.mark);
        let write = batches.iter().filter(|batch| batch.block.rows > 0).map(|batch| batch.to_rows(schema));
        let mut write = write.collect::<Result<Vec<_>>>()?;
        if write.is_empty() && mark.is_none() {
            return Ok(Ticket(self.log.lock().next_seq));
        }
        partition::check_spread(&write, schema)?;
        self.merge_if_behind()?;
        if self.version.read().parts.len() >= MAX_PARTS {
            return Err(Error::TooManyParts);
        }
        self.flush_if_behind()?;
        let mut record = Record::new(&write, mark);

        let migrations = self.admitting.lock();
        for missed in migrations.iter().skip(schema.generation) {
            write.iter_mut().try_for_each(|rows| missed.convert(rows))?;
            record = Record::new(&write, mark);
        }
        let mut guard = self.log.lock();
        let log = &mut *guard;
        self.check_writable()?;
        change.map_or(Ok(()), |change| log.marks.check(change))?;
        let file = match &mut log.file {
            Some(file) => file,
            none => {
                let file =
                    WalFile::create(&self.platform, &self.folder, TableFile::Wal(log.next_file).path(&self.folder))?;
                log.next_file += 1;
                none.insert(Arc::new(file))
            }
        };
        file.append(record, log.next_seq, self.committed.load(SeqCst)).map_err(|failure| self.settle(failure))?;
        mark.into_iter().for_each(|mark| log.marks.set(mark.clone()));
        log.last_write = self.platform.clock.elapsed();
        if log.fresh_bytes == 0 {
            log.first_write = log.last_write;
        }
        for chunk in Chunk::of_write(write, &mut log.next_seq, schema.granule_rows) {
            log.held_bytes += chunk.bytes();
            log.fresh_bytes += chunk.bytes();
            log.unsynced.push(chunk);
        }
        Ok(Ticket(log.next_seq))
    }

    /// Returns once the write is fsynced and visible. Concurrent callers share one fsync.
    pub fn commit(&self, ticket: Ticket) -> Result<()> {
        let is_done = || self.committed.load(SeqCst) >= ticket.0;
        if is_done() {
            return Ok(());
        }
        let syncing = self.syncing.lock();
        if is_done() {
            return Ok(());
        }
        let group = self.take_group(&mut self.log.lock());
        self.commit_group(group, &syncing)
    }

    /// Commits whatever has been appended.
    pub(crate) fn commit_if_due(&self) -> Result<()> {
        let ticket = Ticket(self.log.lock().next_seq);
        self.commit(ticket)
    }

    /// The caller holds `syncing`.
    fn take_group(&self, log: &mut Log) -> Group {
        if let Some(file) = log.file.as_ref().filter(|_| !log.unsynced.is_empty() && self.check_writable().is_ok())
            && let Err(WriteFailure::InDoubt(error)) = file.vouch(log.next_seq, self.committed.load(SeqCst))
        {
            self.fail(error);
        }
        Group { file: log.file.clone(), chunks: std::mem::take(&mut log.unsynced), end_seq: log.next_seq }
    }

    /// The last group of the current file. Later writes go to a new one.
    pub(super) fn close_file(&self, log: &mut Log) -> Group {
        let group = self.take_group(log);
        log.file = None;
        group
    }

    pub(super) fn commit_group(&self, group: Group, _syncing: &MutexGuard<'_, ()>) -> Result<()> {
        self.check_writable()?;
        let Some(file) = group.file.filter(|_| !group.chunks.is_empty()) else { return Ok(()) };
        file.sync().map_err(|error| self.fail(error))?;

        // Only the holder of `syncing` changes the last open chunk, so it is joined outside the readers' lock.
        let version = self.version();
        let open_tail = version.chunks[version.frozen_chunks..].last().cloned();
        let replaces_tail = open_tail.is_some();
        let joined = memtable::join_small(open_tail.into_iter().chain(group.chunks).collect(), &version.schema);
        let joined = joined.map_err(|error| self.fail(error))?;
        drop(version);
        self.publish(|version| {
            version.chunks.truncate(version.chunks.len() - usize::from(replaces_tail));
            version.chunks.extend(joined);
        });
        self.committed.store(group.end_seq, SeqCst);
        Ok(())
    }
}

impl Batch {
    fn to_rows(&self, schema: &TableSchema) -> Result<Rows> {
        let Block { columns: arrays, rows } = &self.block;
        let mut ids = self.columns.clone();
        ids.sort_unstable();
        ids.dedup();
        let is_rectangle = ids.len() == arrays.len()
            && self.columns.len() == arrays.len()
            && arrays.iter().all(|array| array.len() == *rows);
        let len = u32::try_from(*rows).ok().filter(|_| is_rectangle && !ids.contains(&ColumnId::SEQ));
        let len = len
            .ok_or_else(|| Error::Invalid("A batch must hold distinct columns of equal length, without _seq".into()))?;
        let columns = self
            .columns
            .iter()
            .zip(arrays)
            .map(|(&id, array)| Ok((id, Column::from_arrow(array, schema.column_type(id)?)?)));
        Ok(Rows { len, columns: columns.collect::<Result<_>>()? })
    }
}
