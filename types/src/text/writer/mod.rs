//! Writing the values of a column.

mod dynamic;
mod object;

use std::io::Write;
use std::net::Ipv4Addr;
use std::ops::Range;

use arrow::array::{Array, ArrowPrimitiveType, AsArray, BooleanArray, FixedSizeBinaryArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use uuid::fmt::Hyphenated;

pub(super) use self::object::ObjectWriter;
use super::address::write_ipv6;
use super::append::{append_string, has_any};
use super::dynamic::{JsonStyle, Value};
use super::escape::{escape, may_need_escape};
use super::number::{write_decimal, write_double, write_float, write_integer};
use super::write_time::{TimeStyle, TimeWriter, write_date};
use crate::calendar::{FIRST_DAY, LAST_DAY};
use crate::{ColumnType, EnumType, Error, ErrorCode, Result, StringColumn, TypeFamily, decimal, uuid_from_column};

/// How a value is set in its surroundings. Whatever is within an array, a map or a tuple is always `Quoted`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// As `toString` gives it. NULL is `NULL`.
    Raw,
    /// As in TabSeparated. NULL is `\N`.
    Escaped,
    /// As a SQL literal.
    Quoted,
}

/// Writes the rows of one column. It looks at the type once, and allocates nothing for a value.
pub struct ValueWriter<'a> {
    values: Values<'a>,
    nulls: Option<&'a NullBuffer>,
    style: Style,
    has_quotes: bool,
}

