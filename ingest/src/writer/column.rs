//! One column of a batch under construction.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, FixedSizeBinaryArray, MapBuilder, NullBufferBuilder, PrimitiveArray,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes as arrow_types;
use grainlog_types::{ColumnType, PhysicalType, StringColumnBuilder, any_number, decimal};

use super::convert::Stored;
use crate::Row;

/// Rows that lack the column cost nothing until a later row has it, and are then filled in at one go.
pub(super) struct ColumnBuilder {
    rows: usize,
    is_nullable: bool,
    values: Values,
}

type TextMapBuilder = MapBuilder<StringColumnBuilder, StringColumnBuilder>;

enum Values {
    /// Every number, time and boolean. They are narrowed once, at the end, so that a row needs no match on the type.
    Words(Vec<u64>, NullBufferBuilder),
    /// UUIDs and Decimals.
    Wide(Vec<[u8; 16]>, NullBufferBuilder),
    Text(StringColumnBuilder),
    Extra(Box<TextMapBuilder>),
}

impl ColumnBuilder {
    pub(super) fn new(ty: &ColumnType) -> Self {
        let values = match ty.physical() {
            _ if ty.is_decimal() => Values::Wide(Vec::new(), NullBufferBuilder::new(0)),
            any_number!() | PhysicalType::Bool => Values::Words(Vec::new(), NullBufferBuilder::new(0)),
            PhysicalType::String => Values::Text(StringColumnBuilder::with_capacity(0, 0)),
            PhysicalType::FixedBytes(_) => Values::Wide(Vec::new(), NullBufferBuilder::new(0)),
            PhysicalType::Map(..) => {
                Values::Extra(Box::new(MapBuilder::new(None, Default::default(), Default::default())))
            }
            // No row has a value for these, so the builder stays empty.
            PhysicalType::Nothing | PhysicalType::Array(_) | PhysicalType::Tuple(_) => {
                Values::Words(Vec::new(), NullBufferBuilder::new(0))
            }
        };
        Self { rows: 0, is_nullable: ty.is_nullable(), values }
    }

    /// Sets the value of the batch's row `at`, which is past all earlier ones. Returns the bytes of text that it took.
    #[inline]
    pub(super) fn set(&mut self, at: usize, value: Stored, row: &Row<'_>, extra: &[(String, Stored)]) -> usize {
        if self.rows < at {
            self.pad_to(at);
        }
        self.rows += 1;
        match (&mut self.values, value) {
            (Values::Words(words, nulls), Stored::Word(word)) => {
                words.push(word);
                nulls.append_non_null();
            }
            (Values::Wide(values, nulls), Stored::Wide([first, second])) => {
                values.push((u128::from(second) << 64 | u128::from(first)).to_le_bytes());
                nulls.append_non_null();
            }
            (Values::Text(texts), text) => return append_text(texts, text, row),
            (Values::Extra(maps), Stored::Extra) => return append_map(maps, extra, row),
            _ => unreachable!("a column's domain gives only the values that its builder takes"),
        }
        0
    }

    fn pad_to(&mut self, rows: usize) {
        let missing = rows - std::mem::replace(&mut self.rows, rows);
        let nulls = match &mut self.values {
            _ if missing == 0 => return,
            Values::Text(texts) if self.is_nullable => return texts.append_nulls(missing),
            Values::Text(texts) => return texts.append_value_n("", missing),
            Values::Extra(maps) => return (0..missing).for_each(|_| end_map(maps)),
            Values::Words(words, nulls) => {
                words.resize(rows, 0);
                nulls
            }
            Values::Wide(values, nulls) => {
                values.resize(rows, [0; 16]);
                nulls
            }
        };
        if self.is_nullable { nulls.append_n_nulls(missing) } else { nulls.append_n_non_nulls(missing) }
    }

    pub(super) fn finish(mut self, rows: usize, ty: &ColumnType) -> ArrayRef {
        self.pad_to(rows);
        match self.values {
            Values::Words(words, mut nulls) => narrow(words, nulls.finish(), ty.physical()),
            Values::Wide(values, mut nulls) if ty.is_decimal() => {
                decimal::column(values.into_iter().map(i128::from_le_bytes).collect(), nulls.finish(), ty)
            }
            Values::Wide(values, mut nulls) => {
                Arc::new(FixedSizeBinaryArray::new(16, Buffer::from_vec(values.into_flattened()), nulls.finish()))
            }
            Values::Text(mut texts) => Arc::new(texts.finish()),
            Values::Extra(mut maps) => Arc::new(maps.finish()),
        }
    }
}

/// Returns the bytes that it took from the row.
#[inline]
fn append_text(texts: &mut StringColumnBuilder, text: Stored, row: &Row<'_>) -> usize {
    match text {
        Stored::Span(span) => {
            texts.append_value(row.text(span));
            return span.range().len();
        }
        Stored::Truth(truth) => texts.append_value(if truth != 0 { "true" } else { "false" }),
        Stored::Digits(number) => texts.append_value(itoa::Buffer::new().format(number)),
        _ => unreachable!("a String column is given only text"),
    }
    0
}

/// Returns the bytes that the entries take.
#[cold]
fn append_map(maps: &mut TextMapBuilder, entries: &[(String, Stored)], row: &Row<'_>) -> usize {
    let mut bytes = 0;
    for (key, text) in entries {
        maps.keys().append_value(key);
        bytes += key.len() + append_text(maps.values(), *text, row) + 2 * size_of::<i64>();
    }
    end_map(maps);
    bytes
}

fn end_map(maps: &mut TextMapBuilder) {
    maps.append(true).expect("each key was given a value");
}

fn narrow(words: Vec<u64>, nulls: Option<NullBuffer>, ty: PhysicalType<'_>) -> ArrayRef {
    fn to<T: ArrowPrimitiveType>(
        words: Vec<u64>,
        nulls: Option<NullBuffer>,
        cast: impl Fn(u64) -> T::Native,
    ) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(words.into_iter().map(cast).collect::<Vec<_>>().into(), nulls))
    }
    match ty {
        PhysicalType::Int8 => to::<arrow_types::Int8Type>(words, nulls, |word| word as i8),
        PhysicalType::Int16 => to::<arrow_types::Int16Type>(words, nulls, |word| word as i16),
        PhysicalType::Int32 => to::<arrow_types::Int32Type>(words, nulls, |word| word as i32),
        PhysicalType::Int64 => to::<arrow_types::Int64Type>(words, nulls, |word| word as i64),
        PhysicalType::UInt8 => to::<arrow_types::UInt8Type>(words, nulls, |word| word as u8),
        PhysicalType::UInt16 => to::<arrow_types::UInt16Type>(words, nulls, |word| word as u16),
        PhysicalType::UInt32 => to::<arrow_types::UInt32Type>(words, nulls, |word| word as u32),
        PhysicalType::Float32 => to::<arrow_types::Float32Type>(words, nulls, |word| f32::from_bits(word as u32)),
        PhysicalType::Float64 => to::<arrow_types::Float64Type>(words, nulls, f64::from_bits),
        PhysicalType::Bool => Arc::new(BooleanArray::new(words.iter().map(|&word| word != 0).collect(), nulls)),
        PhysicalType::UInt64 => to::<arrow_types::UInt64Type>(words, nulls, |word| word),
        PhysicalType::Int128
        | PhysicalType::String
        | PhysicalType::FixedBytes(_)
        | PhysicalType::Nothing
        | PhysicalType::Array(_)
        | PhysicalType::Map(..)
        | PhysicalType::Tuple(_) => {
            unreachable!("only numbers, times and booleans are given words")
        }
    }
}
