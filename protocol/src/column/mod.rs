//! A column's values on the wire. With no rows, a column takes no bytes at all.
//!
//! | type | data for n rows |
//! | --- | --- |
//! | numbers, dates, times | n values, packed |
//! | Bool, Nothing | n bytes |
//! | String | n strings |
//! | UUID | n times the high 64 bits and then the low 64 |
//! | Nullable(T) | n bytes, where 1 is NULL, then n values of T |
//! | Array(T), Map(K, V) | n running totals as u64, then all elements; or all keys, then all values |
//! | Tuple | each member's column in turn |
//! | LowCardinality(T) | see [`dictionary`] |
//!
//! Ahead of all that comes one [`dictionary::VERSION`] for each LowCardinality anywhere within the type.

mod dictionary;
mod read;
mod write;

use arrow::array::{Array, ArrayRef};
use grainlog_types::{ColumnType, Result};

pub(crate) use self::dictionary::packed_text_bytes;
pub(crate) use self::write::write_values;
use crate::wire::{Input, Output, malformed};

const _: () = assert!(cfg!(target_endian = "little"), "numbers are copied between Arrow and the wire as they are");

pub(crate) fn write_column(column: &dyn Array, ty: &ColumnType, out: &mut Vec<u8>) {
    if !column.is_empty() {
        (0..dictionaries_within(ty)).for_each(|_| out.put_u64(dictionary::VERSION));
        write_values(column, ty, out);
    }
}

/// Each `LowCardinality(String)` within the column stays an Arrow dictionary.
pub(crate) fn read_column(input: &mut Input, ty: &ColumnType, rows: usize) -> Result<ArrayRef> {
    if rows > 0 {
        for _ in 0..dictionaries_within(ty) {
            if input.u64()? != dictionary::VERSION {
                return Err(malformed("A LowCardinality column has an unknown version"));
            }
        }
    }
    read::read_values(input, ty, rows)
}

fn dictionaries_within(ty: &ColumnType) -> usize {
    match ty {
        ColumnType::LowCardinality(_) => 1,
        _ => ty.physical().members().into_iter().map(dictionaries_within).sum(),
    }
}
