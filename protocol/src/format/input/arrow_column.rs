//! A column of any Arrow type, as a column of the nearest of ours.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, UInt64Array, downcast_run_array};
use arrow::compute::{CastOptions, cast_with_options, nullif, take};
use arrow::datatypes::{DataType, TimeUnit};
use grainlog_types::{ColumnType, Result, StringColumnBuilder, TupleMembers, uuid_to_column};
use uuid::Uuid;

use super::text_column::{TypedColumn, list_column, map_column, tuple_column};
use crate::wire::malformed;

const NUMBERS: [ColumnType; 11] = {
    use ColumnType::*;
    [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64, Bool]
};

/// An array, a map or a tuple that is NULL becomes its default.
pub(super) fn import(column: &ArrayRef) -> Result<TypedColumn> {
    let (ty, values): TypedColumn = match column.data_type() {
        DataType::Null => (ColumnType::Nothing, column.clone()),
        number if let Some(ty) = NUMBERS.into_iter().find(|ty| ty.arrow_type() == *number) => (ty, column.clone()),
        DataType::Float16 => (ColumnType::Float32, convert(column, &DataType::Float32)?),
        DataType::Duration(_) => (ColumnType::Int64, convert(column, &DataType::Int64)?),
        DataType::Date32 => (ColumnType::Date32, convert(column, &DataType::Int32)?),
        DataType::Date64 => (ColumnType::DateTime64(3, None), convert(column, &DataType::Int64)?),
        DataType::Timestamp(unit, zone) => {
            let precision = match unit {
                TimeUnit::Second => 0,
                TimeUnit::Millisecond => 3,
                TimeUnit::Microsecond => 6,
                TimeUnit::Nanosecond => 9,
            };
            let zone = zone.as_ref().and_then(|zone| zone.parse().ok());
            (ColumnType::DateTime64(precision, zone), convert(column, &DataType::Int64)?)
        }
        DataType::FixedSizeBinary(16) => {
            let uuids = column.as_fixed_size_binary().value_data().as_chunks().0;
            let bytes = uuids.iter().flat_map(|bytes| uuid_to_column(Uuid::from_bytes(*bytes))).collect();
            (ColumnType::Uuid, Arc::new(FixedSizeBinaryArray::try_new(16, bytes, column.nulls().cloned())?))
        }
        DataType::Dictionary(..) | DataType::RunEndEncoded(..) => return import(&written_out(column)?),
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            let (lengths, elements) = elements(column, lists.value_offsets());
            return list_column(lengths, import(&take(lists.values(), &elements, None)?)?);
        }
        DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            return import(&convert(column, &DataType::List(item.clone()))?);
        }
        DataType::Map(..) => {
            let maps = column.as_map();
            let (lengths, elements) = elements(column, maps.value_offsets());
            let [keys, values] = [maps.keys(), maps.values()].map(|member| import(&take(member, &elements, None)?));
            return map_column(lengths, keys?, values?);
        }
        DataType::Struct(members) if !members.is_empty() => {
            let is_null = arrow::compute::is_null(column)?;
            // A column of runs has no mask of its own that could take the NULLs.
            let member = |member| import(&nullif(&written_out(member)?, &is_null)?);
            let (ty, tuples) = tuple_column(column.as_struct().columns().iter().map(member).collect::<Result<_>>()?)?;
            // With their names, they fill a named Tuple in any order.
            let names = members.iter().map(|member| member.name().clone()).collect();
            let types = ty.physical().members().into_iter().cloned().collect();
            return Ok((TupleMembers::named(names, types).map_or(ty, ColumnType::Tuple), tuples));
        }
        DataType::Binary => to_strings(column.as_binary::<i32>().iter()),
        DataType::LargeBinary => to_strings(column.as_binary::<i64>().iter()),
        DataType::BinaryView => to_strings(column.as_binary_view().iter()),
        DataType::FixedSizeBinary(_) => to_strings(column.as_fixed_size_binary().iter()),
        other if other.is_nested() => {
            return Err(malformed(format!("Arrow's type {other} is not supported")));
        }
        // Decimals and times of day too.
        _ => (ColumnType::String, convert(&convert(column, &DataType::LargeUtf8)?, &DataType::LargeBinary)?),
    };
    Ok((if values.logical_null_count() > 0 { ty.nullable() } else { ty }, values))
}

/// A value that does not fit is an error, and not NULL.
fn convert(column: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(column, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// The values that a dictionary or a column of runs stands for. Any other column stays as it is.
fn written_out(column: &ArrayRef) -> Result<ArrayRef> {
    let repeat = |what: &str, values: &ArrayRef, positions: &dyn Array| match values.data_type() {
        ty if ty.is_nested() || matches!(ty, DataType::Dictionary(..) | DataType::RunEndEncoded(..)) => {
            Err(malformed(format!("{what} of {ty} is not supported")))
        }
        _ => Ok(take(values, positions, None)?),
    };
    if let Some(dictionary) = column.as_any_dictionary_opt() {
        return repeat("A dictionary", dictionary.values(), dictionary.keys());
    }
    downcast_run_array! {
        column => {
            let runs = (0..column.len()).map(|row| column.get_physical_index(row) as u64);
            repeat("A run", column.values(), &UInt64Array::from_iter_values(runs))
        }
        _ => Ok(column.clone()),
    }
}

fn to_strings<'a>(values: impl Iterator<Item = Option<&'a [u8]>> + Clone) -> TypedColumn {
    let (count, bytes) = (values.size_hint().0, values.clone().flatten().map(<[u8]>::len).sum());
    let mut strings = StringColumnBuilder::with_capacity(count, bytes);
    values.for_each(|bytes| strings.append_option(bytes));
    (ColumnType::String, Arc::new(strings.finish()))
}

/// Each row's length, and the positions of their elements. A row that is NULL may still have some, which are left out.
fn elements(column: &ArrayRef, offsets: &[i32]) -> (Vec<usize>, UInt64Array) {
    let range = |row: usize| if column.is_valid(row) { offsets[row] as usize..offsets[row + 1] as usize } else { 0..0 };
    let ranges = (0..column.len()).map(range);
    (ranges.clone().map(|range| range.len()).collect(), ranges.flatten().map(|element| element as u64).collect())
}
