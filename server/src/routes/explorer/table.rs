//! All that the page needs to know before it can search a table, in one round trip.

use std::sync::Arc;

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use grainlog_engine::DEFAULT_DATABASE;
use grainlog_search::{Highlight, translate};
use grainlog_sql::Query;
use grainlog_types::lexer::quote_name;
use grainlog_types::{Field, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::caller::Caller;
use super::column::ColumnHeading;
use super::query::collect;
use crate::explorer::{ColumnRoles, arrived_in, line_columns};

#[derive(Deserialize)]
pub(super) struct TableQuestion {
    database: String,
    table: String,
    query: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TableDescription {
    columns: Vec<ColumnHeading>,
    /// The SQL that selects `columns`.
    select_list: String,
    #[serde(flatten)]
    roles: ColumnRoles,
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
    let stored = caller.database.engine().table(&database, &table).ok();
    let table = quote_name(&table);
    let read = |sql| caller.read(Query { sql, database: database.clone(), ..Query::default() }, &Arc::default());
    let first_row = |sql| read(sql).and_then(|rows| Ok(collect(rows, 1)?.0.pop()));

    let fields_of = |list: &str| read(format!("SELECT {list} FROM {table} LIMIT 0")).map(|rows| rows.fields().to_vec());
    let asterisk = fields_of("*")?;
    let main = stored.map(|stored| stored.schema().main_columns().clone()).unwrap_or_default();
    let select_list = line_columns(&main, &asterisk);
    let fields = fields_of(&select_list)?;
    let time = main.time.as_deref().map(quote_name);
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
        select_list,
        roles: ColumnRoles::new(main, &fields),
        arrived: ends.next(),
        extent: ends.next().zip(ends.next()),
        has_last_hour: last_hour.map(first_row).transpose()?.flatten().is_some(),
        now: now.timestamp_millis(),
        translation: translation(&query, &fields),
    })
}

/// A mistake in the query is an answer, since the page still has the table to show.
fn translation(query: &str, fields: &[Field]) -> Value {
    match translate(query, &fields.to_vec()) {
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
