//! `system.databases`, `tables`, `columns`, `data_skipping_indices` and `rules`.

use std::sync::Arc;

use arrow::datatypes::UInt64Type;
use grainlog_engine::{RowPolicy, Snapshot, Table, TableName};
use grainlog_index::ColumnId;
use grainlog_types::main_columns::MainColumns;
use grainlog_types::{ColumnType, Result};

use super::{Contents, DATABASE, Listing, TABLES, Viewer};
use crate::schema::row_name;
use crate::syntax::Parser;
use crate::table::{ColumnDescription, Definition, columns_of_key, create_statement, describe_columns};
use crate::view_definition::ViewDefinition;

pub(super) struct TableEntry {
    pub database: String,
    pub name: String,
    /// None for a system table, and for one that cannot be opened. That one is still listed, so it can be dropped.
    pub stored: Option<(Arc<Table>, Snapshot)>,
}

impl TableEntry {
    pub(super) fn definition(&self) -> Result<Definition> {
        self.stored.as_ref().map_or(Ok(Definition::default()), |(_, snapshot)| Definition::stored_in(snapshot.schema()))
    }
}

/// The tables that the viewer sees.
pub(super) fn entries(viewer: Option<Viewer<'_>>) -> Vec<TableEntry> {
    let Some((engine, user)) = viewer.map(|it| (&it.database.engine, it.user)) else { return Vec::new() };
    let seen = engine.table_names().into_iter().filter(|(database, name)| user.sees(database, name));
    let stored = seen.map(|(database, name)| {
        let stored = engine.table(&database, &name).ok().map(|table| (table.clone(), table.snapshot()));
        TableEntry { database, name, stored }
    });
    let system = TABLES.iter().map(|name| TableEntry { database: DATABASE.into(), name: (*name).into(), stored: None });
    stored.chain(system).collect()
}

/// The members of a key, without the brackets around them.
fn key_members(text: &str) -> Result<Vec<String>> {
    if text.is_empty() { Ok(Vec::new()) } else { Ok(Parser::new(text, &[]).key()?.members) }
}

pub(super) fn databases(viewer: Option<Viewer<'_>>) -> Contents {
    let mut names = Vec::new();
    if let Some(Viewer { database, user, .. }) = viewer {
        names = database.engine.databases();
        names.retain(|name| user.sees_into(name));
        names.push(DATABASE.to_owned());
        names.sort_unstable();
    }
    Listing::new(&names)
        .text("name", String::as_str)
        .text("engine", |_| "Atomic")
        .blank("uuid", ColumnType::Uuid)
        .text("engine_full", |_| "Atomic")
        .text("comment", |_| "")
        .flag("is_external", |_| false)
        .text("database", String::as_str)
        .finish()
}

