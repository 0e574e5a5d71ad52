//! JSON values as a column of a chosen type.

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::value::Json;
use crate::cast::bind_cast;
use crate::column::{
    default_for_null, float_column, integer_column, integer_range, list_column, map_column, offsets, text_column,
    with_nulls,
};
use crate::function::Operand;

/// A value that the type cannot hold gives the type's default, as null does.
pub(super) fn column(values: Vec<Json<'_>>, ty: &ColumnType) -> Result<ArrayRef> {
    let (column, valid): (_, NullBuffer) = match ty.base() {
        ColumnType::Array(item) => {
            let (lengths, elements) = flatten(values, Json::into_elements);
            return list_column(item, offsets(lengths)?, column(elements, item)?);
        }
        ColumnType::Map(key, value) if *key.base() == ColumnType::String => {
            let (lengths, members) = flatten(values, Json::into_members);
            let (keys, values) = members.into_iter().unzip();
            return map_column(key, value, offsets(lengths)?, vec![column(keys, key)?, column(values, value)?]);
        }
        _ if ty.is_nested() => {
            return Err(Error::new(ErrorCode::NotImplemented, format!("JSON cannot be extracted as {ty}")));
        }
        ColumnType::String => {
            let write = |row: usize, out: &mut Vec<u8>| {
                match &values[row] {
                    Json::Null => {}
                    Json::String(text) => out.extend_from_slice(text.as_bytes()),
                    other => other.write(out),
                }
                Ok(())
            };
            let texts = text_column(values.len(), write)?;
            if !ty.is_nullable() {
                return Ok(texts);
            }
            (texts, values.iter().map(|value| !matches!(value, Json::Null)).collect())
        }
        base if base.is_float() => {
            let (numbers, valid) = unzip(values.iter().map(float));
            (float_column(numbers, base), valid)
        }
        ColumnType::Bool => {
            let (numbers, valid) = unzip(values.iter().map(|value| match value {
                Json::Bool(value) => Some(i64::from(*value)),
                Json::Integer(value) => Some(i64::from(*value != 0)),
                _ => None,
            }));
            (integer_column(numbers, ty), valid)
        }
        base if base.is_integer() => {
            let range = integer_range(base);
            let (numbers, valid) =
                unzip(values.iter().map(|value| Some(integer(value).filter(|n| range.contains(n))? as i64)));
            (integer_column(numbers, base), valid)
        }
        base => {
            let (rows, text) = (values.len(), ColumnType::String.nullable());
            let parsed =
                bind_cast(&text, &base.clone().nullable())?.call(&[Operand::Column(column(values, &text)?)], rows)?;
            (parsed, NullBuffer::new_valid(rows))
        }
    };
    let column = with_nulls(column, Some(&valid))?;
    if ty.is_nullable() { Ok(column) } else { default_for_null(&column, ty) }
}

/// The parts of all the values, and how many each value gave.
pub(super) fn flatten<'a, T>(values: Vec<Json<'a>>, parts: impl Fn(Json<'a>) -> Vec<T>) -> (Vec<usize>, Vec<T>) {
    let parts: Vec<_> = values.into_iter().map(parts).collect();
    (parts.iter().map(Vec::len).collect(), parts.into_iter().flatten().collect())
}

fn unzip<T: Default>(values: impl Iterator<Item = Option<T>>) -> (Vec<T>, NullBuffer) {
    let (valid, values): (Vec<_>, _) = values.map(|value| (value.is_some(), value.unwrap_or_default())).unzip();
    (values, valid.into())
}

fn float(value: &Json<'_>) -> Option<f64> {
    match value {
        Json::Integer(number) => Some(*number as f64),
        Json::Float(number) => Some(*number),
        Json::String(text) => text.parse().ok(),
        _ => None,
    }
}

fn integer(value: &Json<'_>) -> Option<i128> {
    match value {
        Json::Integer(number) => Some(*number),
        Json::String(text) if let Ok(number) = text.parse() => Some(number),
        _ => float(value).filter(|number| number.is_finite()).map(|number| number as i128),
    }
}
