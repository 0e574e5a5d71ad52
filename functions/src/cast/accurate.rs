//! `accurateCast` and `to…OrDefault`: conversions that never wrap a number around or drop its fraction.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::concat;
use grainlog_types::text::parse_instant;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::from_text::{self, Strictness};
use super::{Purpose, convert, misfit};
use crate::call::{ArgumentKind, Call};
use crate::column::{Floats, Integers, float_column, integer_column, integer_range, pick, with_nulls};
use crate::function::{Function, Operand};

/// The values as `to`, which is not nested, with NULL for each that it cannot hold.
fn convert_or_null(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    let (from, to) = (from.base(), to.base());
    if *from == ColumnType::String && from != to {
        return from_text::parse(column, to, parse_instant, Strictness::Null);
    }
    if ArgumentKind::Number.includes(from) && (to.is_integer() || to.is_float()) {
        return with_nulls(between_numbers(column, from, to)?, column.nulls());
    }
    // As in ClickHouse, a Bool takes any number, and a Decimal any that its bits hold.
    let purpose = if *to == ColumnType::Bool || to.is_decimal() { Purpose::Implicit } else { Purpose::Insert };
    let nullable = to.clone().nullable();
    match convert(column, from, &nullable, purpose) {
        Err(error) if column.is_empty() || error.code == ErrorCode::MemoryLimitExceeded => Err(error),
        Err(_) => {
            let one = |row| convert(&column.slice(row, 1), from, &nullable, purpose).unwrap_or(nullable.defaults(1));
            let rows: Vec<_> = (0..column.len()).map(one).collect();
            Ok(concat(&rows.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
        }
        all => all,
    }
}

fn between_numbers(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    let (Floats(floats), integers, range) = (Floats::of(column)?, Integers::of(column)?, integer_range(to));
    let whole = |row: usize| match from.is_float() {
        true => (floats[row].fract() == 0.0).then_some(floats[row] as i128),
        false => Some(integers.exact(row)),
    };
    let fits = |row: usize| match if *to == ColumnType::Float32 { (floats[row] as f32).into() } else { floats[row] } {
        _ if to.is_integer() => whole(row).is_some_and(|number| range.contains(&number)),
        float if from.is_float() => float == floats[row] || float.is_nan(),
        float => float as i128 == integers.exact(row),
    };
    let values = match to.is_float() {
        true => float_column(floats.to_vec(), to),
        false => integer_column((0..column.len()).map(|row| whole(row).unwrap_or(0) as i64).collect(), to),
    };
    with_nulls(values, Some(&NullBuffer::new(BooleanBuffer::collect_bool(column.len(), fits))))
}

/// The type that the second argument names.
pub(super) fn named_type(call: Call<'_>, most_arguments: usize) -> Result<ColumnType> {
    call.expect_count(2..=most_arguments)?;
    call.constant_text(1)?.parse()
}

pub(super) fn or_null(call: Call<'_>, to: &ColumnType) -> Result<Function> {
    if to.is_nested() {
        return Err(Error::new(ErrorCode::IllegalTypeOfArgument, format!("{} cannot give {to}", call.name)));
    }
    let (from, to) = (call.ty(0).clone(), to.base().clone());
    convert_or_null(&from.defaults(0), &from, &to)?;
    Ok(Function::unary(to.clone().nullable(), move |column| convert_or_null(column, &from, &to)))
}

pub(super) fn or_error(call: Call<'_>) -> Result<Function> {
    let (to, from) = (named_type(call, 2)?, call.ty(0).clone());
    let converted = move |column: &ArrayRef, to: &ColumnType| {
        if to.is_nested() || *from.base() == ColumnType::String {
            return convert(column, &from, &to.clone().nullable(), Purpose::Insert);
        }
        let values = convert_or_null(column, &from, to)?;
        let nulls = column.logical_nulls();
        let is_lost = |row| values.is_null(row) && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        match (0..column.len()).find(|&row| is_lost(row)) {
            Some(row) => Err(Error::new(ErrorCode::CannotConvertType, misfit(column, row, &from, to).message)),
            None => Ok(values),
        }
    };
    converted(&call.ty(0).defaults(0), &to)?;
    let function = Function::unary(to.clone(), move |column| {
        convert(&converted(column, &to)?, &to.clone().nullable(), &to, Purpose::Cast)
    });
    Ok(function.failing_if(true))
}

/// `default` is the position of the argument that gives what NULL and a misfit become.
pub(super) fn or_default(call: Call<'_>, to: ColumnType, default: Option<usize>) -> Result<Function> {
    if let Some(at) =
        default.filter(|at| call.ty(*at).base() != to.base() || call.ty(*at).is_nullable() && !to.is_nullable())
    {
        return Err(Error::new(ErrorCode::BadArguments, call.wrong_type(at, &format!("of type {to}")).message));
    }
    let usual = Operand::Constant(fallback(&to));
    Ok(or_null(call, &to)?.wrap(to, move |or_null, operands, rows| {
        let (values, default) = (or_null.call(operands, rows)?, default.map_or(&usual, |at| &operands[at]));
        let place = |row| if values.is_null(row) { (1, default.index(row)) } else { (0, row) };
        pick(&[values.clone(), default.array().clone()], &(0..rows).map(place).collect::<Vec<_>>())
    }))
}

/// What `…OrZero` and `…OrDefault` give for a misfit, as one row.
pub(super) fn fallback(ty: &ColumnType) -> ArrayRef {
    /// 1900-01-01, where ClickHouse's Date32 once began.
    const DATE32_FALLBACK: i64 = -25_567;
    if *ty == ColumnType::Date32 { integer_column(vec![DATE32_FALLBACK], ty) } else { ty.defaults(1) }
}
