//! Conversions to and from Decimals. Digits beyond the scale are cut off, and a value that is too large is an error.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Float32Type;
use grainlog_types::decimal::{self, power_of_ten};
use grainlog_types::text::scale_float;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::{Purpose, cannot_convert, misfit};
use crate::column::{Floats, Units, flag_column, float_column, integer_column, integer_range};

/// One of the types is a Decimal. Pays no heed to NULLs, but never fails on what lies under one.
pub(super) fn convert(column: &ArrayRef, from: &ColumnType, to: &ColumnType, purpose: Purpose) -> Result<ArrayRef> {
    if ![from, to].iter().all(|ty| ty.is_float() || Units::can_hold(ty)) {
        return Err(cannot_convert(from, to));
    }
    if to.is_float() {
        let Units { values, scale } = Units::of(column, from)?;
        return Ok(float_column(values.iter().map(|&units| decimal::to_float(units, scale)).collect(), to));
    }
    let is_stored = purpose == Purpose::Insert;
    let units: Vec<_> = if from.is_float() {
        from_floats(column, to.scale(), is_stored)?
    } else {
        let units = Units::of(column, from)?;
        if *to == ColumnType::Bool && !is_stored {
            return Ok(flag_column(&BooleanBuffer::collect_bool(column.len(), |row| units.at(row) != 0), to));
        }
        // As of a float, an INSERT lets no integer drop a fraction.
        let may_cut = !is_stored || to.is_decimal() || to.is_temporal();
        let rescale = |row| units.rescaled(row, to.scale()).filter(|scaled| may_cut || scaled.is_exact);
        (0..column.len()).map(|row| Some(rescale(row)?.whole)).collect()
    };
    let range = integer_range(to);
    let fits =
        |units: &i128| if is_stored && to.is_decimal() { to.has_digits_for(*units) } else { range.contains(units) };
    let checked = units.into_iter().enumerate().map(|(row, units)| match units.filter(fits) {
        Some(units) => Ok(units),
        None if column.is_null(row) => Ok(0),
        None if is_stored => Err(misfit(column, row, from, to)),
        None => Err(Error::new(ErrorCode::DecimalOverflow, misfit(column, row, from, to).message)),
    });
    let units: Vec<_> = checked.collect::<Result<_>>()?;
    Ok(if to.is_decimal() {
        decimal::column(units, None, to)
    } else {
        integer_column(units.into_iter().map(|units| units as i64).collect(), to)
    })
}

/// ClickHouse multiplies, which makes 0.29 into 0.28, as that float lies just below its digits. A cast does the same.
/// What is to be stored goes by the digits, and so loses no cent.
fn from_floats(column: &ArrayRef, scale: u8, by_digits: bool) -> Result<Vec<Option<i128>>> {
    let factor = power_of_ten(scale) as f64;
    let cut = |product: f64| (product.abs() < i128::MAX as f64).then_some(product as i128);
    Ok(match column.as_primitive_opt::<Float32Type>().map(|floats| floats.values().iter()) {
        Some(floats) if by_digits => floats.map(|&float| Some(scale_float(float, scale)?.whole)).collect(),
        Some(floats) => floats.map(|float| cut((float * factor as f32).into())).collect(),
        None if by_digits => {
            Floats::of(column)?.0.iter().map(|&float| Some(scale_float(float, scale)?.whole)).collect()
        }
        None => Floats::of(column)?.0.iter().map(|float| cut(float * factor)).collect(),
    })
}

/// Whether some value of `from` is too large for `to`. One of them is a Decimal.
pub(super) fn can_overflow(from: &ColumnType, to: &ColumnType) -> bool {
    if from.is_float() || to.is_float() {
        return from.is_float();
    }
    let own = integer_range(from);
    let (ends, range) =
        (Units { values: vec![*own.start(), *own.end()].into(), scale: from.scale() }, integer_range(to));
    !(0..2).all(|end| ends.rescaled(end, to.scale()).is_some_and(|scaled| range.contains(&scaled.whole)))
}
