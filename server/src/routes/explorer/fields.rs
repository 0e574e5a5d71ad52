//! Finding a table's columns by a piece of their name, where it has too many to send them all.

use grainlog_types::Result;
use serde::Deserialize;

use super::caller::Caller;
use super::column::{ColumnHeading, is_field};

const MAX_FOUND: usize = 100;

#[derive(Deserialize)]
pub(super) struct FieldsQuestion {
    database: String,
    table: String,
    /// In any letter case.
    piece: String,
}

/// A name that is just the piece comes first, and then those that start with it.
pub(super) fn find(
    caller: &Caller,
    FieldsQuestion { database, table, piece }: FieldsQuestion,
) -> Result<Vec<ColumnHeading>> {
    let (schema, piece) = (caller.schema(&database, &table)?, piece.to_lowercase());
    let visible = schema.columns.iter().filter(is_field);
    let mut found: Vec<_> = visible
        .filter_map(|column| {
            let name = column.name.to_lowercase();
            Some(((name != piece, name.find(&piece)? > 0), column))
        })
        .collect();
    found.sort_by_key(|(rank, _)| *rank);
    Ok(found.iter().take(MAX_FOUND).map(|(_, column)| ColumnHeading::in_table(column, &schema)).collect())
}
