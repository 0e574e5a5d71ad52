//! Finding a function by name, and passing NULL and LowCardinality through those that do not handle them.

use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, BooleanArray, NullArray};
use arrow::buffer::NullBuffer;
use arrow::compute::filter;
use foldhash::HashMap;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use crate::call::{Argument, Call};
use crate::column::{default_for_null, is_null_constant, scatter, with_nulls};
use crate::function::{Function, Operand};
use crate::{cast, compare, conditional, hash, json, logic, nested, number, probing, random, string, time};

const FAMILIES: &[&[Definition]] = &[
    cast::FUNCTIONS,
    compare::FUNCTIONS,
    conditional::FUNCTIONS,
    hash::FUNCTIONS,
    json::FUNCTIONS,
    logic::FUNCTIONS,
    nested::ACCESS,
    nested::CONSTRUCTORS,
    number::ARITHMETIC,
    number::BITS,
    number::MATH,
    probing::FUNCTIONS,
    random::FUNCTIONS,
    string::BUILDING,
    string::ENCODINGS,
    string::MEASURES,
    string::PATTERNS,
    string::REGEXPS,
    string::SLICES,
    string::SPLITS,
    string::TEMPLATES,
    time::FIELDS,
    time::FORMAT,
    time::SHIFTS,
    time::STARTS,
    time::UNIX,
];

type Binder = fn(Call<'_>) -> Result<Function>;

pub(crate) struct Definition {
    name: &'static str,
    /// Other names, which match in any letter case.
    aliases: &'static [&'static str],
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
    pub(crate) const fn or(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Its binder sees the types as they are, and its kernel sees the NULLs.
    pub(crate) const fn seeing_nulls(self) -> Self {
        Self { sees_nulls: true, ..self }
    }

    pub(crate) const fn dropping_low_cardinality(self) -> Self {
        Self { keeps_low_cardinality: false, ..self }
    }

    /// It decides every part of its result's type itself.
    pub(crate) const fn raw(self) -> Self {
        self.seeing_nulls().dropping_low_cardinality()
    }
}

fn definitions() -> impl Iterator<Item = &'static Definition> {
    FAMILIES.iter().copied().flatten()
}

fn find(name: &str) -> Option<&'static Definition> {
    static BY_NAME: LazyLock<HashMap<&str, &Definition>> =
        LazyLock::new(|| definitions().map(|definition| (definition.name, definition)).collect());
    let has_alias = |definition: &&Definition| definition.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(name));
    BY_NAME.get(name).copied().or_else(|| definitions().find(has_alias))
}

/// The name of each function, without its aliases.
pub fn names() -> impl Iterator<Item = &'static str> {
    definitions().map(|definition| definition.name)
}

/// The name in [`names`] of the function that `name` calls.
pub fn canonical_name(name: &str) -> Option<&'static str> {
    find(name).map(|definition| definition.name)
}

/// Checks a call's arguments and prepares its kernel. Operators go by ClickHouse's names, such as `plus` and `less`.
pub fn bind(name: &str, arguments: &[Argument]) -> Result<Function> {
    let definition = find(name).ok_or_else(|| unknown_function(name))?;
    let call = Call { name: definition.name, arguments };
    let function =
        if definition.sees_nulls { (definition.binder)(call)? } else { bind_through_nulls(call, definition.binder)? };
    Ok(if definition.keeps_low_cardinality { keep_low_cardinality(function, arguments) } else { function })
}

fn unknown_function(name: &str) -> Error {
    let wanted = name.to_lowercase();
    let distances = names().map(|known| (strsim::damerau_levenshtein(&known.to_lowercase(), &wanted), known));
    let hint = match distances.min() {
        Some((distance, known)) if distance <= name.len() / 4 => format!(". Maybe you meant {known}"),
        _ => String::new(),
    };
    Error::new(ErrorCode::UnknownFunction, format!("Function {name} does not exist{hint}"))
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
        && !matches!(result.base(), ColumnType::DateTime64(..) | ColumnType::Nothing);
    if depends_on_one && fits { function.typed(ColumnType::LowCardinality(Box::new(result))) } else { function }
}

pub(crate) fn bind_through_nulls(
    call: Call<'_>,
    binder: impl FnOnce(Call<'_>) -> Result<Function>,
) -> Result<Function> {
    if call.arguments.iter().any(|argument| *argument.ty.base() == ColumnType::Nothing) {
        let null = std::sync::Arc::new(NullArray::new(1));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_and_alias_finds_its_own_function() {
        for definition in definitions() {
            for name in definition.aliases.iter().chain([&definition.name]) {
                assert!(std::ptr::eq(find(name).unwrap(), definition), "{name}");
            }
        }
    }
}
