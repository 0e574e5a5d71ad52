//! All that the page needs to know before it can search a table, in one round trip.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use grainlog_engine::{DEFAULT_DATABASE, TableSchema};
use grainlog_oncall::time_literal;
use grainlog_search::{Fields, Highlight, SearchError, translate_in};
use grainlog_sql::{Query, TableFields, row_name};
use grainlog_types::lexer::quote_name;
use grainlog_types::main_columns::MainColumns;
use grainlog_types::severity::Severity;
use grainlog_types::{Field, Result, Zone};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::caller::Caller;
use super::column::{ColumnHeading, is_field};
use super::query::text_rows;
use crate::explorer::{ColumnRoles, arrived_in, line_columns_with};

/// The page asks for any other column by its name.
const MAX_LISTED_COLUMNS: usize = 200;

#[derive(Deserialize)]
pub(super) struct TableQuestion {
    database: String,
    table: String,
    query: String,
    /// The IANA name of the zone in which the query's times are meant.
    zone: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TableDescription {
    /// The first columns, and those that have a role or keys.
    columns: Vec<ColumnHeading>,
    has_more_columns: bool,
    /// Whether its rows may have fields that are no columns. Finding them takes a scan, so the page asks later.
    has_keys: bool,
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
    /// The greatest time that is at most an hour ahead of `now`. A sender's clock may be fast, and a row of the year 2099
    /// is no news.
    latest: Option<String>,
    /// In milliseconds since 1970, rounded up. The browser's clock may be wrong.
    now: i64,
    translation: Value,
}

pub(super) fn describe(
    caller: &Caller,
    TableQuestion { database, table, query, zone }: TableQuestion,
) -> Result<TableDescription> {
    let database = if database.is_empty() { DEFAULT_DATABASE.to_owned() } else { database };
    let schema = caller.schema(&database, &table)?;
    let table = quote_name(&table);
    let read = |sql| caller.read(Query { sql, database: database.clone(), ..Query::default() }, &Arc::default());
    let first_row = |sql| read(sql).and_then(|rows| Ok(text_rows(rows, 1)?.0.pop()));

    let roles = ColumnRoles::new(&schema);
    let mut visible = schema.columns.iter().filter(is_field);
    let mut listed: Vec<_> = visible.by_ref().take(MAX_LISTED_COLUMNS).collect();
    let has_more_columns = visible.next().is_some();
    let maps = TableFields(&schema).maps();
    for column in roles.names().chain(maps.iter().map(|map| &map.name)).filter_map(|name| schema.column_named(name)) {
        if listed.iter().all(|known| known.id != column.id) {
            listed.push(column);
        }
    }
    let fields = |are_ordinary| {
        let columns = listed.iter().filter(|column| column.is_ordinary() == are_ordinary);
        columns.map(|column| Field::new(&column.name, column.ty.clone())).collect::<Vec<_>>()
    };
    let line_list = line_columns_with(&row_name(&schema), schema.main_columns(), &fields(true), &fields(false));
    let time = schema.main_columns().time.as_deref().map(quote_name);
    let end = |direction| match &time {
        Some(time) => format!("(SELECT {time} FROM {table} ORDER BY {time} {direction} LIMIT 1)"),
        None => "NULL".to_owned(),
    };
    let ends = first_row(format!("SELECT {}, {}, {}", arrived_in(&table), end("ASC"), end("DESC")))?;
    let mut ends = ends.into_iter().flatten().flatten();

    // Read after the ends, so that it is later than any of their rows that took its time from this clock.
    let now = Utc::now() + TimeDelta::milliseconds(1);
    let (arrived, extent) = (ends.next(), ends.next().zip(ends.next()));
    let horizon = now + TimeDelta::hours(1);
    let latest = match extent.as_ref().zip(time.as_ref()) {
        Some(((_, newest), _)) if newest.parse::<DateTime<Utc>>().is_ok_and(|it| it < horizon) => Some(newest.clone()),
        Some((_, time)) => {
            let before = format!("{time} < {}", time_literal(horizon));
            let row = first_row(format!("SELECT {time} FROM {table} WHERE {before} ORDER BY {time} DESC LIMIT 1"))?;
            row.into_iter().flatten().flatten().next()
        }
        None => None,
    };
    Ok(TableDescription {
        columns: listed.iter().map(|column| ColumnHeading::in_table(column, &schema)).collect(),
        has_more_columns,
        has_keys: !maps.is_empty() || schema.extra_column().is_some(),
        select_list: select_list(&schema, has_more_columns),
        line_list,
        roles,
        severities: Severity::ALL.map(|severity| (severity.name(), severity.regex())),
        arrived,
        extent,
        latest,
        now: now.timestamp_millis(),
        translation: translation(&query, &schema, zone.as_deref()),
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
fn translation(query: &str, schema: &TableSchema, zone: Option<&str>) -> Value {
    let read_in = |zone| translate_in(query, &TableFields(schema), zone);
    let translated = match zone.map(|name| name.parse().map_err(|_| name)).transpose() {
        Ok(zone) => read_in(zone),
        // A search that means the same in two zones has no time that needs one.
        Err(_) if read_in(Some(Zone::UTC)) == read_in(Some(Zone::Asia__Tokyo)) => read_in(None),
        Err(name) => Err(SearchError {
            message: format!("The server does not know the time zone `{name}`. Switch the page to UTC"),
            characters: 0..query.chars().count(),
        }),
    };
    match translated {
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
