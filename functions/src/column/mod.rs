//! Reading and building columns, for the kernels.

mod fixed;
mod lists;
mod nulls;
mod numbers;
mod texts;
mod units;

use arrow::array::Array;
use grainlog_types::{Error, ErrorCode};

pub(crate) use fixed::{addresses, byte_strings, fixed_column, unpadded};
pub(crate) use lists::{Lists, check_items, list_column, map_column, members, offsets, tuple_column};
pub(crate) use nulls::{default_for_null, is_null_constant, pick, scatter, split_nulls, with_nulls};
pub(crate) use numbers::{Floats, Integers, flag_column, flags, float_column, integer_column, integer_range};
pub(crate) use texts::{Texts, TextsBuilder, strings, text_column, text_constant, uuid_column};
pub(crate) use units::Units;

/// A column that is not of the type that its function was bound to.
fn unexpected(column: &dyn Array) -> Error {
    Error::new(ErrorCode::LogicalError, format!("A function did not expect a column of {}", column.data_type()))
}
