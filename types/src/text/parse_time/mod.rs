//! Reading dates and times from text. A date that does not exist is refused.
//!
//! Each way of ordering a time's pieces has a file, and all are built from the same pieces and give a [`TimeOfYear`].
//!
//! | file | reads | for |
//! | --- | --- | --- |
//! | `iso` | a whole text in ISO 8601 or a near cousin | SQL |
//! | `free_form` | a whole text with its pieces in any order | SQL, where ClickHouse makes its best effort |
//! | `log_layouts` | a known layout at the start of a line | ingest and import |
//! | `pattern` | what a `strptime` format describes | `--time-format` |
//! | `epoch` | a count since 1970 | all but the last |
//!
//! Where they must differ about a piece, such as whether `EST` is a zone, that piece's reader takes a `Dialect`.

mod cursor;
mod epoch;
mod free_form;
mod iso;
mod log_layouts;
mod pattern;
mod sql;
mod stamp;
mod zone;

pub use epoch::parse_log_epoch;
pub use log_layouts::{DateOrder, LogTime};
pub use pattern::TimePattern;
pub use sql::{parse_best_effort, parse_date, parse_instant, parse_without_guessing};
pub use stamp::{Stamp, TimeOfDay, TimeOfYear};

/// Whose rules apply. SQL must accept what ClickHouse does, and in a log a time must stand out from the text around it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    /// ClickHouse's plain conversions, such as `toDateTimeOrNull`.
    Iso,
    /// ClickHouse's `parseDateTimeBestEffort`.
    BestEffort,
    /// The lines and fields of logs.
    Log,
}

impl Dialect {
    /// The year that two digits mean. Logs follow POSIX, whose century starts a year before ClickHouse's.
    fn full_year(self, short: i64) -> i64 {
        let first = if self == Self::Log { 1969 } else { 1970 };
        first + (short - first).rem_euclid(100)
    }
}
