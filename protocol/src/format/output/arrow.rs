//! Arrow, ArrowStream and Parquet, with the types that ClickHouse gives each column.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, FixedSizeBinaryArray, LargeStringArray, ListArray, MapArray,
    RecordBatch, StructArray, new_empty_array,
};
use arrow::compute::cast;
use arrow::datatypes::{self, DataType, Int64Type, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use arrow::ipc::writer::{FileWriter, StreamWriter};
use grainlog_types::calendar::ticks_per_second;
use grainlog_types::decimal::{self, MAX_PRECISION, PRECISIONS};
use grainlog_types::text::{Cells, Style, TimeStyle, lossy};
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Field, Result, StringColumn, uuid_from_column};

use super::parquet::ParquetWriter;
use super::sharing::Sharing;
use crate::format::{FormatFamily, FormatOptions};

pub(super) struct ArrowWriter {
    schema: SchemaRef,
    dialect: Dialect,
    sink: Sink,
}

/// What decides the types besides the column's own.
#[derive(Clone, Copy)]
struct Dialect {
    is_parquet: bool,
    has_text: bool,
}

enum Sink {
    File(FileWriter<Vec<u8>>),
    Stream(StreamWriter<Vec<u8>>),
    Parquet(Box<ParquetWriter>),
}

impl ArrowWriter {
    /// `None` for any other kind of format.
    pub(super) fn start(family: FormatFamily, options: &FormatOptions, fields: &[Field]) -> Result<Option<Self>> {
        if !matches!(family, FormatFamily::ArrowFile | FormatFamily::ArrowStream | FormatFamily::Parquet) {
            return Ok(None);
        }
        let is_parquet = family == FormatFamily::Parquet;
        let has_text = if is_parquet { options.parquet_has_text } else { options.arrow_has_text };
        let dialect = Dialect { is_parquet, has_text };
        let describe = |Field { name, ty }: &Field| {
            export(&new_empty_array(&ty.arrow_type()), ty, dialect).map(|column| field(name, &column, ty))
        };
        let schema = Arc::new(Schema::new(fields.iter().map(describe).collect::<Result<Vec<_>, _>>()?));
        let sink = match family {
            FormatFamily::ArrowFile => FileWriter::try_new(Vec::new(), &schema).map(Sink::File),
            FormatFamily::ArrowStream => StreamWriter::try_new(Vec::new(), &schema).map(Sink::Stream),
            _ => ParquetWriter::new(schema.clone()).map(|writer| Sink::Parquet(writer.into())).map_err(Into::into),
        };
        Ok(Some(Self { schema, dialect, sink: sink.map_err(cannot_write)? }))
    }

    pub(super) fn write(
        &mut self,
        fields: &[Field],
        block: &Block,
        sharing: &Sharing,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let mut write = || {
            let columns = fields.iter().zip(&block.columns);
            let columns = columns.map(|(field, column)| export(column, &field.ty, self.dialect));
            let batch = RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)?;
            out.append(match &mut self.sink {
                Sink::File(writer) => writer.write(&batch).map(|()| writer.get_mut())?,
                Sink::Stream(writer) => writer.write(&batch).map(|()| writer.get_mut())?,
                Sink::Parquet(writer) => writer.write(&batch, sharing)?,
            });
            Ok(())
        };
        write().map_err(cannot_write)
    }

    pub(super) fn finish(self, sharing: &Sharing, out: &mut Vec<u8>) -> Result<()> {
        let rest = match self.sink {
            Sink::File(writer) => writer.into_inner(),
            Sink::Stream(writer) => writer.into_inner(),
            Sink::Parquet(writer) => writer.finish(sharing).map_err(Into::into),
        };
        out.append(&mut rest.map_err(cannot_write)?);
        Ok(())
    }
}

fn cannot_write(cause: ArrowError) -> Error {
    Error::new(ErrorCode::CannotConvertType, format!("The format cannot hold this result: {cause}"))
}

fn field(name: &str, exported: &ArrayRef, ty: &ColumnType) -> Arc<datatypes::Field> {
    let is_nullable = ty.is_nullable() || *ty == ColumnType::Nothing;
    let extension = (*ty.base() == ColumnType::Uuid).then(|| ("ARROW:extension:name".into(), "arrow.uuid".into()));
    let field = datatypes::Field::new(name, exported.data_type().clone(), is_nullable);
    field.with_metadata(HashMap::from_iter(extension)).into()
}