enum Values<'a> {
    Int8(&'a [i8]),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    UInt8(&'a [u8]),
    UInt16(&'a [u16]),
    UInt32(&'a [u32]),
    UInt64(&'a [u64]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Decimal(ScalarBuffer<i128>, u8),
    Bool(&'a BooleanArray),
    /// With no byte to escape.
    Verbatim(&'a StringColumn),
    String(&'a StringColumn),
    FixedString(&'a FixedSizeBinaryArray),
    Enum8(&'a [i8], &'a EnumType),
    Enum16(&'a [i16], &'a EnumType),
    Ipv4(&'a [u32]),
    Ipv6(&'a FixedSizeBinaryArray),
    Date(&'a [u16]),
    Date32(&'a [i32]),
    DateTime(&'a [u32], Box<TimeWriter>),
    DateTime64(&'a [i64], u8, Box<TimeWriter>),
    Uuid(&'a FixedSizeBinaryArray),
    Nothing,
    Array(&'a [i32], Box<ValueWriter<'a>>),
    Map(&'a [i32], Box<[ValueWriter<'a>; 2]>),
    Tuple(Vec<ValueWriter<'a>>),
    Json(Box<ObjectWriter<'a>>),
    Dynamic(&'a StringColumn),
}

impl<'a> ValueWriter<'a> {
    /// Fails only if the column is not of the type.
    pub fn new(column: &'a dyn Array, ty: &'a ColumnType, style: Style) -> Result<Self> {
        Self::with_times(column, ty, style, TimeStyle::Simple)
    }

    /// As [`Self::new`], for any style of times.
    pub fn with_times(column: &'a dyn Array, ty: &'a ColumnType, style: Style, times: TimeStyle) -> Result<Self> {
        Self::downcast(column, ty, style, times).ok_or_else(|| {
            Error::new(ErrorCode::LogicalError, format!("A column of {ty} is held as {}", column.data_type()))
        })
    }

    /// Appends the value at `row`, which must be within the column.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            self.write_null(out);
        } else if self.has_quotes {
            out.push(b'\'');
            self.write_value(row, out);
            out.push(b'\'');
        } else {
            self.write_value(row, out);
        }
    }

    fn downcast(column: &'a dyn Array, ty: &'a ColumnType, style: Style, times: TimeStyle) -> Option<Self> {
        let inner = |column: &'a dyn Array, ty: &'a ColumnType| Self::downcast(column, ty, Style::Quoted, times);
        let clock = || Box::new(TimeWriter::new(ty.zone(), times));
        let values = match ty {
            ColumnType::Nullable(ty) | ColumnType::LowCardinality(ty) => {
                return Self::downcast(column, ty, style, times);
            }
            ColumnType::Int8 => Values::Int8(numbers::<Int8Type>(column)?),
            ColumnType::Int16 => Values::Int16(numbers::<Int16Type>(column)?),
            ColumnType::Int32 => Values::Int32(numbers::<Int32Type>(column)?),
            ColumnType::Int64 => Values::Int64(numbers::<Int64Type>(column)?),
            ColumnType::UInt8 => Values::UInt8(numbers::<UInt8Type>(column)?),
            ColumnType::UInt16 => Values::UInt16(numbers::<UInt16Type>(column)?),
            ColumnType::UInt32 => Values::UInt32(numbers::<UInt32Type>(column)?),
            ColumnType::UInt64 => Values::UInt64(numbers::<UInt64Type>(column)?),
            ColumnType::Float32 => Values::Float32(numbers::<Float32Type>(column)?),
            ColumnType::Float64 => Values::Float64(numbers::<Float64Type>(column)?),
            ColumnType::Decimal(_, scale) => Values::Decimal(decimal::units(column).ok()?, *scale),
            ColumnType::Bool => Values::Bool(column.as_boolean_opt()?),
            ColumnType::String => match column.as_binary_opt()? {
                strings if style != Style::Raw && has_any(strings, may_need_escape) => Values::String(strings),
                strings => Values::Verbatim(strings),
            },
            ColumnType::FixedString(_) => Values::FixedString(column.as_fixed_size_binary_opt()?),
            ColumnType::Enum(members) if members.is_wide() => Values::Enum16(numbers::<Int16Type>(column)?, members),
            ColumnType::Enum(members) => Values::Enum8(numbers::<Int8Type>(column)?, members),
            ColumnType::Ipv4 => Values::Ipv4(numbers::<UInt32Type>(column)?),
            ColumnType::Ipv6 => Values::Ipv6(column.as_fixed_size_binary_opt()?),
            ColumnType::Date => Values::Date(numbers::<UInt16Type>(column)?),
            ColumnType::Date32 => Values::Date32(numbers::<Int32Type>(column)?),
            ColumnType::DateTime(_) => Values::DateTime(numbers::<UInt32Type>(column)?, clock()),
            ColumnType::DateTime64(precision, _) => {
                Values::DateTime64(numbers::<Int64Type>(column)?, *precision, clock())
            }
            ColumnType::Uuid => Values::Uuid(column.as_fixed_size_binary_opt()?),
            ColumnType::Json(json) => {
                let style = JsonStyle { times, ..JsonStyle::default() };
                Values::Json(Box::new(ObjectWriter::new(column.as_map_opt()?, json, style)))
            }
            ColumnType::Dynamic => Values::Dynamic(column.as_binary_opt()?),
            ColumnType::Nothing => Values::Nothing,
            ColumnType::Array(item) => {
                let lists = column.as_list_opt::<i32>()?;
                Values::Array(lists.value_offsets(), Box::new(inner(lists.values(), item)?))
            }
            ColumnType::Map(key, value) => {
                let maps = column.as_map_opt()?;
                Values::Map(maps.value_offsets(), Box::new([inner(maps.keys(), key)?, inner(maps.values(), value)?]))
            }
            ColumnType::Tuple(members) => {
                let columns = column.as_struct_opt()?.columns().iter().zip(members);
                Values::Tuple(columns.map(|(column, ty)| inner(column, ty)).collect::<Option<_>>()?)
            }
        };
        let is_text = match ty.family() {
            TypeFamily::String | TypeFamily::Date | TypeFamily::DateTime | TypeFamily::Uuid => true,
            TypeFamily::FixedString | TypeFamily::Enum | TypeFamily::Address => true,
            TypeFamily::Integer | TypeFamily::Float | TypeFamily::Decimal => false,
            TypeFamily::Bool | TypeFamily::Nothing | TypeFamily::Dynamic => false,
            TypeFamily::Nested => matches!(ty, ColumnType::Json(_)),
        };
        let nulls = column.nulls().filter(|nulls| nulls.null_count() > 0);
        Some(Self { values, nulls, style, has_quotes: is_text && style == Style::Quoted })
    }

    fn write_null(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self.style == Style::Escaped { b"\\N" } else { b"NULL" });
    }

    fn write_text(&self, text: &[u8], out: &mut Vec<u8>) {
        if self.style == Style::Raw { out.extend_from_slice(text) } else { escape(text, out) }
    }

    /// What lies under a NULL may be the number of no member.
    fn write_member(&self, number: i16, members: &EnumType, out: &mut Vec<u8>) {
        match members.name_of(number.into()) {
            Some(name) => self.write_text(name.as_bytes(), out),
            None => write_integer(number, out),
        }
    }

    fn write_value(&self, row: usize, out: &mut Vec<u8>) {
        let items = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.values {
            Values::Int8(values) => write_integer(values[row], out),
            Values::Int16(values) => write_integer(values[row], out),
            Values::Int32(values) => write_integer(values[row], out),
            Values::Int64(values) => write_integer(values[row], out),
            Values::UInt8(values) => write_integer(values[row], out),
            Values::UInt16(values) => write_integer(values[row], out),
            Values::UInt32(values) => write_integer(values[row], out),
            Values::UInt64(values) => write_integer(values[row], out),
            Values::Float32(values) => write_float(values[row], out),
            Values::Float64(values) => write_double(values[row], out),
            Values::Decimal(units, scale) => write_decimal(units[row], *scale, out),
            Values::Bool(values) => out.extend_from_slice(if values.value(row) { b"true" } else { b"false" }),
            Values::Verbatim(values) => append_string(values, row, out),
            Values::String(values) => escape(values.value(row), out),
            Values::FixedString(values) => self.write_text(values.value(row), out),
            Values::Enum8(numbers, members) => self.write_member(numbers[row].into(), members, out),
            Values::Enum16(numbers, members) => self.write_member(numbers[row], members, out),
            Values::Ipv4(addresses) => _ = write!(out, "{}", Ipv4Addr::from_bits(addresses[row])),
            Values::Ipv6(addresses) => {
                write_ipv6(<[u8; 16]>::try_from(addresses.value(row)).unwrap_or_default().into(), out);
            }
            Values::Date(days) => write_date(days[row].into(), out),
            Values::Date32(days) => write_date(i64::from(days[row]).clamp(FIRST_DAY, LAST_DAY), out),
            Values::DateTime(seconds, clock) => clock.write(seconds[row].into(), 0, out),
            Values::DateTime64(ticks, precision, clock) => clock.write(ticks[row], *precision, out),
            Values::Uuid(values) => {
                let uuid = uuid_from_column(values.value(row).try_into().unwrap_or_default());
                out.extend_from_slice(uuid.hyphenated().encode_lower(&mut [0; Hyphenated::LENGTH]).as_bytes());
            }
            Values::Json(objects) => {
                let start = out.len();
                objects.write(row, out);
                self.write_text(&out.split_off(start), out);
            }
            Values::Dynamic(values) => dynamic::write(Value::decode(values.value(row)), self.style, out),
            Values::Nothing => self.write_null(out),
            Values::Array(offsets, item) => write_list(b"[]", items(offsets), out, |at, out| item.write(at, out)),
            Values::Map(offsets, entry) => write_list(b"{}", items(offsets), out, |at, out| {
                let [key, value] = &**entry;
                key.write(at, out);
                out.push(b':');
                value.write(at, out);
            }),
            Values::Tuple(members) => write_list(b"()", 0..members.len(), out, |at, out| members[at].write(row, out)),
        }
    }
}

fn numbers<T: ArrowPrimitiveType>(column: &dyn Array) -> Option<&[T::Native]> {
    Some(column.as_primitive_opt::<T>()?.values())
}

fn write_list(&[open, close]: &[u8; 2], items: Range<usize>, out: &mut Vec<u8>, write: impl Fn(usize, &mut Vec<u8>)) {
    out.push(open);
    for at in items.clone() {
        if at > items.start {
            out.push(b',');
        }
        write(at, out);
    }
    out.push(close);
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;

    use super::*;

    fn written(column: &dyn Array, ty: &str, style: Style) -> String {
        let (ty, mut out) = (ty.parse().unwrap(), Vec::new());
        let writer = ValueWriter::new(column, &ty, style).unwrap();
        write_list(b"<>", 0..column.len(), &mut out, |row, out| writer.write(row, out));
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn styles_differ_in_quotes_escapes_and_null() {
        let column = StringColumn::from_iter([Some("it's\t"), None]);
        let styles = [Style::Raw, Style::Escaped, Style::Quoted];
        assert_eq!(
            styles.map(|style| written(&column, "Nullable(String)", style)),
            ["<it's\t,NULL>", r"<it\'s\t,\N>", r"<'it\'s\t',NULL>"]
        );
    }

    #[test]
    fn times_follow_their_zone_and_precision() {
        for (ticks, ty, expected) in [
            (-1500, "DateTime64(3)", "<1969-12-31 23:59:58.500>"),
            (1, "DateTime64(9, 'Asia/Kolkata')", "<1970-01-01 05:30:00.000000001>"),
            (17_200_000_007, "DateTime64(1, 'Europe/Berlin')", "<2024-07-03 11:46:40.7>"),
            (i64::MAX, "DateTime64(3)", "<9999-12-31 23:59:59.807>"),
            (i64::MIN, "DateTime64(0, 'America/New_York')", "<0000-01-01 00:00:00>"),
        ] {
            assert_eq!(written(&Int64Array::from(vec![ticks]), ty, Style::Raw), expected);
        }
    }

    #[test]
    fn a_column_of_another_type_is_an_error() {
        assert!(ValueWriter::new(&Int64Array::from(vec![1]), &ColumnType::String, Style::Raw).is_err());
    }
}
