//! Writing JSON and Dynamic columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray};
use arrow::buffer::OffsetBuffer;
use grainlog_functions::json_path;
use grainlog_types::dynamic::{PathUse, Value, flatten, items, store_json};
use grainlog_types::text::{JsonWriter, Masked, mask};
use grainlog_types::{ColumnType, JsonType, PhysicalType, Result, StringColumnBuilder, any_scalar};

use crate::column::variants::{NULL, OLD_DYNAMIC, SHARED, TAGS};
use crate::wire::Output;

/// The types that every Dynamic column is said to have, in the order of their names. Arrays and objects are shared.
const VARIANTS: [&str; 6] = ["Bool", "Float64", "Int64", SHARED, "String", "UInt64"];

pub(super) fn write_prefix(out: &mut Vec<u8>) {
    out.put_u64(OLD_DYNAMIC);
    (0..2).for_each(|_| out.put_varint(VARIANTS.len() as u64 - 1));
    VARIANTS.iter().filter(|name| **name != SHARED).for_each(|name| out.put_string(name));
    out.put_u64(0);
}

fn variant(value: Value<'_>) -> &'static str {
    match value {
        Value::Bool(_) => "Bool",
        Value::Float(_) => "Float64",
        Value::Integer(number) if i64::try_from(number).is_ok() => "Int64",
        Value::Json(_) => SHARED,
        Value::String(_) => "String",
        Value::Integer(_) => "UInt64",
    }
}

pub(super) fn write_values(column: &dyn Array, out: &mut Vec<u8>) {
    let mut variants = VARIANTS.map(|_| Vec::new());
    for value in column.as_binary::<i64>().iter().map(|stored| stored.map(Value::decode)) {
        let place = value.and_then(|value| VARIANTS.iter().position(|name| *name == variant(value)));
        out.push(place.map_or(NULL, |place| place as u8));
        match value.zip(place) {
            Some((value @ Value::Json(_), place)) => variants[place].put_string(with_type(value)),
            Some((value, place)) => write_scalar(value, &mut variants[place]),
            None => {}
        }
    }
    variants.iter_mut().for_each(|values| out.append(values));
}

fn write_scalar(value: Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Bool(truth) => out.push(truth.into()),
        Value::Float(number) => out.put_u64(number.to_bits()),
        Value::Integer(number) => out.put_u64(number as u64),
        Value::String(text) | Value::Json(text) => out.put_string(text),
    }
}

fn with_type(value: Value<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_with_type(Some(value), &mut bytes);
    bytes
}

/// A Dynamic value as RowBinary has it. An array goes as `Array(Dynamic)`, and so each item has its own type.
pub(crate) fn write_with_type(value: Option<Value<'_>>, out: &mut Vec<u8>) {
    /// ClickHouse's defaults for the limits that these types carry.
    const MAX_TYPES: u8 = 32;
    const MAX_PATHS: u64 = 1024;
    let tags = |names: &[&str], out: &mut Vec<u8>| {
        out.extend(names.iter().filter_map(|name| TAGS.iter().find(|(_, own)| own == name)).map(|(tag, _)| tag));
    };
    let write_json = |json: Masked<'_>, out: &mut Vec<u8>| {
        let mut stored = Vec::new();
        let is_value = json.text != "null" && store_json(json, &mut stored).is_ok();
        write_with_type(is_value.then(|| Value::decode(&stored)), out);
    };
    match value {
        None => tags(&["Nothing"], out),
        Some(Value::Json(bytes @ [b'[', ..])) => {
            let text = mask(bytes);
            let items = items(Masked { text: &text, bytes }).unwrap_or_default();
            tags(&["Array", "Dynamic"], out);
            out.push(MAX_TYPES);
            out.put_varint(items.len() as u64);
            items.into_iter().for_each(|item| write_json(item, out));
        }
        Some(Value::Json(bytes)) => {
            let text = mask(bytes);
            let paths = flatten(Masked { text: &text, bytes }, &|_| PathUse::Ordinary).unwrap_or_default();
            // A version, the limits, and no typed or skipped paths.
            tags(&["JSON"], out);
            out.push(0);
            out.put_varint(MAX_PATHS);
            out.extend([MAX_TYPES, 0, 0, 0]);
            out.put_varint(paths.len() as u64);
            for (path, value) in paths {
                out.put_string(path);
                write_json(value, out);
            }
        }
        Some(scalar) => {
            tags(&[variant(scalar)], out);
            write_scalar(scalar, out);
        }
    }
}

