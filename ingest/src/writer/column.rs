//! One column of a batch under construction.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, BooleanArray, FixedSizeBinaryArray, MapBuilder, PrimitiveArray};
use arrow::buffer::Buffer;
use arrow::datatypes as arrow_types;
use grainlog_types::lossless::holds_integer;
use grainlog_types::{ColumnType, PhysicalType, StringColumnBuilder, TypeFamily, any_number, decimal};

use super::convert::{Domain, Stored};
use crate::{BatchColumn, Column, Row};

/// Rows that lack the column cost nothing.
pub(super) struct ColumnBuilder {
    column: Column,
    count: u32,
    /// The rows that have a value. It is left empty as long as they are the batch's first `count`.
    rows: Vec<u32>,
    values: Values,
}

type TextMapBuilder = MapBuilder<StringColumnBuilder, StringColumnBuilder>;

enum Values {
    /// Every number, time and boolean. They are narrowed once, at the end, so that a row needs no match on the type.
    Words(Vec<u64>),
    /// UUIDs, IPv6 addresses and Decimals.
    Wide(Vec<[u8; 16]>),
    Text(StringColumnBuilder),
    Extra(Box<TextMapBuilder>),
}

impl ColumnBuilder {
    pub(super) fn new(column: Column) -> Self {
        let values = match column.ty.physical() {
            _ if column.ty.is_decimal() => Values::Wide(Vec::new()),
            any_number!() | PhysicalType::Bool => Values::Words(Vec::new()),
            PhysicalType::String => Values::Text(StringColumnBuilder::with_capacity(0, 0)),
            PhysicalType::FixedBytes(_) if column.ty.family() == TypeFamily::FixedString => {
                Values::Text(StringColumnBuilder::with_capacity(0, 0))
            }
            PhysicalType::FixedBytes(_) => Values::Wide(Vec::new()),
            PhysicalType::Map(..) => {
                Values::Extra(Box::new(MapBuilder::new(None, Default::default(), Default::default())))
            }
            // No row has a value for these, so the builder stays empty.
            PhysicalType::Nothing | PhysicalType::Array(_) | PhysicalType::Tuple(_) => Values::Words(Vec::new()),
        };
        Self { column, count: 0, rows: Vec::new(), values }
    }

    /// Sets the value of the batch's row `at`, which is past all earlier ones. Returns the bytes of text that it took.
    #[inline]
    pub(super) fn set(&mut self, at: u32, value: Stored, row: &Row<'_>, extra: &[(Arc<str>, Stored)]) -> usize {
        if at != self.count {
            self.list_rows();
            self.rows.push(at);
        }
        self.count += 1;
        match (&mut self.values, value) {
            (Values::Words(words), Stored::Word(word)) => words.push(word),
            (Values::Wide(values), Stored::Wide([first, second])) => {
                values.push((u128::from(second) << 64 | u128::from(first)).to_le_bytes());
            }
            (Values::Text(texts), text) => return append_text(texts, text, row),
            (Values::Extra(maps), Stored::Extra) => return append_map(maps, extra, row),
            _ => unreachable!("a column's domain gives only the values that its builder takes"),
        }
        0
    }

    #[inline]
    fn list_rows(&mut self) {
        if self.rows.is_empty() {
            self.rows.extend(0..self.count);
        }
    }

    pub(super) fn stays_exact(&self, ty: &ColumnType) -> bool {
        self.words_as(ty).is_some()
    }

    pub(super) fn widen(&mut self, ty: &ColumnType) {
        if let Some(words) = self.words_as(ty) {
            (self.values, self.column.ty) = (Values::Words(words), ty.clone());
        }
    }

