//! Rounding, and the functions of a float.

use std::f64::consts::{E, PI};

use grainlog_types::decimal::{MAX_PRECISION, power_of_ten};
use grainlog_types::{ColumnType, Result};

use super::arithmetic::{map_floats, on_floats};
use super::decimal::{map_units, with_decimals_as_floats};
use crate::call::{ArgumentKind, Call};
use crate::cast::{Conversions, convert_implicitly};
use crate::column::{Floats, Integers, flags, float_column, integer_column, pick};
use crate::common_type::common_argument_type;
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("round", |call| round(call, f64::round_ties_even, nearest_count)).or(&["round"]),
    define("roundBankers", |call| round(call, f64::round_ties_even, nearest_even_count)),
    define("floor", |call| round(call, f64::floor, i128::div_euclid)).or(&["floor"]),
    define("ceil", |call| round(call, f64::ceil, |n, unit| n / unit + i128::from(n % unit > 0)))
        .or(&["ceil", "ceiling"]),
    define("trunc", |call| round(call, f64::trunc, |n, unit| n / unit)).or(&["trunc", "truncate"]),
    define("sqrt", |call| real(call, f64::sqrt)).or(&["sqrt"]),
    define("cbrt", |call| real(call, f64::cbrt)),
    define("exp", |call| real(call, f64::exp)).or(&["exp"]),
    define("exp2", |call| real(call, f64::exp2)),
    define("exp10", |call| real(call, power_of_ten_as_float)),
    define("log", |call| real(call, f64::ln)).or(&["log", "ln"]),
    define("log2", |call| real(call, f64::log2)).or(&["log2"]),
    define("log10", |call| real(call, f64::log10)).or(&["log10"]),
    define("sin", |call| real(call, f64::sin)).or(&["sin"]),
    define("cos", |call| real(call, f64::cos)).or(&["cos"]),
    define("tan", |call| real(call, f64::tan)).or(&["tan"]),
    define("asin", |call| real(call, f64::asin)).or(&["asin"]),
    define("acos", |call| real(call, f64::acos)).or(&["acos"]),
    define("atan", |call| real(call, f64::atan)).or(&["atan"]),
    define("tanh", |call| real(call, f64::tanh)).or(&["tanh"]),
    define("log1p", |call| real(call, f64::ln_1p)).or(&["log1p"]),
    define("atan2", |call| with_decimals_as_floats(call, |call| on_floats(call, f64::atan2))).or(&["atan2"]),
    define("hypot", |call| with_decimals_as_floats(call, |call| on_floats(call, f64::hypot))).or(&["hypot"]),
    define("pow", |call| with_decimals_as_floats(call, |call| on_floats(call, f64::powf))).or(&["pow", "power"]),
    define("pi", |call| constant(call, PI)).or(&["pi"]),
    define("e", |call| constant(call, E)),
    define("ifNotFinite", if_not_finite).seeing_nulls(),
    define("sign", |call| with_decimals_as_floats(call, sign)).or(&["sign"]),
    define("isNaN", |call| classify(call, f64::is_nan)),
    define("isFinite", |call| classify(call, f64::is_finite)),
    define("isInfinite", |call| classify(call, f64::is_infinite)),
];

/// `powf` can miss the float that is nearest to a whole power, as it does for 1e23.
fn power_of_ten_as_float(power: f64) -> f64 {
    let exact = (power.fract() == 0.0 && power.abs() > 15.0).then(|| format!("1e{}", power as i32).parse().ok());
    exact.flatten().unwrap_or_else(|| 10f64.powf(power))
}

/// A half goes away from zero.
fn nearest_count(number: i128, unit: i128) -> i128 {
    let rest = number % unit;
    number / unit + if rest.abs() >= unit - rest.abs() { rest.signum() } else { 0 }
}

/// A half goes to the even count.
fn nearest_even_count(number: i128, unit: i128) -> i128 {
    let (rest, count) = ((number % unit).abs(), nearest_count(number, unit));
    if rest == unit - rest && count % 2 != 0 { number / unit } else { count }
}

