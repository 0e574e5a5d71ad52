//! `system.databases`, `tables`, `columns`, `parts` and `rules`.

use arrow::datatypes::{UInt32Type, UInt64Type};
use grainlog_engine::{PartInfo, Snapshot};
use grainlog_types::main_columns::MainColumns;
use grainlog_types::text::{Style, ValueWriter, escape_invalid};
use grainlog_types::{ColumnType, Result};

use super::{Contents, DATABASE, Listing, TABLES};
use crate::Database;
use crate::schema::row_name;
use crate::table::{ColumnDescription, Definition, create_statement, describe_columns};

struct TableEntry {
    database: String,
    name: String,
    /// None for a system table, and for one that cannot be opened. That one is still listed, so it can be dropped.
    snapshot: Option<Snapshot>,
}

fn entries(database: Option<&Database>) -> Vec<TableEntry> {
    let Some(Database { engine, .. }) = database else { return Vec::new() };
    let stored = engine.table_names().into_iter().map(|(database, name)| {
        let snapshot = engine.table(&database, &name).ok().map(|table| table.snapshot());
        TableEntry { database, name, snapshot }
    });
    let system =
        TABLES.iter().map(|name| TableEntry { database: DATABASE.into(), name: (*name).into(), snapshot: None });
    stored.chain(system).collect()
}

pub(super) fn databases(database: Option<&Database>) -> Contents {
    let mut names = Vec::new();
    if let Some(database) = database {
        names = database.engine.databases();
        names.push(DATABASE.to_owned());
        names.sort_unstable();
    }
    Listing::new(&names).text("name", String::as_str).text("engine", |_| "Atomic").text("comment", |_| "").finish()
}

pub(super) fn rules(database: Option<&Database>) -> Result<Contents> {
    let mut rules = Vec::new();
    if let Some(Database { engine, writer, .. }) = database {
        for names in engine.table_names() {
            let Ok(table) = engine.table(&names.0, &names.1) else { continue };
            rules.extend(writer.rules.of(&table)?.iter().map(|rule| (names.clone(), rule.clone(), rule.counts())));
        }
    }
    let listing = Listing::new(&rules)
        .text("database", |((database, _), ..)| database)
        .text("table", |((_, table), ..)| table)
        .text("name", |(_, rule, _)| &rule.name)
        .text("definition", |(_, rule, _)| &rule.text)
        .count("rows_changed", |(.., counts)| counts.rows_changed)
        .count("rows_failed", |(.., counts)| counts.rows_failed)
        .text("last_error", |(.., counts)| &counts.last_error);
    Ok(listing.finish())
}

pub(super) fn tables(database: Option<&Database>) -> Result<Contents> {
    #[derive(Default)]
    struct Details {
        definition: Definition,
        statement: String,
        rows: Option<u64>,
        bytes: Option<u64>,
        main_columns: MainColumns,
        row_column: String,
    }

    let mut tables = Vec::new();
    for table in entries(database) {
        let details = match &table.snapshot {
            Some(snapshot) => Details {
                definition: Definition::stored_in(snapshot.schema())?,
                statement: create_statement(&table.database, &table.name, snapshot.schema())?,
                rows: Some(snapshot.rows()),
                // A damaged part must not keep every table from being listed. `system.parts` reports it.
                bytes: snapshot.part_totals().ok().map(|(_, bytes)| bytes),
                main_columns: snapshot.schema().main_columns().clone(),
                row_column: row_name(snapshot.schema()),
            },
            None => Details::default(),
        };
        tables.push((table, details));
    }
    let listing = Listing::new(&tables)
        .text("database", |(table, _)| &table.database)
        .text("name", |(table, _)| &table.name)
        .text("engine", |(table, _)| if table.database == DATABASE { "System" } else { "MergeTree" })
        .flag("is_temporary", |_| false)
        .text("create_table_query", |(_, details)| &details.statement)
        .text("partition_key", |(_, details)| &details.definition.partition_by)
        .text("sorting_key", |(_, details)| &details.definition.order_by)
        .text("primary_key", |(_, Details { definition, .. })| match definition.primary_key.as_str() {
            "" => &definition.order_by,
            key => key,
        })
        .number::<UInt64Type>("total_rows", ColumnType::UInt64.nullable(), |(_, details)| details.rows)
        .number::<UInt64Type>("total_bytes", ColumnType::UInt64.nullable(), |(_, details)| details.bytes)
        .text("comment", |(_, details)| &details.definition.comment)
        .text("time_column", |(_, details)| details.main_columns.time.as_deref().unwrap_or_default())
        .text("message_column", |(_, details)| details.main_columns.message.as_deref().unwrap_or_default())
        .text("level_column", |(_, details)| details.main_columns.level.as_deref().unwrap_or_default())
        .text("row_column", |(_, details)| &details.row_column);
    Ok(listing.finish())
}