/// A rule's counts are of all rows, and its last error may quote any of them.
pub(super) fn rules(viewer: Option<Viewer<'_>>) -> Result<Contents> {
    let mut rules = Vec::new();
    if let Some(viewer) = viewer.filter(|viewer| viewer.user.sees_all_rows()) {
        for TableEntry { database, name, stored } in entries(Some(viewer)) {
            let Some((table, _)) = stored else { continue };
            let (names, own) = ((database, name), viewer.database.writer.rules.of(&table)?);
            rules.extend(own.iter().map(|rule| (names.clone(), rule.clone(), rule.counts())));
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

#[derive(Default)]
struct TableDetails {
    definition: Definition,
    /// If the viewer may read it.
    view: Option<ViewDefinition>,
    engine: &'static str,
    engine_full: String,
    statement: String,
    sorting_key: String,
    primary_key: String,
    has_own_data: bool,
    rows: Option<u64>,
    bytes: Option<u64>,
    parts_and_granules: Option<(u64, u64)>,
    /// The materialized views that read it.
    dependencies: Vec<TableName>,
    main_columns: MainColumns,
    row_column: String,
}

impl TableDetails {
    fn of(table: &TableEntry, viewer: Option<Viewer<'_>>) -> Result<Self> {
        let Some(((_, snapshot), Viewer { database, user, .. })) = table.stored.as_ref().zip(viewer) else {
            return Ok(Self {
                engine: if table.database == DATABASE { "System" } else { "MergeTree" },
                ..Self::default()
            });
        };
        let (schema, definition, views) = (snapshot.schema(), table.definition()?, database.writer.views()?);
        let (is_table, sorting_key) = (schema.row_policy != RowPolicy::Refuse, key_members(&definition.order_by)?);
        let primary_key =
            if definition.primary_key.is_empty() { &definition.order_by } else { &definition.primary_key };
        let readers = views.reading(&TableName::new(&table.database, &table.name)).iter().map(|view| &view.name);
        let is_counted = is_table && user.sees_all_rows();
        let shows_text = definition.view.as_ref().is_none_or(|view| view.is_shown_to(user));
        Ok(Self {
            engine: definition.view.as_ref().map_or(definition.engine()?.name(), |view| view.engine_name()),
            engine_full: definition.storage_clauses(schema)?.join(" "),
            statement: if shows_text { create_statement(&table.database, &table.name, schema)? } else { String::new() },
            sorting_key: sorting_key.join(", "),
            primary_key: key_members(primary_key)?.join(", "),
            has_own_data: is_table && schema.row_policy != RowPolicy::Discard,
            rows: is_counted.then(|| snapshot.rows()),
            // A damaged part must not keep every table from being listed. `system.parts` reports it.
            bytes: snapshot.part_totals().ok().filter(|_| is_counted).map(|(_, bytes)| bytes),
            parts_and_granules: is_counted.then(|| snapshot.part_counts()),
            dependencies: readers.filter(|view| user.sees(&view.database, &view.table)).cloned().collect(),
            main_columns: schema.main_columns().clone(),
            row_column: if is_table { row_name(schema) } else { String::new() },
            view: definition.view.clone().filter(|_| shows_text),
            definition,
        })
    }

    fn target(&self) -> Option<&(String, String)> {
        self.view.as_ref()?.target.as_ref()
    }
}

pub(super) fn tables(viewer: Option<Viewer<'_>>) -> Result<Contents> {
    let tables = entries(viewer).into_iter().map(|table| TableDetails::of(&table, viewer).map(|it| (table, it)));
    let tables = tables.collect::<Result<Vec<_>>>()?;
    let optional = || ColumnType::UInt64.nullable();
    let listing = Listing::new(&tables)
        .text("database", |(table, _)| &table.database)
        .text("name", |(table, _)| &table.name)
        .blank("uuid", ColumnType::Uuid)
        .text("engine", |(_, details)| details.engine)
        .flag("is_temporary", |_| false)
        .texts("dependencies_database", |(_, it)| it.dependencies.iter().map(|view| &*view.database).collect())
        .texts("dependencies_table", |(_, it)| it.dependencies.iter().map(|view| &*view.table).collect())
        .text("create_table_query", |(_, details)| &details.statement)
        .text("engine_full", |(_, details)| &details.engine_full)
        .text("as_select", |(_, details)| details.view.as_ref().map_or("", |view| &view.query))
        .text("partition_key", |(_, details)| &details.definition.partition_by)
        .text("sorting_key", |(_, details)| &details.sorting_key)
        .text("primary_key", |(_, details)| &details.primary_key)
        .text("sampling_key", |_| "")
        .text("storage_policy", |(_, details)| if details.engine.ends_with("MergeTree") { "default" } else { "" })
        .number::<UInt64Type>("total_rows", optional(), |(_, details)| details.rows)
        .number::<UInt64Type>("total_bytes", optional(), |(_, details)| details.bytes)
        .number::<UInt64Type>("parts", optional(), |(_, details)| Some(details.parts_and_granules?.0))
        .number::<UInt64Type>("active_parts", optional(), |(_, details)| Some(details.parts_and_granules?.0))
        .number::<UInt64Type>("total_marks", optional(), |(_, details)| Some(details.parts_and_granules?.1))
        .text("comment", |(_, details)| &details.definition.comment)
        .flag("has_own_data", |(_, details)| details.has_own_data)
        .text("target_database", |(_, details)| details.target().map_or("", |(database, _)| database))
        .text("target_table", |(_, details)| details.target().map_or("", |(_, table)| table))
        .text("table", |(table, _)| &table.name)
        .text("time_column", |(_, details)| details.main_columns.time.as_deref().unwrap_or_default())
        .text("message_column", |(_, details)| details.main_columns.message.as_deref().unwrap_or_default())
        .text("level_column", |(_, details)| details.main_columns.level.as_deref().unwrap_or_default())
        .text("row_column", |(_, details)| &details.row_column);
    Ok(listing.finish())
}

/// The names of the columns that the partition, the sorting key and the primary key read.
fn names_in_keys(table: &TableEntry) -> Result<[Vec<String>; 3]> {
    let Some((_, snapshot)) = &table.stored else { return Ok(Default::default()) };
    let (schema, primary_key) = (snapshot.schema(), key_members(&table.definition()?.primary_key)?);
    let primary_key = schema.order_by.get(..primary_key.len()).filter(|it| !it.is_empty()).unwrap_or(&schema.order_by);
    // An expression that an earlier release took may no longer bind, and the table is still worth listing.
    let names = |key: &[ColumnId]| {
        let columns = columns_of_key(schema, key).unwrap_or_default().into_iter().filter_map(|id| schema.column(id));
        columns.map(|column| column.name.clone()).collect()
    };
    Ok([&schema.partition_by[..], &schema.order_by, primary_key].map(names))
}

/// A type's digits, their radix, and how many follow the point.
fn numeric_precision(ty: &ColumnType) -> Option<[u64; 3]> {
    match *ty.base() {
        ColumnType::Decimal(digits, scale) => Some([digits.into(), 10, scale.into()]),
        ColumnType::Bool => Some([8, 2, 0]),
        _ => ty.physical().width().filter(|_| ty.is_integer()).map(|bytes| [8 * bytes as u64, 2, 0]),
    }
}

pub(super) fn columns(viewer: Option<Viewer<'_>>) -> Result<Contents> {
    let (mut tables, about) = (entries(viewer), viewer.and_then(|viewer| viewer.about));
    tables.retain(|table| about.is_none_or(|name| table.name == name));
    let mut columns = Vec::new();
    for table in &tables {
        let described = match &table.stored {
            Some((_, snapshot)) => describe_columns(snapshot.schema())?,
            None if table.database == DATABASE => {
                super::fields(&table.name)?.into_iter().map(ColumnDescription::plain).collect()
            }
            None => Vec::new(),
        };
        let keys = names_in_keys(table)?;
        columns.extend(described.into_iter().zip(1..).map(|(column, position)| {
            let is_in = keys.each_ref().map(|names| names.contains(&column.field.name));
            (table, column, position, is_in)
        }));
    }
    let optional = || ColumnType::UInt64.nullable();
    let listing = Listing::new(&columns)
        .text("database", |(table, ..)| &table.database)
        .text("table", |(table, ..)| &table.name)
        .text("name", |(_, column, ..)| &column.field.name)
        .text("type", |(_, column, ..)| column.field.ty.to_string())
        .count("position", |(.., position, _)| *position)
        .text("default_kind", |(_, column, ..)| column.default_kind())
        .text("default_expression", |(_, column, ..)| column.default_expression())
        .text("comment", |(_, column, ..)| &column.notes.comment)
        .flag("is_in_partition_key", |(.., is_in)| is_in[0])
        .flag("is_in_sorting_key", |(.., is_in)| is_in[1])
        .flag("is_in_primary_key", |(.., is_in)| is_in[2])
        .flag("is_in_sampling_key", |_| false)
        .text("compression_codec", |(_, column, ..)| match column.notes.codec.as_str() {
            "" => String::new(),
            codec => format!("CODEC({codec})"),
        })
        .number::<UInt64Type>("character_octet_length", optional(), |(_, column, ..)| {
            matches!(column.field.ty.base(), ColumnType::FixedString(_))
                .then(|| column.field.ty.physical().width())?
                .map(|bytes| bytes as u64)
        })
        .number::<UInt64Type>("numeric_precision", optional(), |(_, it, ..)| Some(numeric_precision(&it.field.ty)?[0]))
        .number::<UInt64Type>("numeric_precision_radix", optional(), |(_, it, ..)| {
            Some(numeric_precision(&it.field.ty)?[1])
        })
        .number::<UInt64Type>("numeric_scale", optional(), |(_, it, ..)| Some(numeric_precision(&it.field.ty)?[2]))
        .number::<UInt64Type>("datetime_precision", optional(), |(_, column, ..)| {
            column.field.ty.is_temporal().then(|| column.field.ty.precision().into())
        });
    Ok(listing.finish())
}

pub(super) fn indexes(viewer: Option<Viewer<'_>>) -> Result<Contents> {
    let (tables, mut indexes) = (entries(viewer), Vec::new());
    for table in &tables {
        indexes.extend(table.definition()?.indexes()?.into_iter().map(|index| (table, index)));
    }
    let listing = Listing::new(&indexes)
        .text("database", |(table, _)| &table.database)
        .text("table", |(table, _)| &table.name)
        .text("name", |(_, index)| &index.name)
        .text("type", |(_, index)| &index.kind)
        .text("type_full", |(_, index)| &index.full_kind)
        .text("expr", |(_, index)| index.key.members.join(", "))
        .count("granularity", |(_, index)| index.granularity.unwrap_or(1));
    Ok(listing.finish())
}
