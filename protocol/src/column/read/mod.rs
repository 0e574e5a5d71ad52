//! From the wire to Arrow.

mod dynamic;
mod prefix;
mod typed_value;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, BooleanArray, FixedSizeBinaryArray, ListArray, MapArray, NullArray, StructArray,
    make_array, new_empty_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, OffsetBuffer};
use arrow::compute::nullif;
use arrow::datatypes::{FieldRef, Fields};
use grainlog_types::{ColumnType, PhysicalType, Result, StringColumnBuilder, any_number};

pub(crate) use self::dynamic::stored_form;
pub(super) use self::prefix::Prefix;
pub(crate) use self::typed_value::read_as_json;
use super::dictionary;
use crate::wire::{Input, malformed};

/// For a type that has no other within it, and no dictionary.
fn read_scalars(input: &mut Input, ty: &ColumnType, rows: usize) -> Result<ArrayRef> {
    read_values(input, ty, rows, &Prefix::default())
}

pub(super) fn read_values(input: &mut Input, ty: &ColumnType, rows: usize, prefix: &Prefix) -> Result<ArrayRef> {
    if rows == 0 {
        return Ok(new_empty_array(&ty.arrow_type()));
    }
    if let ColumnType::LowCardinality(_) = ty {
        return dictionary::read(input, ty, rows, read_scalars);
    }
    if let ColumnType::Nullable(inner) = ty {
        let is_null = read_flags(input, rows)?;
        return Ok(nullif(&read_scalars(input, inner, rows)?, &is_null)?);
    }
    Ok(match ty.physical() {
        _ if let ColumnType::Json(json) = ty => dynamic::read_json(input, ty, json, rows, prefix)?,
        _ if *ty == ColumnType::Dynamic => dynamic::read_dynamic(input, rows, prefix)?,
        PhysicalType::Bool => Arc::new(read_flags(input, rows)?),
        PhysicalType::String => read_strings(input, rows)?,
        PhysicalType::FixedBytes(width) => {
            let mut bytes = input.items(rows, width)?;
            if *ty == ColumnType::Uuid {
                // A column holds the low half and then the high, both big-endian: the wire's order, reversed.
                bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
            }
            Arc::new(FixedSizeBinaryArray::try_new(width as i32, Buffer::from_vec(bytes), None)?)
        }
        PhysicalType::Nothing => Arc::new(NullArray::new(input.items(rows, 1)?.len())),
        PhysicalType::Array(item) => {
            let (offsets, count) = read_totals(input, rows)?;
            let items = read_values(input, item, count, &prefix.parts[0])?;
            Arc::new(ListArray::try_new(holding(&ColumnType::arrow_item(item), &items), offsets, items, None)?)
        }
        PhysicalType::Map(key, value) => {
            let (offsets, count) = read_totals(input, rows)?;
            let members = vec![
                read_values(input, key, count, &prefix.parts[0])?,
                read_values(input, value, count, &prefix.parts[1])?,
            ];
            let entries = tuples(ColumnType::arrow_entry_members(key, value), members)
                .map_err(|_| malformed("The key of a Map is NULL"))?;
            Arc::new(MapArray::try_new(
                holding(&ColumnType::arrow_entries(key, value), &entries),
                offsets,
                entries,
                None,
                false,
            )?)
        }
        PhysicalType::Tuple([]) => Arc::new(StructArray::new_empty_fields(input.items(rows, 1)?.len(), None)),
        PhysicalType::Tuple(members) => {
            let columns = members.iter().zip(&prefix.parts).map(|(ty, prefix)| read_values(input, ty, rows, prefix));
            let columns = columns.collect::<Result<_>>()?;
            Arc::new(tuples(ColumnType::arrow_members(members), columns)?)
        }
        any_number!() => {
            let arrow_type = ty.arrow_type();
            let width = arrow_type.primitive_width().expect("a number has a width");
            let values = Buffer::from_vec(input.items(rows, width)?);
            make_array(ArrayData::builder(arrow_type).len(rows).add_buffer(values).align_buffers(true).build()?)
        }
    })
}

/// `field`, with the type that `values` have while their strings are still in dictionaries.
fn holding(field: &FieldRef, values: &dyn Array) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(values.data_type().clone()))
}

fn tuples(fields: Fields, members: Vec<ArrayRef>) -> Result<StructArray> {
    let fields = fields.iter().zip(&members).map(|(field, member)| holding(field, member)).collect();
    Ok(StructArray::try_new(fields, members, None)?)
}

fn read_flags(input: &mut Input, rows: usize) -> Result<BooleanArray> {
    let bytes = input.items(rows, 1)?;
    Ok(BooleanBuffer::collect_bool(rows, |row| bytes[row] != 0).into())
}

fn read_strings(input: &mut Input, rows: usize) -> Result<ArrayRef> {
    input.spend(rows, size_of::<i64>())?;
    let mut strings = StringColumnBuilder::with_capacity(0, 0);
    let mut bytes = Vec::new();
    for _ in 0..rows {
        let length = input.count()?;
        bytes.clear();
        input.append_items(length, 1, &mut bytes)?;
        strings.append_value(&bytes);
    }
    Ok(Arc::new(strings.finish()))
}

/// Returns the offsets of the rows, and the number of elements in all.
fn read_totals(input: &mut Input, rows: usize) -> Result<(OffsetBuffer<i32>, usize)> {
    let totals = input.items(rows, size_of::<u64>())?;
    let mut offsets = Vec::with_capacity(rows + 1);
    let mut last = 0;
    offsets.push(last);
    for total in totals.as_chunks().0 {
        let total = i32::try_from(u64::from_le_bytes(*total)).ok().filter(|total| *total >= last);
        last = total.ok_or_else(|| malformed("The offsets of an Array or a Map decrease or are too large"))?;
        offsets.push(last);
    }
    Ok((OffsetBuffer::new(offsets.into()), last as usize))
}
