//! What a server keeps: a default age for new tables, and a cap on the disk.

use std::sync::Arc;
use std::time::Duration;

use grainlog_types::calendar::SECONDS_PER_DAY;

use crate::table::{Evictable, EvictableRows};
use crate::{Engine, Result, Table};

/// By default, everything is kept for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    /// Kept for the caller, which gives this TTL to the tables that it makes on the fly.
    pub new_tables: Option<Duration>,
    /// While all tables' parts take more than this, [`Maintenance`](crate::Maintenance) drops the partition whose
    /// newest row is oldest. It spares each table's newest partition, and any table with no date or time.
    pub max_bytes: Option<u64>,
}

impl Engine {
    /// Enforces the cap, and keeps back the room that it takes to flush and to drop data. Returns whether the tables
    /// fit the cap.
    pub fn keep_room(&self) -> Result<bool> {
        let fits = self.retention().max_bytes.map_or(Ok(true), |max_bytes| self.enforce_cap(max_bytes));
        // Writes may be refused for the room that the logs of quiet tables take.
        if self.disk.is_full() {
            self.flush_logs(&self.written_tables());
        }
        self.disk.flush_reserve.fit_roughly();
        self.disk.drop_reserve.refill().and(fits)
    }

    fn enforce_cap(&self, max_bytes: u64) -> Result<bool> {
        let tables = self.written_tables();
        if tables.iter().map(|table| table.part_bytes() + table.log_bytes()).sum::<u64>() <= max_bytes {
            return Ok(true);
        }
        // A log is many times the size of its parts, so no row is dropped for it, unless it has no room to be flushed.
        let mut stuck = self.flush_logs(&tables);
        let mut excess = || {
            stuck = self.flush_logs(&stuck);
            let logs = stuck.iter().map(|table| table.log_bytes());
            tables.iter().map(|table| table.part_bytes()).chain(logs).sum::<u64>().saturating_sub(max_bytes)
        };
        let yesterday = self.platform.clock.since_epoch().as_secs() as i64 - SECONDS_PER_DAY;
        // Misdated rows that came today are today's rows. So they go last, and only if that is enough.
        let bytes_of_today = |evictable: &Evictable| match evictable.rows {
            EvictableRows::Misdated { bytes, .. } if evictable.newest > yesterday => Some(bytes),
            _ => None,
        };
        let mut outcome = Ok(false);
        'survey: while excess() > 0 {
            let offers = tables.iter().flat_map(|table| table.evictable().into_iter().map(move |rows| (table, rows)));
            let mut offers: Vec<_> = offers.collect();
            offers.sort_by_key(|(_, rows)| (bytes_of_today(rows).is_some(), rows.newest));
            let misdated_today: u64 = offers.iter().filter_map(|(_, rows)| bytes_of_today(rows)).sum();
            for (table, rows) in offers {
                match excess() {
                    0 => return Ok(true),
                    excess if bytes_of_today(&rows).is_some() && excess > misdated_today => return outcome,
                    _ => {}
                }
                match table.evict(&rows) {
                    Ok(1..) if matches!(rows.rows, EvictableRows::OldestMixed) => continue 'survey,
                    Ok(_) => {}
                    // One table that refuses must not keep the others from making room.
                    Err(error) => outcome = Err(error),
                }
            }
            return if excess() == 0 { Ok(true) } else { outcome };
        }
        Ok(true)
    }

    /// Returns the tables that had no room to. Any other failure is for the background flush to report.
    fn flush_logs(&self, tables: &[Arc<Table>]) -> Vec<Arc<Table>> {
        tables.iter().filter(|table| table.flush().is_err_and(|error| error.is_disk_full())).cloned().collect()
    }
}
