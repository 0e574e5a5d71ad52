//! From the columns that a statement or a view gives to those of a table.

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;
use grainlog_engine::{Batch, ColumnRole, ColumnSchema, TableSchema};
use grainlog_functions::convert_for_insert;
use grainlog_index::ColumnId;
use grainlog_types::{Block, Field, Result};

use crate::table::about_column;

/// The column of this name, if a writer may give its values.
pub(crate) fn writable_column<'a>(schema: &'a TableSchema, name: &str) -> Option<&'a ColumnSchema> {
    schema.column_named(name).filter(|column| column.is_ordinary() || matches!(column.role, ColumnRole::Ephemeral(_)))
}

/// As [`convert`], with the columns matched by name. Those that the table has no use for are left out.
pub(super) fn convert_by_name(
    schema: &TableSchema,
    fields: &[Field],
    Block { columns, rows }: Block,
) -> Result<(Batch, Vec<(ColumnId, BooleanBuffer)>)> {
    let matched = fields.iter().zip(columns).filter_map(|(field, values)| {
        writable_column(schema, &field.name).map(|target| (target, field.clone(), values))
    });
    let (targets, fields, columns): (Vec<_>, Vec<_>, Vec<_>) = matched.collect();
    convert(targets, &fields, Block { columns, rows }, &[])
}

/// Gives the block in its columns' types, and for each column with a DEFAULT the rows that take it.
pub(crate) fn convert(
    targets: Vec<&ColumnSchema>,
    fields: &[Field],
    mut block: Block,
    omitted: &[(usize, BooleanBuffer)],
) -> Result<(Batch, Vec<(ColumnId, BooleanBuffer)>)> {
    let mut defaulted = Vec::new();
    for (position, ((target, field), column)) in targets.iter().zip(fields).zip(&mut block.columns).enumerate() {
        if matches!(target.role, ColumnRole::Default(_)) {
            let nulls = column.logical_nulls().filter(|_| takes_default_for_null(target));
            let left_out = omitted.iter().filter(|(at, _)| *at == position).map(|(_, rows)| rows.clone());
            let rows = left_out.chain(nulls.map(|nulls| !nulls.inner())).reduce(|a, b| &a | &b);
            defaulted.extend(rows.map(|rows| (target.id, rows)));
        }
        *column =
            convert_for_insert(column, &field.ty, &target.ty).map_err(|error| about_column(&target.name, error))?;
    }
    Ok((Batch::dense(targets.iter().map(|target| target.id).collect(), block), defaulted))
}

/// A column that cannot hold NULL takes its DEFAULT in its place.
pub(crate) fn takes_default_for_null(column: &ColumnSchema) -> bool {
    matches!(column.role, ColumnRole::Default(_)) && !column.ty.is_nullable()
}