/// Each object of a JSON column as a string.
pub(crate) fn write_texts(column: &dyn Array, ty: &ColumnType, mut each: impl FnMut(&[u8])) {
    let writer = JsonWriter::exact(column, ty).expect("a column is of its field's type");
    let (mut text, mut scratch) = (Vec::new(), Vec::new());
    for row in 0..column.len() {
        text.clear();
        writer.write(row, None, &mut scratch, &mut text);
        each(&text);
    }
}

/// A JSON column's paths that have no type, as a Map from each to its value with its type.
pub(crate) fn untyped_paths(column: &dyn Array, json: &JsonType) -> Result<MapArray> {
    let (objects, text) = (column.as_map(), &ColumnType::String);
    let (all_paths, stored) = (objects.keys().as_binary::<i64>(), objects.values().as_binary::<i64>());
    let (mut paths, mut values) = (StringColumnBuilder::new(), StringColumnBuilder::new());
    let lengths = objects.value_offsets().windows(2).map(|ends| {
        let untyped = (ends[0] as usize..ends[1] as usize).filter(|&at| json.position(all_paths.value(at)).is_none());
        untyped.fold(0, |count, at| {
            paths.append_value(all_paths.value(at));
            values.append_value(with_type(Value::decode(stored.value(at))));
            count + 1
        })
    });
    let offsets = OffsetBuffer::from_lengths(lengths);
    let entries: Vec<ArrayRef> = vec![Arc::new(paths.finish()), Arc::new(values.finish())];
    let entries = StructArray::try_new(ColumnType::arrow_entry_members(text, text), entries, None)?;
    Ok(MapArray::try_new(ColumnType::arrow_entries(text, text), offsets, entries, None, false)?)
}

/// The column with each JSON within it as the Tuple that is laid out as JSON by paths is.
pub(in crate::column) fn by_paths(column: &ArrayRef, ty: &ColumnType) -> Result<(ArrayRef, ColumnType)> {
    let tuples = |members: Vec<(ArrayRef, ColumnType)>| {
        let (columns, types): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let tuples = StructArray::try_new_with_length(ColumnType::arrow_members(&types), columns, None, column.len());
        Ok((Arc::new(tuples?) as ArrayRef, ColumnType::Tuple(types.into())))
    };
    let lists = |offsets: &OffsetBuffer<i32>, (items, item): (ArrayRef, ColumnType)| {
        let lists = ListArray::try_new(ColumnType::arrow_item(&item), offsets.clone(), items, None)?;
        Ok((Arc::new(lists) as ArrayRef, ColumnType::Array(item.into())))
    };
    match ty.physical() {
        _ if let ColumnType::Json(json) = ty => {
            let typed = json.typed.iter().map(|(path, ty)| by_paths(&json_path(column, json, path.as_bytes())?, ty));
            let rest = ColumnType::Map(ColumnType::String.into(), ColumnType::String.into());
            tuples(
                typed.chain([Ok((Arc::new(untyped_paths(column, json)?) as ArrayRef, rest))]).collect::<Result<_>>()?,
            )
        }
        PhysicalType::Array(item) => {
            lists(column.as_list().offsets(), by_paths(column.as_list::<i32>().values(), item)?)
        }
        PhysicalType::Map(key, value) => {
            let entries: ArrayRef = Arc::new(column.as_map().entries().clone());
            lists(
                column.as_map().offsets(),
                by_paths(&entries, &ColumnType::Tuple(vec![key.clone(), value.clone()].into()))?,
            )
        }
        PhysicalType::Tuple(members) => tuples(
            column.as_struct().columns().iter().zip(members).map(|(it, ty)| by_paths(it, ty)).collect::<Result<_>>()?,
        ),
        any_scalar!() => Ok((column.clone(), ty.clone())),
    }
}
