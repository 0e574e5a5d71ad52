//! Seeded blocks of every type.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BooleanArray, FixedSizeBinaryArray, ListArray, MapArray, NullArray, StructArray, make_array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::compute::nullif;
use fastrand::Rng;
use grainlog_protocol::Data;
use grainlog_types::{Block, ColumnType, Field, StringColumn};

const SCALARS: [&str; 20] = [
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "UInt8",
    "UInt16",
    "UInt32",
    "UInt64",
    "Float32",
    "Float64",
    "Bool",
    "String",
    "Date",
    "Date32",
    "DateTime",
    "DateTime64(3, 'Asia/Tokyo')",
    "UUID",
    "IPv4",
    "IPv6",
    "FixedString(3)",
];

/// A slice of a larger block, because offsets are where a codec goes wrong.
pub(crate) fn data(rng: &mut Rng) -> Data {
    let rows = rng.usize(..12);
    data_of(rng, rows)
}

pub(crate) fn data_of(rng: &mut Rng, rows: usize) -> Data {
    let fields: Arc<[Field]> =
        (0..rng.usize(1..4)).map(|n| Field::new(format!("c{n}"), type_name(rng, 2).parse().unwrap())).collect();
    let offset = rng.usize(..10);
    let block = Block::new(fields.iter().map(|field| column(rng, &field.ty, offset + rows + 1)).collect());
    Data { fields, block: block.slice(offset, rows) }
}

fn type_name(rng: &mut Rng, depth: usize) -> String {
    let scalar = rng.choice(SCALARS).unwrap();
    match rng.usize(..if depth == 0 { 5 } else { 9 }) {
        0 => scalar.to_owned(),
        1 => format!("Nullable({scalar})"),
        2 => format!("LowCardinality({scalar})"),
        3 => format!("LowCardinality(Nullable({scalar}))"),
        4 => rng.choice(["String", "LowCardinality(String)", "Nullable(Nothing)"]).unwrap().to_owned(),
        5 => format!("Array({})", type_name(rng, depth - 1)),
        6 => format!("Map({scalar}, {})", type_name(rng, depth - 1)),
        7 => format!("Map(LowCardinality(String), {})", type_name(rng, depth - 1)),
        _ => format!("Tuple({}, {})", type_name(rng, depth - 1), type_name(rng, depth - 1)),
    }
}

fn column(rng: &mut Rng, ty: &ColumnType, rows: usize) -> ArrayRef {
    let flags = |rng: &mut Rng| (0..rows).map(|_| Some(rng.bool())).collect::<BooleanArray>();
    let bytes = |rng: &mut Rng, width: usize| {
        (0..rows * width).map(|_| rng.choice([0u8, 0, 1, 0xFF]).unwrap()).collect::<Buffer>()
    };
    let offsets = |rng: &mut Rng| {
        let longest = rng.usize(..4);
        let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| rng.usize(..=longest)));
        (offsets[rows] as usize, offsets)
    };
    match ty {
        ColumnType::Bool => Arc::new(flags(rng)),
        ColumnType::String => {
            let long = "x".repeat(200);
            Arc::new(StringColumn::from_iter_values((0..rows).map(|_| rng.choice(["", "a", "é\0\n", &long]).unwrap())))
        }
        ColumnType::FixedString(3) => Arc::new(FixedSizeBinaryArray::new(3, bytes(rng, 3), None)),
        ColumnType::Uuid | ColumnType::Ipv6 => Arc::new(FixedSizeBinaryArray::new(16, bytes(rng, 16), None)),
        ColumnType::Nothing => Arc::new(NullArray::new(rows)),
        ColumnType::Nullable(inner) => nullif(&column(rng, inner, rows), &flags(rng)).unwrap(),
        ColumnType::LowCardinality(inner) => column(rng, inner, rows),
        ColumnType::Array(item) => {
            let (count, offsets) = offsets(rng);
            Arc::new(ListArray::new(ColumnType::arrow_item(item), offsets, column(rng, item, count), None))
        }
        ColumnType::Map(key, value) => {
            let (count, offsets) = offsets(rng);
            let members = vec![column(rng, key, count), column(rng, value, count)];
            let entries = StructArray::new(ColumnType::arrow_entry_members(key, value), members, None);
            Arc::new(MapArray::new(ColumnType::arrow_entries(key, value), offsets, entries, None, false))
        }
        ColumnType::Tuple(members) => {
            let columns = members.iter().map(|member| column(rng, member, rows)).collect();
            Arc::new(StructArray::new(ColumnType::arrow_members(members), columns, None))
        }
        _ => {
            let values = bytes(rng, ty.arrow_type().primitive_width().unwrap());
            make_array(
                ArrayData::builder(ty.arrow_type()).len(rows).add_buffer(values).align_buffers(true).build().unwrap(),
            )
        }
    }
}