fn export(column: &ArrayRef, ty: &ColumnType, dialect: Dialect) -> Result<ArrayRef, ArrowError> {
    let Dialect { is_parquet, has_text } = dialect;
    let member = |name: &str, column: &ArrayRef, ty: &ColumnType| {
        export(column, ty, dialect).map(|column| (field(name, &column, ty), column))
    };
    Ok(match ty {
        ColumnType::String if has_text => cast(&as_text(column.as_binary()), &DataType::Utf8)?,
        ColumnType::String => cast(column, &DataType::Binary)?,
        ColumnType::Json(_) | ColumnType::Dynamic => cast(&as_text(&written(column, ty)?), &DataType::Utf8)?,
        ColumnType::Enum(_) if is_parquet => cast(&written(column, ty)?, &DataType::Binary)?,
        ColumnType::Decimal(precision, scale) => {
            let units = decimal::units(column).map_err(|error| ArrowError::CastError(error.message))?;
            let decimals = Decimal128Array::new(units, column.nulls().cloned());
            // Parquet gives these only the bytes that their precision needs, and would cut a longer value.
            if is_parquet && (PRECISIONS[1] + 1..MAX_PRECISION).contains(precision) {
                decimals.validate_decimal_precision(*precision)?;
            }
            Arc::new(decimals.with_precision_and_scale(*precision, *scale as i8)?)
        }
        ColumnType::Date | ColumnType::Date32 => cast(&cast(column, &DataType::Int32)?, &DataType::Date32)?,
        ColumnType::DateTime(_) if is_parquet => timestamps(column, 0, ty, is_parquet)?,
        ColumnType::DateTime64(precision, _) => timestamps(column, *precision, ty, is_parquet)?,
        ColumnType::Uuid => {
            let stored = column.as_fixed_size_binary().value_data().as_chunks().0;
            let bytes = stored.iter().flat_map(|bytes| uuid_from_column(*bytes).into_bytes()).collect();
            Arc::new(FixedSizeBinaryArray::try_new(16, bytes, column.nulls().cloned())?)
        }
        ColumnType::Array(item) => {
            let lists = column.as_list::<i32>();
            let (field, items) = member(if is_parquet { "element" } else { "item" }, lists.values(), item)?;
            Arc::new(ListArray::try_new(field, lists.offsets().clone(), items, None)?)
        }
        ColumnType::Map(key, value) => {
            let maps = column.as_map();
            let entries =
                StructArray::from(vec![member("key", maps.keys(), key)?, member("value", maps.values(), value)?]);
            let field = datatypes::Field::new("entries", entries.data_type().clone(), false);
            Arc::new(MapArray::try_new(field.into(), maps.offsets().clone(), entries, None, false)?)
        }
        ColumnType::Tuple(members) if !members.is_empty() => {
            let columns = column.as_struct().columns().iter().zip(members).enumerate();
            let members = columns.map(|(at, (column, ty))| member(&members.label(at), column, ty));
            Arc::new(StructArray::from(members.collect::<Result<Vec<_>, _>>()?))
        }
        ColumnType::Nullable(inner) | ColumnType::LowCardinality(inner) => export(column, inner, dialect)?,
        ColumnType::Int8 | ColumnType::Int16 | ColumnType::Int32 | ColumnType::Int64 => column.clone(),
        ColumnType::UInt8 | ColumnType::UInt16 | ColumnType::UInt32 | ColumnType::UInt64 => column.clone(),
        ColumnType::Float32 | ColumnType::Float64 | ColumnType::Bool | ColumnType::DateTime(_) => column.clone(),
        ColumnType::FixedString(_) | ColumnType::Enum(_) | ColumnType::Ipv4 | ColumnType::Ipv6 => column.clone(),
        ColumnType::Nothing | ColumnType::Tuple(_) => column.clone(),
    })
}

/// Each value's text.
fn written(column: &ArrayRef, ty: &ColumnType) -> Result<StringColumn, ArrowError> {
    let cells =
        Cells::new(column, ty, Style::Raw, TimeStyle::Simple).map_err(|error| ArrowError::CastError(error.message))?;
    let mut scratch = Vec::new();
    Ok((0..column.len()).map(|row| (!cells.is_null(row)).then(|| cells.text(row, &mut scratch).to_vec())).collect())
}

/// Readers refuse a whole column of text for one byte that is not UTF-8, so such bytes become U+FFFD.
fn as_text(strings: &StringColumn) -> LargeStringArray {
    LargeStringArray::try_from_binary(strings.clone())
        .unwrap_or_else(|_| strings.iter().map(|bytes| bytes.map(lossy)).collect())
}

/// In the coarsest unit that loses nothing. Parquet has no unit of seconds, and no zones.
fn timestamps(column: &ArrayRef, precision: u8, ty: &ColumnType, is_parquet: bool) -> Result<ArrayRef, ArrowError> {
    let (digits, unit) = match precision {
        0 if !is_parquet => (0, TimeUnit::Second),
        ..=3 => (3, TimeUnit::Millisecond),
        4..=6 => (6, TimeUnit::Microsecond),
        _ => (9, TimeUnit::Nanosecond),
    };
    let factor = ticks_per_second(digits - precision);
    let scale = |ticks: i64| {
        let overflow = || ArrowError::ArithmeticOverflow(format!("a {ty} is beyond the range of its timestamps"));
        ticks.checked_mul(factor).ok_or_else(overflow)
    };
    let ticks = cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(scale)?;
    let zone = if is_parquet { "UTC" } else { ty.zone().name() };
    cast(&ticks, &DataType::Timestamp(unit, Some(zone.into())))
}
