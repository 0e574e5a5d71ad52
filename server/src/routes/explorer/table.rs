//! All that the page needs to know before it can search a table, in one round trip.

use std::sync::Arc;

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use grainlog_engine::{DEFAULT_DATABASE, TableSchema};
use grainlog_search::{Highlight, translate};
use grainlog_sql::{Query, TableFields, row_name};
use grainlog_types::lexer::quote_name;
use grainlog_types::main_columns::MainColumns;
use grainlog_types::severity::Severity;
use grainlog_types::{Field, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::caller::Caller;
use super::column::ColumnHeading;
use super::query::text_rows;
use crate::explorer::{ColumnRoles, arrived_in, line_columns};

/// The page asks for any other column by its name.
const MAX_LISTED_COLUMNS: usize = 200;

#[derive(Deserialize)]
pub(super) struct TableQuestion {
    database: String,
    table: String,
    query: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TableDescription {
    /// The first columns, and those that have a role.
    columns: Vec<ColumnHeading>,
    has_more_columns: bool,
    /// The SQL that selects a row as a person would want it.
    select_list: String,
    /// The SQL that selects a row as a line.
    line_list: String,
    #[serde(flatten)]
    roles: ColumnRoles,
    /// The name of each severity, and a regular expression for its spellings.
    severities: [(&'static str, String); Severity::ALL.len()],
    /// Every row so far has a `_seq` below this.
    arrived: Option<String>,
    /// The least and the greatest time.
    extent: Option<(String, String)>,
    has_last_hour: bool,
    /// In milliseconds since 1970, rounded up. The browser's clock may be wrong.
    now: i64,
    translation: Value,
}

pub(super) fn describe(
    caller: &Caller,
    TableQuestion { database, table, query }: TableQuestion,
) -> Result<TableDescription> {
    let database = if database.is_empty() { DEFAULT_DATABASE.to_owned() } else { database };
    let schema = caller.schema(&database, &table)?;
    let table = quote_name(&table);
    let read = |sql| caller.read(Query { sql, database: database.clone(), ..Query::default() }, &Arc::default());
    let first_row = |sql| read(sql).and_then(|rows| Ok(text_rows(rows, 1)?.0.pop()));

    let roles = ColumnRoles::new(&schema);
    let mut visible = schema.columns.iter().filter(|column| column.is_ordinary());
    let mut listed: Vec<_> = visible.by_ref().take(MAX_LISTED_COLUMNS).collect();
    let has_more_columns = visible.next().is_some();
    for column in roles.names().filter_map(|name| schema.column_named(name)) {
        if listed.iter().all(|known| known.id != column.id) {
            listed.push(column);
        }
    }
    let fields: Vec<_> = listed.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect();
    let line_list = line_columns(&row_name(&schema), schema.main_columns(), &fields);
    let time = schema.main_columns().time.as_deref().map(quote_name);
    let end = |direction| match &time {
        Some(time) => format!("(SELECT {time} FROM {table} ORDER BY {time} {direction} LIMIT 1)"),
        None => "NULL".to_owned(),
    };
    let ends = first_row(format!("SELECT {}, {}, {}", arrived_in(&table), end("ASC"), end("DESC")))?;
    let mut ends = ends.into_iter().flatten().flatten();

    // Read after the ends, so that it is later than any of their rows that took its time from this clock.
    let now = Utc::now() + TimeDelta::milliseconds(1);
    // A bare string would be converted to the column's type, which may round it down to whole seconds.
    let literal = |at: DateTime<Utc>| format!("toDateTime64('{}', 3)", at.to_rfc3339_opts(SecondsFormat::Millis, true));
    let (from, to) = (literal(now - TimeDelta::hours(1)), literal(now));
    let last_hour = time.map(|time| format!("SELECT 1 FROM {table} WHERE {time} >= {from} AND {time} < {to} LIMIT 1"));
    Ok(TableDescription {
        columns: fields.iter().map(ColumnHeading::of).collect(),
        has_more_columns,
        select_list: select_list(&schema, has_more_columns),
        line_list,
        roles,
        severities: Severity::ALL.map(|severity| (severity.name(), severity.regex())),
        arrived: ends.next(),
        extent: ends.next().zip(ends.next()),
        has_last_hour: last_hour.map(first_row).transpose()?.flatten().is_some(),
        now: now.timestamp_millis(),
        translation: translation(&query, &schema),
    })
}

/// `*`, and any main column that it leaves out for being `MATERIALIZED`. In a wide table it is `_row` instead.
fn select_list(schema: &TableSchema, is_wide: bool) -> String {
    let MainColumns { time, message, level } = schema.main_columns();
    let main = [time, level, message].into_iter().flatten().filter_map(|name| schema.column_named(name));
    let named = main.filter(|column| is_wide || !column.is_ordinary());
    let mut list: Vec<_> = named.map(|column| quote_name(&column.name)).collect();
    if is_wide {
        list.push(row_name(schema))
    } else {
        list.insert(0, "*".to_owned())
    }
    list.join(", ")
}

/// A mistake in the query is an answer, since the page still has the table to show.
fn translation(query: &str, schema: &TableSchema) -> Value {
    match translate(query, &TableFields(schema)) {
        Ok(search) => {
            let highlights: Vec<_> = search.highlights.into_iter().map(highlight_as_json).collect();
            json!({ "condition": search.condition, "highlights": highlights })
        }
        Err(error) => json!({ "mistake": error.message, "start": error.characters.start, "end": error.characters.end }),
    }
}

fn highlight_as_json(Highlight { column, text, starts_word, ends_word, .. }: Highlight) -> Value {
    json!({ "column": column, "text": text, "startsWord": starts_word, "endsWord": ends_word })
}
