//! From an admitted write to the log, and from there, once synced, to the memtable.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::files::TableFile;
use super::marks::Marks;
use super::outbox::{Outbox, parcel_mark};
use super::receipts::{RECEIPTS_KEY, Receipt, Receipts};
use super::{Admitted, Batch, Once, Table, summing};
use crate::disk::Claim;
use crate::error::WriteFailure;
use crate::memtable::{self, Chunk};
use crate::wal::{Record, WalFile};
use crate::{Mark, Result, RowPolicy};

/// Names a write for [`Table::commit`]. A later ticket of one table covers the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub(super) u64);

impl Ticket {
    pub(super) const NOTHING: Self = Self(0);
}

/// A write that is in the log. It is neither durable nor visible until a commit.
#[derive(Clone, Copy, Debug)]
pub struct Appended {
    /// To pass to [`Table::commit`].
    pub ticket: Ticket,
    /// Zero for a repeat of an earlier write. Those that a table discards are counted, and each that it sums.
    pub rows: u64,
    /// Those of them that are past the table's TTL already, and so will be removed at once.
    pub expired_rows: u64,
}

/// The writing end of a table's log, and what is known of the rows in it.
pub(super) struct Log {
    /// Made at the first write after a flush or a start.
    file: Option<Arc<WalFile>>,
    pub(super) next_file: u64,
    pub(super) next_seq: u64,
    pub(super) marks: Marks,
    pub(super) receipts: Receipts,
    pub(super) outbox: Outbox,
    /// The size of the parcels in the files that no finished flush has covered. They count as unflushed rows do.
    pub(super) parcel_bytes: usize,
    /// Whether the last flush had to copy a parcel to the manifest, which the next one rids of it.
    pub(super) has_parcels_in_manifest: bool,
    /// The size of the files that no finished flush has covered, and the room that is kept for that flush.
    pub(super) file_bytes: u64,
    pub(super) flush_claim: Claim,
    /// Whether the log still has files that an earlier process wrote. They are flushed before the next write, because
    /// after a failed fsync the kernel's cache can show records that the disk will never get.
    pub(super) is_inherited: bool,
    /// In the file, and not yet synced or visible.
    pub(super) unsynced: Vec<Arc<Chunk>>,
    /// The memory of the rows that no flush has begun on.
    pub(super) fresh_bytes: usize,
    /// When the first of those rows came.
    pub(super) first_write: Duration,
    /// When the latest write came.
    pub(super) last_write: Duration,
}

/// The writes that one fsync makes durable.
pub(super) struct CommitGroup {
    file: Option<Arc<WalFile>>,
    chunks: Vec<Arc<Chunk>>,
    end_seq: u64,
}

impl Log {
    pub(super) fn new(
        next_file: u64,
        next_seq: u64,
        replayed: &[Arc<Chunk>],
        flush_claim: Claim,
        now: Duration,
    ) -> Self {
        let (file, unsynced) = (None, Vec::new());
        Self {
            file,
            next_file,
            next_seq,
            marks: Marks::default(),
            receipts: Receipts::default(),
            outbox: Outbox::default(),
            parcel_bytes: 0,
            has_parcels_in_manifest: false,
            file_bytes: 0,
            flush_claim,
            is_inherited: false,
            unsynced,
            fresh_bytes: memtable::bytes_of(replayed),
            first_write: now,
            last_write: now,
        }
    }

    /// Remembers one of a record's marks.
    pub(super) fn note(&mut self, mark: Mark) {
        match mark.key {
            RECEIPTS_KEY => self.receipts.add(&mark.value),
            _ if mark.is_of_outbox() => self.outbox.note(mark),
            _ => self.marks.set(mark),
        }
    }

    /// Whether this is a repeat of a write that is in the table.
    pub(super) fn has_taken(&mut self, once: Option<Once<'_>>, now: Duration) -> bool {
        matches!(once, Some(Once::ByDigest(digest)) if self.receipts.has(Receipt::new(digest, now), now))
    }
}

