//! Decimals. A value is held as a whole number of **units** of 10^-scale: 1.5 in a `Decimal(9, 2)` is 150.
//!
//! The precision decides whether that number has 32, 64 or 128 bits. As in ClickHouse, a computed value may use all of
//! those bits, and so have more digits than its precision.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Int32Array, Int64Array};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Decimal128Type, Int32Type, Int64Type};

use crate::{ColumnType, Error, ErrorCode, PhysicalType, Result};

/// The digits of a Decimal32, a Decimal64 and a Decimal128.
pub const PRECISIONS: [u8; 3] = [9, 18, MAX_PRECISION];
/// The digits that always fit 128 bits.
pub const MAX_PRECISION: u8 = 38;
/// The digits of ClickHouse's Decimal256.
pub const UNSUPPORTED_PRECISION: u8 = 76;

/// Arrow has no other integer of 128 bits. The scale is the column type's business.
pub(crate) const INT128: DataType = DataType::Decimal128(MAX_PRECISION, 0);

impl ColumnType {
    /// A `Decimal(precision, scale)`, if there can be one.
    pub fn decimal(precision: i64, scale: i64) -> Result<Self> {
        let out_of_bound = |message| Err(Error::new(ErrorCode::ArgumentOutOfBound, message));
        if precision > MAX_PRECISION.into() && precision <= UNSUPPORTED_PRECISION.into() {
            let message = format!("Decimal256 is not supported: a Decimal may have at most {MAX_PRECISION} digits");
            Err(Error::new(ErrorCode::NotImplemented, message))
        } else if !(1..=MAX_PRECISION.into()).contains(&precision) {
            out_of_bound(format!("The precision of a Decimal is 1 to {MAX_PRECISION}, not {precision}"))
        } else if !(0..=precision).contains(&scale) {
            out_of_bound(format!("The scale of a Decimal of {precision} digits is 0 to {precision}, not {scale}"))
        } else {
            Ok(Self::Decimal(precision as u8, scale as u8))
        }
    }

    /// The digits after the point that a Decimal or a DateTime64 has. Any other type has none.
    pub fn scale(&self) -> u8 {
        if let Self::Decimal(_, scale) = self.base() { *scale } else { self.precision() }
    }

    /// Whether so many units have no more digits than this Decimal declares.
    pub fn has_digits_for(&self, units: i128) -> bool {
        matches!(self.base(), Self::Decimal(precision, _) if units.unsigned_abs() < power_of_ten(*precision) as u128)
    }
}

/// The least of [`PRECISIONS`] that has so many digits, or else the greatest.
pub fn full_precision(digits: u8) -> u8 {
    PRECISIONS.into_iter().find(|precision| digits <= *precision).unwrap_or(MAX_PRECISION)
}

/// The exponent is at most [`MAX_PRECISION`].
#[inline]
pub fn power_of_ten(exponent: u8) -> i128 {
    10i128.pow(exponent.into())
}

/// As ClickHouse divides, which for more than 15 digits may miss the nearest float by a step or two.
#[inline]
pub fn to_float(units: i128, scale: u8) -> f64 {
    units as f64 / power_of_ten(scale) as f64
}

/// The units of a column of Decimals of any width.
pub fn units(column: &dyn Array) -> Result<ScalarBuffer<i128>> {
    Ok(match column.data_type() {
        DataType::Int32 => column.as_primitive::<Int32Type>().values().iter().map(|&units| units.into()).collect(),
        DataType::Int64 => column.as_primitive::<Int64Type>().values().iter().map(|&units| units.into()).collect(),
        DataType::Decimal128(..) => column.as_primitive::<Decimal128Type>().values().clone(),
        other => return Err(Error::new(ErrorCode::LogicalError, format!("A Decimal is held as {other}"))),
    })
}

/// A column of the Decimal type `ty`, which keeps the low bits of each value.
pub fn column(units: Vec<i128>, nulls: Option<NullBuffer>, ty: &ColumnType) -> ArrayRef {
    match ty.physical() {
        PhysicalType::Int32 => Arc::new(Int32Array::new(units.iter().map(|&units| units as i32).collect(), nulls)),
        PhysicalType::Int64 => Arc::new(Int64Array::new(units.iter().map(|&units| units as i64).collect(), nulls)),
        _ => Arc::new(Decimal128Array::new(units.into(), nulls).with_data_type(INT128)),
    }
}

/// Bytes that sort as the numbers do. It is how storage and the indexes hold 128 bits.
#[inline]
pub const fn to_sortable(units: i128) -> [u8; 16] {
    (units ^ i128::MIN).to_be_bytes()
}

/// The inverse of [`to_sortable`].
#[inline]
pub fn from_sortable(bytes: [u8; 16]) -> i128 {
    i128::from_be_bytes(bytes) ^ i128::MIN
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sortable_bytes_sort_as_numbers_do_and_read_back() {
        let numbers = [i128::MIN, -256, -1, 0, 1, 255, 1 << 64, i128::MAX];
        assert!(numbers.map(to_sortable).is_sorted_by(|a, b| a < b));
        assert_eq!(numbers.map(to_sortable).map(from_sortable), numbers);
    }
}
