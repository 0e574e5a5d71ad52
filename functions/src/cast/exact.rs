//! Conversion that loses nothing, for changing the type of a stored column.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use grainlog_types::text::parse_instant;
use grainlog_types::{ColumnType, Result};

use super::from_text::{self, Strictness};
use super::{Purpose, convert, to_text};
use crate::column::{Floats, strings, with_nulls};
use crate::compare::{Side, partial_order};

/// The values in type `to`, with NULL for each that would not read back the same.
///
/// Arrays, maps and tuples cannot be NULL, so they convert as in an INSERT.
pub fn convert_exactly(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    let (from, to) = (from.base(), to.base());
    let is_number = |ty: &ColumnType| ty.is_integer() || ty.is_float();
    match (from, to) {
        _ if from.is_nested() || to.is_nested() => convert(column, from, to, Purpose::Insert),
        (ColumnType::Float32, ColumnType::Float64) | (_, ColumnType::String) => lenient(column, from, to),
        _ if from == to => Ok(column.clone()),
        (ColumnType::String, _) => from_text(column, to),
        _ if is_number(from) && is_number(to) => from_text(&with_nulls(to_text(column, from)?, column.nulls())?, to),
        _ => {
            let values = lenient(column, from, to)?;
            let back = lenient(&values, to, from)?;
            let order = partial_order(Side(column, from), Side(&back, from))?;
            keep(values, |row| order(row, row).is_some_and(|order| order.is_eq()))
        }
    }
}

fn lenient(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    convert(column, from, &to.clone().nullable(), Purpose::Cast)
}

fn keep(values: ArrayRef, fits: impl Fn(usize) -> bool) -> Result<ArrayRef> {
    let valid = BooleanBuffer::collect_bool(values.len(), |row| values.is_valid(row) && fits(row));
    with_nulls(values, Some(&NullBuffer::new(valid)))
}

fn from_text(column: &ArrayRef, to: &ColumnType) -> Result<ArrayRef> {
    let (texts, parse) = (strings(column)?, |to| from_text::parse(column, to, parse_instant, Strictness::Null));
    if to.is_temporal() {
        // Bare digits name no unit, so only a calendar date will do.
        let finest = ColumnType::DateTime64(9, Some(to.zone()));
        let times = keep(parse(&finest)?, |row| texts.value(row).trim_ascii().find('-').is_some_and(|at| at > 0))?;
        return convert_exactly(&times, &finest, to);
    }
    let values = parse(to)?;
    if *to == ColumnType::Uuid {
        return Ok(values);
    }
    if to.is_float() {
        let Floats(floats) = Floats::of(&values)?;
        return keep(values, |row| float_stands_for(floats[row], texts.value(row), *to == ColumnType::Float32));
    }
    let back = to_text(&values, to)?;
    let back = strings(&back)?;
    keep(values, |row| back.value(row) == texts.value(row))
}

/// `007` is a name and no amount, and an id of twenty digits would lose its last ones.
fn float_stands_for(value: f64, text: &str, is_narrow: bool) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]) {
        return false;
    }
    if !value.is_finite() {
        return !digits.contains(|c: char| c.is_ascii_digit());
    }
    let shortest = || if is_narrow { (value as f32).to_string() } else { value.to_string() };
    if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return shortest() == text || format!("{value:.0}") == text;
    }
    // 0.1 is exact in neither width. It fits because the narrow float reads back as 0.1.
    text.parse() == Ok(value) || shortest().parse::<f64>() == text.parse()
}
