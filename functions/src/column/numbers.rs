//! Numbers, widened to 64 bits so that a kernel is written once and not for each pair of types.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, PrimitiveArray, UInt8Array};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::{
    ArrowNativeType, DataType, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use grainlog_types::{ColumnType, PhysicalType, Result};

use super::unexpected;

/// A column of integers, Bools, dates or times. One value alone stands for every row.
pub(crate) struct Integers {
    /// A UInt64 is here by its bits, which is right for arithmetic that wraps.
    pub(crate) bits: ScalarBuffer<i64>,
    pub(crate) is_u64: bool,
}

impl Integers {
    /// Floats lose their fraction.
    pub(crate) fn of(column: &dyn Array) -> Result<Self> {
        let bits = match column.data_type() {
            DataType::Int8 => widen::<Int8Type, _>(column, i64::from),
            DataType::Int16 => widen::<Int16Type, _>(column, i64::from),
            DataType::Int32 => widen::<Int32Type, _>(column, i64::from),
            DataType::Int64 => column.as_primitive::<Int64Type>().values().clone(),
            DataType::UInt8 => widen::<UInt8Type, _>(column, i64::from),
            DataType::UInt16 => widen::<UInt16Type, _>(column, i64::from),
            DataType::UInt32 => widen::<UInt32Type, _>(column, i64::from),
            DataType::UInt64 => column.as_primitive::<UInt64Type>().values().inner().clone().into(),
            DataType::Float32 => widen::<Float32Type, _>(column, |value| value as i64),
            DataType::Float64 => widen::<Float64Type, _>(column, |value| value as i64),
            DataType::Boolean => column.as_boolean().values().iter().map(i64::from).collect(),
            DataType::Null => vec![0; column.len()].into(),
            _ => return Err(unexpected(column)),
        };
        Ok(Self { bits, is_u64: *column.data_type() == DataType::UInt64 })
    }

    /// The bits of any numbers, floats too, with zeros above the type's own.
    pub(crate) fn bits_of(column: &dyn Array) -> Result<ScalarBuffer<u64>> {
        Ok(match column.data_type() {
            DataType::Float32 => widen::<Float32Type, _>(column, |value| value.to_bits().into()),
            DataType::Float64 => widen::<Float64Type, _>(column, f64::to_bits),
            stored => {
                let mask = u64::MAX >> (64 - 8 * stored.primitive_width().unwrap_or(1));
                Self::of(column)?.bits.iter().map(|&bits| bits as u64 & mask).collect()
            }
        })
    }

    #[inline]
    pub(crate) fn exact(&self, row: usize) -> i128 {
        let bits = self.bits[if self.bits.len() == 1 { 0 } else { row }];
        if self.is_u64 { (bits as u64).into() } else { bits.into() }
    }

    #[inline]
    pub(crate) fn saturated(&self, row: usize) -> i64 {
        self.exact(row).min(i64::MAX.into()) as i64
    }

    pub(crate) fn zip(&self, other: &Self, combine: impl Fn(i64, i64) -> i64) -> Vec<i64> {
        zip(&self.bits, &other.bits, combine)
    }
}

/// A column of any numbers. One value alone stands for every row.
pub(crate) struct Floats(pub(crate) ScalarBuffer<f64>);

impl Floats {
    pub(crate) fn of(column: &dyn Array) -> Result<Self> {
        Ok(Self(match column.data_type() {
            DataType::Float64 => column.as_primitive::<Float64Type>().values().clone(),
            DataType::Float32 => widen::<Float32Type, _>(column, f64::from),
            DataType::UInt64 => widen::<UInt64Type, _>(column, |value| value as f64),
            _ => Integers::of(column)?.bits.iter().map(|&value| value as f64).collect(),
        }))
    }

    #[inline]
    pub(crate) fn at(&self, row: usize) -> f64 {
        self.0[if self.0.len() == 1 { 0 } else { row }]
    }

    pub(crate) fn zip(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        zip(&self.0, &other.0, combine)
    }
}

