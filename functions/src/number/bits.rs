//! Operations on the bits of integers.

use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::arithmetic::{map_integers, on_integers};
use super::is_signed;
use crate::call::{ArgumentKind, Call};
use crate::column::Integers;
use crate::definition::{Definition, define};
use crate::function::Function;
use crate::width::{integer_type, width};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("bitAnd", |call| Ok(on_integers(wider_type(call)?, |a, b| a & b))),
    define("bitOr", |call| Ok(on_integers(wider_type(call)?, |a, b| a | b))),
    define("bitXor", |call| Ok(on_integers(wider_type(call)?, |a, b| a ^ b))),
    define("bitNot", bit_not),
    define("bitCount", bit_count),
    define("bitTest", bit_test),
    define("bitShiftLeft", |call| shift(call, |value, places, _| value << places)),
    define("bitShiftRight", |call| {
        shift(
            call,
            |value, places, is_signed| if is_signed { value >> places } else { (value as u64 >> places) as i64 },
        )
    }),
];

fn wider_type(call: Call<'_>) -> Result<ColumnType> {
    call.expect(&[ArgumentKind::Integer, ArgumentKind::Integer], &[])?;
    let (left, right) = (call.ty(0), call.ty(1));
    Ok(integer_type(is_signed(left) || is_signed(right), width(left).max(width(right))))
}

fn bit_not(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Integer], &[])?;
    Ok(map_integers(integer_type(is_signed(call.ty(0)), width(call.ty(0))), |value| !value))
}

fn bit_count(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Integer], &[])?;
    let unused = 64 - 8 * width(call.ty(0));
    Ok(map_integers(ColumnType::UInt8, move |value| (value << unused).count_ones().into()))
}

/// A position that the type lacks gives 0.
fn bit_test(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Integer; 2], &[])?;
    let bits = 8 * width(call.ty(0)) as i64;
    Ok(on_integers(ColumnType::UInt8, move |value, at| if (0..bits).contains(&at) { (value >> at) & 1 } else { 0 }))
}

/// A shift by the value's whole width, or more, gives zero.
fn shift(call: Call<'_>, apply: fn(i64, i64, bool) -> i64) -> Result<Function> {
    let result = wider_type(call)?;
    let (bits, has_sign) = (8 * width(call.ty(0)) as i64, is_signed(call.ty(0)));
    let function =
        on_integers(
            result.clone(),
            move |value, places| {
                if (0..bits).contains(&places) { apply(value, places, has_sign) } else { 0 }
            },
        );
    if !is_signed(call.ty(1)) {
        return Ok(function);
    }
    Ok(function.failing_if(true).wrap(result, |function, operands, rows| {
        if Integers::of(operands[1].array())?.bits.iter().any(|places| *places < 0) {
            return Err(Error::new(ErrorCode::ArgumentOutOfBound, "The number of places to shift by is negative"));
        }
        function.call(operands, rows)
    }))
}
