//! Calls with arguments of types that their function does not know, but that can stand for one that it does.
//!
//! So a function of text is written for Strings alone, and takes a FixedString or an Enum too.

use arrow::array::ArrayRef;
use grainlog_types::{ColumnType, ErrorCode, Result, TypeFamily};

use crate::by_type::by_type;
use crate::call::Argument;
use crate::cast::{Conversions, is_plain_conversion, to_text};
use crate::column::{default_for_null, with_nulls};
use crate::definition::Definition;
use crate::function::{Function, Operand};

/// As in ClickHouse, these give a FixedString for a FixedString.
const KEEP_THE_LENGTH: [&str; 3] = ["lower", "upper", "reverse"];

/// These decide which of their arguments to work out before their kernel runs, so a condition must be of a known type.
const BRANCHING: [&str; 4] = ["and", "or", "if", "multiIf"];

pub(crate) fn bind(definition: &'static Definition, arguments: &[Argument]) -> Result<Function> {
    let has_dynamic = arguments.iter().any(|argument| argument.ty == ColumnType::Dynamic);
    match definition.bind(arguments) {
        // As in a cast, NULL becomes the type's default.
        Ok(function) if has_dynamic && is_plain_conversion(definition.name) => {
            let result = function.result_type().base().clone();
            Ok(function
                .wrap(result.clone(), move |it, operands, rows| default_for_null(&it.call(operands, rows)?, &result)))
        }
        Err(_) if has_dynamic && !BRANCHING.contains(&definition.name) => {
            by_type(arguments, move |arguments| bind(definition, arguments))
        }
        Err(error) if error.code == ErrorCode::IllegalTypeOfArgument => {
            with_stand_ins(definition, arguments).ok_or(error)
        }
        bound => bound,
    }
}

/// The type that a function may be given in place of `ty`, within the same Nullable and LowCardinality.
fn stand_in(ty: &ColumnType) -> ColumnType {
    match ty {
        ColumnType::FixedString(_) | ColumnType::Enum(_) | ColumnType::Json(_) => ColumnType::String,
        ColumnType::Ipv4 => ColumnType::UInt32,
        ColumnType::Nullable(inner) => stand_in(inner).nullable(),
        ColumnType::LowCardinality(inner) => ColumnType::LowCardinality(Box::new(stand_in(inner))),
        other => other.clone(),
    }
}

fn as_stand_in(column: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    match ty.base() {
        ColumnType::FixedString(_) | ColumnType::Enum(_) | ColumnType::Json(_) => {
            with_nulls(to_text(column, ty)?, column.nulls())
        }
        _ => Ok(column.clone()),
    }
}

fn with_stand_ins(definition: &Definition, arguments: &[Argument]) -> Option<Function> {
    // Only the functions that read JSON's text take an object for text.
    if arguments.iter().any(|it| matches!(it.ty, ColumnType::Json(_))) && !definition.name.contains("JSON") {
        return None;
    }
    let adapted = |Argument { ty, constant }: &Argument| {
        let constant = constant.as_ref().map(|value| as_stand_in(value, ty)).transpose().ok()?;
        Some(Argument { ty: stand_in(ty), constant })
    };
    let function = definition.bind(&arguments.iter().map(adapted).collect::<Option<Vec<_>>>()?).ok()?;
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty.clone()).collect();
    let given = Argument { ty: function.result_type().clone(), constant: None };
    let result = match &types[..] {
        [ty] if ty.family() == TypeFamily::FixedString && KEEP_THE_LENGTH.contains(&definition.name) => ty.clone(),
        _ => given.ty.clone(),
    };
    let back = Conversions::new([&given].into_iter(), &result).ok()?;
    Some(function.wrap(result, move |function, operands, rows| {
        let adapted = operands.iter().zip(&types).map(|(operand, ty)| operand.map(|column| as_stand_in(column, ty)));
        let values = Operand::Column(function.call(&adapted.collect::<Result<Vec<_>>>()?, rows)?);
        back.apply([&values].into_iter())?.remove(0).into_column(rows)
    }))
}
