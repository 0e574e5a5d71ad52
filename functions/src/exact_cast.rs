//! Conversion that loses nothing, for changing the type of a stored column.
//!
//! The rules for one value are in [`grainlog_types::lossless`], which ingest follows too.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use grainlog_types::lossless::{self, Spelling};
use grainlog_types::{ColumnType, Result, TypeFamily, decimal};

use crate::cast::{convert_for_insert, convert_or_null, to_text};
use crate::column::{
    Integers, addresses, float_column, integer_column, integer_range, split_nulls, strings, with_nulls,
};
use crate::compare::{Side, partial_order};

/// The values in type `to`, with NULL for each that would not read back the same.
///
/// Arrays, maps and tuples cannot be NULL, so they convert as in an INSERT.
pub fn convert_exactly(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    let (from, to) = (from.base(), to.base());
    let as_text = || with_nulls(to_text(column, from)?, column.nulls());
    match (from, to) {
        _ if from.is_nested() || to.is_nested() => convert_for_insert(column, from, to),
        (ColumnType::Float32, ColumnType::Float64) | (_, ColumnType::String) => convert_or_null(column, from, to),
        _ if from == to => Ok(column.clone()),
        (_, ColumnType::Dynamic) => convert_or_null(column, from, to),
        (ColumnType::Dynamic, _) => from_text(&as_text()?, to, Spelling::AnyNumber),
        (ColumnType::String, _) => from_text(column, to, Spelling::AnyNumber),
        (ColumnType::FixedString(16), ColumnType::Ipv6) => Ok(column.clone()),
        // A member keeps its name, whatever its new number.
        (ColumnType::FixedString(_), _) | (ColumnType::Enum(_), ColumnType::Enum(_) | ColumnType::FixedString(_)) => {
            from_text(&convert_or_null(column, from, &ColumnType::String)?, to, Spelling::AnyNumber)
        }
        (_, ColumnType::Enum(members)) if from.is_integer() => {
            let numbers = Integers::of(column)?;
            let is_member = |row| column.is_valid(row) && members.name_of(numbers.exact(row)).is_some();
            keep(integer_column(numbers.bits.to_vec(), to), is_member)
        }
        (ColumnType::Ipv6, ColumnType::Ipv4) => {
            let narrow = addresses(column)?.into_iter().map(|address| Some(address.to_ipv4_mapped()?.to_bits().into()));
            with_nulls(build(narrow, |values| integer_column(values, to))?, column.nulls())
        }
        _ if to.is_number()
            && let Some(number) = from.underlying_integer() =>
        {
            convert_exactly(column, number, to)
        }
        _ if from.is_integer() && to.is_float() => floats_from_integers(column, to),
        _ if from.is_decimal() && to.is_float() => from_text(&as_text()?, to, Spelling::Shortest),
        _ if from.is_number() && to.is_number() => from_text(&as_text()?, to, Spelling::AnyNumber),
        _ => {
            let values = convert_or_null(column, from, to)?;
            let back = convert_or_null(&values, to, from)?;
            let order = partial_order(Side(column, from), Side(&back, from))?;
            keep(values, |row| order(row, row).is_some_and(|order| order.is_eq()))
        }
    }
}

fn keep(values: ArrayRef, fits: impl Fn(usize) -> bool) -> Result<ArrayRef> {
    let valid = BooleanBuffer::collect_bool(values.len(), |row| values.is_valid(row) && fits(row));
    with_nulls(values, Some(&NullBuffer::new(valid)))
}

fn from_text(column: &ArrayRef, to: &ColumnType, spelling: Spelling) -> Result<ArrayRef> {
    let texts = strings(column)?.iter().map(|text| str::from_utf8(text?).ok());
    let float = |text| lossless::float_from_text(text, spelling);
    match to.family() {
        TypeFamily::Integer => {
            let range = integer_range(to);
            let integer = |text| lossless::integer_from_text(text).filter(|number| range.contains(number));
            build(texts.map(|text| Some(integer(text?)? as i64)), |values| integer_column(values, to))
        }
        TypeFamily::Float if *to == ColumnType::Float32 => {
            let narrow = |text| lossless::narrow_float(float(text)?).map(f64::from);
            build(texts.map(|text| narrow(text?)), |values| float_column(values, to))
        }
        TypeFamily::Float => build(texts.map(|text| float(text?)), |values| float_column(values, to)),
        TypeFamily::Decimal => {
            build(texts.map(|text| lossless::decimal_from_text(text?, to)), |units| decimal::column(units, None, to))
        }
        TypeFamily::Bool => {
            let truth = |text| lossless::bool_from_text(text).map(i64::from);
            build(texts.map(|text| truth(text?)), |values| integer_column(values, to))
        }
        TypeFamily::Date | TypeFamily::DateTime => {
            let finest = ColumnType::DateTime64(9, Some(to.zone()));
            let nanos = texts.map(|text| lossless::nanos_from_text(text?, to.zone()));
            convert_exactly(&build(nanos, |values| integer_column(values, &finest))?, &finest, to)
        }
        TypeFamily::Enum => {
            let number =
                |text: &str| if let ColumnType::Enum(all) = to { all.number_of(text.as_bytes()) } else { None };
            build(texts.map(|text| number(text?).map(i64::from)), |values| integer_column(values, to))
        }
        TypeFamily::FixedString | TypeFamily::Address | TypeFamily::Dynamic => {
            convert_or_null(column, &ColumnType::String, to)
        }
        TypeFamily::Uuid | TypeFamily::String | TypeFamily::Nothing | TypeFamily::Nested => {
            convert_or_null(column, &ColumnType::String, to)
        }
    }
}

fn floats_from_integers(column: &ArrayRef, to: &ColumnType) -> Result<ArrayRef> {
    let integers = Integers::of(column)?;
    let float = |number| match to {
        ColumnType::Float32 => lossless::narrow_float_from_integer(number).map(f64::from),
        _ => lossless::float_from_integer(number),
    };
    let floats = (0..column.len()).map(|row| float(integers.exact(row)).filter(|_| column.is_valid(row)));
    build(floats, |values| float_column(values, to))
}

/// A column with NULL for each `None`.
fn build<T: Default>(
    values: impl Iterator<Item = Option<T>>,
    column: impl FnOnce(Vec<T>) -> ArrayRef,
) -> Result<ArrayRef> {
    let (values, valid) = split_nulls(values);
    with_nulls(column(values), Some(&valid))
}
