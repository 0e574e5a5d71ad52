//! Conversions to and from Dynamic.
//!
//! One path of a log may hold a number in one row and a word in the next. So outside an INSERT, a value that a scalar
//! type cannot take counts as NULL, and fails no query.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Float32Type;
use foldhash::HashMap;
use grainlog_types::dynamic::{Value, store_json};
use grainlog_types::text::{JsonWriter, Masked, mask};
use grainlog_types::{ColumnType, Result, TypeFamily};

use super::{Purpose, convert, to_text};
use crate::column::{
    Floats, Integers, float_column, integer_column, pick, split_nulls, strings, text_column, with_nulls,
};

/// Each row as JSON that reads back as the same value.
pub(super) fn to_json(column: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    let (writer, mut scratch) = (JsonWriter::exact(column, ty)?, Vec::new());
    text_column(column.len(), |row, out| {
        writer.write(row, None, &mut scratch, out);
        Ok(())
    })
}

/// A value becomes what JSON would make of it: a number, a Bool, a string, an array or an object.
pub(super) fn to_dynamic(column: &ArrayRef, from: &ColumnType) -> Result<ArrayRef> {
    let each = |value: &dyn Fn(usize) -> Value<'static>| {
        text_column(column.len(), |row, out| {
            value(row).encode(out);
            Ok(())
        })
    };
    let values = match from.family() {
        TypeFamily::Dynamic => column.clone(),
        TypeFamily::Integer => {
            let integers = Integers::of(column)?;
            each(&|row| Value::Integer(integers.exact(row)))?
        }
        TypeFamily::Bool => each(&|row| Value::Bool(column.as_boolean().value(row)))?,
        // By its digits, so that 0.1 stays 0.1.
        TypeFamily::Float if let Some(floats) = column.as_primitive_opt::<Float32Type>() => {
            each(&|row| Value::Float(floats.value(row).to_string().parse().unwrap_or(f64::NAN)))?
        }
        TypeFamily::Float => {
            let floats = Floats::of(column)?;
            each(&|row| Value::Float(floats.at(row)))?
        }
        TypeFamily::Nested | TypeFamily::Decimal => {
            let json = to_json(column, from)?;
            let json = strings(&json)?;
            text_column(json.len(), |row, out| {
                store_json(Masked { text: &mask(json.value(row)), bytes: json.value(row) }, out)
            })?
        }
        _ => strings_as_dynamic(&to_text(column, from)?)?,
    };
    with_nulls(values, column.nulls())
}

pub(super) fn strings_as_dynamic(texts: &ArrayRef) -> Result<ArrayRef> {
    let texts = strings(texts)?;
    text_column(texts.len(), |row, out| {
        Value::String(texts.value(row)).encode(out);
        Ok(())
    })
}

/// `to` is a scalar type. Gives NULL for a value that it cannot take.
pub(super) fn to_scalar(column: &ArrayRef, to: &ColumnType, purpose: Purpose) -> Result<ArrayRef> {
    let values = || Result::<_>::Ok(strings(column)?.iter().map(|stored| stored.map(Value::decode)));
    if purpose != Purpose::Insert && to.is_float() {
        let (floats, valid) = split_nulls(values()?.map(|value| value?.to_float(to.physical())));
        return with_nulls(float_column(floats, to), Some(&valid));
    }
    if purpose != Purpose::Insert && to.is_integer() {
        let (integers, valid) = split_nulls(values()?.map(|value| Some(value?.to_integer(to.physical())? as i64)));
        return with_nulls(integer_column(integers, to), Some(&valid));
    }
    let nullable = to.clone().nullable();
    let (mut parts, mut places) = (vec![nullable.defaults(1)], vec![(0, 0); column.len()]);
    for (ty, rows) in rows_by_type(column)? {
        let own = pick(std::slice::from_ref(column), &Vec::from_iter(rows.iter().map(|&row| (0, row))))?;
        // An array converts to no scalar but text.
        let (own, ty) = match ty.is_nested() {
            true => (to_text(&own, &ColumnType::Dynamic)?, ColumnType::String),
            false => (as_own_type(&own, &ty)?, ty),
        };
        let one = |at| convert(&own.slice(at, 1), &ty, &nullable, Purpose::Cast).unwrap_or(nullable.defaults(1));
        match convert(&own, &ty, &nullable, if purpose == Purpose::Insert { purpose } else { Purpose::Cast }) {
            Ok(all) => {
                rows.iter().enumerate().for_each(|(at, &row)| places[row] = (parts.len(), at));
                parts.push(all);
            }
            Err(error) if purpose == Purpose::Insert => return Err(error),
            Err(_) => rows.iter().enumerate().for_each(|(at, &row)| {
                places[row] = (parts.len(), 0);
                parts.push(one(at));
            }),
        }
    }
    pick(&parts, &places)
}

/// Values that are all of the scalar type `ty`, as a column of it.
fn as_own_type(column: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    match ty {
        ColumnType::String => to_text(column, &ColumnType::Dynamic),
        ColumnType::Bool => {
            let is_true = |stored: Option<&[u8]>| i64::from(stored.map(Value::decode) == Some(Value::Bool(true)));
            Ok(integer_column(strings(column)?.iter().map(is_true).collect(), ty))
        }
        _ => to_scalar(column, ty, Purpose::Cast),
    }
}

/// Each type that some value has, with the rows that have it.
fn rows_by_type(column: &ArrayRef) -> Result<HashMap<ColumnType, Vec<usize>>> {
    let mut groups = HashMap::<_, Vec<_>>::default();
    for (row, stored) in strings(column)?.iter().enumerate() {
        stored.into_iter().for_each(|stored| groups.entry(Value::decode(stored).ty()).or_default().push(row));
    }
    Ok(groups)
}
