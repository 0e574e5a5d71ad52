//! The expressions of a table's own definition.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use grainlog_engine::{ColumnRole, ColumnSchema, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::{Error, ErrorCode, Result};
use parking_lot::Mutex;

use super::Binder;
use super::scope::Scope;
use super::source::Source;
use crate::error::bad_arguments;
use crate::expr::{Expr, Projection, SourceId};
use crate::limits::{self, SUBQUERY_DEPTH};
use crate::plan::StoredExpressions;
use crate::schema::column_expr;
use crate::syntax::Parser;

pub(crate) struct TableExpression {
    /// Its columns are those of the default [`SourceId`].
    pub expr: Expr,
    /// Whether a row always gives the same value, as it does not with `now()` or `rand()`.
    pub is_repeatable: bool,
}

pub(crate) fn bind_table_expression(text: &str, schema: &Arc<TableSchema>) -> Result<TableExpression> {
    bind(text, schema, false)
}

/// A name that the table lacks reads as NULL.
pub(crate) fn bind_rule_expression(
    text: &str,
    schema: &Arc<TableSchema>,
    is_condition: bool,
) -> Result<TableExpression> {
    let TableExpression { expr, is_repeatable } = bind(text, schema, true)?;
    Ok(TableExpression {
        expr: if is_condition { super::select::condition(expr, "WHERE")? } else { expr },
        is_repeatable,
    })
}

/// The columns that an expression names. An ALIAS column is among them, and not what it reads.
pub(crate) fn named_columns(text: &str, schema: &Arc<TableSchema>) -> Result<Vec<ColumnId>> {
    Ok(columns_read_by(&bind_as_written(text, schema, false)?.expr))
}

pub(crate) fn columns_read_by(expr: &Expr) -> Vec<ColumnId> {
    Projection::new(vec![expr.clone()]).input_slots().map(|slot| ColumnId(slot.column)).collect()
}

/// The expression that an ALIAS column stands for, in the column's type.
pub(crate) fn bind_alias(column: &ColumnSchema, schema: &Arc<TableSchema>) -> Result<Expr> {
    let expr = column_expr(schema, SourceId::default(), column.id);
    write_out_aliases(TableExpression { expr, is_repeatable: true }, schema, &mut Vec::new()).map(|bound| bound.expr)
}

/// `open` has the ALIAS columns that are being written out.
fn write_out_aliases(
    TableExpression { expr, mut is_repeatable }: TableExpression,
    schema: &Arc<TableSchema>,
    open: &mut Vec<ColumnId>,
) -> Result<TableExpression> {
    let mut size = expr.size();
    let expr = expr.rewrite(&mut |node| {
        let column = node.as_slot().and_then(|slot| schema.column(ColumnId(slot.column)));
        let Some(column @ ColumnSchema { role: ColumnRole::Alias(text), .. }) = column else { return Ok(None) };
        if open.contains(&column.id) {
            let message = format!("The expression of column `{}` leads into a cycle", column.name);
            return Err(Error::new(ErrorCode::CyclicAliases, message));
        }
        open.push(column.id);
        limits::check_depth(open.len() * SUBQUERY_DEPTH)?;
        let inner = write_out_aliases(bind_as_written(text, schema, false)?, schema, open)?;
        open.pop();
        is_repeatable &= inner.is_repeatable;
        size += inner.expr.size();
        limits::check_size(size)?;
        let expr = if inner.expr.as_constant().is_some() { inner.expr.literal_for(&column.ty)? } else { inner.expr };
        expr.cast(&column.ty).map(Some)
    })?;
    limits::check_depth(depth_of(&expr)).map(|()| TableExpression { expr, is_repeatable })
}

fn depth_of(expr: &Expr) -> usize {
    expr.as_call().and_then(|call| call.arguments.iter().map(depth_of).max()).map_or(0, |deepest| deepest + 1)
}

fn bind(text: &str, schema: &Arc<TableSchema>, reads_unknown_as_null: bool) -> Result<TableExpression> {
    write_out_aliases(bind_as_written(text, schema, reads_unknown_as_null)?, schema, &mut Vec::new())
}

fn bind_as_written(text: &str, schema: &Arc<TableSchema>, reads_unknown_as_null: bool) -> Result<TableExpression> {
    let (ast, tables) = (Parser::new(text, &[]).whole_expression()?, vec![(SourceId::default(), schema.clone())]);
    let mut binder = Binder { tables, reads_unknown_as_null, ..Binder::at_once(None) };
    let mut scope = Scope::new(vec![Source::unwritten_rows(schema.clone(), SourceId::default())]);
    let expr = binder.expression(&ast, &mut scope)?;
    // Rows have no map of their later keys until they are stored, so the whole of `_extra` is the stored map here.
    let expr = expr.rewrite(&mut |node| {
        Ok(match (node.as_slot().map(|slot| ColumnId(slot.column)), schema.extra_column()) {
            (Some(ColumnId::LATER_KEYS), Some(stored)) => Some(column_expr(schema, SourceId::default(), stored)),
            (Some(ColumnId::LATER_KEYS), None) => {
                return Err(bad_arguments(format!("A table's expression can read only named entries of {node}")));
            }
            _ => None,
        })
    })?;
    Ok(TableExpression { is_repeatable: !binder.has_fixed_values && expr.is_deterministic(), expr })
}

/// The expressions whose values a column is sure to hold, so that a query may read the column in their place.
pub(crate) fn stored_expressions(schema: &Arc<TableSchema>) -> Vec<(Expr, ColumnId)> {
    let mut stored = Vec::new();
    for column in schema.declared_columns() {
        let (ColumnRole::Materialized(text) | ColumnRole::Hidden(text)) = &column.role else { continue };
        // An expression that an earlier release took may no longer bind. That stops writes, but the rows stay readable.
        let Ok(bound) = bind_table_expression(text, schema) else { continue };
        let ty = bound.expr.ty();
        // A sum of an expression's values is not the expression of the sums.
        let is_summed = |id| schema.column(id).is_some_and(|column| schema.is_summed(column));
        if schema.row_policy.sums() && columns_read_by(&bound.expr).into_iter().chain([column.id]).any(is_summed) {
            continue;
        }
        if bound.is_repeatable && ty.base() == column.ty.base() && ty.is_nullable() == column.ty.is_nullable() {
            stored.push((bound.expr, column.id));
        }
    }
    stored
}

/// [`stored_expressions`] for each schema in use, since binding them costs a short query too much.
///
/// A schema is known by its address, which its weak reference keeps from being used again.
#[derive(Default)]
pub(crate) struct BoundSchemas(Mutex<HashMap<usize, (Weak<TableSchema>, StoredExpressions)>>);

impl BoundSchemas {
    pub(crate) fn stored_expressions(&self, schema: &Arc<TableSchema>) -> StoredExpressions {
        let address = Arc::as_ptr(schema).addr();
        if let Some((_, stored)) = self.0.lock().get(&address) {
            return stored.clone();
        }
        let stored = StoredExpressions::from(stored_expressions(schema));
        let mut known = self.0.lock();
        known.retain(|_, (schema, _)| schema.strong_count() > 0);
        known.insert(address, (Arc::downgrade(schema), stored.clone()));
        stored
    }
}
