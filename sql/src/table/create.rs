//! From CREATE TABLE to the engine's schema.

use std::sync::Arc;
use std::time::Duration;

use grainlog_engine::{ColumnRole, IndexKind, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::declare::obey_definition;
use super::derived::{DerivedColumns, expression_text};
use super::hidden::{bind_stored, column_holding};
use super::{Definition, ttl};
use crate::bind::bind_table_expression;
use crate::error::{bad_arguments, not_implemented};
use crate::limits;
use crate::schema::SEQ_NAME;
use crate::syntax::Parser;
use crate::syntax::ast::{ColumnDeclaration, CreateTable, Key};

/// The table that schemaless ingest starts from.
pub(crate) fn log_schema(retention: Option<Duration>) -> Result<TableSchema> {
    let sql = "logs (ts DateTime64(9, 'UTC')) ENGINE = MergeTree PARTITION BY toYYYYMMDD(ts) ORDER BY ts";
    let ttl = retention.map(|age| format!("ts + {}", ttl::interval(age)));
    schema_of(&CreateTable { ttl, ..Parser::new(sql, &[]).create_table()? })
}

pub(crate) fn schema_of(create: &CreateTable) -> Result<TableSchema> {
    let mut schema = Arc::new(declared_columns(create)?);
    DerivedColumns::bind(&schema)?;
    let partition_by = key_columns(&mut schema, create.partition_by.as_ref())?;
    let Some(order_by) = create.order_by.as_ref().or(create.primary_key.as_ref()) else {
        return Err(bad_arguments("A table needs ORDER BY. For no order, write ORDER BY tuple()"));
    };
    let order_by = key_columns(&mut schema, Some(order_by))?;
    if !order_by.starts_with(&key_columns(&mut schema, create.primary_key.as_ref())?) {
        return Err(bad_arguments("The PRIMARY KEY must be a prefix of the ORDER BY"));
    }
    let arranged = Arc::make_mut(&mut schema);
    (arranged.partition_by, arranged.order_by) = (partition_by, order_by);
    for (name, value) in &create.settings {
        match name.as_str() {
            "index_granularity" => {
                let wrong = || bad_arguments(format!("index_granularity is a whole number from 1 up, not `{value}`"));
                let rows: u64 = value.parse().ok().filter(|rows| *rows > 0).ok_or_else(wrong)?;
                arranged.granule_rows = u32::try_from(rows).unwrap_or(u32::MAX);
            }
            "ttl_only_drop_parts" if ["0", "1", "false", "true"].contains(&value.as_str()) => {}
            "ttl_only_drop_parts" => return Err(bad_arguments(format!("{name} is 0 or 1, not `{value}`"))),
            // ClickHouse's SHOW CREATE TABLE may list these, which only tune its own storage.
            "auto_statistics_types" | "default_compression_codec" | "index_granularity_bytes" => {}
            _ => return Err(not_implemented(format!("The table setting {name}"))),
        }
    }
    obey_definition(&mut schema, &Definition::of(create))?;
    Ok(Arc::unwrap_or_clone(schema))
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
    let ty = match (&column.ty, expression_text(&column.role)) {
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
