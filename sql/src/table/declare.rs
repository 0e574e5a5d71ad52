//! Brings a schema in line with its table's definition.

use std::sync::Arc;

use grainlog_engine::{ColumnRole, ColumnSchema, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::{ColumnType, Result};

use super::Definition;
use super::derived::about_column;
use super::index::declare_indexes;
use super::ttl::declare_ttl;
use crate::bind::{bind_alias, bind_table_expression, columns_read_by};
use crate::error::{bad_arguments, not_implemented};

/// Gives the schema the definition's indexes and TTL, and only the hidden columns that are then in use.
pub(super) fn obey_definition(schema: &mut Arc<TableSchema>, definition: &Definition) -> Result<()> {
    let mut used = declare_indexes(schema, &definition.indexes()?)?;
    declare_ttl(schema, definition)?;
    check_unstored_columns(schema, definition)?;
    let whole = schema.clone();
    let schema = Arc::make_mut(schema);
    used.extend(schema.partition_by.iter().chain(&schema.order_by).copied().chain(schema.ttl.map(|ttl| ttl.column)));
    check_sums(&whole, &used)?;
    let unused = schema.declared_columns().filter(|column| column.is_hidden() && !used.contains(&column.id));
    unused.map(|column| column.id).collect::<Vec<_>>().into_iter().for_each(|id| schema.remove_column(id));
    schema.definition = definition.to_stored()?;
    Ok(())
}

fn check_unstored_columns(schema: &Arc<TableSchema>, definition: &Definition) -> Result<()> {
    let is_ephemeral = |column: &ColumnSchema| matches!(column.role, ColumnRole::Ephemeral(_));
    if !definition.rules.is_empty() && schema.declared_columns().any(is_ephemeral) {
        return Err(not_implemented("An EPHEMERAL column in a table with rules"));
    }
    for alias in schema.declared_columns().filter(|column| matches!(column.role, ColumnRole::Alias(_))) {
        let expr = bind_alias(alias, schema).map_err(|error| about_column(&alias.name, error))?;
        if columns_read_by(&expr).into_iter().filter_map(|id| schema.column(id)).any(is_ephemeral) {
            return Err(bad_arguments(format!("The ALIAS column `{}` cannot read an EPHEMERAL one", alias.name)));
        }
    }
    Ok(())
}

/// A hidden column would keep the first row's value, while what it was computed from became a sum.
fn check_sums(schema: &Arc<TableSchema>, used: &[ColumnId]) -> Result<()> {
    for column in schema.declared_columns().filter(|_| schema.row_policy.sums()) {
        let is_of_a_map = column.name.split_once('.').is_some_and(|(family, _)| family.ends_with("Map"));
        if is_of_a_map && matches!(column.ty, ColumnType::Array(_)) {
            return Err(not_implemented(format!("Summing a Nested map, as `{}` is part of,", column.name)));
        }
        if let ColumnRole::Hidden(text) = &column.role
            && used.contains(&column.id)
        {
            let read = columns_read_by(&bind_table_expression(text, schema)?.expr);
            if let Some(summed) = read.into_iter().filter_map(|id| schema.column(id)).find(|it| schema.is_summed(it)) {
                return Err(not_implemented(format!(
                    "An index or a TTL on an expression of the sum `{}`",
                    summed.name
                )));
            }
        }
    }
    Ok(())
}