    /// The values of an Int64 or UInt64 column in another type of number, if all of them are exact in it.
    fn words_as(&self, ty: &ColumnType) -> Option<Vec<u64>> {
        let Values::Words(words) = &self.values else { return None };
        let (domain, is_signed) = (Domain::of(ty), self.column.ty.physical() == PhysicalType::Int64);
        let convert = |&word: &u64| {
            let number = if is_signed { (word as i64).into() } else { word.into() };
            let Some(Stored::Word(word)) = domain.convert_integer(number) else { return None };
            holds_integer(ty, number).then_some(word)
        };
        words.iter().map(convert).collect()
    }

    pub(super) fn finish(mut self, batch_rows: u32) -> BatchColumn {
        let is_sparse = self.count < batch_rows;
        if is_sparse {
            self.list_rows();
        }
        let values: ArrayRef = match self.values {
            Values::Words(words) => narrow(words, self.column.ty.physical()),
            Values::Wide(values) if self.column.ty.is_decimal() => {
                decimal::column(values.into_iter().map(i128::from_le_bytes).collect(), None, &self.column.ty)
            }
            Values::Wide(values) => {
                Arc::new(FixedSizeBinaryArray::new(16, Buffer::from_vec(values.into_flattened()), None))
            }
            Values::Text(mut texts) if let PhysicalType::FixedBytes(length) = self.column.ty.physical() => {
                let mut bytes = vec![0; self.count as usize * length];
                for (place, text) in bytes.chunks_exact_mut(length).zip(texts.finish().iter().flatten()) {
                    place[..text.len()].copy_from_slice(text);
                }
                Arc::new(FixedSizeBinaryArray::new(length as i32, bytes.into(), None))
            }
            Values::Text(mut texts) => Arc::new(texts.finish()),
            Values::Extra(mut maps) => Arc::new(maps.finish()),
        };
        BatchColumn { column: self.column, rows: is_sparse.then_some(self.rows), values }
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
        Stored::Name(name) => texts.append_value(name),
        Stored::Digits(number) => texts.append_value(itoa::Buffer::new().format(number)),
        _ => unreachable!("a String column is given only text"),
    }
    0
}

/// Returns the bytes that the entries take.
#[cold]
fn append_map(maps: &mut TextMapBuilder, entries: &[(Arc<str>, Stored)], row: &Row<'_>) -> usize {
    let mut bytes = 0;
    for (key, text) in entries {
        maps.keys().append_value(&**key);
        bytes += key.len() + append_text(maps.values(), *text, row) + 2 * size_of::<i64>();
    }
    maps.append(true).expect("each key was given a value");
    bytes
}

fn narrow(words: Vec<u64>, ty: PhysicalType<'_>) -> ArrayRef {
    fn to<T: ArrowPrimitiveType>(words: Vec<u64>, cast: impl Fn(u64) -> T::Native) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(words.into_iter().map(cast).collect::<Vec<_>>().into(), None))
    }
    match ty {
        PhysicalType::Int8 => to::<arrow_types::Int8Type>(words, |word| word as i8),
        PhysicalType::Int16 => to::<arrow_types::Int16Type>(words, |word| word as i16),
        PhysicalType::Int32 => to::<arrow_types::Int32Type>(words, |word| word as i32),
        PhysicalType::Int64 => to::<arrow_types::Int64Type>(words, |word| word as i64),
        PhysicalType::UInt8 => to::<arrow_types::UInt8Type>(words, |word| word as u8),
        PhysicalType::UInt16 => to::<arrow_types::UInt16Type>(words, |word| word as u16),
        PhysicalType::UInt32 => to::<arrow_types::UInt32Type>(words, |word| word as u32),
        PhysicalType::Float32 => to::<arrow_types::Float32Type>(words, |word| f32::from_bits(word as u32)),
        PhysicalType::Float64 => to::<arrow_types::Float64Type>(words, f64::from_bits),
        PhysicalType::Bool => Arc::new(BooleanArray::new(words.iter().map(|&word| word != 0).collect(), None)),
        PhysicalType::UInt64 => to::<arrow_types::UInt64Type>(words, |word| word),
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
