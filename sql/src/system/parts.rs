//! `system.parts`.

use std::time::UNIX_EPOCH;

use arrow::datatypes::{UInt16Type, UInt32Type};
use grainlog_engine::{PartInfo, Snapshot, TimeSpan};
use grainlog_types::calendar::SECONDS_PER_DAY;
use grainlog_types::text::{Style, ValueWriter, escape_invalid};
use grainlog_types::{ColumnType, Result};

use super::catalog::{TableEntry, entries};
use super::{Contents, Listing, Viewer};

struct Part<'a> {
    table: &'a TableEntry,
    engine: &'static str,
    partition: String,
    partition_id: String,
    info: PartInfo,
}

impl Part<'_> {
    /// Of its first or its last row, in seconds since 1970, within what a DateTime holds.
    fn time(&self, pick: fn(TimeSpan) -> i64) -> i64 {
        self.info.times.map_or(0, pick).clamp(0, u32::MAX.into())
    }
}

pub(super) fn parts(viewer: Option<Viewer<'_>>) -> Result<Contents> {
    let tables = entries(viewer.filter(|viewer| viewer.user.sees_all_rows()));
    let mut parts = Vec::new();
    for table in &tables {
        let Some((_, snapshot)) = &table.stored else { continue };
        let engine = table.definition()?.engine()?.name();
        for info in snapshot.parts()? {
            let (partition, partition_id) = partition_names(snapshot, &info)?;
            parts.push(Part { table, engine, partition, partition_id, info });
        }
    }
    let written = |part: &Part<'_>| part.table.stored.as_ref()?.0.time_of_writing(&part.info);
    let (first, last) = (|span: TimeSpan| span.first, |span: TimeSpan| span.last);
    let listing = Listing::new(&parts)
        .text("partition", |part| &part.partition)
        .text("name", |part| &part.info.name)
        .text("part_type", |_| "Compact")
        .flag("active", |_| true)
        .count("marks", |part| part.info.granules)
        .count("rows", |part| part.info.rows)
        .count("bytes_on_disk", |part| part.info.bytes_on_disk)
        .count("data_compressed_bytes", |part| part.info.bytes_on_disk)
        .count("data_uncompressed_bytes", |part| part.info.uncompressed_bytes)
        .seconds("modification_time", |part| UNIX_EPOCH + written(part).unwrap_or_default())
        .number::<UInt16Type>("min_date", ColumnType::Date, |part| Some((part.time(first) / SECONDS_PER_DAY) as u16))
        .number::<UInt16Type>("max_date", ColumnType::Date, |part| Some((part.time(last) / SECONDS_PER_DAY) as u16))
        .number::<UInt32Type>("min_time", ColumnType::DateTime(None), |part| Some(part.time(first) as u32))
        .number::<UInt32Type>("max_time", ColumnType::DateTime(None), |part| Some(part.time(last) as u32))
        .text("partition_id", |part| &part.partition_id)
        .number::<UInt32Type>("level", ColumnType::UInt32, |part| Some(part.info.level))
        .text("database", |part| &part.table.database)
        .text("table", |part| &part.table.name)
        .text("engine", |part| part.engine)
        .text("disk_name", |_| "default")
        .text("path", |part| part.info.path.to_string_lossy())
        .count("bytes", |part| part.info.bytes_on_disk);
    Ok(listing.finish())
}

/// The partition as a value, and its id. For integers and dates that is ClickHouse's, which hashes other values.
fn partition_names(snapshot: &Snapshot, part: &PartInfo) -> Result<(String, String)> {
    let (schema, Some(partition)) = (snapshot.schema(), &part.partition) else {
        return Ok(("mixed".into(), "mixed".into()));
    };
    let (mut values, mut ids) = (Vec::new(), Vec::new());
    for (column, value) in schema.partition_by.iter().filter_map(|id| schema.column(*id)).zip(&partition.columns) {
        let written = |style| {
            let mut text = Vec::new();
            ValueWriter::new(value.as_ref(), &column.ty, style).map(|writer| writer.write(0, &mut text))?;
            Ok::<_, grainlog_types::Error>(escape_invalid(&text))
        };
        values.push(written(if schema.partition_by.len() == 1 { Style::Raw } else { Style::Quoted })?);
        ids.push(if column.ty.is_date() { written(Style::Raw)?.replace('-', "") } else { written(Style::Raw)? });
    }
    Ok(match &values[..] {
        [] => ("tuple()".to_owned(), "all".to_owned()),
        [only] => (only.clone(), ids.concat()),
        several => (format!("({})", several.join(",")), ids.join("-")),
    })
}
