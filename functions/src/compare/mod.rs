//! Comparisons and IN. Numbers compare by their exact value whatever their types, and so do times.

mod constant;
mod floor;
mod membership;
mod order;

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use grainlog_index::Comparison;
use grainlog_types::{ColumnType, Error, ErrorCode, Result, TypeFamily};

use crate::by_type::by_type;
use crate::call::{Argument, ArgumentKind, Call};
use crate::cast::convert_implicitly;
use crate::column::{flags, members};
use crate::definition::{Definition, bind_through_nulls, define};
use crate::function::{Function, Operand};
use crate::logic::{AND, OR, truth};
pub(crate) use constant::ConstantTest;
pub use membership::bind_in;
pub(crate) use membership::member_literals;
pub(crate) use order::{Side, partial_order, total_order};

pub(crate) const EQUALS: Definition = define("equals", |call| compare(call, Comparison::Equal));

pub(crate) const FUNCTIONS: &[Definition] = &[
    EQUALS,
    define("notEquals", |call| compare(call, Comparison::NotEqual)),
    define("less", |call| compare(call, Comparison::Less)),
    define("lessOrEquals", |call| compare(call, Comparison::LessOrEqual)),
    define("greater", |call| compare(call, Comparison::Greater)),
    define("greaterOrEquals", |call| compare(call, Comparison::GreaterOrEqual)),
    define("isNotDistinctFrom", |call| distinctness(call, false)).raw(),
    define("isDistinctFrom", |call| distinctness(call, true)).raw(),
];

/// `None` is the order of NaN and anything.
fn holds(comparison: Comparison, order: Option<Ordering>) -> bool {
    order.map_or(comparison == Comparison::NotEqual, |order| match comparison {
        Comparison::Equal => order.is_eq(),
        Comparison::NotEqual => order.is_ne(),
        Comparison::Less => order.is_lt(),
        Comparison::LessOrEqual => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::GreaterOrEqual => order.is_ge(),
    })
}

fn mirrored(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Less => Comparison::Greater,
        Comparison::LessOrEqual => Comparison::GreaterOrEqual,
        Comparison::Greater => Comparison::Less,
        Comparison::GreaterOrEqual => Comparison::LessOrEqual,
        symmetric => symmetric,
    }
}

fn incomparable(left: &ColumnType, right: &ColumnType) -> Error {
    let has_text = ArgumentKind::String.includes(left) || ArgumentKind::String.includes(right);
    let code = if has_text { ErrorCode::NoCommonType } else { ErrorCode::IllegalTypeOfArgument };
    Error::new(code, format!("Cannot compare {left} with {right}"))
}

fn compare(call: Call<'_>, comparison: Comparison) -> Result<Function> {
    call.expect_count(2..=2)?;
    let (left, right) = (&call.arguments[0], &call.arguments[1]);
    if call.types().contains(&ColumnType::Dynamic) {
        let name = call.name.to_owned();
        return by_type(call.arguments, move |arguments| {
            bind_through_nulls(Call { name: &name, arguments }, |call| compare(call, comparison))
        });
    }
    let is_order = !matches!(comparison, Comparison::Equal | Comparison::NotEqual);
    if let Some(at) = call.types().iter().position(|ty| is_order && matches!(ty, ColumnType::Json(_))) {
        return Err(call.wrong_type(at, "of a type that has an order"));
    }
    // Of two constants, a string is the one to be read as the other's type.
    let is_readable = |constant: &Argument, other: &Argument| {
        constant.constant.is_some()
            && (other.ty != ColumnType::String || constant.ty == ColumnType::String)
            && has_floor(&constant.ty, &other.ty)
    };
    let (at, column, constant, comparison) = match (&left.ty, &right.ty) {
        (ColumnType::Tuple(_), ColumnType::Tuple(_)) => return compare_tuples(call, comparison),
        _ if is_readable(right, left) => (0, left, right, comparison),
        _ if is_readable(left, right) => (1, right, left, mirrored(comparison)),
        _ => return compare_columns(left.ty.clone(), right.ty.clone(), comparison),
    };
    match &constant.constant {
        Some(value) if !column.ty.is_nested() => {
            let test = ConstantTest::new(&column.ty, comparison, Side(value, &constant.ty))?;
            Ok(Function::new(ColumnType::UInt8, move |operands, rows| {
                operands[at].map(|column| test.evaluate(column))?.into_column(rows)
            }))
        }
        Some(text) if constant.ty == ColumnType::String => {
            let value = Operand::Constant(convert_implicitly(text, &constant.ty, &column.ty)?);
            let function = compare_columns(column.ty.clone(), column.ty.clone(), comparison)?;
            Ok(function.wrap(ColumnType::UInt8, move |function, operands, rows| {
                function.call(&[operands[at].clone(), value.clone()], rows)
            }))
        }
        _ => {
            compare_columns(left.ty.clone(), right.ty.clone(), if at == 0 { comparison } else { mirrored(comparison) })
        }
    }
}

