//! Arithmetic. A result is one size wider than its operands, and wraps once it is 64 bits wide.

use arrow::array::ArrayRef;
use grainlog_types::calendar::ticks_per_second;
use grainlog_types::{ColumnType, Result};

use super::decimal::{self, Operation, map_units, with_decimals_as_floats};
use super::{illegal_division, is_signed};
use crate::call::{ArgumentKind, Call};
use crate::column::{Floats, Integers, float_column, integer_column, integer_range};
use crate::definition::{Definition, define};
use crate::function::{Function, Operand};
use crate::width::{integer_type, width};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("plus", |call| by_types(call, Operation::Add, false, plus)),
    define("minus", |call| by_types(call, Operation::Subtract, false, minus)),
    define("multiply", |call| by_types(call, Operation::Multiply, false, multiply)),
    define("divide", |call| by_types(call, Operation::Divide, false, |call| on_floats(call, |a, b| a / b))),
    define("intDiv", |call| int_div(call, false)),
    define("intDivOrZero", |call| int_div(call, true)),
    define("modulo", |call| by_types(call, Operation::Remainder, false, |call| modulo(call, false))).or(&["mod"]),
    define("moduloOrZero", |call| by_types(call, Operation::Remainder, true, |call| modulo(call, true))),
    define("positiveModulo", |call| by_types(call, Operation::PositiveRemainder, false, positive_modulo)).or(&[
        "positiveModulo",
        "positive_modulo",
        "pmod",
    ]),
    define("negate", negate),
    define("abs", abs).or(&["abs"]),
];

const TWO_NUMBERS: &[ArgumentKind] = &[ArgumentKind::Number, ArgumentKind::Number];

