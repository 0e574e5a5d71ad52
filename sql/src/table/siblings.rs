//! Arrays such as `event.name` and `event.code`, which are one list of records, taken apart into columns.

use std::sync::Arc;

use arrow::array::{AsArray, ListArray};
use arrow::buffer::OffsetBuffer;
use grainlog_engine::{Batch, ColumnRole, ColumnSchema, TableSchema};
use grainlog_types::{ColumnType, Result};

/// The part of an array's name before the first dot, and the type of its elements.
pub(super) fn as_member(column: &ColumnSchema) -> Option<(&str, &ColumnType)> {
    let ColumnType::Array(item) = &column.ty else { return None };
    Some((column.name.split_once('.')?.0, item))
}

/// Adds each such array that the batch lacks, with one default for each element of a sibling that it has.
pub(crate) fn fill_siblings(schema: &TableSchema, mut batch: Batch) -> Result<Batch> {
    let members = schema
        .declared_columns()
        .filter(|column| !column.is_hidden())
        .filter_map(|column| Some((column, as_member(column)?)));
    let mut given = foldhash::HashMap::default();
    let mut lacking = Vec::new();
    for (column, (family, item)) in members {
        match batch.columns.iter().position(|id| *id == column.id) {
            Some(position) => _ = given.entry(family).or_insert(position),
            None if column.role == ColumnRole::Plain => lacking.push((column.id, family, item)),
            None => {}
        }
    }
    for (id, family, item) in lacking {
        let Some(&sibling) = given.get(family) else { continue };
        let offsets =
            OffsetBuffer::<i32>::from_lengths(batch.block.columns[sibling].as_list::<i32>().offsets().lengths());
        let items = item.defaults(offsets.lengths().sum());
        batch.columns.push(id);
        batch.block.columns.push(Arc::new(ListArray::try_new(ColumnType::arrow_item(item), offsets, items, None)?));
    }
    Ok(batch)
}
