//! The keys of the simulated rows. Every few rows bring a new one, whose values then need ever wider types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use grainlog_engine::{Batch, ColumnSchema, Result, Table, TableSchema};
use grainlog_types::{ColumnType, Field};

/// The definition of a table whose rows have keys.
pub(crate) const HAS_KEYS: &str = "has keys";
const ROWS_PER_KEY: i64 = 6;
const TYPES: [ColumnType; 3] = [ColumnType::UInt64, ColumnType::Int64, ColumnType::Float64];

pub(crate) fn name_of(id: i64) -> String {
    format!("key{}", id / ROWS_PER_KEY)
}

/// The position in `TYPES` of the narrowest that holds the row's value.
fn width_of(id: i64) -> usize {
    (id % ROWS_PER_KEY / 2) as usize
}

fn value_of(id: i64) -> f64 {
    [id as f64, -id as f64, id as f64 + 0.5][width_of(id)]
}

/// Whether the table lacks the row's key, or has it too narrow.
pub(crate) fn needs_widening(schema: &TableSchema, id: i64) -> bool {
    let key = schema.column_named(&name_of(id));
    key.map_or(width_of(id) > 0, |key| !TYPES[width_of(id)..].contains(key.ty.base()))
}

/// Gives the table what these rows need, as ingest does.
pub(crate) fn prepare(table: &Table, ids: &[i64]) -> Result<Arc<TableSchema>> {
    for &id in ids {
        let schema = table.add_keys(&[Field::new(name_of(id), TYPES[0].clone().nullable())])?;
        if needs_widening(&schema, id) {
            table.widen(schema.column_named(&name_of(id)).unwrap().id, TYPES[width_of(id)].clone())?;
        }
    }
    Ok(table.schema())
}

pub(crate) fn add_to(batch: &mut Batch, schema: &TableSchema, ids: &[i64]) {
    for key in schema.columns.iter().filter(|key| ids.iter().any(|&id| name_of(id) == key.name)) {
        let values: Float64Array = ids.iter().map(|&id| (name_of(id) == key.name).then(|| value_of(id))).collect();
        batch.columns.push(key.id);
        batch.block.columns.push(cast(&values, &key.ty.arrow_type()).unwrap());
    }
}

/// Each row must have its own key with its value, and no other key.
pub(crate) fn verify(keys: &[&ColumnSchema], columns: &[ArrayRef], ids: &[i64]) -> Result<(), String> {
    let numbers: Vec<_> = columns.iter().map(|column| cast(column, &DataType::Float64).unwrap()).collect();
    for (row, &id) in ids.iter().enumerate() {
        let held = keys.iter().zip(&numbers).filter(|(_, values)| values.is_valid(row));
        let held: Vec<_> =
            held.map(|(key, values)| (key.name.clone(), values.as_primitive::<Float64Type>().value(row))).collect();
        if held != [(name_of(id), value_of(id))] {
            return Err(format!("Row {id} has the keys {held:?}"));
        }
    }
    Ok(())
}
