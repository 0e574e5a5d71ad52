//! The hidden columns that hold the expressions of a table's keys, indexes and TTL.

use std::sync::Arc;

use grainlog_engine::{ColumnRole, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::Result;

use crate::bind::{TableExpression, bind_table_expression, columns_read_by, stored_expressions};
use crate::error::bad_arguments;
use crate::expr::Expr;

pub(super) fn bind_stored(schema: &Arc<TableSchema>, text: &str) -> Result<Expr> {
    let TableExpression { expr, is_repeatable } = bind_table_expression(text, schema)?;
    if !is_repeatable || expr.as_constant().is_some() {
        return Err(bad_arguments(format!(
            "A key, an index or a TTL must depend on a row's columns alone, and `{text}` does not"
        )));
    }
    if let Some(unstored) =
        columns_read_by(&expr).into_iter().filter_map(|id| schema.column(id)).find(|it| !it.is_stored())
    {
        return Err(bad_arguments(format!(
            "A key, an index or a TTL cannot read `{}`, which is EPHEMERAL",
            unstored.name
        )));
    }
    Ok(expr)
}

/// The column that holds an expression, which was written as `text`. If there is none, a hidden one is added.
pub(super) fn column_holding(schema: &mut Arc<TableSchema>, expr: &Expr, text: &str) -> Result<ColumnId> {
    if let Some(slot) = expr.as_slot() {
        return Ok(ColumnId(slot.column));
    }
    Ok(match stored_expressions(schema).iter().find(|(stored, _)| stored == expr) {
        Some((_, column)) => *column,
        None => {
            Arc::make_mut(schema).add_column(text, expr.ty().clone(), ColumnRole::Hidden(text.to_owned()), Vec::new())
        }
    })
}
