//! Which rows a question is about.

use chrono::{DateTime, SecondsFormat, Utc};
use grainlog_types::lexer::{quote_name, quote_string};
use grainlog_types::main_columns::MainColumns;
use grainlog_types::{Error, ErrorCode, Result};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::source::Source;

/// A sample's message is cut after so many characters.
const MAX_SAMPLE_CHARACTERS: usize = 2000;

/// The rows of a table that match a search within a period.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// In the source's database.
    pub table: String,
    /// In the search language. An empty one matches every row.
    pub search: String,
    /// The zone of the search's times that state none. By default it is their column's.
    pub zone: Option<String>,
    /// It needs a time column, unless it is open at both ends.
    pub period: Period,
    /// Only the rows whose `_seq` is below this, so that several answers are about the same rows during ingest.
    pub arrived: Option<u64>,
}

/// A stretch of time. An end that is `None` is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    /// Included.
    pub from: Option<DateTime<Utc>>,
    /// Excluded.
    pub to: Option<DateTime<Utc>>,
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut ends = serializer.serialize_map(Some(2))?;
        for (name, end) in [("from", self.from), ("to", self.to)] {
            ends.serialize_entry(name, &end.map(|end| end.to_rfc3339_opts(SecondsFormat::AutoSi, true)))?;
        }
        ends.end()
    }
}

/// What a table's columns are for.
#[derive(Clone, Debug)]
pub struct Table {
    /// Its name, quoted.
    pub sql: String,
    /// Its time, message and level columns.
    pub main: MainColumns,
    /// The name of its `_row`. A view has none.
    pub row: Option<String>,
}

impl Table {
    /// Asks the source about a table of its database.
    pub fn describe(source: &mut dyn Source, name: &str) -> Result<Self> {
        let sql = quote_name(name);
        // A query checks the user's rights, and says best what is wrong with a name.
        source.query(&format!("SELECT 1 FROM {sql} LIMIT 0"))?;
        let roles = source.text_rows(&format!(
            "SELECT time_column, message_column, level_column, row_column FROM system.tables \
             WHERE database = currentDatabase() AND name = {}",
            quote_string(name)
        ))?;
        let mut names = roles.into_iter().flatten();
        let mut next = || names.next().flatten().filter(|name| !name.is_empty());
        Ok(Self { sql, main: MainColumns { time: next(), message: next(), level: next() }, row: next() })
    }

    /// The time column, quoted.
    pub fn time(&self) -> Result<String> {
        let lacking = || Error::new(ErrorCode::BadArguments, format!("{} has no DateTime column to go by", self.sql));
        self.main.time.as_deref().map(quote_name).ok_or_else(lacking)
    }
}

impl Question {
    /// SQL that holds for just these rows, and can be joined to more by AND.
    pub fn condition(&self, table: &Table) -> Result<String> {
        // The server translates the search, as only the server has all of a table's keys at hand.
        let zone = self.zone.as_ref().map(|zone| format!(", {}", quote_string(zone))).unwrap_or_default();
        let mut condition = format!("search({}{zone})", quote_string(&self.search));
        for (sign, bound) in [(">=", self.period.from), ("<", self.period.to)] {
            if let Some(bound) = bound {
                condition += &format!(" AND {} {sign} {}", table.time()?, time_literal(bound));
            }
        }
        condition.extend(self.arrived.map(|arrived| format!(" AND _seq < {arrived}")));
        Ok(condition)
    }

    /// FROM and WHERE.
    pub fn matches(&self, table: &Table) -> Result<String> {
        Ok(format!("FROM {} WHERE {}", table.sql, self.condition(table)?))
    }

    /// The same question, of another search.
    pub fn with_search(&self, search: &str) -> Self {
        Self { search: search.to_owned(), ..self.clone() }
    }

    /// The same question, of another period.
    pub fn within(self, period: Period) -> Self {
        Self { period, ..self }
    }

    /// The search, with one more term that must match.
    pub(crate) fn narrowed(&self, term: &str) -> String {
        match self.search.trim() {
            "" => term.to_owned(),
            // The search goes last, as pasted text may end in a colon or a backslash.
            search if search.split(|it: char| !it.is_alphanumeric()).any(|word| word == "OR") => {
                let gap = if search.ends_with(':') { " " } else { "" };
                format!("{term} ({search}{gap})")
            }
            search => format!("{term} {search}"),
        }
    }

    pub(crate) fn newest_message(&self, source: &mut dyn Source, table: &Table) -> Result<Option<String>> {
        let Some(message) = table.main.message.as_deref().map(quote_name) else { return Ok(None) };
        let order = table.time().map(|time| format!("ORDER BY {time} DESC")).unwrap_or_default();
        let newest = source.text_rows(&format!("SELECT {message} {} {order} LIMIT 1", self.matches(table)?))?;
        Ok(newest.into_iter().flatten().flatten().next().map(|text| text.chars().take(MAX_SAMPLE_CHARACTERS).collect()))
    }
}

/// The instant in SQL. A bare string would be converted to the column's type, which may round it down to whole seconds.
pub fn time_literal(at: DateTime<Utc>) -> String {
    // Nanoseconds reach only from 1677 to 2262.
    let (digits, format) = match at.timestamp_nanos_opt() {
        Some(_) => (9, SecondsFormat::Nanos),
        None => (3, SecondsFormat::Millis),
    };
    format!("toDateTime64('{}', {digits})", at.to_rfc3339_opts(format, true))
}
