//! Removing the rows that have outlived their table's TTL.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use grainlog_index::{Comparison, Predicate};

use super::Table;
use super::delete::RowsToRemove;
use crate::memtable::Rows;
use crate::part::Part;
use crate::segment::ListedSegment;
use crate::time::{NANOS_PER_SECOND, TimeColumn};
use crate::{Result, TableSchema};

/// A part that is only partly expired must be written again, so its expired rows first wait: a second for each so
/// many rows of the part, within these bounds. That caps the work that a part can cause, however its rows expire.
const ROWS_PER_SECOND_OF_GRACE: u32 = 4096;
const MIN_GRACE: Duration = Duration::from_secs(5);
const MAX_GRACE: Duration = Duration::from_secs(4 * 3600);

impl Table {
    /// Removes every row that has expired, from memory and the log too.
    pub fn expire(&self) -> Result<()> {
        let _merging = self.interrupt_merges();
        let now = self.platform.clock.since_epoch();
        if self.schema().ttl.is_none() {
            return Ok(());
        }
        // First, as this needs no room on the disk, and makes some.
        self.drop_expired_parts(now)?;
        self.flush()?;
        let version = self.version();
        self.remove_rows(&version.parts, &expired_by(&version.schema, now), &|| false)?;
        self.erase_leftovers()
    }

    /// Drops the parts that have wholly expired, and cleans those whose grace is over, unless `stop` is set first.
    pub fn expire_if_due(&self, stop: &AtomicBool) -> Result<()> {
        if self.schema().ttl.is_none() || self.are_merges_stopped.load(Relaxed) {
            return Ok(());
        }
        // It waits for a merge under way. To interrupt one this often would keep a large one from ever ending.
        let _merging = self.merging.lock();
        let now = self.platform.clock.since_epoch();
        self.drop_expired_parts(now)?;
        let version = self.version();
        let Some(ttl) = version.schema.ttl else { return Ok(()) };
        let gives_way = || self.must_give_way(stop);
        // The rows of a mixed part may be centuries apart, so it would never expire whole.
        for part in version.parts.iter().filter(|part| (!ttl.whole_parts_only || part.is_mixed()) && !part.is_damaged())
        {
            if expired_by(&version.schema, now.saturating_sub(grace(part))).count(part, Some(1))? > 0 {
                self.remove_rows(std::slice::from_ref(part), &expired_by(&version.schema, now), &gives_way)?;
            }
        }
        Ok(())
    }

    fn drop_expired_parts(&self, now: Duration) -> Result<()> {
        let version = self.version();
        let expired = expired_by(&version.schema, now);
        let mut dropped = Vec::new();
        for part in &version.parts {
            match expired.count(part, None) {
                Ok(count) if count == u64::from(part.rows()) => dropped.push(part.clone()),
                // It is logged already, and must not keep the other parts from expiring.
                Err(_) if part.is_damaged() => {}
                counted => _ = counted?,
            }
        }
        if !dropped.is_empty() {
            self.drop_parts(&dropped)?;
            self.erase_leftovers()?;
        }
        Ok(())
    }
}

fn grace(part: &Part) -> Duration {
    Duration::from_secs((part.rows() / ROWS_PER_SECOND_OF_GRACE).into()).clamp(MIN_GRACE, MAX_GRACE)
}

/// Which values of a table's TTL column are past their time.
struct Deadline {
    time: TimeColumn,
    latest_tick: i128,
    /// Whether the column is the expiry itself, in which 0 means never.
    spares_zero: bool,
}

impl Deadline {
    /// `moment` counts from 1970. `None` if the table has no TTL.
    fn at(moment: Duration, schema: &TableSchema) -> Option<Self> {
        let ttl = schema.ttl?;
        let time = TimeColumn::new(schema.column(ttl.column)?)?;
        let latest_nano = moment.as_nanos() as i128 - i128::from(ttl.seconds) * NANOS_PER_SECOND;
        Some(Self { time, latest_tick: latest_nano.div_euclid(time.nanos_per_tick), spares_zero: ttl.seconds == 0 })
    }
}

/// The stored rows whose time is up at `moment`.
fn expired_by(schema: &Arc<TableSchema>, moment: Duration) -> RowsToRemove {
    let predicate = Deadline::at(moment, schema).map(|Deadline { time, latest_tick, spares_zero }| {
        let is_past = time.compare(Comparison::LessOrEqual, latest_tick);
        if spares_zero { Predicate::And(vec![is_past, time.compare(Comparison::NotEqual, 0)]) } else { is_past }
    });
    RowsToRemove::matching(schema, predicate.unwrap_or(Predicate::Constant(Some(false))))
}

/// How many rows of a write have had their time already.
pub(super) fn count_expired(write: &[Rows], schema: &TableSchema, now: Duration) -> u64 {
    let Some(Deadline { time, latest_tick, spares_zero }) = Deadline::at(now, schema) else { return 0 };
    let values = write.iter().flat_map(|rows| {
        let column = rows.column(time.id);
        (0..rows.len as usize).map(move |row| column.map_or(time.layout.default, |column| column.get(row, time.layout)))
    });
    let ticks = values.filter_map(|value| time.ticks(value));
    ticks.filter(|&tick| tick <= latest_tick && !(spares_zero && tick == 0)).count() as u64
}