impl Admitted<'_> {
    /// Writes the rows to the log as one record, so a crash keeps all of them or none. Rows that were made for an
    /// earlier schema go through each change since, just as if they had been stored before it.
    pub fn append(self) -> Result<Appended> {
        let Self { table, mut rows, generations, once, mut mark, record, expired_rows, parcels, replacements } = self;
        // The commit of a repeat must wait for the write that it repeats.
        let nothing = |log: &Log| Ok(Appended { ticket: Ticket(log.next_seq), rows: 0, expired_rows: 0 });
        let Some((mut record, mut claim)) = record else { return nothing(&table.log.lock()) };
        let count = memtable::count(&rows);
        if table.schema().row_policy == RowPolicy::Discard {
            rows.clear();
            if parcels.is_empty() && mark.is_none() {
                return Ok(Appended { ticket: Ticket::NOTHING, rows: count, expired_rows });
            }
        }
        let parcels = table.pack(parcels)?;
        let parcel_bytes: usize = parcels.iter().map(|parcel| parcel.rows.len()).sum();
        let claimed_for_record = record.len() + parcel_bytes as u64;

        let history = table.admitting.lock();
        let mut has_changed = table.bring_up_to_date(&history, &generations, &mut rows)?;
        let schema = table.schema();
        if schema.row_policy.sums() {
            // A provisional row may be part of a sum by now. So it stays, and its replacement is left out.
            (rows, has_changed) = (summing::sum_write(&rows, replacements, &schema)?, true);
        }
        if has_changed {
            record = table.record(&schema, &rows, mark.as_ref())?;
        }
        let log = &mut *table.log.lock();
        table.check_writable()?;
        if let Some(Once::ByMark(change)) = once {
            log.marks.check(change)?;
            if change.is_provisional {
                mark = Some(change.mark.with_provisional_rows(log.next_seq..log.next_seq + count));
                record = table.record(&schema, &rows, mark.as_ref())?;
            }
        }
        if log.has_taken(once, table.platform.clock.since_epoch()) {
            return nothing(log);
        }
        let end_seq = log.next_seq + memtable::count(&rows).max((!parcels.is_empty()).into());
        let parcel_marks = Vec::from_iter(parcels.iter().map(|it| parcel_mark(it.receiver.id, end_seq, &it.rows)));
        parcel_marks.iter().for_each(|mark| record.add_mark(mark));
        claim.give_back(claimed_for_record.min(claim.bytes()));
        let written = match table.write_record(log, &mut record) {
            // The room that was claimed for the record is still held.
            Err(error) if error.is_disk_full() && table.is_writable() => {
                table.disk.flush_reserve.fit();
                table.write_record(log, &mut record)
            }
            written => written,
        };
        written.inspect_err(|error| table.disk.note_failure(error))?;
        table.disk.note_success();
        log.file_bytes += record.len();
        log.flush_claim.absorb(claim);
        mark.into_iter().chain(parcel_marks).for_each(|mark| log.note(mark));
        log.last_write = table.platform.clock.elapsed();
        if log.fresh_bytes == 0 {
            log.first_write = log.last_write;
        }
        let chunks = Chunk::of_write(rows, &mut log.next_seq, schema.granule_rows);
        let bytes = memtable::bytes_of(&chunks) + parcel_bytes;
        log.next_seq = end_seq;
        log.parcel_bytes += parcel_bytes;
        table.unflushed.exchange(0, bytes);
        log.fresh_bytes += bytes;
        log.unsynced.extend(chunks);
        if expired_rows > 0 && table.expiry_warnings.allows(log.last_write) {
            let warning = "Rows have arrived that are past the table's TTL already, so they will be removed";
            tracing::warn!(table = %table.name, rows = expired_rows, "{warning}");
        }
        Ok(Appended { ticket: Ticket(log.next_seq), rows: count, expired_rows })
    }
}

impl Table {
    /// Admits and appends batches of the table's current schema.
    pub fn append(&self, batches: &[Batch]) -> Result<Ticket> {
        Ok(self.admit(&self.schema(), batches, None)?.append()?.ticket)
    }

    fn write_record(&self, log: &mut Log, record: &mut Record) -> Result<()> {
        let file = match &mut log.file {
            Some(file) => file,
            none => {
                let file =
                    WalFile::create(&self.platform, &self.folder, TableFile::Wal(log.next_file).path(&self.folder))?;
                log.next_file += 1;
                none.insert(Arc::new(file))
            }
        };
        file.append(record, log.next_seq, self.committed.load(SeqCst)).map_err(|failure| self.fail_if_in_doubt(failure))
    }

