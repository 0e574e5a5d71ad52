//! Between Arrow's arrays, which callers use, and the engine's columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, FixedSizeBinaryArray, NullArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use grainlog_index::{Damage, word};
use grainlog_types::{ColumnType, PhysicalType, StringColumn, decimal};

use super::{Column, ColumnLayout, Strings, nested};
use crate::{Error, Result};

impl Column {
    pub(crate) fn from_arrow(array: &dyn Array, ty: &ColumnType) -> Result<Self> {
        if !array.data_type().equals_datatype(&ty.arrow_type()) {
            return Err(Error::Invalid(format!("A column of type {ty} cannot hold {}", array.data_type())));
        }
        if array.null_count() > 0 && !ty.is_nullable() {
            return Err(Error::Invalid(format!("A column of type {ty} cannot hold NULL")));
        }
        let mut column = Self::new(ColumnLayout::of(ty).domain);
        match ty.physical() {
            PhysicalType::Int8 => column.words = words::<Int8Type>(array, |value| word::from_i64(value.into())),
            PhysicalType::Int16 => column.words = words::<Int16Type>(array, |value| word::from_i64(value.into())),
            PhysicalType::Int32 => column.words = words::<Int32Type>(array, |value| word::from_i64(value.into())),
            PhysicalType::Int64 => column.words = words::<Int64Type>(array, word::from_i64),
            PhysicalType::Int128 => {
                for units in array.as_primitive::<Decimal128Type>() {
                    column.strings.push(units.map(decimal::to_sortable).as_ref().map_or(&[], |bytes| bytes));
                }
            }
            PhysicalType::UInt8 => column.words = words::<UInt8Type>(array, u64::from),
            PhysicalType::UInt16 => column.words = words::<UInt16Type>(array, u64::from),
            PhysicalType::UInt32 => column.words = words::<UInt32Type>(array, u64::from),
            PhysicalType::UInt64 => column.words = words::<UInt64Type>(array, u64::from),
            PhysicalType::Float32 => column.words = words::<Float32Type>(array, |value| word::from_f64(value.into())),
            PhysicalType::Float64 => column.words = words::<Float64Type>(array, word::from_f64),
            PhysicalType::Bool => column.words = array.as_boolean().values().iter().map(u64::from).collect(),
            PhysicalType::String => column.strings = strings(array.as_binary()),
            PhysicalType::FixedBytes(_) => {
                array.as_fixed_size_binary().iter().for_each(|value| column.strings.push(value.unwrap_or_default()));
            }
            PhysicalType::Nothing => column.words = vec![0; array.len()],
            PhysicalType::Array(_) | PhysicalType::Map(..) | PhysicalType::Tuple(_) => {
                column.strings = nested::serialize(array, ty)?;
            }
        }
        if array.null_count() > 0 {
            (0..array.len()).filter(|&row| array.is_null(row)).for_each(|row| column.mark_null(row));
        }
        Ok(column)
    }

    pub(crate) fn into_arrow(self, ty: &ColumnType) -> Result<ArrayRef, Damage> {
        let rows = self.len();
        let nulls =
            self.has_nulls().then(|| NullBuffer::new(BooleanBuffer::collect_bool(rows, |row| !self.is_null(row))));
        let words = self.words;
        Ok(match ty.physical() {
            PhysicalType::Int8 => numbers::<Int8Type>(words, nulls, |word| word as i8),
            PhysicalType::Int16 => numbers::<Int16Type>(words, nulls, |word| word as i16),
            PhysicalType::Int32 => numbers::<Int32Type>(words, nulls, |word| word as i32),
            PhysicalType::Int64 => numbers::<Int64Type>(words, nulls, word::to_i64),
            PhysicalType::Int128 => {
                let units = |(row, bytes): (usize, &[u8])| match &nulls {
                    Some(nulls) if nulls.is_null(row) => Ok(0),
                    _ => bytes.try_into().map(decimal::from_sortable).or(Err(Damage("a Decimal has the wrong length"))),
                };
                decimal::column(self.strings.iter().enumerate().map(units).collect::<Result<_, _>>()?, nulls, ty)
            }
            PhysicalType::UInt8 => numbers::<UInt8Type>(words, nulls, |word| word as u8),
            PhysicalType::UInt16 => numbers::<UInt16Type>(words, nulls, |word| word as u16),
            PhysicalType::UInt32 => numbers::<UInt32Type>(words, nulls, |word| word as u32),
            PhysicalType::UInt64 => numbers::<UInt64Type>(words, nulls, |word| word),
            PhysicalType::Float32 => numbers::<Float32Type>(words, nulls, |word| word::to_f64(word) as f32),
            PhysicalType::Float64 => numbers::<Float64Type>(words, nulls, word::to_f64),
            PhysicalType::Bool => {
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(rows, |row| words[row] != 0), nulls))
            }
            PhysicalType::String => {
                let Strings { offsets, data } = self.strings;
                let offsets = if offsets.is_empty() { vec![0] } else { offsets };
                let text = StringColumn::try_new(OffsetBuffer::new(offsets.into()), data.into(), nulls);
                Arc::new(text.map_err(|_| Damage("a String ends beyond its bytes"))?)
            }
            PhysicalType::FixedBytes(size) => {
                let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                let values = (0..rows).map(|row| is_valid(row).then(|| self.strings.get(row)));
                let values = FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, size as i32);
                Arc::new(values.map_err(|_| Damage("a value of a fixed size has the wrong length"))?)
            }
            PhysicalType::Nothing => Arc::new(NullArray::new(rows)),
            PhysicalType::Array(_) | PhysicalType::Map(..) | PhysicalType::Tuple(_) => {
                nested::deserialize(&self.strings, ty)?
            }
        })
    }
}

fn words<T: ArrowPrimitiveType>(array: &dyn Array, to_word: impl Fn(T::Native) -> u64) -> Vec<u64> {
    array.as_primitive::<T>().values().iter().copied().map(to_word).collect()
}

fn numbers<T: ArrowPrimitiveType>(
    words: Vec<u64>,
    nulls: Option<NullBuffer>,
    from_word: impl Fn(u64) -> T::Native,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(words.into_iter().map(from_word).collect::<Vec<_>>().into(), nulls))
}

fn strings(array: &StringColumn) -> Strings {
    let mut strings = Strings::default();
    if array.null_count() > 0 {
        // Arrow lets any text lie under a NULL, and it must not reach the indexes.
        array.iter().for_each(|value| strings.push(value.unwrap_or_default()));
    } else if let [first, .., last] = *array.value_offsets() {
        strings.offsets = array.value_offsets().iter().map(|offset| offset - first).collect();
        strings.data = array.value_data()[first as usize..last as usize].to_vec();
    }
    strings
}
