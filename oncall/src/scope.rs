//! Which rows a question is about.

use chrono::{DateTime, SecondsFormat, Utc};
use grainlog_types::lexer::{quote_name, quote_string};
use grainlog_types::main_columns::MainColumns;
use grainlog_types::{Error, ErrorCode, Result};

use crate::source::Source;

/// The rows of a table that match a search within a period.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// In the source's database.
    pub table: String,
    /// In the search language. An empty one matches every row.
    pub search: String,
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
        let mut condition = format!("search({})", quote_string(&self.search));
        for (sign, bound) in [(">=", self.period.from), ("<", self.period.to)] {
            if let Some(bound) = bound {
                condition += &format!(" AND {} {sign} {}", table.time()?, time_literal(bound));
            }
        }
        condition.extend(self.arrived.map(|arrived| format!(" AND _seq < {arrived}")));
        Ok(condition)
    }
}

/// A bare string would be converted to the column's type, which may round it down to whole seconds.
fn time_literal(at: DateTime<Utc>) -> String {
    // Nanoseconds reach only from 1677 to 2262.
    let (digits, format) = match at.timestamp_nanos_opt() {
        Some(_) => (9, SecondsFormat::Nanos),
        None => (3, SecondsFormat::Millis),
    };
    format!("toDateTime64('{}', {digits})", at.to_rfc3339_opts(format, true))
}
