//! Choosing among values, and the functions that look at NULL.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use grainlog_types::{ColumnType, Result};

use crate::call::{Argument, ArgumentKind, Call};
use crate::cast::{Conversions, convert_implicitly};
use crate::column::{byte_strings, flags, pick, with_nulls};
use crate::common_type::{common_argument_type, without_low_cardinality};
use crate::compare::{EQUALS, Side, total_order};
use crate::definition::{Definition, define};
use crate::function::{Function, Operand};
use crate::logic::{expect_condition, truth};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("if", |call| call.expect_count(3..=3).and_then(|()| multi_if(call))).or(&["if"]).raw(),
    define("multiIf", multi_if).raw(),
    define("coalesce", coalesce).or(&["coalesce"]).seeing_nulls(),
    define("ifNull", |call| call.expect_count(2..=2).and_then(|()| coalesce(call))).or(&["ifNull"]).seeing_nulls(),
    define("nullIf", null_if).or(&["nullIf"]).seeing_nulls(),
    define("isNull", |call| null_test(call, true)).or(&["isNull"]).raw(),
    define("isNotNull", |call| null_test(call, false)).raw(),
    define("assumeNotNull", assume_not_null).seeing_nulls(),
    define("toNullable", to_nullable).raw(),
    define("least", |call| extreme(call, Ordering::Less)).or(&["least"]).seeing_nulls(),
    define("greatest", |call| extreme(call, Ordering::Greater)).or(&["greatest"]).seeing_nulls(),
];

/// For each row, the value of the branch that `chosen` names.
fn gather(branches: &[Operand], chosen: impl Iterator<Item = usize>) -> Result<ArrayRef> {
    let places: Vec<_> = chosen.enumerate().map(|(row, branch)| (branch, branches[branch].index(row))).collect();
    pick(&branches.iter().map(|branch| branch.array().clone()).collect::<Vec<_>>(), &places)
}

fn multi_if(call: Call<'_>) -> Result<Function> {
    if call.len() < 3 || call.len().is_multiple_of(2) {
        return Err(call.wrong_count("odd and at least 3"));
    }
    fn branches<T>(all: &[T]) -> impl Iterator<Item = &T> + Clone {
        all.iter().skip(1).step_by(2).chain(all.last())
    }
    let conditions = call.len() / 2;
    (0..conditions).try_for_each(|at| expect_condition(call, 2 * at))?;
    let result = without_low_cardinality(&common_argument_type(branches(call.arguments))?);
    let (types, conversions) = (call.types(), Conversions::new(branches(call.arguments), &result)?);
    let can_fail = conversions.can_fail();
    // As in ClickHouse, `if` leaves a FixedString its zeros, which a cast would drop.
    let keeps_zeros = call.name == "if" && *result.base() == ColumnType::String;
    let function = Function::new(result, move |operands, rows| {
        let mut chosen = vec![conditions; rows];
        for at in (0..conditions).rev() {
            let holds = truth(&operands[2 * at].clone().into_column(rows)?, &types[2 * at])?;
            let holds = holds.nulls().map_or_else(|| holds.values().clone(), |nulls| holds.values() & nulls.inner());
            holds.set_indices().for_each(|row| chosen[row] = at);
        }
        let mut values = conversions.apply(branches(operands))?;
        for ((value, given), ty) in values.iter_mut().zip(branches(operands)).zip(branches(&types)) {
            if keeps_zeros && matches!(ty.base(), ColumnType::FixedString(_)) {
                *value = given.map(|column| Ok(Arc::new(byte_strings(column)?)))?;
            }
        }
        gather(&values, chosen.into_iter())
    });
    Ok(function.failing_if(can_fail))
}

