//! A table's partitions: what names one, how many a write may touch, and which is the oldest.

use foldhash::HashSet;
use grainlog_index::Order;

use super::Table;
use crate::column::Column;
use crate::limits::MAX_WRITE_PARTITIONS;
use crate::memtable::Rows;
use crate::time::TimeSpan;
use crate::{Error, Result, TableSchema};

pub(crate) struct DatedPartition {
    key: Vec<u8>,
    /// The time of its newest row, in seconds since 1970.
    pub(crate) newest: i64,
}

/// The bytes that name a row's partition, given the `partition_by` columns.
pub(super) fn key<'a>(columns: impl IntoIterator<Item = &'a Column>, row: usize) -> Vec<u8> {
    let mut key = Vec::new();
    columns.into_iter().for_each(|column| Order::ascending(column.domain).encode(column.get(row), &mut key));
    key
}

/// Refuses a write that would become too many files.
pub(super) fn check_spread(write: &[Rows], schema: &TableSchema) -> Result<()> {
    if write.iter().map(|rows| rows.len as usize).sum::<usize>() <= MAX_WRITE_PARTITIONS {
        return Ok(());
    }
    let mut seen = HashSet::default();
    for rows in write {
        let given = schema.partition_by.iter().filter_map(|id| rows.columns.iter().find(|(given, _)| given == id));
        let columns: Vec<_> = given.map(|(_, column)| column).collect();
        // Nearly every write stays in one partition, which one comparison of memory shows.
        let is_constant =
            |column: &&Column| column.is_plain_words() && column.words[1..] == column.words[..column.words.len() - 1];
        for row in 0..if columns.iter().all(is_constant) { 1 } else { rows.len as usize } {
            if row == 0 || columns.iter().any(|column| column.get(row) != column.get(row - 1)) {
                seen.insert(key(columns.iter().copied(), row));
                if seen.len() > MAX_WRITE_PARTITIONS {
                    return Err(Error::TooManyPartitions);
                }
            }
        }
    }
    Ok(())
}

impl Table {
    /// What the parts and the log take.
    pub(crate) fn bytes_on_disk(&self) -> u64 {
        // The log holds the rows that memory does, in about as many bytes or fewer.
        let log = self.log.lock().held_bytes as u64;
        log + self.version().parts.iter().map(|part| part.bytes_on_disk()).sum::<u64>()
    }

    /// The partitions on disk whose rows have a time, oldest first.
    pub(crate) fn partitions_by_age(&self) -> Vec<DatedPartition> {
        let version = self.version();
        let dated = version.partitions().filter_map(|parts| {
            let times = parts.iter().filter_map(|part| TimeSpan::of(part, &version.schema).ok().flatten());
            Some(DatedPartition { key: parts[0].partition().to_vec(), newest: times.map(|span| span.last).max()? })
        });
        let mut dated: Vec<_> = dated.collect();
        dated.sort_by_key(|partition| partition.newest);
        dated
    }

    /// Drops a partition's parts to make room.
    pub(crate) fn evict(&self, partition: &DatedPartition) -> Result<()> {
        let _merging = self.interrupt_merges();
        let parts = self.version().parts_in(&|key| key == partition.key);
        self.replace_parts(&parts, Vec::new())?;
        let bytes: u64 = parts.iter().map(|part| part.bytes_on_disk()).sum();
        tracing::info!(table = %self.name, bytes, newest_row = partition.newest, "Dropped a partition to stay under the cap");
        Ok(())
    }
}