/// Rounds to a number of decimal places. `in_units` rounds an integer to a count of some power of ten.
fn round(call: Call<'_>, to_whole: fn(f64) -> f64, in_units: fn(i128, i128) -> i128) -> Result<Function> {
    call.expect(&[ArgumentKind::NumberOrDecimal], &[ArgumentKind::Integer])?;
    let ty = call.ty(0).clone();
    if let ColumnType::Decimal(_, scale) = ty {
        return Ok(map_units(&ty, move |units, places| match i64::from(scale).saturating_sub(places).max(0) {
            dropped if dropped > MAX_PRECISION.into() => Some(0),
            dropped => in_units(units, power_of_ten(dropped as u8)).checked_mul(power_of_ten(dropped as u8)),
        }));
    }
    Ok(Function::new(ty.clone(), move |operands, rows| {
        let places = operands.get(1).map(|places| Integers::of(places.array())).transpose()?;
        let places = |row| places.as_ref().map_or(0, |places| places.saturated(row).clamp(-308, 308) as i32);
        if !ty.is_float() {
            let values = Integers::of(operands[0].array())?;
            let round = |row| {
                let unit = 10i128.pow((-places(row)).clamp(0, 30) as u32);
                (in_units(values.exact(row), unit) * unit) as i64
            };
            return Ok(integer_column((0..rows).map(round).collect(), &ty));
        }
        let values = Floats::of(operands[0].array())?;
        // A Float32 is scaled in its own precision, which can decide a tie.
        let narrow = |value: f64| if ty == ColumnType::Float32 { f64::from(value as f32) } else { value };
        let round = |row| match (values.at(row), places(row), 10f64.powi(places(row).abs())) {
            (value, ..0, scale) => to_whole(narrow(value / scale)) * scale,
            (value, _, scale) if narrow(value * scale).is_finite() => to_whole(narrow(value * scale)) / scale,
            (value, ..) => value,
        };
        Ok(float_column((0..rows).map(round).collect(), &ty))
    }))
}

fn real(call: Call<'_>, function: fn(f64) -> f64) -> Result<Function> {
    call.expect(&[ArgumentKind::NumberOrDecimal], &[])?;
    with_decimals_as_floats(call, |_| Ok(map_floats(ColumnType::Float64, function)))
}

fn constant(call: Call<'_>, value: f64) -> Result<Function> {
    call.expect(&[], &[])?;
    Ok(Function::constant(ColumnType::Float64, float_column(vec![value], &ColumnType::Float64)))
}

fn sign(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Number], &[])?;
    Ok(Function::unary(ColumnType::Int8, |column| {
        let sign = |&value: &f64| if value < 0.0 { -1 } else { i64::from(value != 0.0) };
        Ok(integer_column(Floats::of(column)?.0.iter().map(sign).collect(), &ColumnType::Int8))
    }))
}

fn classify(call: Call<'_>, test: fn(f64) -> bool) -> Result<Function> {
    call.expect(&[ArgumentKind::Number], &[])?;
    Ok(Function::unary(ColumnType::UInt8, move |column| {
        let Floats(values) = Floats::of(column)?;
        Ok(flags(values.len(), |row| test(values[row])))
    }))
}

/// NULL is not finite.
fn if_not_finite(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    let mut numbers = (0..2).filter(|at| *call.ty(*at).base() != ColumnType::Nothing);
    numbers.try_for_each(|at| call.expect_kind(at, ArgumentKind::Number))?;
    let result = common_argument_type(call.arguments.iter())?;
    let (conversions, ty) = (Conversions::new(call.arguments.iter(), &result)?, call.ty(0).clone());
    Ok(Function::new(result, move |operands, rows| {
        let values = Floats::of(&convert_implicitly(operands[0].array(), &ty, &ColumnType::Float64)?)?;
        let (is_null, converted) = (operands[0].null_test(), conversions.apply(operands.iter())?);
        let sources = (0..rows).map(|row| (usize::from(is_null(row) || !values.at(row).is_finite()), row));
        let places: Vec<_> = sources.map(|(source, row)| (source, converted[source].index(row))).collect();
        pick(&[converted[0].array().clone(), converted[1].array().clone()], &places)
    }))
}
