//! Which of a table's rows the cap on the disk may take, and how old they are.

use std::sync::Arc;
use std::time::Duration;

use super::delete::RowsToRemove;
use super::era::Era;
use super::{Table, Version};
use crate::column::Column;
use crate::part::{MIXED_FUTURE, MIXED_PAST, Part, PartId};
use crate::time::{TimeColumn, TimeSpan};
use crate::{ReadRequest, Result, Snapshot, SortKey, TableSchema};

/// Mixed parts may span years. So their span of time is cut into this many slices, and the oldest one is dropped.
const MIXED_SLICES: i64 = 32;

/// Rows that the cap would drop in one step.
pub(crate) struct Evictable {
    /// When the newest of them happened, in seconds since 1970.
    pub(crate) newest: i64,
    pub(crate) rows: EvictableRows,
}

pub(crate) enum EvictableRows {
    Partition(Vec<u8>),
    /// Those of the mixed parts, up to [`Evictable::newest`]. The later ones are offered once these have gone.
    OldestMixed,
    /// A part that is dated in the future. Its rows count as old as its file.
    Misdated {
        part: PartId,
        bytes: u64,
    },
}

impl Table {
    pub(crate) fn part_bytes(&self) -> u64 {
        self.version().parts.iter().map(|part| part.bytes_on_disk()).sum()
    }

    /// What a flush would free: the log, and the room that is kept for it.
    pub(crate) fn log_bytes(&self) -> u64 {
        let log = self.log.lock();
        log.file_bytes + log.flush_claim.bytes()
    }

    /// All but the rows that have no time, the newest partition up to now, and any that is less than a day ahead.
    pub(crate) fn evictable(&self) -> Vec<Evictable> {
        let (version, now) = (self.version(), self.platform.clock.since_epoch());
        let Some(time) = TimeColumn::of_rows(&version.schema) else { return Vec::new() };
        let (mut partitions, mut others) = (Vec::new(), Vec::new());
        for parts in version.partitions() {
            let spans = parts.iter().filter_map(|part| time.span(part).ok().flatten());
            let (Some(span), key) = (spans.reduce(TimeSpan::join), parts[0].partition()) else { continue };
            if key == MIXED_FUTURE || Era::of(span.first, now) == Era::Future {
                others.extend(parts.iter().filter_map(|part| self.misdated(part)));
            } else if key == MIXED_PAST {
                let newest = span.first.saturating_add(span.last.saturating_sub(span.first) / MIXED_SLICES);
                others.push(Evictable { newest, rows: EvictableRows::OldestMixed });
            } else if let Ok(Some(newest)) = newest_until(now, parts, span, time, &version.schema) {
                partitions.push(Evictable { newest, rows: EvictableRows::Partition(key.to_vec()) });
            }
        }
        partitions.sort_by_key(|partition| partition.newest);
        partitions.pop();
        partitions.extend(others);
        partitions
    }

    fn misdated(&self, part: &Part) -> Option<Evictable> {
        let written = self.platform.files.modified(part.path()).ok()?;
        let rows = EvictableRows::Misdated { part: part.id, bytes: part.bytes_on_disk() };
        Some(Evictable { newest: written.as_secs() as i64, rows })
    }

    /// Drops rows to make room, and returns how many.
    pub(crate) fn evict(&self, Evictable { newest, rows }: &Evictable) -> Result<u64> {
        let _merging = self.interrupt_merges();
        let version = self.version();
        let rows = match (rows, TimeColumn::of_rows(&version.schema)) {
            (EvictableRows::Partition(key), _) => self.drop_parts(&version.parts_in(&|partition| partition == key))?,
            (EvictableRows::Misdated { part, .. }, _) => {
                self.drop_parts(version.parts.iter().find(|stored| stored.id == *part).cloned().as_slice())?
            }
            (EvictableRows::OldestMixed, Some(time)) => {
                let unwanted = RowsToRemove::matching(&version.schema, time.until(*newest));
                self.remove_rows(&version.parts_in(&|partition| partition == MIXED_PAST), &unwanted, &|| false)?
            }
            (EvictableRows::OldestMixed, None) => 0,
        };
        tracing::info!(table = %self.name, rows, newest_row = newest, "Dropped old rows to stay under the cap");
        Ok(rows)
    }
}

/// The time of the newest row that is not in the future: one wrong date must not make an old partition look new.
fn newest_until(
    now: Duration,
    parts: &[Arc<Part>],
    span: TimeSpan,
    time: TimeColumn,
    schema: &Arc<TableSchema>,
) -> Result<Option<i64>> {
    let now = now.as_secs() as i64;
    if span.last <= now {
        return Ok(Some(span.last));
    }
    let column = time.id;
    let order = vec![SortKey { column, descending: true, nulls_first: false }];
    let request = ReadRequest { order, limit: Some(1), ..ReadRequest::new(vec![column], time.until(now)) };
    let snapshot = Snapshot::new(Arc::new(Version::of_parts(schema.clone(), parts.iter().cloned())));
    let Some(newest) = snapshot.read(request, Vec::new(), Arc::default())?.next().transpose()? else { return Ok(None) };
    Ok(time.seconds(Column::from_arrow(&newest.columns[0], schema.column_type(column)?)?.get(0)))
}
