//! How a table is shown as log lines, which the explorer's page and `grainlog search` agree on.

mod line;
mod line_field;
mod roles;
mod sources;

use grainlog_types::{Error, ErrorCode};

pub(crate) use self::line::line_columns_with;
pub use self::line::{line_columns, lines_of};
pub use self::line_field::LineField;
pub(crate) use self::line_field::ValueKind;
pub(crate) use self::roles::ColumnRoles;
pub use self::sources::sources_of;

/// SQL for one more than the greatest `_seq`. `max` would visit every granule's summary, and this reads one granule.
pub fn arrived_in(table: &str) -> String {
    format!("ifNull((SELECT _seq + 1 FROM {table} ORDER BY _seq DESC LIMIT 1), 0)")
}

/// A view has no rows of its own, and so no order of arrival to page by and no whole row to show.
pub fn is_a_view(name: &str) -> Error {
    Error::new(ErrorCode::BadArguments, format!("`{name}` is a view. Choose a table"))
}
