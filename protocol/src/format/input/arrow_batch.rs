//! Cuts a batch of Arrow or Parquet into blocks.

use std::convert::Infallible;
use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use grainlog_types::{Block, Field, Result};

use super::arrow_column::import;
use super::{Target, guarded};
use crate::size::in_pieces;
use crate::wire::malformed;

/// Columns that the INSERT lacks are not converted, so they may be of any type.
pub(super) fn send(format: &str, batch: &RecordBatch, target: &mut Target) -> Result<()> {
    let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
    let found = target.find_all(names.clone())?;
    let wanted = names.zip(batch.columns()).zip(found).filter_map(|(column, found)| found.map(|_| column));
    let wanted: Vec<_> = wanted.collect();
    let columns: Vec<_> = wanted.iter().map(|(_, column)| ArrayRef::clone(column)).collect();
    in_pieces(&columns, 0..batch.num_rows(), &mut |rows| send_rows(format, &wanted, rows, target))
}

fn send_rows(format: &str, columns: &[(&str, &ArrayRef)], rows: Range<usize>, target: &mut Target) -> Result<()> {
    let (mut fields, mut imported) = (Vec::new(), Vec::new());
    for (name, column) in columns {
        let typed = guarded(format, || Ok::<_, Infallible>(import(&column.slice(rows.start, rows.len()))))?;
        let (ty, column) = typed.map_err(|error| malformed(format!("Column `{name}`: {}", error.message)))?;
        fields.push(Field::new(*name, ty));
        imported.push(column);
    }
    target.send_named(&fields, Block::new(imported))
}
