//! What has happened to each table since the start.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableCounts {
    pub written_rows: u64,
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

/// By database and table.
#[derive(Default)]
pub(crate) struct Counters(Mutex<BTreeMap<(String, String), TableCounts>>);

impl Counters {
    pub(crate) fn add(&self, database: &str, table: &str, more: TableCounts) {
        *self.0.lock().entry((database.to_owned(), table.to_owned())).or_default() += more;
    }

    /// Keeps the counts of these tables alone, and those that belong to no table. `tables` is sorted.
    pub(crate) fn retain(&self, tables: &[(String, String)]) {
        self.0.lock().retain(|name, _| name.1.is_empty() || tables.binary_search(name).is_ok());
    }

    pub(crate) fn all(&self) -> Vec<(String, String, TableCounts)> {
        self.0.lock().iter().map(|((database, table), counts)| (database.clone(), table.clone(), *counts)).collect()
    }
}
