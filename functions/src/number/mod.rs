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

fn is_signed(ty: &ColumnType) -> bool {
    ty.is_signed_integer() || ty.is_float() || ty.is_decimal() || *ty == ColumnType::Date32
}

fn illegal_division(is_by_zero: bool) -> Error {
    let message = if is_by_zero { "Division by zero" } else { "The result of a division does not fit its type" };
    Error::new(ErrorCode::IllegalDivision, message)
}