fn coalesce(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=usize::MAX)?;
    // Nothing after an argument that cannot be NULL is ever reached, so it has no say in the type.
    let certain = call.arguments.iter().position(|argument| !argument.ty.is_nullable());
    let last = certain.unwrap_or(call.len() - 1);
    let reached = &call.arguments[..=last];
    let bases: Vec<_> =
        reached.iter().map(|argument| Argument { ty: argument.ty.base().clone(), ..argument.clone() }).collect();
    let base = common_argument_type(bases.iter())?;
    let conversions = Conversions::new(reached.iter(), &base.clone().nullable())?;
    let can_fail = conversions.can_fail();
    let function = Function::new(if certain.is_some() { base } else { base.nullable() }, move |operands, rows| {
        let tests: Vec<_> = operands[..last].iter().map(Operand::null_test).collect();
        let chosen = (0..rows).map(|row| tests.iter().position(|is_null| !is_null(row)).unwrap_or(last));
        gather(&conversions.apply(operands.iter())?, chosen)
    });
    Ok(function.failing_if(can_fail))
}

fn null_if(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    if call.ty(0).is_nested() {
        return Err(call.wrong_type(0, "of a type that can be NULL"));
    }
    let result = without_low_cardinality(call.ty(0)).nullable();
    Ok(EQUALS.bind(call.arguments)?.wrap(result, |equals, operands, rows| {
        let equal = truth(&equals.call(operands, rows)?, equals.result_type())?;
        let kept: NullBuffer = equal.iter().map(|equal| equal != Some(true)).collect();
        with_nulls(operands[0].clone().into_column(rows)?, Some(&kept))
    }))
}

fn null_test(call: Call<'_>, wanted: bool) -> Result<Function> {
    call.expect(&[ArgumentKind::Any], &[])?;
    Ok(Function::new(ColumnType::UInt8, move |operands, rows| {
        let is_null = operands[0].null_test();
        Ok(flags(rows, |row| is_null(row) == wanted))
    }))
}

fn assume_not_null(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Any], &[])?;
    let ty = call.ty(0).clone();
    if *ty.base() == ColumnType::Nothing {
        return Err(call.wrong_type(0, "of a type that has values"));
    }
    Ok(Function::unary(ty.base().clone(), move |column| convert_implicitly(column, &ty, ty.base())))
}

fn to_nullable(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Any], &[])?;
    if call.ty(0).is_nested() {
        return Err(call.wrong_type(0, "of a type that can be NULL"));
    }
    Ok(Function::identity(call.ty(0).clone().nullable()))
}

/// `least` and `greatest`, which pass over NULL and NaN where they can.
fn extreme(call: Call<'_>, wanted: Ordering) -> Result<Function> {
    call.expect_count(1..=usize::MAX)?;
    let types = call.types();
    let result = match common_argument_type(call.arguments.iter()) {
        Ok(common) => without_low_cardinality(&common),
        // A UInt64 and a signed integer: the greatest is never negative, and the least is never above the Int64s.
        Err(_)
            if types.len() == 2
                && types.iter().all(ColumnType::is_integer)
                && !types.iter().any(ColumnType::is_nullable) =>
        {
            if wanted == Ordering::Less {
                ColumnType::Int64
            } else {
                ColumnType::UInt64
            }
        }
        Err(error) => return Err(error),
    };
    let conversions = Conversions::new(call.arguments.iter(), &result)?;
    let (can_fail, ty) = (conversions.can_fail(), result.clone());
    let function = Function::new(result, move |operands, rows| {
        let converted = conversions.apply(operands.iter())?;
        let (mut best, mut best_type) = (operands[0].clone(), &types[0]);
        let mut result = converted[0].clone();
        for (at, operand) in operands.iter().enumerate().skip(1) {
            let order =
                total_order(Side(operand.array(), &types[at]), Side(best.array(), best_type), wanted.reverse())?;
            let chosen: Vec<_> =
                (0..rows).map(|row| usize::from(order(operand.index(row), best.index(row)) == wanted)).collect();
            drop(order);
            result = Operand::Column(gather(&[result, converted[at].clone()], chosen.into_iter())?);
            (best, best_type) = (result.clone(), &ty);
        }
        result.into_column(rows)
    });
    Ok(function.failing_if(can_fail))
}
