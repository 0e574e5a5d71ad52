//! Quantiles, from all of each group's values.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int64Array, ListArray, PrimitiveArray, downcast_primitive_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Float64Type, Int64Type};
use grainlog_types::{ColumnType, Error, ErrorCode, Result, decimal};

use crate::columns::default_for_null;

/// For each group and then each level: the values on either side of it, and how far it lies towards the upper.
struct Neighbours {
    lower: ArrayRef,
    upper: ArrayRef,
    fractions: Vec<f64>,
}

/// An exact quantile is one of the values. The other kind is interpolated between two.
pub(super) fn finish(groups: &ListArray, levels: &[f64], exact: bool, ty: &ColumnType) -> Result<ArrayRef> {
    let values = groups.values();
    let neighbours = downcast_primitive_array!(
        values => neighbours(groups, values, levels, exact),
        other => return Err(Error::new(ErrorCode::LogicalError, format!("A quantile of {other}"))),
    );
    let item = if let ColumnType::Array(item) = ty { item } else { ty };
    let quantiles = match item.base() {
        _ if exact => neighbours.lower,
        ColumnType::DateTime64(..) => interpolate_ticks(&neighbours),
        ColumnType::Decimal(..) => interpolate_decimals(&neighbours, item)?,
        _ => interpolate(&neighbours)?,
    };
    shape(&quantiles, levels.len(), exact, ty)
}

/// The result, from the quantile of each group at each of so many `levels`, which is NULL if it has no values.
pub(super) fn shape(quantiles: &ArrayRef, levels: usize, exact: bool, ty: &ColumnType) -> Result<ArrayRef> {
    let (item, mut quantiles) = (if let ColumnType::Array(item) = ty { item } else { ty }, quantiles.clone());
    // With no values, ClickHouse gives NaN, but for `quantilesExact`, which gives zeros.
    if item.is_float() && !item.is_nullable() && !(exact && ty.is_nested()) {
        let floats = cast(&quantiles, &DataType::Float64)?;
        let filled = floats.as_primitive::<Float64Type>().iter().map(|value| value.unwrap_or(f64::NAN));
        quantiles = Arc::new(Float64Array::from_iter_values(filled));
    }
    let quantiles = default_for_null(cast(&quantiles, &item.arrow_type())?, item)?;
    if !ty.is_nested() {
        return Ok(quantiles);
    }
    let offsets = OffsetBuffer::from_repeated_length(levels, quantiles.len() / levels);
    Ok(Arc::new(ListArray::try_new(ColumnType::arrow_item(item), offsets, quantiles, None)?))
}

fn neighbours<T: ArrowPrimitiveType>(
    groups: &ListArray,
    values: &PrimitiveArray<T>,
    levels: &[f64],
    exact: bool,
) -> Neighbours {
    let (mut lower, mut upper, mut fractions) = (Vec::new(), Vec::new(), Vec::new());
    let mut group = Vec::new();
    for (row, bounds) in groups.value_offsets().windows(2).enumerate() {
        group.clear();
        if groups.is_valid(row) {
            let all = &values.values()[bounds[0] as usize..bounds[1] as usize];
            // Only NaN has no order with itself.
            group.extend(all.iter().filter(|value| value.partial_cmp(value).is_some()));
        }
        for level in levels {
            let place = level * if exact { group.len() } else { group.len().saturating_sub(1) } as f64;
            let (low, high) = pair_at(&mut group, place as usize).unzip();
            lower.push(low);
            upper.push(high);
            fractions.push(place.fract());
        }
    }
    let column = |chosen: Vec<Option<T::Native>>| {
        Arc::new(PrimitiveArray::<T>::from_iter(chosen).with_data_type(values.data_type().clone()))
    };
    Neighbours { lower: column(lower), upper: column(upper), fractions }
}

/// What [`finish`] gives for one group of floats, of which none is NaN.
pub(super) fn interpolated(values: &mut [f64], level: f64) -> Option<f64> {
    let place = level * values.len().saturating_sub(1) as f64;
    pair_at(values, place as usize).map(|(low, high)| between_floats(low, high, place.fract()))
}

/// The value at a position in sorted order, and the next. Past the end, the last stands in.
fn pair_at<T: ArrowNativeTypeOp>(values: &mut [T], position: usize) -> Option<(T, T)> {
    let position = position.min(values.len().checked_sub(1)?);
    let (_, &mut low, above) = values.select_nth_unstable_by(position, |a, b| a.compare(*b));
    Some((low, above.iter().copied().min_by(|a, b| a.compare(*b)).unwrap_or(low)))
}

fn between_floats(low: f64, high: f64, fraction: f64) -> f64 {
    if fraction == 0.0 { low } else { low * (1.0 - fraction) + high * fraction }
}

fn interpolate(neighbours: &Neighbours) -> Result<ArrayRef> {
    let (lower, upper) = (cast(&neighbours.lower, &DataType::Float64)?, cast(&neighbours.upper, &DataType::Float64)?);
    let pairs = lower.as_primitive::<Float64Type>().iter().zip(upper.as_primitive::<Float64Type>().values());
    let between = pairs
        .zip(&neighbours.fractions)
        .map(|((low, high), &fraction)| low.map(|low| between_floats(low, *high, fraction)));
    Ok(Arc::new(between.collect::<Float64Array>()))
}

/// Only the step between the two goes through a float, which cannot hold a whole time to the nanosecond.
fn interpolate_ticks(neighbours: &Neighbours) -> ArrayRef {
    let [lower, upper] = [&neighbours.lower, &neighbours.upper].map(|ticks| ticks.as_primitive::<Int64Type>());
    let between = lower.iter().zip(upper.values()).zip(&neighbours.fractions).map(|((low, high), fraction)| {
        low.map(|low| low.saturating_add_unsigned((high.abs_diff(low) as f64 * fraction) as u64))
    });
    Arc::new(between.collect::<Int64Array>())
}

/// As ClickHouse does it, in floats, unless those would round the units themselves.
fn interpolate_decimals(neighbours: &Neighbours, ty: &ColumnType) -> Result<ArrayRef> {
    let (lower, upper) = (decimal::units(&neighbours.lower)?, decimal::units(&neighbours.upper)?);
    let between = lower.iter().zip(&upper).zip(&neighbours.fractions).map(|((&low, &high), &fraction)| {
        let units = if low.unsigned_abs().max(high.unsigned_abs()) < 1 << f64::MANTISSA_DIGITS {
            between_floats(low as f64, high as f64, fraction) as i128
        } else {
            low.saturating_add_unsigned(share(high.abs_diff(low), fraction))
        };
        units.max(low).min(high)
    });
    Ok(decimal::column(between.collect(), neighbours.lower.nulls().cloned(), ty))
}

/// `whole` times a fraction below 1, in halves of 64 bits so that nothing overflows.
fn share(whole: u128, fraction: f64) -> u128 {
    let numerator = (fraction * 2f64.powi(64)) as u128;
    (whole >> 64) * numerator + ((u128::from(whole as u64) * numerator) >> 64)
}
