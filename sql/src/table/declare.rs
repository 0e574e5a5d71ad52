//! Brings a schema in line with its table's definition.

use std::sync::Arc;

use grainlog_engine::TableSchema;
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
    let unused = schema.declared_columns().filter(|column| column.is_hidden() && !used.contains(&column.id));
    unused.map(|column| column.id).collect::<Vec<_>>().into_iter().for_each(|id| schema.remove_column(id));
    schema.definition = definition.to_stored()?;
    Ok(())
}
