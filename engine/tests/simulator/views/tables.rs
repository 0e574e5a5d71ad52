//! A source and the three tables that it feeds. They are told apart by their positions in [`NAMES`].

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, UInt64Array};
use arrow::datatypes::UInt64Type;
use grainlog_engine::{Batch, ColumnRole, ReadRequest, Result, RowPolicy, Snapshot, Table, TableSchema};
use grainlog_index::{ColumnId, Predicate};
use grainlog_types::{Block, ColumnType};

use crate::keys;
use crate::rows::{self, RowSet};
use crate::schedule::Verdict;

/// The source; a copy with keys; the odd rows of that copy; and sums in which each row is one bit.
pub(super) const NAMES: [&str; 4] = ["source", "copy", "odd", "sums"];
pub(super) const SUMS: usize = 3;
/// As many as a sum has bits.
pub(super) const MAX_ROWS: i64 = 64;

pub(super) fn schemas(keeps_source: bool) -> [TableSchema; 4] {
    let [mut source, mut copy, odd] = [2, 2, 1024].map(|granule_rows| rows::schema(false, granule_rows));
    source.row_policy = if keeps_source { RowPolicy::Keep } else { RowPolicy::Discard };
    copy.definition = keys::HAS_KEYS.to_owned();
    let mut sums = TableSchema::default();
    let key = sums.add_column("key", ColumnType::Int64, ColumnRole::Plain, Vec::new());
    let summed = ["bits", "count"].map(|name| sums.add_column(name, ColumnType::UInt64, ColumnRole::Plain, Vec::new()));
    (sums.order_by, sums.granule_rows, sums.row_policy) = (vec![key], 2, RowPolicy::Sum(summed.into()));
    [source, copy, odd, sums]
}

/// The rows that a table is to get.
pub(super) fn share(position: usize) -> RowSet {
    rows::rows_where(|id| NAMES[position] != "odd" || id % 2 == 1)
}

/// Each table's batch for these rows of the source, and the schema that it is made for.
pub(super) fn batches(tables: &[Arc<Table>], ids: &[i64]) -> Result<[(Arc<TableSchema>, Batch); 4]> {
    let (source, copy, odd) = (tables[0].schema(), keys::prepare(&tables[1], ids)?, tables[2].schema());
    let mut copied = rows::batch(&copy, ids);
    keys::add_to(&mut copied, &copy, ids);
    let odd_ids = Vec::from_iter(ids.iter().copied().filter(|id| id % 2 == 1));
    let columns: Vec<ArrayRef> = vec![
        Arc::new(Int64Array::from_iter_values(ids.iter().map(|id| id % 3))),
        Arc::new(UInt64Array::from_iter_values(ids.iter().map(|id| 1 << id))),
        Arc::new(UInt64Array::from_value(1, ids.len())),
    ];
    let (own, odd_rows) = (rows::batch(&source, ids), rows::batch(&odd, &odd_ids));
    let sums = Batch::dense([1, 2, 3].map(ColumnId).into(), Block::new(columns));
    Ok([(source, own), (copy, copied), (odd, odd_rows), (tables[SUMS].schema(), sums)])
}

/// It is an error for a row to be doubled or changed.
pub(super) fn observe(position: usize, snapshot: &Snapshot) -> Verdict<RowSet> {
    if position != SUMS {
        return rows::observe(snapshot).map(|content| content.rows);
    }
    let request = ReadRequest::new(vec![ColumnId(2), ColumnId(3)], Predicate::Constant(Some(true)));
    let mut totals = [0u128; 2];
    for block in snapshot.read(request, Vec::new(), Arc::default()).map_err(|error| error.to_string())? {
        for (total, column) in totals.iter_mut().zip(block.map_err(|error| error.to_string())?.columns) {
            *total += column.as_primitive::<UInt64Type>().values().iter().map(|&sum| u128::from(sum)).sum::<u128>();
        }
    }
    let [bits, count] = totals;
    if u128::from(bits.count_ones()) == count { Ok(bits) } else { Err(format!("{count} rows sum to {bits:#x}")) }
}
