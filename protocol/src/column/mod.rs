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
//! | JSON, Dynamic | see [`variants`] |
//!
//! Ahead of all that comes a prefix for each of the last three anywhere within the type. A LowCardinality's is
//! [`dictionary::VERSION`].

mod dictionary;
mod read;
mod variants;
mod write;

use arrow::array::{Array, ArrayRef};
use grainlog_types::{ColumnType, Result};

pub(crate) use self::dictionary::packed_text_bytes;
use self::read::Prefix;
pub(crate) use self::read::{read_as_json, stored_form};
pub(crate) use self::write::{untyped_paths, write_texts, write_values, write_with_type};
use crate::wire::Input;

const _: () = assert!(cfg!(target_endian = "little"), "numbers are copied between Arrow and the wire as they are");

/// JSON goes as text, which is the one form that clickhouse-driver reads with typed paths.
pub(crate) fn write_column(column: &dyn Array, ty: &ColumnType, out: &mut Vec<u8>) {
    if !column.is_empty() {
        write::write_prefix(ty, false, out);
        write_values(column, ty, out);
    }
}

/// JSON goes by paths, which is the one form that clickhouse-connect reads.
pub(crate) fn write_column_by_paths(column: &ArrayRef, ty: &ColumnType, out: &mut Vec<u8>) -> Result<()> {
    if !column.is_empty() {
        write::write_prefix(ty, true, out);
        let (column, ty) = write::by_paths(column, ty)?;
        write_values(&column, &ty, out);
    }
    Ok(())
}

/// Each `LowCardinality(String)` within the column stays an Arrow dictionary.
pub(crate) fn read_column(input: &mut Input, ty: &ColumnType, rows: usize) -> Result<ArrayRef> {
    let prefix = if rows > 0 { Prefix::read(input, ty, 0)? } else { Prefix::default() };
    read::read_values(input, ty, rows, &prefix)
}