/// Whether comparing a column with such a constant comes to comparing it with one value of its own type.
pub(crate) fn has_floor(constant: &ColumnType, column: &ColumnType) -> bool {
    !matches!(
        (constant.family(), column.family()),
        (TypeFamily::Date | TypeFamily::DateTime, TypeFamily::Float)
            | (TypeFamily::FixedString, TypeFamily::String | TypeFamily::Enum)
    )
}

/// Fails unless values of the two types can be put in order.
pub(crate) fn expect_comparable(left: &ColumnType, right: &ColumnType) -> Result<()> {
    partial_order(Side(&left.defaults(0), left), Side(&right.defaults(0), right)).map(drop)
}

fn compare_columns(left_type: ColumnType, right_type: ColumnType, comparison: Comparison) -> Result<Function> {
    expect_comparable(&left_type, &right_type)?;
    Ok(Function::new(ColumnType::UInt8, move |operands, rows| {
        let (left, right) = (&operands[0], &operands[1]);
        let order = partial_order(Side(left.array(), &left_type), Side(right.array(), &right_type))?;
        Ok(flags(rows, |row| holds(comparison, order(left.index(row), right.index(row)))))
    }))
}

/// Compares member by member, in three-valued logic: `(a, b) < (x, y)` is `a < x OR (a = x AND b < y)`.
fn compare_tuples(call: Call<'_>, comparison: Comparison) -> Result<Function> {
    let (left, right) = (tuple_members(&call.arguments[0])?, tuple_members(&call.arguments[1])?);
    if left.len() != right.len() || left.is_empty() {
        return Err(incomparable(call.ty(0), call.ty(1)));
    }
    let strict = match comparison {
        Comparison::LessOrEqual => Comparison::Less,
        Comparison::GreaterOrEqual => Comparison::Greater,
        other => other,
    };
    let last = left.len() - 1;
    let bind_member = |at: usize, comparison| {
        let arguments = &[left[at].clone(), right[at].clone()];
        bind_through_nulls(Call { arguments, ..call }, |call| compare(call, comparison))
    };
    let connective = |logic: &Definition, left: &Function, right: &ColumnType| {
        logic.bind(&[left.result_type(), right].map(|ty| Argument { ty: ty.clone(), constant: None }))
    };
    // Each step joins one test of a member to the verdict on the members after it.
    let innermost = bind_member(last, comparison)?;
    let (mut result, mut steps) = (innermost.result_type().clone(), Vec::new());
    for at in (0..last).rev() {
        let tests = match comparison {
            Comparison::Equal => &[(&AND, comparison)][..],
            Comparison::NotEqual => &[(&OR, comparison)],
            _ => &[(&AND, Comparison::Equal), (&OR, strict)],
        };
        for &(logic, comparison) in tests {
            let test = bind_member(at, comparison)?;
            let join = connective(logic, &test, &result)?;
            result = join.result_type().clone();
            steps.push((at, test, join));
        }
    }
    Ok(Function::new(result, move |operands, rows| {
        let test_member = |test: &Function, at: usize| {
            let member = |side: &Operand| side.map(|tuples| Ok(members(tuples)?[at].clone()));
            test.call(&[member(&operands[0])?, member(&operands[1])?], rows)
        };
        steps.iter().try_fold(test_member(&innermost, last)?, |verdict: ArrayRef, (at, test, join)| {
            join.call(&[Operand::Column(test_member(test, *at)?), Operand::Column(verdict)], rows)
        })
    }))
}

fn tuple_members(tuple: &Argument) -> Result<Vec<Argument>> {
    let ColumnType::Tuple(types) = &tuple.ty else { return Ok(Vec::new()) };
    let values = tuple.constant.as_ref().map(|value| members(value)).transpose()?;
    let member =
        |(at, ty): (usize, &ColumnType)| Argument { ty: ty.clone(), constant: values.map(|all| all[at].clone()) };
    Ok(types.iter().enumerate().map(member).collect())
}

/// As `=` and `!=`, but NULL equals NULL and nothing else.
fn distinctness(call: Call<'_>, wants_distinct: bool) -> Result<Function> {
    let equals = bind_through_nulls(call, |call| compare(call, Comparison::Equal))?;
    call.expect_count(2..=2)?;
    Ok(equals.wrap(ColumnType::UInt8, move |equals, operands, rows| {
        let equal = truth(&equals.call(operands, rows)?, equals.result_type())?;
        let [left, right] = [0, 1].map(|at| operands[at].null_test());
        let mut equal = equal.iter();
        Ok(flags(rows, |row| equal.next().flatten().unwrap_or_else(|| left(row) && right(row)) != wants_distinct))
    }))
}