/// Decimals have their own arithmetic, unless they meet a float. `otherwise` binds the call for every other type.
fn by_types(
    call: Call<'_>,
    operation: Operation,
    or_zero: bool,
    otherwise: impl FnOnce(Call<'_>) -> Result<Function>,
) -> Result<Function> {
    if decimal::is_exact(call) {
        decimal::arithmetic(call, operation, or_zero)
    } else if call.types().iter().any(ColumnType::is_float) {
        with_decimals_as_floats(call, otherwise)
    } else {
        otherwise(call)
    }
}

fn integers(operands: &[Operand]) -> Result<(Integers, Integers)> {
    Ok((Integers::of(operands[0].array())?, Integers::of(operands[1].array())?))
}

pub(super) fn on_floats(call: Call<'_>, combine: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> Result<Function> {
    call.expect(TWO_NUMBERS, &[])?;
    Ok(Function::new(ColumnType::Float64, move |operands, _| {
        let values = Floats::of(operands[0].array())?.zip(&Floats::of(operands[1].array())?, &combine);
        Ok(float_column(values, &ColumnType::Float64))
    }))
}

pub(super) fn on_integers(result: ColumnType, combine: impl Fn(i64, i64) -> i64 + Send + Sync + 'static) -> Function {
    Function::new(result.clone(), move |operands, _| {
        let (left, right) = integers(operands)?;
        Ok(integer_column(left.zip(&right, &combine), &result))
    })
}

fn widening(
    call: Call<'_>,
    is_always_signed: bool,
    integers: impl Fn(i64, i64) -> i64 + Send + Sync + 'static,
    floats: impl Fn(f64, f64) -> f64 + Send + Sync + 'static,
) -> Result<Function> {
    call.expect(TWO_NUMBERS, &[])?;
    let (left, right) = (call.ty(0), call.ty(1));
    if left.is_float() || right.is_float() {
        return on_floats(call, floats);
    }
    let is_signed = is_always_signed || is_signed(left) || is_signed(right);
    Ok(on_integers(integer_type(is_signed, 2 * width(left).max(width(right))), integers))
}

fn plus(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    match (call.ty(0), call.ty(1)) {
        (time, number) if time.is_temporal() && ArgumentKind::Number.includes(number) => Ok(shift(time, 1)),
        (number, time) if time.is_temporal() && ArgumentKind::Number.includes(number) => {
            let per_second = ticks_per_second(time.precision());
            Ok(on_integers(time.clone(), move |amount, ticks| ticks.wrapping_add(amount.wrapping_mul(per_second))))
        }
        _ => widening(call, false, i64::wrapping_add, |a, b| a + b),
    }
}

fn minus(call: Call<'_>) -> Result<Function> {
    use ColumnType::{Date, Date32, DateTime, DateTime64};

    call.expect_count(2..=2)?;
    match (call.ty(0), call.ty(1)) {
        (time, number) if time.is_temporal() && ArgumentKind::Number.includes(number) => Ok(shift(time, -1)),
        (Date | Date32, Date | Date32) | (DateTime(_), DateTime(_)) => {
            Ok(on_integers(ColumnType::Int32, i64::wrapping_sub))
        }
        (DateTime(_) | DateTime64(..), DateTime(_) | DateTime64(..)) => {
            decimal::arithmetic(call, Operation::Subtract, false)
        }
        _ => widening(call, true, i64::wrapping_sub, |a, b| a - b),
    }
}

fn multiply(call: Call<'_>) -> Result<Function> {
    widening(call, false, i64::wrapping_mul, |a, b| a * b)
}

/// Moves a Date by days, or a time by whole seconds.
fn shift(time: &ColumnType, sign: i64) -> Function {
    let step = sign * ticks_per_second(time.precision());
    on_integers(time.clone(), move |ticks, amount| ticks.wrapping_add(amount.wrapping_mul(step)))
}

/// Integer division or its remainder. Fails, or gives zero, on a zero divisor and on the least integer over -1.
fn dividing(
    call: Call<'_>,
    result: ColumnType,
    or_zero: bool,
    narrow: impl Fn(i64, i64) -> i64 + Send + Sync + 'static,
    wide: fn(i128, i128) -> i128,
) -> Function {
    let least = Some(*integer_range(call.ty(0)).start()).filter(|least| *least < 0);
    let is_safe = or_zero || call.constant_integer(1).is_ok_and(|divisor| !matches!(divisor, 0 | -1));
    let function = Function::new(result.clone(), move |operands, rows| {
        let (left, right) = integers(operands)?;
        let divide = |row| match (left.exact(row), right.exact(row)) {
            (a, b) if b == 0 || (b == -1 && Some(a) == least) => {
                if or_zero {
                    Ok(0)
                } else {
                    Err(illegal_division(b == 0))
                }
            }
            (a, b) => Ok(match (i64::try_from(a), i64::try_from(b)) {
                (Ok(a), Ok(b)) => narrow(a, b),
                _ => wide(a, b) as i64,
            }),
        };
        Ok(integer_column((0..rows).map(divide).collect::<Result<_>>()?, &result))
    });
    function.failing_if(!is_safe)
}

fn int_div(call: Call<'_>, or_zero: bool) -> Result<Function> {
    call.expect_count(2..=2)?;
    let result = integer_type(is_signed(call.ty(0)) || is_signed(call.ty(1)), width(call.ty(0)));
    by_types(call, Operation::IntegerDivide, or_zero, |call| quotient(call, result, or_zero))
}

fn quotient(call: Call<'_>, result: ColumnType, or_zero: bool) -> Result<Function> {
    call.expect(TWO_NUMBERS, &[])?;
    let (left, right) = (call.ty(0), call.ty(1));
    if !left.is_float() && !right.is_float() {
        return Ok(dividing(call, result, or_zero, i64::wrapping_div, i128::wrapping_div));
    }
    let range = integer_range(&result);
    let function = Function::new(result.clone(), move |operands, rows| {
        let (left, right) = (Floats::of(operands[0].array())?, Floats::of(operands[1].array())?);
        let divide = |row| match left.at(row) / right.at(row) {
            quotient if quotient.is_finite() && range.contains(&(quotient as i128)) => Ok(quotient as i64),
            _ if or_zero => Ok(0),
            _ => Err(illegal_division(right.at(row) == 0.0)),
        };
        Ok(integer_column((0..rows).map(divide).collect::<Result<_>>()?, &result))
    });
    Ok(function.failing_if(!or_zero))
}

/// The remainder has the dividend's sign and is smaller than the divisor, which decides its type.
fn modulo(call: Call<'_>, or_zero: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::Any, ArgumentKind::Number], &[])?;
    let (left, right) = (call.ty(0), call.ty(1));
    if !matches!(left, ColumnType::Date | ColumnType::Date32 | ColumnType::DateTime(_)) {
        call.expect_kind(0, ArgumentKind::Number)?;
    }
    if left.is_float() || right.is_float() {
        return on_floats(call, move |a, b| if or_zero && b == 0.0 { 0.0 } else { a % b });
    }
    let result = integer_type(is_signed(left), width(right) * if is_signed(left) { 2 } else { 1 });
    Ok(dividing(call, result, or_zero, i64::wrapping_rem, i128::wrapping_rem))
}

fn positive_modulo(call: Call<'_>) -> Result<Function> {
    call.expect(TWO_NUMBERS, &[])?;
    if call.ty(0).is_float() || call.ty(1).is_float() {
        return on_floats(call, f64::rem_euclid);
    }
    let result = integer_type(false, width(call.ty(1)));
    Ok(dividing(call, result, false, i64::wrapping_rem_euclid, i128::wrapping_rem_euclid))
}

pub(super) fn map_floats(result: ColumnType, map: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Function {
    Function::unary(result.clone(), move |column: &ArrayRef| {
        Ok(float_column(Floats::of(column)?.0.iter().map(|&value| map(value)).collect(), &result))
    })
}

pub(super) fn map_integers(result: ColumnType, map: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Function {
    Function::unary(result.clone(), move |column: &ArrayRef| {
        Ok(integer_column(Integers::of(column)?.bits.iter().map(|&value| map(value)).collect(), &result))
    })
}

fn negate(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::NumberOrDecimal], &[])?;
    Ok(match call.ty(0) {
        ty if ty.is_decimal() => map_units(ty, |units, _| units.checked_neg()),
        ty if ty.is_float() => map_floats(ty.clone(), |value| -value),
        ty => map_integers(integer_type(true, width(ty) * if is_signed(ty) { 1 } else { 2 }), i64::wrapping_neg),
    })
}

fn abs(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::NumberOrDecimal], &[])?;
    Ok(match call.ty(0) {
        ty if ty.is_decimal() => map_units(ty, |units, _| units.checked_abs()),
        ty if ty.is_float() => map_floats(ty.clone(), f64::abs),
        ColumnType::UInt64 => Function::identity(ColumnType::UInt64),
        ty => map_integers(integer_type(false, width(ty)), i64::wrapping_abs),
    })
}
