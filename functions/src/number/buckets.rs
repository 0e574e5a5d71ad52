//! Sorting numbers into buckets, to group by.

use std::cmp::Ordering;

use arrow::array::Array;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::arithmetic::{map_floats, map_integers};
use crate::call::{Argument, ArgumentKind, Call};
use crate::cast::convert_implicitly;
use crate::column::{Floats, Lists, integer_column, pick};
use crate::common_type::common_argument_type;
use crate::compare::{Side, total_order};
use crate::definition::{Definition, define};
use crate::function::Function;
use crate::width::{integer_type, width};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("roundToExp2", round_to_power_of_two),
    define("roundDown", round_down),
    define("widthBucket", width_bucket).or(&["width_bucket"]),
];

/// The greatest power of two that is not above it. An integer below 1 gives 0.
fn round_to_power_of_two(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Number], &[])?;
    let (ty, is_signed) = (call.ty(0).clone(), call.ty(0).is_signed_integer());
    if ty.is_float() {
        const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        return Ok(map_floats(ty, |value| f64::from_bits(value.to_bits() >> FRACTION_BITS << FRACTION_BITS)));
    }
    Ok(map_integers(ty, move |bits| if bits == 0 || (is_signed && bits < 0) { 0 } else { 1 << (bits as u64).ilog2() }))
}

/// `roundDown(x, [bound, …])`: the greatest bound that is not above `x`, or else the least.
fn round_down(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::NumberOrDecimal, ArgumentKind::Array], &[])?;
    let bound = match call.ty(1) {
        ColumnType::Array(item) if ArgumentKind::NumberOrDecimal.includes(item) && !item.is_nullable() => {
            (**item).clone()
        }
        _ => return Err(call.wrong_type(1, "an Array of numbers")),
    };
    let result =
        common_argument_type([&call.arguments[0], &Argument { ty: bound.clone(), constant: None }].into_iter())?;
    let (ty, bounds) = (call.ty(0).clone(), convert_implicitly(&Lists::of(call.constant(1)?)?.items, &bound, &result)?);
    let mut sorted = Vec::from_iter(0..bounds.len());
    let order = total_order(Side(&bounds, &result), Side(&bounds, &result), Ordering::Greater)?;
    sorted.sort_by(|a, b| order(*a, *b));
    if sorted.is_empty() {
        return Err(Error::new(ErrorCode::IllegalTypeOfArgument, "roundDown needs at least one bound"));
    }
    Ok(Function::unary(result.clone(), move |column| {
        let order = total_order(Side(&bounds, &result), Side(column, &ty), Ordering::Greater)?;
        let place = |row| (0, sorted[sorted.partition_point(|&bound| order(bound, row).is_le()).saturating_sub(1)]);
        pick(std::slice::from_ref(&bounds), &(0..column.len()).map(place).collect::<Vec<_>>())
    }))
}

/// `widthBucket(x, low, high, count)` numbers equal buckets from 1. What lies outside gives 0 or `count + 1`.
fn width_bucket(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Number, ArgumentKind::Number, ArgumentKind::Number, ArgumentKind::Integer], &[])?;
    if !call.ty(3).is_unsigned_integer() {
        return Err(call.wrong_type(3, "an unsigned integer"));
    }
    let result = integer_type(false, 2 * width(call.ty(3)));
    let function = Function::new(result.clone(), move |operands, rows| {
        let numbers = operands.iter().map(|operand| Floats::of(operand.array())).collect::<Result<Vec<_>>>()?;
        let bucket = |row| match [0, 1, 2, 3].map(|at| numbers[at].at(row)) {
            [x, low, high, count] if x.is_nan() || !low.is_finite() || !high.is_finite() || count == 0.0 => {
                let message = "widthBucket needs a number, finite bounds and at least one bucket";
                Err(Error::new(ErrorCode::BadArguments, message))
            }
            [x, low, high, _] if x < low || low >= high => Ok(0),
            [x, _, high, count] if x >= high => Ok((count + 1.0) as u64 as i64),
            [x, low, high, count] => Ok((count * ((x - low) / (high - low)) + 1.0) as u64 as i64),
        };
        Ok(integer_column((0..rows).map(bucket).collect::<Result<_>>()?, &result))
    });
    Ok(function.failing_if(true))
}
