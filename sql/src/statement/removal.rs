//! TRUNCATE, DROP PARTITION and DELETE.

use std::sync::Arc;

use arrow::array::Array;
use grainlog_engine::{ColumnSchema, Table};
use grainlog_functions::convert_exactly;
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Result};

use crate::bind::{bind_filtered_table, evaluate_alone};
use crate::context::Context;
use crate::error::{bad_arguments, not_implemented};
use crate::expr::Expr;
use crate::plan::OpenScan;
use crate::syntax::ast::{Literal, Partition, Removal, TableName};
use crate::system;
use crate::table::Definition;

/// Returns how many rows have gone.
pub(crate) fn remove_rows(name: &TableName, removal: &Removal, context: &Context) -> Result<u64> {
    let is_rejected_lines = context.database_of(name) == system::DATABASE && name.table == system::REJECTED_LINES;
    if is_rejected_lines && matches!(removal, Removal::All { .. }) {
        return context.database.writer.rejected_lines.truncate();
    }
    let table = context.table(name)?;
    match removal {
        Removal::All { .. } => Ok(table.truncate()?),
        Removal::Partition(partition) => drop_partition(&table, partition, context),
        Removal::Matching(condition) => {
            OpenScan::new(*bind_filtered_table(context, name, condition)?, context)?.delete(&table, &context.progress)
        }
    }
}

fn drop_partition(table: &Arc<Table>, partition: &Partition, context: &Context) -> Result<u64> {
    let schema = table.schema();
    let key: Vec<_> = schema.partition_by.iter().filter_map(|&id| schema.column(id)).collect();
    let values = match partition {
        Partition::Id(id) => values_of_id(id, &key)?,
        Partition::Value(ast) => members(evaluate_alone(context, ast).map(|(value, ty)| Expr::constant(value, ty))?)?,
    };
    let wrong = |what: String| {
        let declared = Definition::stored_in(&schema).map(|definition| definition.partition_by).unwrap_or_default();
        let key = if declared.is_empty() { "tuple()" } else { &declared };
        let message = format!("{what} names no partition by {key}. `system.parts` lists the table's partitions");
        Error::new(ErrorCode::InvalidPartitionValue, message)
    };
    if values.len() != key.len() {
        return Err(wrong(format!("A list of {} values", values.len())));
    }
    // A value that wrapped or was cut would drop a partition that nobody named.
    let columns = values.iter().zip(&key).map(|(value, column)| {
        let given = value.as_constant().ok_or_else(|| bad_arguments("A partition must be a constant"))?;
        if given.logical_null_count() > 0 && column.ty.is_nullable() {
            return Ok(column.ty.defaults(1));
        }
        let exact = convert_exactly(given, value.ty(), &column.ty).ok().filter(|exact| exact.is_valid(0));
        exact.ok_or_else(|| wrong(value.to_string()))
    });
    Ok(table.drop_partition(&Block { columns: columns.collect::<Result<_>>()?, rows: 1 })?)
}

fn members(value: Expr) -> Result<Vec<Expr>> {
    let ColumnType::Tuple(types) = value.ty() else { return Ok(vec![value]) };
    let member =
        |position| Expr::call("tupleElement", vec![value.clone(), Expr::literal(&Literal::Unsigned(position))]);
    (1..=types.len() as u64).map(member).collect()
}

/// ClickHouse's id of a partition is its integers and its dates, as `YYYYMMDD`, with dashes between.
fn values_of_id(id: &str, key: &[&ColumnSchema]) -> Result<Vec<Expr>> {
    if !key.iter().all(|column| column.ty.is_integer() || column.ty.is_date()) {
        return Err(not_implemented("PARTITION ID for a key of other types than integers and dates"));
    }
    let pieces = id.split('-').filter(|_| id != "all").enumerate();
    let value = |(position, piece): (usize, &str)| match key.get(position) {
        Some(column) if column.ty.is_date() && piece.len() == 8 && piece.is_ascii() => {
            Expr::string(format!("{}-{}-{}", &piece[..4], &piece[4..6], &piece[6..]))
        }
        _ => Expr::string(piece),
    };
    Ok(pieces.map(value).collect())
}
