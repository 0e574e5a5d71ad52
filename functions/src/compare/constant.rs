//! A comparison of a scalar column with a constant, which is nearly every comparison.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Decimal128Type;
use grainlog_index::{Comparison, Literal};
use grainlog_types::decimal::to_sortable;
use grainlog_types::text::lossy;
use grainlog_types::{ColumnType, ErrorCode, Result, TypeFamily};

use super::floor::{Floor, floors};
use super::order::Side;
use super::{expect_comparable, holds};
use crate::cast::cannot_parse;
use crate::column::{Floats, Integers, flags, strings};

/// The comparison, restated with a value of the column's own kind.
pub(crate) enum ConstantTest {
    /// The answer for every value but NULL.
    Always(bool),
    Compare(Comparison, Literal),
}

impl ConstantTest {
    pub(crate) fn new(ty: &ColumnType, comparison: Comparison, constant: Side<'_>) -> Result<Self> {
        if *constant.1.base() != ColumnType::String {
            expect_comparable(ty, constant.1)?;
        }
        Ok(match (floors(ty, constant)?.pop().flatten(), comparison) {
            (Some(Floor { value: floor, is_exact: true }), _) => Self::Compare(comparison, floor),
            (Some(Floor { value: floor, .. }), Comparison::Less | Comparison::LessOrEqual) => {
                Self::Compare(Comparison::LessOrEqual, floor)
            }
            (Some(Floor { value: floor, .. }), Comparison::Greater | Comparison::GreaterOrEqual) => {
                Self::Compare(Comparison::Greater, floor)
            }
            (None, Comparison::Less | Comparison::LessOrEqual | Comparison::Greater | Comparison::GreaterOrEqual)
                if ty.family() == TypeFamily::Enum
                    && let Ok(name) = strings(constant.0) =>
            {
                return Err(cannot_parse(ErrorCode::UnknownElementOfEnum, &lossy(name.value(0)), ty));
            }
            _ => Self::Always(comparison == Comparison::NotEqual),
        })
    }

    /// Pays no heed to NULLs.
    pub(super) fn evaluate(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let rows = column.len();
        Ok(match self {
            Self::Always(answer) => flags(rows, |_| *answer),
            Self::Compare(comparison, Literal::Float(constant)) => {
                compare_each(&Floats::of(column)?.0, |value| value, *comparison, *constant)
            }
            Self::Compare(comparison, Literal::Int(constant)) => {
                let Integers { bits, is_u64 } = Integers::of(column)?;
                match (is_u64, u64::try_from(*constant), i64::try_from(*constant)) {
                    (true, Ok(constant), _) => compare_each(&bits, |bits| bits as u64, *comparison, constant),
                    (false, _, Ok(constant)) => compare_each(&bits, |bits| bits, *comparison, constant),
                    // The constant is beyond every value, and so each compares with it as zero does.
                    _ => flags(rows, |_| holds(*comparison, Some(0.cmp(constant)))),
                }
            }
            Self::Compare(comparison, Literal::Bytes(constant)) => {
                let test = |value: &[u8]| match comparison {
                    Comparison::Equal => value == constant,
                    Comparison::NotEqual => value != constant,
                    _ => holds(*comparison, Some(value.cmp(constant))),
                };
                test_bytes(column, test)
            }
        })
    }
}

/// Tests each value of a String, FixedString, UUID, IPv6 or Decimal128 column, as the bytes that the indexes know it by.
pub(super) fn test_bytes(column: &ArrayRef, test: impl Fn(&[u8]) -> bool) -> ArrayRef {
    if let Some(texts) = column.as_binary_opt::<i64>() {
        flags(column.len(), |row| test(texts.value(row)))
    } else if let Some(units) = column.as_primitive_opt::<Decimal128Type>() {
        flags(column.len(), |row| test(&to_sortable(units.value(row))))
    } else {
        let values = column.as_fixed_size_binary();
        flags(column.len(), |row| test(values.value(row)))
    }
}

fn compare_each<S: Copy, T: PartialOrd>(
    values: &[S],
    read: impl Fn(S) -> T,
    comparison: Comparison,
    constant: T,
) -> ArrayRef {
    let (rows, value) = (values.len(), |row: usize| read(values[row]));
    match comparison {
        Comparison::Equal => flags(rows, |row| value(row) == constant),
        Comparison::NotEqual => flags(rows, |row| value(row) != constant),
        Comparison::Less => flags(rows, |row| value(row) < constant),
        Comparison::LessOrEqual => flags(rows, |row| value(row) <= constant),
        Comparison::Greater => flags(rows, |row| value(row) > constant),
        Comparison::GreaterOrEqual => flags(rows, |row| value(row) >= constant),
    }
}
