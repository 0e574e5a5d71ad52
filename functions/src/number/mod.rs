//! Functions of numbers.

mod arithmetic;
mod bits;
mod buckets;
mod decimal;
mod math;

use grainlog_types::{ColumnType, Error, ErrorCode};

pub(crate) use arithmetic::FUNCTIONS as ARITHMETIC;
pub(crate) use bits::FUNCTIONS as BITS;
pub(crate) use buckets::FUNCTIONS as BUCKETS;
pub(crate) use decimal::with_decimals_as_floats;
pub(crate) use math::FUNCTIONS as MATH;

/// The bytes of a number, date or time.
pub(crate) fn width(ty: &ColumnType) -> usize {
    ty.physical().width().unwrap_or(1)
}

/// The integer type of that many bytes, or of 8 where there is none wider.
pub(crate) fn integer_type(is_signed: bool, width: usize) -> ColumnType {
    match (is_signed, width) {
        (true, 1) => ColumnType::Int8,
        (true, 2) => ColumnType::Int16,
        (true, 4) => ColumnType::Int32,
        (true, _) => ColumnType::Int64,
        (false, 1) => ColumnType::UInt8,
        (false, 2) => ColumnType::UInt16,
        (false, 4) => ColumnType::UInt32,
        (false, _) => ColumnType::UInt64,
    }
}

fn is_signed(ty: &ColumnType) -> bool {
    ty.is_signed_integer() || ty.is_float() || ty.is_decimal() || *ty == ColumnType::Date32
}

fn illegal_division(is_by_zero: bool) -> Error {
    let message = if is_by_zero { "Division by zero" } else { "The result of a division does not fit its type" };
    Error::new(ErrorCode::IllegalDivision, message)
}
