//! The names under which a row's keys are found, where they are not just columns.

use crate::ColumnType;

/// A value that does not fit the column `<key>` is kept as text in the column of that name with this after it.
pub const SPILL_SUFFIX: &str = "_str";
/// The map of a row's keys that `*` does not show as columns.
pub const EXTRA_NAME: &str = "_extra";
/// The JSON object of the keys that a row has.
pub const ROW_NAME: &str = "_row";

/// The type of [`EXTRA_NAME`].
pub fn extra_type() -> ColumnType {
    ColumnType::Map(Box::new(ColumnType::String), Box::new(ColumnType::String))
}
