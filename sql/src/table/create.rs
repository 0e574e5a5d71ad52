//! From CREATE TABLE to the engine's schema.

use std::sync::Arc;
use std::time::Duration;

use grainlog_engine::{ColumnRole, ColumnSchema, IndexKind, RowPolicy, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::declare::obey_definition;
use super::derived::DerivedColumns;
use super::hidden::{bind_stored, column_holding};
use super::settings::{GRANULARITY, check_setting, granule_rows};
use super::{Definition, ttl};
use crate::bind::{bind_table_expression, columns_read_by};
use crate::error::bad_arguments;
use crate::limits;
use crate::schema::{SEQ_NAME, unknown_column};
use crate::syntax::Parser;
use crate::syntax::ast::{ColumnDeclaration, CreateTable, IfTaken, Key, TableEngine, TableKind};
use crate::view_definition::ViewDefinition;

/// The table that schemaless ingest starts from.
pub(crate) fn log_schema(retention: Option<Duration>) -> Result<TableSchema> {
    let sql = "logs (ts DateTime64(9, 'UTC')) ENGINE = MergeTree PARTITION BY toYYYYMMDD(ts) ORDER BY ts";
    let ttl = retention.map(|age| format!("ts + {}", ttl::interval(age)));
    schema_of(&CreateTable { ttl, ..Parser::new(sql, &[]).declaration(TableKind::Table, IfTaken::Fail)? }, None)
}

/// `create` has all of its columns by now, wherever they came from.
pub(crate) fn schema_of(create: &CreateTable, view: Option<ViewDefinition>) -> Result<TableSchema> {
    let mut schema = Arc::new(declared_columns(create)?);
    DerivedColumns::bind(&schema)?;
    let has_keys = create.partition_by.is_some() || create.primary_key.is_some() || create.order_by.is_some();
    let is_arranged = has_keys || create.ttl.is_some() || !create.indexes.is_empty() || !create.settings.is_empty();
    let engine = create.engine.clone().unwrap_or_default();
    if !matches!(create.kind, TableKind::Table | TableKind::MaterializedView(None)) {
        if is_arranged || create.engine.is_some() || create.columns.iter().any(|it| it.role != ColumnRole::Plain) {
            return Err(bad_arguments(
                "A view with no rows of its own takes no engine, key, index or column expression",
            ));
        }
        Arc::make_mut(&mut schema).row_policy = RowPolicy::Refuse;
    } else if is_arranged && !engine.is_merge_tree() {
        return Err(bad_arguments(format!("The engine {engine} takes no key, partition, index, TTL or setting")));
    } else {
        arrange(&mut schema, create)?;
        Arc::make_mut(&mut schema).row_policy = row_policy(&engine, &schema)?;
    }
    obey_definition(&mut schema, &Definition::of(create, view))?;
    Ok(Arc::unwrap_or_clone(schema))
}

fn arrange(schema: &mut Arc<TableSchema>, create: &CreateTable) -> Result<()> {
    let partition_by = key_columns(schema, create.partition_by.as_ref())?;
    let order_by = key_columns(schema, create.order_by.as_ref().or(create.primary_key.as_ref()))?;
    if !order_by.starts_with(&key_columns(schema, create.primary_key.as_ref())?) {
        return Err(bad_arguments("The PRIMARY KEY must be a prefix of the ORDER BY"));
    }
    let arranged = Arc::make_mut(schema);
    (arranged.partition_by, arranged.order_by) = (partition_by, order_by);
    for (name, value) in &create.settings {
        check_setting(name, value)?;
        if name == GRANULARITY {
            arranged.granule_rows = granule_rows(value)?;
        }
    }
    Ok(())
}

/// The columns that are in a key, or that its expressions read.
pub(crate) fn columns_of_key(schema: &Arc<TableSchema>, key: &[ColumnId]) -> Result<Vec<ColumnId>> {
    let mut columns = key.to_vec();
    for column in key.iter().filter_map(|&id| schema.column(id)) {
        if let ColumnRole::Hidden(text) = &column.role {
            columns.extend(columns_read_by(&bind_table_expression(text, schema)?.expr));
        }
    }
    Ok(columns)
}

fn row_policy(engine: &TableEngine, schema: &Arc<TableSchema>) -> Result<RowPolicy> {
    let named = match engine {
        TableEngine::MergeTree | TableEngine::Unsorted(_) => return Ok(RowPolicy::Keep),
        TableEngine::Null => return Ok(RowPolicy::Discard),
        TableEngine::Summing(named) => named,
    };
    let in_keys = columns_of_key(schema, &[&schema.partition_by[..], &schema.order_by].concat())?;
    let summed = named.iter().map(|name| match schema.column_named(name) {
        Some(column) if column.ty.is_number() && column.is_stored() && !in_keys.contains(&column.id) => Ok(column.id),
        Some(_) => {
            Err(bad_arguments(format!("Column `{name}` cannot be summed: it is no stored number, or is in a key")))
        }
        None => Err(unknown_column(schema, name)),
    });
    let summed = summed.collect::<Result<Vec<_>>>()?;
    Ok(if summed.is_empty() { RowPolicy::SumAllBut(in_keys) } else { RowPolicy::Sum(summed) })
}

fn declared_columns(create: &CreateTable) -> Result<TableSchema> {
    if create.columns.is_empty() {
        return Err(bad_arguments("A table needs at least one column"));
    }
    // A column with no type takes its expression's, which may read any column that has one by then.
    let mut typed = Arc::new(TableSchema::default());
    for column in &create.columns {
        if let Some(ty) = &column.ty {
            Arc::make_mut(&mut typed).add_column(&column.name, ty.clone(), ColumnRole::Plain, Vec::new());
        }
    }
    let mut schema = TableSchema::default();
    for column in &create.columns {
        refuse_taken_name(&schema, &column.name)?;
        let ty = declared_type(column, &typed)?;
        if column.ty.is_none() {
            Arc::make_mut(&mut typed).add_column(&column.name, ty.clone(), ColumnRole::Plain, Vec::new());
        }
        // Queries read it in place of its expression, and must not lose by that the indexes on what it is made of.
        let is_stand_in = matches!(column.role, ColumnRole::Materialized(_));
        schema.add_column(
            &column.name,
            ty,
            column.role.clone(),
            Vec::from_iter(is_stand_in.then_some(IndexKind::Automatic)),
        );
    }
    if !schema.columns.iter().any(ColumnSchema::is_ordinary) {
        return Err(bad_arguments("A table needs at least one column that an INSERT can give"));
    }
    Ok(schema)
}

pub(super) fn refuse_taken_name(schema: &TableSchema, name: &str) -> Result<()> {
    if name == SEQ_NAME || schema.column_named(name).is_some() {
        return Err(Error::new(ErrorCode::DuplicateColumn, format!("The table already has a column `{name}`")));
    }
    Ok(())
}

/// The type that is written, or else that of the column's expression on the `others`.
pub(super) fn declared_type(column: &ColumnDeclaration, others: &Arc<TableSchema>) -> Result<ColumnType> {
    let ty = match (&column.ty, column.role.expression()) {
        (Some(ty), _) => ty.clone(),
        (None, Some(text)) => bind_table_expression(text, others)?.expr.ty().clone(),
        (None, None) => return Err(bad_arguments(format!("Column `{}` needs a type", column.name))),
    };
    limits::check_type(&ty).map(|()| ty)
}

fn key_columns(schema: &mut Arc<TableSchema>, key: Option<&Key>) -> Result<Vec<ColumnId>> {
    let members = key.iter().flat_map(|key| &key.members);
    members.map(|text| bind_stored(schema, text).and_then(|expr| column_holding(schema, &expr, text))).collect()
}
