//! JSON values as a column of a chosen type.

use std::ops::RangeInclusive;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use arrow::compute::filter;
use grainlog_types::calendar::{NANOS_PER_SECOND, ticks_per_second};
use grainlog_types::text::{lossy, parse_best_effort, parse_instant, scale_decimal};
use grainlog_types::{ColumnType, Error, ErrorCode, Result, TupleMembers, decimal};

use super::value::{Json, Scalar, is_integer, write_number};
use crate::cast::{bind_cast, tick_range};
use crate::column::{
    default_for_null, float_column, integer_column, integer_range, list_column, map_column, offsets, split_nulls,
    text_column, tuple_column, with_nulls,
};
use crate::function::Operand;

/// A value that the type cannot hold gives the type's default, as null does.
pub(super) fn column(values: Vec<Json<'_>>, ty: &ColumnType) -> Result<ArrayRef> {
    read(values, ty).map(|(column, _)| column)
}

/// The column, and which of the values fit the type.
pub(super) fn read(values: Vec<Json<'_>>, ty: &ColumnType) -> Result<(ArrayRef, Vec<bool>)> {
    match ty {
        ColumnType::Array(item) => arrays(values, item),
        ColumnType::Map(key, value) if *key.base() == ColumnType::String => {
            let fits = values.iter().map(|value| value.is_object()).collect();
            let (lengths, members) = flatten(values, Json::members);
            let (keys, values) = members.into_iter().unzip();
            Ok((map_column(key, value, offsets(lengths)?, vec![column(keys, key)?, column(values, value)?])?, fits))
        }
        ColumnType::Tuple(members) => tuples(&values, members),
        _ if ty.is_nested() => Err(Error::new(ErrorCode::NotImplemented, format!("JSON cannot be extracted as {ty}"))),
        _ => {
            let column = scalars(&values, ty.base())?;
            let fits = |(row, value): (usize, &Json<'_>)| column.is_valid(row) || (ty.is_nullable() && value.is_null());
            let fits = values.iter().enumerate().map(fits).collect();
            Ok((if ty.is_nullable() { column } else { default_for_null(&column, ty)? }, fits))
        }
    }
}

/// As in ClickHouse, an array of which no element fits is empty, and not a list of defaults.
fn arrays(values: Vec<Json<'_>>, item: &ColumnType) -> Result<(ArrayRef, Vec<bool>)> {
    let mut fits: Vec<_> = values.iter().map(|value| value.is_array()).collect();
    let (mut lengths, elements) = flatten(values, Json::elements);
    let (items, mut kept) = read(elements, item)?;
    let mut start = 0;
    for (length, fits) in lengths.iter_mut().zip(&mut fits) {
        let own = &mut kept[start..start + *length];
        start += *length;
        *fits &= own.is_empty() || own.contains(&true);
        own.fill(*fits);
        *length *= usize::from(*fits);
    }
    Ok((list_column(item, offsets(lengths)?, filter(&items, &kept.into())?)?, fits))
}

/// From an object by the members' names, if they have any. Otherwise from an array or an object, in order.
fn tuples(values: &[Json<'_>], members: &TupleMembers) -> Result<(ArrayRef, Vec<bool>)> {
    let (mut columns, mut fits) = (Vec::new(), vec![false; values.len()]);
    for (at, ty) in members.iter().enumerate() {
        let parts = values.iter().map(|value| match members.names() {
            Some(names) if value.is_object() => value.member(names[at].as_bytes()),
            _ => value.nth(at as i64 + 1),
        });
        let (column, own) = read(parts.map(|part| part.unwrap_or(Json::NULL)).collect(), ty)?;
        fits.iter_mut().zip(own).for_each(|(fits, own)| *fits |= own);
        columns.push(column);
    }
    Ok((tuple_column(members, columns, values.len())?, fits))
}

/// Gives NULL for each value that does not fit.
fn scalars(values: &[Json<'_>], ty: &ColumnType) -> Result<ArrayRef> {
    let (column, valid): (_, NullBuffer) = match ty {
        ColumnType::String => {
            let write = |row: usize, out: &mut Vec<u8>| {
                match values[row].scalar() {
                    Some(Scalar::Null) => {}
                    Some(Scalar::String(text)) => out.extend_from_slice(&text),
                    Some(Scalar::Number(number)) => write_number(number, out),
                    _ => values[row].write(out),
                }
                Ok(())
            };
            (text_column(values.len(), write)?, values.iter().map(|value| !value.is_null()).collect())
        }
        base if base.is_float() => {
            let (numbers, valid) = split_nulls(values.iter().map(|value| float(value.scalar()?)));
            (float_column(numbers, base), valid)
        }
        base if base.is_integer() || *base == ColumnType::Bool => {
            // To ClickHouse, a Bool is a UInt8.
            let range = integer_range(if base.is_integer() { base } else { &ColumnType::UInt8 });
            let (numbers, valid) = split_nulls(values.iter().map(|value| integer(value.scalar()?, &range)));
            (integer_column(numbers, base), valid)
        }
        base if base.is_decimal() => {
            let (units, valid) = split_nulls(values.iter().map(|value| units(value.scalar()?, base)));
            (decimal::column(units, None, base), valid)
        }
        base @ (ColumnType::DateTime(_) | ColumnType::DateTime64(..)) => {
            let (ticks, valid) = split_nulls(values.iter().map(|value| time(value.scalar()?, base)));
            (integer_column(ticks, base), valid)
        }
        base => {
            let (rows, text) = (values.len(), ColumnType::String.nullable());
            let parsed = bind_cast(&text, &base.clone().nullable())?
                .call(&[Operand::Column(scalars(values, text.base())?)], rows)?;
            (parsed, NullBuffer::new_valid(rows))
        }
    };
    with_nulls(column, Some(&valid))
}

/// The parts of all the values, and how many each value gave.
pub(super) fn flatten<'a, T>(values: Vec<Json<'a>>, parts: impl Fn(Json<'a>) -> Vec<T>) -> (Vec<usize>, Vec<T>) {
    let parts: Vec<_> = values.into_iter().map(parts).collect();
    (parts.iter().map(Vec::len).collect(), parts.into_iter().flatten().collect())
}

fn float(value: Scalar<'_>) -> Option<f64> {
    match value {
        Scalar::Null => None,
        Scalar::Bool(truth) => Some(truth.into()),
        Scalar::Number("-0") => Some(0.0),
        Scalar::Number(number) => number.parse().ok(),
        Scalar::String(text) => lossy(&text).parse().ok(),
    }
}

/// A fraction is dropped, but -0.5 is still below an unsigned type's range.
fn integer(value: Scalar<'_>, range: &RangeInclusive<i128>) -> Option<i64> {
    let text = match &value {
        Scalar::Null => return None,
        Scalar::Bool(truth) => return Some((*truth).into()),
        Scalar::Number(number) => *number,
        Scalar::String(text) => str::from_utf8(text).ok()?,
    };
    let scaled = scale_decimal(text, 0)?;
    let floor = scaled.whole - i128::from(!scaled.is_exact && text.starts_with('-'));
    range.contains(&floor).then_some(scaled.whole as i64)
}

/// Digits beyond the scale are dropped.
fn units(value: Scalar<'_>, ty: &ColumnType) -> Option<i128> {
    let scaled = match value {
        Scalar::Null | Scalar::Bool(_) => return None,
        Scalar::Number(number) => scale_decimal(number, ty.scale())?,
        Scalar::String(text) => scale_decimal(&lossy(&text), ty.scale())?,
    };
    ty.has_digits_for(scaled.whole).then_some(scaled.whole)
}

/// A number is a Unix time in seconds, or in a finer unit if it is an integer with more than ten digits.
fn time(value: Scalar<'_>, ty: &ColumnType) -> Option<i64> {
    let nanos = match value {
        Scalar::Null | Scalar::Bool(_) => return None,
        Scalar::String(text) => parse_best_effort(&lossy(&text), ty.zone())?,
        Scalar::Number(number) if is_integer(number) && number.trim_start_matches('-').len() > 10 => {
            parse_instant(number, ty.zone())?
        }
        Scalar::Number(number) => scale_decimal(number, 9)?.whole,
    };
    let ticks = nanos.div_euclid((NANOS_PER_SECOND / ticks_per_second(ty.precision())).into());
    if let ColumnType::DateTime64(digits, _) = ty {
        let (first, last) = tick_range(*digits);
        return i64::try_from(ticks).ok().filter(|ticks| (first..=last).contains(ticks));
    }
    Some(ticks.clamp(0, u32::MAX.into()) as i64)
}
