//! Brings a schema in line with its table's definition.

use std::sync::Arc;

use grainlog_engine::{ColumnRole, TableSchema};
use grainlog_types::Result;

use super::Definition;
use super::index::declare_indexes;
use super::ttl::declare_ttl;

/// Gives the schema the definition's indexes and TTL, and only the hidden columns that are then in use.
pub(super) fn obey_definition(schema: &mut Arc<TableSchema>, definition: &Definition) -> Result<()> {
    let mut used = declare_indexes(schema, &definition.indexes()?)?;
    declare_ttl(schema, definition)?;
    let schema = Arc::make_mut(schema);
    used.extend(schema.partition_by.iter().chain(&schema.order_by).copied().chain(schema.ttl.map(|ttl| ttl.column)));
    schema.columns.retain(|column| !matches!(column.role, ColumnRole::Hidden(_)) || used.contains(&column.id));
    schema.definition = definition.to_stored()?;
    Ok(())
}
