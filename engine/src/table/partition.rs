//! A table's partitions: what names one, and how many a write may touch.

use std::time::Duration;

use foldhash::HashSet;
use grainlog_index::Order;

use super::era::Era;
use crate::column::Column;
use crate::limits::MAX_WRITE_PARTITIONS;
use crate::memtable::Rows;
use crate::time::TimeColumn;
use crate::{Error, Result, TableSchema};

/// The bytes that name a row's partition, given the `partition_by` columns.
pub(super) fn key<'a>(columns: impl IntoIterator<Item = &'a Column>, row: usize) -> Vec<u8> {
    let mut key = Vec::new();
    columns.into_iter().for_each(|column| Order::ascending(column.domain).encode(column.get(row), &mut key));
    key
}

/// Refuses a write that would become too many files.
pub(super) fn check_spread(write: &[Rows], schema: &TableSchema, now: Duration) -> Result<()> {
    if write.iter().map(|rows| rows.len as usize).sum::<usize>() <= MAX_WRITE_PARTITIONS {
        return Ok(());
    }
    let (mut seen, time) = (HashSet::default(), TimeColumn::of_partitions(schema));
    let layouts = schema.layouts(&schema.partition_by)?;
    for rows in write {
        let dense: Vec<_> = layouts.iter().map(|&(id, layout)| rows.dense(id, layout)).collect();
        let columns: Vec<&Column> = dense.iter().map(AsRef::as_ref).collect();
        let can_be_mixed = |row| {
            let seconds = time.and_then(|time| time.seconds_at(rows.column(time.id), row));
            seconds.is_some_and(|seconds| Era::of(seconds, now) != Era::Present)
        };
        // Nearly every write stays in one partition, which one comparison of memory shows.
        let is_constant =
            |column: &&Column| column.is_plain_words() && column.words[1..] == column.words[..column.words.len() - 1];
        for row in 0..if columns.iter().all(is_constant) { 1 } else { rows.len as usize } {
            let is_another = row == 0 || columns.iter().any(|column| column.get(row) != column.get(row - 1));
            if is_another && !can_be_mixed(row) {
                seen.insert(key(columns.iter().copied(), row));
                if seen.len() > MAX_WRITE_PARTITIONS {
                    return Err(Error::TooManyPartitions);
                }
            }
        }
    }
    Ok(())
}