    /// Returns once the write is fsynced and visible. Concurrent callers share one fsync. What it has sent on to other
    /// tables is durable by then, and visible too, unless such a table has failed since it admitted those rows.
    pub fn commit(&self, ticket: Ticket) -> Result<()> {
        self.sync_until(ticket).inspect(|()| self.deliver())
    }

    pub(super) fn sync_until(&self, ticket: Ticket) -> Result<()> {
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

    /// Commits whatever has been appended. Returns the `_seq` that comes after those rows.
    pub fn commit_all(&self) -> Result<u64> {
        let next_seq = self.log.lock().next_seq;
        self.commit(Ticket(next_seq)).map(|()| next_seq)
    }

    /// Commits whatever has been appended to any of the tables, where one `sync` makes every file durable.
    pub(crate) fn commit_together(tables: &[Arc<Self>], sync: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut groups = Vec::new();
        // A table that is being synced already is in good hands.
        for (table, syncing) in tables.iter().filter_map(|table| Some((table, table.syncing.try_lock()?))) {
            let group = table.take_group(&mut table.log.lock());
            groups.extend(table.needs_sync(&group).then_some((table, group, syncing)));
        }
        let synced = if groups.is_empty() { Ok(()) } else { sync() };
        let publish = |(table, group, _syncing): (&Arc<Self>, _, _)| {
            synced.clone().map_err(|error| table.fail(error)).and_then(|()| table.publish_group(group))
        };
        let outcomes = Vec::from_iter(groups.into_iter().map(publish));
        tables.iter().for_each(|table| table.deliver());
        outcomes.into_iter().collect()
    }

    /// The caller holds `syncing`.
    fn needs_sync(&self, group: &CommitGroup) -> bool {
        !group.chunks.is_empty() || (group.end_seq > self.committed.load(SeqCst) && self.is_writable())
    }

    /// The caller holds `syncing`.
    fn take_group(&self, log: &mut Log) -> CommitGroup {
        if let Some(file) =
            log.file.as_ref().filter(|_| log.next_seq > self.committed.load(SeqCst) && self.is_writable())
            && let Err(WriteFailure::InDoubt(error)) = file.record_synced(log.next_seq, self.committed.load(SeqCst))
        {
            self.fail(error);
        }
        CommitGroup { file: log.file.clone(), chunks: std::mem::take(&mut log.unsynced), end_seq: log.next_seq }
    }

    /// The last group of the current file. Later writes go to a new one.
    pub(super) fn close_file(&self, log: &mut Log) -> CommitGroup {
        let group = self.take_group(log);
        log.file = None;
        group
    }

    pub(super) fn commit_group(&self, group: CommitGroup, _syncing: &MutexGuard<'_, ()>) -> Result<()> {
        self.check_writable()?;
        let Some(file) = group.file.as_ref().filter(|_| group.end_seq > self.committed.load(SeqCst)) else {
            return Ok(());
        };
        file.sync().map_err(|error| self.fail(error))?;
        self.publish_group(group)
    }

    /// Makes synced writes visible.
    fn publish_group(&self, group: CommitGroup) -> Result<()> {
        self.check_writable()?;
        // Only the holder of `syncing` changes the last open chunk, so it is joined outside the readers' lock.
        let version = self.version();
        let open_tail = version.chunks[version.frozen_chunks..].last().cloned();
        let replaces_tail = open_tail.is_some();
        let chunks: Vec<_> = open_tail.into_iter().chain(group.chunks).collect();
        let bytes_apart = memtable::bytes_of(&chunks);
        let joined = memtable::join_small(chunks, &version.schema).map_err(|error| self.fail(error))?;
        // Joined rows have a place in each other's columns, so they may take far more than they did apart.
        self.unflushed.exchange(bytes_apart, memtable::bytes_of(&joined));
        drop(version);
        self.publish(|version| {
            version.chunks.truncate(version.chunks.len() - usize::from(replaces_tail));
            version.chunks.extend(joined);
        });
        self.committed.store(group.end_seq, SeqCst);
        Ok(())
    }
}
