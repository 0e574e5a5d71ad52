//! What each tool takes. An agent reads the comments on the members, as they are part of the tool's schema.
//!
//! An unknown argument is refused: a search under a wrong name would otherwise match every row.

use grainlog_ingest::DEFAULT_TABLE;
use grainlog_oncall::{Period, Question, Source};
use grainlog_types::{Error, ErrorCode, Result};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

use crate::lines::{Moment, period_between};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TablesArguments {
    /// Only the tables whose name holds this, in any letter case.
    pub(super) name_contains: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FieldsArguments {
    /// By default `logs`.
    pub(super) table: Option<String>,
    /// The table's database, if it is not the default one.
    pub(super) database: Option<String>,
    /// Only the fields whose name holds this, in any letter case.
    pub(super) name_contains: Option<String>,
    /// The most fields to list: 200 by default, and up to 1000.
    pub(super) limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SqlArguments {
    /// One SELECT, SHOW, DESCRIBE or EXPLAIN.
    pub(super) sql: String,
    /// The current database, if it is not the default one.
    pub(super) database: Option<String>,
    /// The most rows to give: 100 by default, and up to 1000.
    pub(super) limit: Option<usize>,
    /// Stops the statement sooner than after the usual 30 seconds.
    pub(super) timeout_seconds: Option<u64>,
}

/// Adds the members that say which rows are meant. Serde cannot refuse unknown members beside a flattened struct.
macro_rules! about_rows {
    (struct $name:ident { $($own:tt)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            /// In the search language, such as `level:error -service:cron "connection reset"`. By default, every row.
            search: Option<String>,
            /// By default `logs`.
            table: Option<String>,
            /// The table's database, if it is not the default one.
            pub(super) database: Option<String>,
            /// The start, included: an ISO 8601 time (in UTC if it has no zone), or an age such as `15m`, `2h` or `7d`.
            from: Option<String>,
            /// The end, excluded, written as `from` is.
            to: Option<String>,
            $($own)*
        }

        impl $name {
            pub(super) fn question(&self, source: &mut dyn Source) -> Result<Question> {
                Ok(Question {
                    table: table_or_default(&self.table).to_owned(),
                    search: self.search.clone().unwrap_or_default(),
                    period: period(source, [("from", &self.from), ("to", &self.to)])?,
                    ..Question::default()
                })
            }
        }
    };
}

about_rows! {
    struct SearchArguments {
        /// Gives only these fields of each line. A map's key goes by its own name.
        pub(super) fields: Option<Vec<String>>,
        /// The most lines to give: 20 by default, and up to 1000.
        pub(super) limit: Option<usize>,
    }
}

about_rows! {
    struct PatternsArguments {
        /// The most patterns to give: 30 by default, and up to 1000.
        pub(super) limit: Option<usize>,
    }
}

about_rows! {
    struct WhyArguments {
        /// The start of a normal time to compare with. By default, the baseline is the time before `from`.
        pub(super) baseline_from: Option<String>,
        /// The end of that time. By default, `from`.
        pub(super) baseline_to: Option<String>,
        /// The most changes to give: 20 by default, and up to 1000.
        pub(super) limit: Option<usize>,
    }
}

pub(super) fn table_or_default(table: &Option<String>) -> &str {
    table.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_TABLE)
}

/// Each end comes with the name of its argument.
pub(super) fn period(source: &mut dyn Source, ends: [(&str, &Option<String>); 2]) -> Result<Period> {
    let [from, to] = ends.map(|(name, text)| {
        let wrong = |advice| Error::new(ErrorCode::BadArguments, format!("`{name}` is no time: {advice}"));
        text.as_deref().filter(|text| !text.is_empty()).map(str::parse::<Moment>).transpose().map_err(wrong)
    });
    period_between(source, from?, to?)
}
