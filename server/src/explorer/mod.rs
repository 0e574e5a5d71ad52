//! How a table is shown as log lines, which the explorer's page and `grainlog search` agree on.

mod roles;
mod row;

use grainlog_types::Field;
use grainlog_types::lexer::quote_name;
use grainlog_types::main_columns::MainColumns;

pub(crate) use self::roles::{ColumnRoles, ValueKind};
pub use self::row::{TextRow, rows_as_text};

/// SQL for the columns of a line: `*`, which stands for `asterisk`, and any main column that it leaves out for being
/// `MATERIALIZED`.
pub fn line_columns(main: &MainColumns, asterisk: &[Field]) -> String {
    let names = [&main.time, &main.level, &main.message].into_iter().flatten();
    let left_out = names.filter(|name| asterisk.iter().all(|field| field.name != **name));
    left_out.fold("*".to_owned(), |list, name| format!("{list}, {}", quote_name(name)))
}

/// SQL for one more than the greatest `_seq`. `max` would visit every granule's summary, and this reads one granule.
pub fn arrived_in(table: &str) -> String {
    format!("ifNull((SELECT _seq + 1 FROM {table} ORDER BY _seq DESC LIMIT 1), 0)")
}
