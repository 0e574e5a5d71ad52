//! Removing the rows that have outlived their table's TTL.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use grainlog_index::{Comparison, Literal, Predicate, Test};

use super::Table;
use super::delete::Doomed;
use crate::part::Part;
use crate::segment::Segment;
use crate::time::{NANOS_PER_SECOND, nanos_per_tick};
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
        self.remove_rows(&version.parts, &expired_by(&version.schema, now)?, &|| false)?;
        self.erase_torn_writes()
    }

    /// Drops the parts that have wholly expired, and cleans those whose grace is over, unless `stop` is set first.
    pub fn expire_if_due(&self, stop: &AtomicBool) -> Result<()> {
        if self.schema().ttl.is_none() {
            return Ok(());
        }
        // It waits for a merge under way. To interrupt one this often would keep a large one from ever ending.
        let _merging = self.merging.lock();
        let now = self.platform.clock.since_epoch();
        self.drop_expired_parts(now)?;
        let version = self.version();
        if version.schema.ttl.is_none_or(|ttl| ttl.whole_parts_only) {
            return Ok(());
        }
        let gives_way = || self.must_give_way(stop);
        for part in &version.parts {
            if expired_by(&version.schema, now.saturating_sub(grace(part)))?.count(part, Some(1))? > 0 {
                self.remove_rows(std::slice::from_ref(part), &expired_by(&version.schema, now)?, &gives_way)?;
            }
        }
        Ok(())
    }

    fn drop_expired_parts(&self, now: Duration) -> Result<()> {
        let version = self.version();
        let expired = expired_by(&version.schema, now)?;
        let mut dropped = Vec::new();
        for part in &version.parts {
            if expired.count(part, None)? == u64::from(part.rows()) {
                dropped.push(part.clone());
            }
        }
        if !dropped.is_empty() {
            self.replace_parts(&dropped, Vec::new())?;
            self.erase_torn_writes()?;
        }
        Ok(())
    }
}

fn grace(part: &Part) -> Duration {
    Duration::from_secs((part.rows() / ROWS_PER_SECOND_OF_GRACE).into()).clamp(MIN_GRACE, MAX_GRACE)
}

/// The rows whose time is up at `moment`, which counts from 1970.
fn expired_by(schema: &Arc<TableSchema>, moment: Duration) -> Result<Doomed> {
    let mut predicate = Predicate::Constant(Some(false));
    if let Some(ttl) = schema.ttl
        && let Some(tick) = nanos_per_tick(schema.column_type(ttl.column)?)
    {
        let is = |comparison, ticks| Predicate::Column(ttl.column, Test::Compare(comparison, Literal::Int(ticks)));
        let latest = (moment.as_nanos() as i128 - i128::from(ttl.seconds) * NANOS_PER_SECOND).div_euclid(tick);
        predicate = is(Comparison::LessOrEqual, latest);
        if ttl.seconds == 0 {
            predicate = Predicate::And(vec![predicate, is(Comparison::NotEqual, 0)]);
        }
    }
    Ok(Doomed { schema: schema.clone(), predicate, conditions: Vec::new(), progress: Arc::default() })
}