fn widen<T: ArrowPrimitiveType, W: ArrowNativeType>(
    column: &dyn Array,
    widen: impl Fn(T::Native) -> W,
) -> ScalarBuffer<W> {
    column.as_primitive::<T>().values().iter().map(|&value| widen(value)).collect::<Vec<_>>().into()
}

/// Has a loop for each place that a constant can take, so that each is vectorised.
fn zip<T: Copy>(left: &[T], right: &[T], combine: impl Fn(T, T) -> T) -> Vec<T> {
    match (left, right) {
        (_, &[right]) => left.iter().map(|&left| combine(left, right)).collect(),
        (&[left], _) => right.iter().map(|&right| combine(left, right)).collect(),
        _ => left.iter().zip(right).map(|(&left, &right)| combine(left, right)).collect(),
    }
}

/// A column of `ty`, which keeps the low bits of each value. A Bool is true unless the value is zero.
pub(crate) fn integer_column(values: Vec<i64>, ty: &ColumnType) -> ArrayRef {
    fn narrow<T: ArrowPrimitiveType>(values: Vec<i64>, narrow: impl Fn(i64) -> T::Native) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(values.into_iter().map(narrow).collect::<Vec<_>>().into(), None))
    }
    match ty.physical() {
        PhysicalType::Int8 => narrow::<Int8Type>(values, |value| value as i8),
        PhysicalType::Int16 => narrow::<Int16Type>(values, |value| value as i16),
        PhysicalType::Int32 => narrow::<Int32Type>(values, |value| value as i32),
        PhysicalType::UInt8 => narrow::<UInt8Type>(values, |value| value as u8),
        PhysicalType::UInt16 => narrow::<UInt16Type>(values, |value| value as u16),
        PhysicalType::UInt32 => narrow::<UInt32Type>(values, |value| value as u32),
        PhysicalType::UInt64 => narrow::<UInt64Type>(values, |value| value as u64),
        PhysicalType::Float32 => narrow::<Float32Type>(values, |value| value as f32),
        PhysicalType::Float64 => narrow::<Float64Type>(values, |value| value as f64),
        PhysicalType::Int64 => narrow::<Int64Type>(values, |value| value),
        PhysicalType::Bool => flag_column(&BooleanBuffer::collect_bool(values.len(), |row| values[row] != 0), ty),
        PhysicalType::Int128
        | PhysicalType::String
        | PhysicalType::FixedBytes(_)
        | PhysicalType::Nothing
        | PhysicalType::Array(_)
        | PhysicalType::Map(..)
        | PhysicalType::Tuple(_) => {
            unreachable!("a function that makes numbers was bound to give {ty}")
        }
    }
}

pub(crate) fn float_column(values: Vec<f64>, ty: &ColumnType) -> ArrayRef {
    match ty.base() {
        ColumnType::Float32 => {
            Arc::new(PrimitiveArray::<Float32Type>::from_iter_values(values.iter().map(|&value| value as f32)))
        }
        _ => Arc::new(PrimitiveArray::<Float64Type>::from(values)),
    }
}

/// A condition's answers as ClickHouse gives them: a UInt8 of 0 or 1.
pub(crate) fn flags(rows: usize, mut test: impl FnMut(usize) -> bool) -> ArrayRef {
    Arc::new(UInt8Array::from((0..rows).map(|row| u8::from(test(row))).collect::<Vec<_>>()))
}

/// A column of `ty`, which is a Bool or a UInt8.
pub(crate) fn flag_column(bits: &BooleanBuffer, ty: &ColumnType) -> ArrayRef {
    match ty.base() {
        ColumnType::Bool => Arc::new(BooleanArray::new(bits.clone(), None)),
        _ => flags(bits.len(), |row| bits.value(row)),
    }
}

/// The values that an integer, date or time type can hold. Of any other type, that is only zero.
pub(crate) fn integer_range(ty: &ColumnType) -> RangeInclusive<i128> {
    let (least, most) = ty.physical().integer_range().unwrap_or_default();
    least..=most
}
