//! What all the ways of taking in rows with no schema share.

use chrono::Utc;

/// Where logs go unless they are told otherwise.
pub(crate) const DEFAULT_TABLE: &str = "logs";

/// In nanoseconds since 1970.
pub(crate) fn now() -> i64 {
    Utc::now().timestamp_nanos_opt().unwrap_or_default()
}
