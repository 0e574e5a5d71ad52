//! Functions for looking into a query and testing it.

use std::time::Duration;

use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use crate::call::{ArgumentKind, Call};
use crate::column::{Floats, flags, text_constant};
use crate::common_type::without_low_cardinality;
use crate::definition::{Definition, define};
use crate::function::Function;
use crate::logic::{expect_condition, truth};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("toTypeName", type_name).raw(),
    define("materialize", materialize).raw(),
    define("identity", |call| call.expect_count(1..=1).map(|()| Function::identity(call.ty(0).clone()))).raw(),
    define("lowCardinalityKeys", dictionary).raw(),
    define("isNullable", is_nullable).raw(),
    define("ignore", |_| Ok(Function::new(ColumnType::UInt8, |_, rows| Ok(flags(rows, |_| false))))).raw(),
    define("throwIf", throw_if).raw(),
    define("sleep", |call| sleep(call, false)),
    define("sleepEachRow", |call| sleep(call, true)),
];

/// ClickHouse's limit for one block. It also bounds how long a cancelled query lives on.
const MAX_SLEEP: Duration = Duration::from_secs(3);

fn type_name(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    Ok(Function::constant(ColumnType::String, text_constant(&call.ty(0).to_string())))
}

fn is_nullable(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    Ok(Function::constant(ColumnType::UInt8, flags(1, |_| call.ty(0).is_nullable())))
}

/// ClickHouse gives each block's dictionary, which clients use as a quick way to the distinct values. A block here has
/// none, so each row stands for itself.
fn dictionary(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    Ok(Function::identity(without_low_cardinality(call.ty(0))))
}

/// Keeps a constant from being treated as one.
fn materialize(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    Ok(Function::identity(call.ty(0).clone()).nondeterministic())
}

fn throw_if(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=2)?;
    expect_condition(call, 0)?;
    let message = if call.len() > 1 { call.constant_text(1)? } else { "The value passed to throwIf is not zero" };
    let (error, ty) = (Error::new(ErrorCode::FunctionThrowIfValueIsNonZero, message), call.ty(0).clone());
    let function = Function::unary(ColumnType::UInt8, move |column| {
        let holds = truth(column, &ty)?;
        if holds.true_count() > 0 { Err(error.clone()) } else { Ok(flags(holds.len(), |_| false)) }
    });
    Ok(function.failing_if(true))
}

fn sleep(call: Call<'_>, is_for_each_row: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::Number], &[])?;
    let seconds = Floats::of(call.constant(0)?)?.at(0);
    let pause = Duration::try_from_secs_f64(seconds)
        .map_err(|_| Error::new(ErrorCode::BadArguments, format!("Cannot sleep for {seconds} seconds")))?;
    let function = Function::new(ColumnType::UInt8, move |_, rows| {
        let pause = pause.saturating_mul(if is_for_each_row { rows.try_into().unwrap_or(u32::MAX) } else { 1 });
        if pause > MAX_SLEEP {
            let message = format!("The longest sleep for a block of rows is {MAX_SLEEP:?}, not {pause:?}");
            return Err(Error::new(ErrorCode::TooSlow, message));
        }
        std::thread::sleep(pause);
        Ok(flags(rows, |_| false))
    });
    Ok(function.nondeterministic().failing_if(true))
}
