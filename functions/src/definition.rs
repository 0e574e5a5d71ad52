//! How a function is declared, and how NULL and LowCardinality pass through one that does not handle them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, NullArray};
use arrow::buffer::NullBuffer;
use arrow::compute::filter;
use grainlog_types::{ColumnType, Result};

use crate::call::{Argument, Call};
use crate::column::{default_for_null, is_null_constant, scatter, with_nulls};
use crate::function::{Function, Operand};

/// Checks a call's arguments, and prepares the kernel for their types.
type Binder = fn(Call<'_>) -> Result<Function>;

/// One function, before any argument is known.
pub(crate) struct Definition {
    pub(crate) name: &'static str,
    /// Other names, which match in any letter case.
    pub(crate) aliases: &'static [&'static str],
    binder: Binder,
    sees_nulls: bool,
    keeps_low_cardinality: bool,
}

/// A function that gives NULL where any argument is NULL. Its binder sees types without Nullable or LowCardinality,
/// and its kernel may read whatever lies under a NULL.
pub(crate) const fn define(name: &'static str, binder: Binder) -> Definition {
    Definition { name, aliases: &[], binder, sees_nulls: false, keeps_low_cardinality: true }
}

impl Definition {
    /// It also goes by these names.
    pub(crate) const fn or(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Its binder sees the types as they are, and its kernel sees the NULLs.
    pub(crate) const fn seeing_nulls(self) -> Self {
        Self { sees_nulls: true, ..self }
    }

    /// Its result is not LowCardinality, even if its argument is.
    pub(crate) const fn dropping_low_cardinality(self) -> Self {
        Self { keeps_low_cardinality: false, ..self }
    }

    /// It decides every part of its result's type itself.
    pub(crate) const fn raw(self) -> Self {
        self.seeing_nulls().dropping_low_cardinality()
    }

    pub(crate) fn bind(&self, arguments: &[Argument]) -> Result<Function> {
        let call = Call { name: self.name, arguments };
        let function = if self.sees_nulls { (self.binder)(call)? } else { bind_through_nulls(call, self.binder)? };
        Ok(if self.keeps_low_cardinality { keep_low_cardinality(function, arguments) } else { function })
    }
}

/// As in ClickHouse, a result is LowCardinality if it depends on one such argument and constants.
pub(crate) fn keep_low_cardinality(function: Function, arguments: &[Argument]) -> Function {
    let is_low = |argument: &Argument| matches!(argument.ty, ColumnType::LowCardinality(_));
    let mut columns = arguments.iter().filter(|argument| argument.constant.is_none());
    let depends_on_one =
        columns.next().map_or_else(|| arguments.iter().any(is_low), is_low) && columns.next().is_none();
    let result = function.result_type().clone();
    let fits = !result.is_nested()
        && !matches!(result, ColumnType::LowCardinality(_))
        && !matches!(result.base(), ColumnType::DateTime64(..) | ColumnType::Decimal(..) | ColumnType::Nothing);
    if depends_on_one && fits { function.typed(ColumnType::LowCardinality(Box::new(result))) } else { function }
}

/// Binds to the types within any Nullable, and gives NULL for each row in which an argument is NULL.
pub(crate) fn bind_through_nulls(
    call: Call<'_>,
    binder: impl FnOnce(Call<'_>) -> Result<Function>,
) -> Result<Function> {
    if call.arguments.iter().any(|argument| *argument.ty.base() == ColumnType::Nothing) {
        let null = Arc::new(NullArray::new(1));
        return Ok(Function::constant(ColumnType::Nothing.nullable(), null));
    }
    let without_nulls = |argument: &Argument| Argument {
        ty: argument.ty.base().clone(),
        constant: argument.constant.clone().filter(|value| !is_null_constant(value)),
    };
    let arguments: Vec<_> = call.arguments.iter().map(without_nulls).collect();
    let function = binder(Call { name: call.name, arguments: &arguments })?;
    if !call.arguments.iter().any(|argument| argument.ty.is_nullable()) {
        return Ok(function);
    }
    let result = function.result_type().clone().nullable();
    if result.is_nullable() {
        return Ok(function.wrap(result, call_through_nulls));
    }
    // An Array cannot be NULL, so such a function reads each NULL as its type's default.
    Ok(function.wrap(result, move |function, operands, rows| {
        let filled = operands
            .iter()
            .zip(&arguments)
            .map(|(operand, argument)| operand.map(|column| default_for_null(column, &argument.ty)));
        function.call(&filled.collect::<Result<Vec<_>>>()?, rows)
    }))
}

fn call_through_nulls(function: &Function, operands: &[Operand], rows: usize) -> Result<ArrayRef> {
    let result = || function.result_type().clone().nullable();
    let mut nulls = None;
    for operand in operands {
        match operand {
            Operand::Constant(value) if is_null_constant(value) => return Ok(result().defaults(rows)),
            Operand::Constant(_) => {}
            Operand::Column(column) => nulls = NullBuffer::union(nulls.as_ref(), column.nulls()),
        }
    }
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return function.call(operands, rows) };
    if !function.can_fail() {
        return with_nulls(function.call(operands, rows)?, Some(&nulls));
    }
    // What lies under a NULL, such as a zero divisor, must not fail the call.
    let valid = BooleanArray::new(nulls.inner().clone(), None);
    let kept = operands.iter().map(|operand| match operand {
        Operand::Column(column) => Ok(Operand::Column(filter(column, &valid)?)),
        constant => Ok(constant.clone()),
    });
    scatter(&function.call(&kept.collect::<Result<Vec<_>>>()?, rows - nulls.null_count())?, &nulls)
}
