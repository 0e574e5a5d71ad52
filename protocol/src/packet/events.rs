//! The ProfileEvents packet: an empty string and a block, never compressed, with a row for each counter.

use std::io::BufRead;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::{Array, AsArray, Int8Array, Int64Array, UInt32Array, UInt64Array};
use arrow::datatypes::Int64Type;
use grainlog_types::{ColumnType, Result, StringColumn};

use crate::Revision;
use crate::block::{read_block, write_block_head, write_column_head};
use crate::column::write_column;
use crate::wire::{Input, Limit, Output};

const GRANULES_READ: &str = "GranulesRead";
const GRANULES_TOTAL: &str = "GranulesTotal";

/// Drivers expect this very type. It is an Int8 on the wire, and no table can hold it.
const KIND_TYPE: &str = "Enum8('increment' = 1, 'gauge' = 2)";
const INCREMENT: i8 = 1;

/// How much of its tables a query read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Granules {
    /// The granules that were read.
    pub read: u64,
    /// The granules that the tables have.
    pub total: u64,
}

pub(super) fn write_events(granules: Option<Granules>, revision: Revision, out: &mut Vec<u8>) {
    out.put_string("");
    let Some(Granules { read, total }) = granules else {
        return write_block_head(0, 0, revision, out);
    };
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as u32;
    let columns: [(&str, ColumnType, &dyn Array); 6] = [
        ("host_name", ColumnType::String, &StringColumn::from_iter_values([""; 2])),
        ("current_time", ColumnType::DateTime(None), &UInt32Array::from_value(now, 2)),
        ("thread_id", ColumnType::UInt64, &UInt64Array::from_value(0, 2)),
        ("type", ColumnType::Int8, &Int8Array::from_value(INCREMENT, 2)),
        ("name", ColumnType::String, &StringColumn::from_iter_values([GRANULES_READ, GRANULES_TOTAL])),
        ("value", ColumnType::Int64, &Int64Array::from(vec![read as i64, total as i64])),
    ];
    write_block_head(columns.len(), 2, revision, out);
    for (name, ty, column) in columns {
        let type_name = if ty == ColumnType::Int8 { KIND_TYPE.to_owned() } else { ty.to_string() };
        write_column_head(name, &type_name, revision, out);
        write_column(column, &ty, out);
    }
}

pub(super) fn read_events(source: &mut dyn BufRead, revision: Revision) -> Result<Option<Granules>> {
    Input::new(source, Limit::PACKET).string()?;
    let data =
        read_block(source, revision, |name| if name == KIND_TYPE { Ok(ColumnType::Int8) } else { name.parse() })?
            .unpack()?;
    let column = |name| Some(&data.block.columns[data.fields.iter().position(|field| field.name == name)?]);
    let counter = |name: &str| {
        let row = column("name")?.as_binary_opt::<i64>()?.iter().position(|event| event == Some(name.as_bytes()))?;
        column("value")?.as_primitive_opt::<Int64Type>()?.value(row).try_into().ok()
    };
    Ok(counter(GRANULES_READ).zip(counter(GRANULES_TOTAL)).map(|(read, total)| Granules { read, total }))
}
