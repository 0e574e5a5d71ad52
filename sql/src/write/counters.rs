//! Counts of what has been written.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Latencies;

/// What a write stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    /// How many rows.
    pub rows: u64,
    /// Their size in memory.
    pub bytes: u64,
}

impl AddAssign for Written {
    fn add_assign(&mut self, more: Self) {
        self.rows += more.rows;
        self.bytes += more.bytes;
    }
}

/// What has been written to one table since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableCounts {
    /// By any route.
    pub written_rows: u64,
    /// Input for the table that gave no row.
    pub rejected_lines: u64,
    /// Values that did not fit their column, and were kept as text beside it.
    pub spilled_values: u64,
    /// Written rows that were past the table's TTL when they came.
    pub expired_rows: u64,
}

impl AddAssign for TableCounts {
    fn add_assign(&mut self, more: Self) {
        self.written_rows += more.written_rows;
        self.rejected_lines += more.rejected_lines;
        self.spilled_values += more.spilled_values;
        self.expired_rows += more.expired_rows;
    }
}

#[derive(Default)]
pub(super) struct Counters {
    /// By database and table.
    tables: Mutex<BTreeMap<(String, String), TableCounts>>,
    pub(super) latencies: Mutex<Latencies>,
}

impl Counters {
    pub(super) fn add(&self, database: &str, table: &str, more: TableCounts) {
        *self.tables.lock().entry((database.to_owned(), table.to_owned())).or_default() += more;
    }

    /// Keeps the counts of these tables alone, and those that belong to no table. `tables` is sorted.
    pub(super) fn retain(&self, tables: &[(String, String)]) {
        self.tables.lock().retain(|name, _| name.1.is_empty() || tables.binary_search(name).is_ok());
    }

    pub(super) fn all(&self) -> Vec<(String, String, TableCounts)> {
        self.tables
            .lock()
            .iter()
            .map(|((database, table), counts)| (database.clone(), table.clone(), *counts))
            .collect()
    }
}
