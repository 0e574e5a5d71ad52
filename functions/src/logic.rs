//! Three-valued logic.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{and_kleene, or_kleene};
use arrow::datatypes::UInt8Type;
use arrow::error::ArrowError;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use crate::call::{ArgumentKind, Call};
use crate::column::{Floats, flag_column, with_nulls};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const AND: Definition = define("and", |call| connective(call, and_kleene)).raw();
pub(crate) const OR: Definition = define("or", |call| connective(call, or_kleene)).raw();

pub(crate) const FUNCTIONS: &[Definition] = &[
    AND,
    OR,
    define("xor", |call| connective(call, |left, right| arrow::compute::kernels::cmp::neq(left, right))).raw(),
    define("not", not).or(&["not"]),
];

/// A condition's values as true, false or NULL. Any number but zero is true.
pub fn truth(column: &ArrayRef, ty: &ColumnType) -> Result<BooleanArray> {
    let values = match ty.base() {
        ColumnType::Nothing => return Ok(BooleanArray::new_null(column.len())),
        ColumnType::Bool if let Some(bools) = column.as_boolean_opt() => return Ok(bools.clone()),
        ColumnType::UInt8 if let Some(flags) = column.as_primitive_opt::<UInt8Type>() => {
            let flags: &[u8] = flags.values();
            BooleanBuffer::collect_bool(flags.len(), |row| flags[row] != 0)
        }
        _ if ArgumentKind::Number.includes(ty) => {
            let Floats(numbers) = Floats::of(column)?;
            BooleanBuffer::collect_bool(numbers.len(), |row| numbers[row] != 0.0)
        }
        _ => {
            let message = format!("A condition must be a number or a Bool, not {ty}");
            return Err(Error::new(ErrorCode::IllegalTypeOfArgument, message));
        }
    };
    Ok(BooleanArray::new(values, column.nulls().cloned()))
}

pub(crate) fn expect_condition(call: Call<'_>, at: usize) -> Result<()> {
    if *call.ty(at).base() == ColumnType::Nothing { Ok(()) } else { call.expect_kind(at, ArgumentKind::Number) }
}

/// A Bool if any operand is one, and otherwise a UInt8.
fn result_type(types: &[ColumnType]) -> ColumnType {
    let base = if types.iter().any(|ty| *ty.base() == ColumnType::Bool) { ColumnType::Bool } else { ColumnType::UInt8 };
    if types.iter().any(ColumnType::is_nullable) { base.nullable() } else { base }
}

fn connective(
    call: Call<'_>,
    combine: fn(&BooleanArray, &BooleanArray) -> Result<BooleanArray, ArrowError>,
) -> Result<Function> {
    call.expect_count(2..=usize::MAX)?;
    (0..call.len()).try_for_each(|at| expect_condition(call, at))?;
    let types = call.types();
    let result = result_type(&types);
    Ok(Function::new(result.clone(), move |operands, rows| {
        let truth_at = |at: usize| truth(&operands[at].clone().into_column(rows)?, &types[at]);
        let mut combined = truth_at(0)?;
        for at in 1..operands.len() {
            combined = combine(&combined, &truth_at(at)?)?;
        }
        with_nulls(flag_column(combined.values(), &result), combined.nulls())
    }))
}

fn not(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Number], &[])?;
    let (ty, result) = (call.ty(0).clone(), result_type(&call.types()));
    Ok(Function::unary(result.clone(), move |column| Ok(flag_column(&!truth(column, &ty)?.values(), &result))))
}
