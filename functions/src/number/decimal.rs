//! Arithmetic on Decimals. A result is as wide as the widest Decimal among its operands, and never wraps around.

use grainlog_types::decimal::{self, PRECISIONS, full_precision, power_of_ten};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::illegal_division;
use crate::call::{Argument, ArgumentKind, Call};
use crate::cast::convert_implicitly;
use crate::column::{Integers, Units, integer_column, integer_range};
use crate::function::Function;
use crate::width::{integer_type, width};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    IntegerDivide,
    Remainder,
    PositiveRemainder,
}

/// Whether this is arithmetic on Decimals, with or without integers.
pub(super) fn is_exact(call: Call<'_>) -> bool {
    let types = call.types();
    types.len() == 2
        && types.iter().any(ColumnType::is_decimal)
        && types.iter().all(|ty| ty.is_decimal() || ArgumentKind::Integer.includes(ty))
}

/// Binds a function that has no use for exactness, and gives it each Decimal as a Float64.
pub(crate) fn with_decimals_as_floats(
    call: Call<'_>,
    binder: impl FnOnce(Call<'_>) -> Result<Function>,
) -> Result<Function> {
    let types = call.types();
    if !types.iter().any(ColumnType::is_decimal) {
        return binder(call);
    }
    let restate = |argument: &Argument| match &argument.ty {
        ty if !ty.is_decimal() => argument.clone(),
        ty if ty.is_nullable() => Argument { ty: ColumnType::Float64.nullable(), constant: None },
        _ => Argument { ty: ColumnType::Float64, constant: None },
    };
    let arguments: Vec<_> = call.arguments.iter().map(restate).collect();
    let function = binder(Call { arguments: &arguments, ..call })?;
    let result = function.result_type().clone();
    Ok(function.wrap(result, move |function, operands, rows| {
        let floats = operands.iter().zip(types.iter().zip(&arguments));
        let floats = floats.map(|(operand, (from, to))| operand.map(|column| convert_implicitly(column, from, &to.ty)));
        function.call(&floats.collect::<Result<Vec<_>>>()?, rows)
    }))
}

fn overflow(ty: &ColumnType) -> Error {
    let message = format!("Decimal math overflow: a value does not fit {ty}. Convert it to a wider Decimal or a float");
    Error::new(ErrorCode::DecimalOverflow, message)
}

/// The Decimal that the operation is worked out in. A time counts as a Decimal64 of seconds.
fn working_type(operation: Operation, left: &ColumnType, right: &ColumnType) -> Result<ColumnType> {
    let precision = match (left, right) {
        (ColumnType::Decimal(left, _), ColumnType::Decimal(right, _)) => full_precision(*left.max(right)),
        (ColumnType::Decimal(only, _), _) | (_, ColumnType::Decimal(only, _)) => *only,
        _ => PRECISIONS[1],
    };
    let scale = match operation {
        Operation::Multiply => left.scale() + right.scale(),
        Operation::Divide if left.is_decimal() && left.scale() < right.scale() => {
            let message = format!("A {left} cannot be divided by a {right}, which has more digits after the point");
            return Err(Error::new(ErrorCode::ArgumentOutOfBound, message));
        }
        _ => left.scale().max(right.scale()),
    };
    ColumnType::decimal(precision.into(), scale.into())
}

/// With `or_zero`, a zero divisor gives zero.
pub(super) fn arithmetic(call: Call<'_>, operation: Operation, or_zero: bool) -> Result<Function> {
    use Operation::*;

    let (left_type, right_type) = (call.ty(0).clone(), call.ty(1).clone());
    let ty = working_type(operation, &left_type, &right_type)?;
    let result = if operation == IntegerDivide { integer_type(true, width(&left_type)) } else { ty.clone() };
    // What each operand is multiplied by first.
    let aligning = |operand: &ColumnType| power_of_ten(ty.scale() - operand.scale());
    let (left_factor, right_factor) = match operation {
        Multiply => (Some(1), 1),
        Divide => (aligning(&left_type).checked_mul(power_of_ten(right_type.scale())), 1),
        _ => (Some(aligning(&left_type)), aligning(&right_type)),
    };
    let (range, result_range) = (integer_range(&ty), integer_range(&result));
    let function = Function::new(result.clone(), move |operands, rows| {
        let (left, right) = (Units::of(operands[0].array(), &left_type)?, Units::of(operands[1].array(), &right_type)?);
        let scaled = |units: i128, factor| units.checked_mul(factor).filter(|units| range.contains(units));
        let compute = |row| {
            let (a, b) = (scaled(left.at(row), left_factor?)?, scaled(right.at(row), right_factor)?);
            match operation {
                Add => a.checked_add(b),
                Subtract => a.checked_sub(b),
                Multiply => a.checked_mul(b),
                Divide | IntegerDivide => a.checked_div(b),
                Remainder => a.checked_rem(b),
                PositiveRemainder => a.checked_rem_euclid(b),
            }
        };
        let divides = !matches!(operation, Add | Subtract | Multiply);
        let checked = |row| match compute(row).filter(|units| result_range.contains(units)) {
            Some(units) => Ok(units),
            None if !divides || right.at(row) != 0 => Err(overflow(&result)),
            None if or_zero => Ok(0),
            None => Err(illegal_division(true)),
        };
        let units: Vec<_> = (0..rows).map(checked).collect::<Result<_>>()?;
        Ok(if result.is_decimal() {
            decimal::column(units, None, &result)
        } else {
            integer_column(units.into_iter().map(|units| units as i64).collect(), &result)
        })
    });
    Ok(function.failing_if(true))
}

/// A function of one Decimal's units, which keeps its type. `map` also gets any second argument, an integer.
pub(super) fn map_units(ty: &ColumnType, map: impl Fn(i128, i64) -> Option<i128> + Send + Sync + 'static) -> Function {
    let (ty, range) = (ty.clone(), integer_range(ty));
    let function = Function::new(ty.clone(), move |operands, rows| {
        let units = Units::of(operands[0].array(), &ty)?;
        let second = operands.get(1).map(|second| Integers::of(second.array())).transpose()?;
        let mapped = (0..rows).map(|row| map(units.at(row), second.as_ref().map_or(0, |second| second.saturated(row))));
        let checked = mapped.map(|units| units.filter(|units| range.contains(units)).ok_or_else(|| overflow(&ty)));
        Ok(decimal::column(checked.collect::<Result<_>>()?, None, &ty))
    });
    function.failing_if(true)
}
