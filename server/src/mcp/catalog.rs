//! The tools `list_tables` and `list_fields`.

use std::collections::HashSet;

use grainlog_oncall::{Columns, Table};
use grainlog_search::keys_sql;
use grainlog_types::lexer::quote_string;
use grainlog_types::{Field, Result};
use serde::Serialize;

use super::arguments::{FieldsArguments, TablesArguments, table_or_default};
use super::reply::{MAX_ROWS, Reply, shortened_json, to_json};
use crate::lines::{JsonCells, json_object};
use crate::source::StreamingSource;

const USUAL_FIELDS: usize = 200;

pub(super) fn tables(source: &mut dyn StreamingSource, arguments: TablesArguments) -> Result<String> {
    let piece = quote_string(&arguments.name_contains.unwrap_or_default().to_lowercase());
    let (fields, blocks) = source.query(&format!(
        "SELECT database, name AS `table`, engine, total_rows AS rows, time_column, message_column, level_column, comment \
         FROM system.tables WHERE database != 'system' AND position(lowerUTF8(name), {piece}) > 0 ORDER BY 1, 2"
    ))?;
    let mut reply = Reply::new(MAX_ROWS)?;
    for block in &blocks {
        let cells = JsonCells::of(&fields, block)?;
        reply.extend((0..block.rows).map(|row| {
            let members =
                fields.iter().zip(cells.in_row(row)).filter(|(_, json)| !["null", r#""""#].contains(&&**json));
            let members = members.map(|(field, json)| Ok((field.name.as_str(), shortened_json(&json)?)));
            Ok(json_object(members.collect::<Result<Vec<_>>>()?))
        }))?;
    }
    reply.finish("tables")
}

#[derive(Serialize)]
struct ListedField {
    name: String,
    r#type: String,
}

pub(super) fn fields(source: &mut dyn StreamingSource, arguments: FieldsArguments) -> Result<String> {
    let (name, mut reply) = (table_or_default(&arguments.table), Reply::new(arguments.limit.unwrap_or(USUAL_FIELDS))?);
    let piece = arguments.name_contains.unwrap_or_default();
    let (table, columns) = (Table::describe(source, name)?, Columns::of(source, name)?.all);

    // A view has no order of arrival.
    let latest_first = if table.row.is_some() { "ORDER BY _seq DESC" } else { "" };
    let keys_sql = keys_sql(&columns, &format!("FROM {}", table.sql), latest_first, &piece);
    if keys_sql.is_some() {
        reply.describe(
            "note",
            &"Keys are the commonest in a sample of rows. Look for a rarer one with `name_contains`.",
        )?;
    }
    let keys = keys_sql.map(|sql| source.text_rows(&sql)).transpose()?.unwrap_or_default();
    let (names, piece) = (HashSet::<_>::from_iter(columns.iter().map(|column| &column.name)), piece.to_lowercase());
    let keys = keys.into_iter().filter_map(|row| row.into_iter().next()?).filter(|key| !names.contains(key));

    let mut named: Vec<_> = columns.iter().filter(|column| column.name.to_lowercase().contains(&piece)).collect();
    // Among thousands, the one that is asked for by its whole name must not be cut off.
    named.sort_by_cached_key(|column| column.name.to_lowercase() != piece);
    let named = named.into_iter().map(|Field { name, ty }| ListedField { name: name.clone(), r#type: ty.to_string() });
    let keys = keys.map(|name| ListedField { name, r#type: "key".to_owned() });
    reply.extend(named.chain(keys).map(|field| to_json(&field)))?;
    reply.finish("fields")
}
