//! A user's row filter, as the first condition of each scan.

use std::sync::Arc;

use grainlog_engine::TableSchema;
use grainlog_types::Result;

use super::Binder;
use super::source::Source;
use super::stored::{bind_alias, columns_read_by};
use crate::expr::{Expr, SourceId};
use crate::schema::TableFields;

/// It is bound apart from the statement, so that no setting, alias or WITH item can change what it means.
pub(super) fn bind_row_filter(search: &str, schema: &Arc<TableSchema>, source: SourceId) -> Result<Expr> {
    let text = grainlog_search::translate_row_filter(search, &TableFields(schema))?;
    let mut binder = Binder { tables: vec![(source, schema.clone())], ..Binder::at_once(None) };
    let mut sources = vec![Source::table(schema.clone(), source, bind_alias)];
    let condition = binder.condition_in_text(&text, &mut sources, "The row filter")?;
    // A merge adds up the rows of one key, and the sum keeps the other columns of the first of them. So only the key
    // tells whose a sum is.
    let is_key = |id| schema.order_by.contains(id) || schema.partition_by.contains(id);
    let mixes_rows = schema.row_policy.sums() && !columns_read_by(&condition).iter().all(is_key);
    Ok(if mixes_rows { Expr::zero() } else { condition })
}
