//! What a server keeps: a default age for new tables, and a cap on the disk.

use std::sync::Arc;
use std::time::Duration;

use crate::table::DatedPartition;
use crate::{Engine, Result, Table};

/// By default, everything is kept for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// Kept for the caller, which gives this TTL to the tables that it makes on the fly.
    pub new_tables: Option<Duration>,
    /// While all tables' parts and logs take more than this, [`Maintenance`](crate::Maintenance) drops the partition
    /// whose newest row is oldest. It spares each table's newest partition, and any table with no date or time.
    pub max_bytes: Option<u64>,
}

impl Engine {
    /// Enforces the cap, and keeps back the room that it takes to drop data. Returns whether the tables fit the cap.
    pub fn keep_room(&self) -> Result<bool> {
        let fits = self.enforce_cap();
        self.reserve.refill().and(fits)
    }

    fn enforce_cap(&self) -> Result<bool> {
        let Some(max_bytes) = self.retention().max_bytes else { return Ok(true) };
        let tables = self.open_tables();
        let fits = || tables.iter().map(|table| table.bytes_on_disk()).sum::<u64>() <= max_bytes;
        if fits() {
            return Ok(true);
        }
        let mut candidates: Vec<(&Arc<Table>, DatedPartition)> = Vec::new();
        for table in &tables {
            let mut partitions = table.partitions_by_age();
            partitions.pop();
            candidates.extend(partitions.into_iter().map(|partition| (table, partition)));
        }
        candidates.sort_by_key(|(_, partition)| partition.newest);
        let mut outcome = Ok(false);
        for (table, partition) in candidates {
            // One table that refuses must not keep the others from making room.
            if let Err(error) = table.evict(&partition) {
                outcome = Err(error);
            }
            if fits() {
                return Ok(true);
            }
        }
        outcome
    }
}
