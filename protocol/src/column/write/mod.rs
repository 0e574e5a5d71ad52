//! From Arrow to the wire.

mod dynamic;

use std::iter::repeat_n;

use arrow::array::{Array, AsArray};
use grainlog_types::text::{append_string, string_bytes};
use grainlog_types::{ColumnType, PhysicalType, any_number, uuid_from_column};

pub(super) use self::dynamic::by_paths;
pub(crate) use self::dynamic::{untyped_paths, write_texts, write_with_type};
use super::dictionary;
use super::variants::{JSON_TEXT, OLD_JSON_PATHS};
use crate::wire::Output;

/// What ClickHouse writes for a value that holds nothing.
const FILLER: u8 = b'0';

/// What comes ahead of a column's data. JSON goes by paths, or else as text.
pub(super) fn write_prefix(ty: &ColumnType, by_paths: bool, out: &mut Vec<u8>) {
    match ty {
        ColumnType::LowCardinality(_) => out.put_u64(dictionary::VERSION),
        ColumnType::Dynamic => dynamic::write_prefix(out),
        ColumnType::Json(json) if by_paths => {
            out.put_u64(OLD_JSON_PATHS);
            out.extend([0, 0]);
            json.typed.iter().for_each(|(_, ty)| write_prefix(ty, by_paths, out));
        }
        ColumnType::Json(_) => out.put_u64(JSON_TEXT),
        _ => ty.physical().members().into_iter().for_each(|ty| write_prefix(ty, by_paths, out)),
    }
}

/// JSON goes as text.
pub(crate) fn write_values(column: &dyn Array, ty: &ColumnType, out: &mut Vec<u8>) {
    let rows = column.len();
    if rows == 0 {
        return;
    }
    if let ColumnType::LowCardinality(_) = ty {
        return dictionary::write(column, ty, write_values, out);
    }
    if let ColumnType::Nullable(inner) = ty {
        return write_nullable(column, inner, out);
    }
    match ty.physical() {
        _ if *ty == ColumnType::Dynamic => dynamic::write_values(column, out),
        _ if matches!(ty, ColumnType::Json(_)) => write_texts(column, ty, |text| out.put_string(text)),
        PhysicalType::Bool => out.extend(column.as_boolean().values().iter().map(u8::from)),
        PhysicalType::String => {
            let strings = column.as_binary::<i64>();
            out.reserve(rows + string_bytes(strings).len());
            for row in 0..rows {
                if strings.is_null(row) {
                    out.push(0);
                } else {
                    out.put_varint(strings.value_length(row) as u64);
                    append_string(strings, row, out);
                }
            }
        }
        PhysicalType::FixedBytes(_) if *ty == ColumnType::Uuid => {
            for bytes in column.as_fixed_size_binary().value_data().as_chunks().0 {
                let (high, low) = uuid_from_column(*bytes).as_u64_pair();
                out.put_u64(high);
                out.put_u64(low);
            }
        }
        PhysicalType::FixedBytes(_) => out.extend_from_slice(column.as_fixed_size_binary().value_data()),
        PhysicalType::Nothing => out.extend(repeat_n(FILLER, rows)),
        PhysicalType::Array(item) => {
            let lists = column.as_list::<i32>();
            let (first, count) = write_totals(lists.value_offsets(), out);
            write_values(&lists.values().slice(first, count), item, out);
        }
        PhysicalType::Map(key, value) => {
            let maps = column.as_map();
            let (first, count) = write_totals(maps.value_offsets(), out);
            write_values(&maps.keys().slice(first, count), key, out);
            write_values(&maps.values().slice(first, count), value, out);
        }
        PhysicalType::Tuple([]) => out.extend(repeat_n(FILLER, rows)),
        PhysicalType::Tuple(members) => {
            column.as_struct().columns().iter().zip(members).for_each(|(column, ty)| write_values(column, ty, out));
        }
        any_number!() => {
            let width = ty.physical().width().expect("a number has a width");
            let data = column.to_data();
            out.extend_from_slice(&data.buffers()[0][data.offset() * width..][..rows * width]);
        }
    }
}

fn write_nullable(column: &dyn Array, inner: &ColumnType, out: &mut Vec<u8>) {
    match column.logical_nulls() {
        Some(nulls) => out.extend(nulls.iter().map(|valid| u8::from(!valid))),
        None => out.extend(repeat_n(0, column.len())),
    }
    let start = out.len();
    write_values(column, inner, out);
    // Some drivers convert what lies under a NULL too, and fail on a time that is out of range.
    if let Some((nulls, width)) = column.nulls().zip(inner.physical().width()) {
        (!nulls.inner()).set_indices().for_each(|row| out[start + row * width..][..width].fill(0));
    }
}

/// Returns the first element that the rows use, and how many: a sliced column keeps its neighbours' elements.
fn write_totals(offsets: &[i32], out: &mut Vec<u8>) -> (usize, usize) {
    let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
    offsets[1..].iter().for_each(|end| out.put_u64((end - first) as u64));
    (first as usize, (last - first) as usize)
}