pub(super) fn columns(database: Option<&Database>, about: Option<&str>) -> Result<Contents> {
    let mut tables = entries(database);
    tables.retain(|table| about.is_none_or(|name| table.name == name));
    let mut columns = Vec::new();
    for table in &tables {
        let described = match &table.snapshot {
            Some(snapshot) => describe_columns(snapshot.schema())?,
            None if table.database == DATABASE => {
                super::fields(&table.name)?.into_iter().map(ColumnDescription::plain).collect()
            }
            None => Vec::new(),
        };
        columns.extend(described.into_iter().zip(1..).map(|(column, position)| (table, column, position)));
    }
    let listing = Listing::new(&columns)
        .text("database", |(table, ..)| &table.database)
        .text("table", |(table, ..)| &table.name)
        .text("name", |(_, column, _)| &column.field.name)
        .text("type", |(_, column, _)| column.field.ty.to_string())
        .count("position", |(.., position)| *position)
        .text("default_kind", |(_, column, _)| column.default_kind())
        .text("default_expression", |(_, column, _)| column.default_expression())
        .text("comment", |(_, column, _)| &column.notes.comment)
        .text("compression_codec", |(_, column, _)| match column.notes.codec.as_str() {
            "" => String::new(),
            codec => format!("CODEC({codec})"),
        });
    Ok(listing.finish())
}

pub(super) fn parts(database: Option<&Database>) -> Result<Contents> {
    let tables = entries(database);
    let mut parts = Vec::new();
    for table in &tables {
        let Some(snapshot) = &table.snapshot else { continue };
        for part in snapshot.parts()? {
            parts.push((table, partition_name(snapshot, &part)?, part));
        }
    }
    let listing = Listing::new(&parts)
        .text("partition", |(_, partition, _)| partition)
        .text("name", |(.., part)| &part.name)
        .flag("active", |_| true)
        .count("marks", |(.., part)| part.granules)
        .count("rows", |(.., part)| part.rows)
        .count("bytes_on_disk", |(.., part)| part.bytes_on_disk)
        .count("data_uncompressed_bytes", |(.., part)| part.uncompressed_bytes)
        .number::<UInt32Type>("level", ColumnType::UInt32, |(.., part)| Some(part.level))
        .text("database", |(table, ..)| &table.database)
        .text("table", |(table, ..)| &table.name)
        .text("path", |(.., part)| part.path.to_string_lossy());
    Ok(listing.finish())
}

fn partition_name(snapshot: &Snapshot, part: &PartInfo) -> Result<String> {
    let (schema, Some(partition)) = (snapshot.schema(), &part.partition) else { return Ok("mixed".to_owned()) };
    let style = if schema.partition_by.len() == 1 { Style::Raw } else { Style::Quoted };
    let mut values = Vec::new();
    for (column, value) in schema.partition_by.iter().filter_map(|id| schema.column(*id)).zip(&partition.columns) {
        let mut text = Vec::new();
        ValueWriter::new(value.as_ref(), &column.ty, style)?.write(0, &mut text);
        values.push(escape_invalid(&text));
    }
    Ok(match &values[..] {
        [] => "tuple()".to_owned(),
        [only] => only.clone(),
        several => format!("({})", several.join(",")),
    })
}
