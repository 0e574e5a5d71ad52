//! How a table is shown as log lines, which the explorer's page and `grainlog search` agree on.

mod line;
mod roles;
mod row;

pub use self::line::{LineField, line_columns, lines_of};
pub(crate) use self::roles::{ColumnRoles, ValueKind};
pub use self::row::{TextRow, rows_as_text};

/// SQL for one more than the greatest `_seq`. `max` would visit every granule's summary, and this reads one granule.
pub fn arrived_in(table: &str) -> String {
    format!("ifNull((SELECT _seq + 1 FROM {table} ORDER BY _seq DESC LIMIT 1), 0)")
}
