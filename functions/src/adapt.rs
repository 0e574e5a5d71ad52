//! Calls with arguments of types that their function does not know, but that can stand for one that it does.
//!
//! So a function of text is written for Strings alone, and takes a FixedString or an Enum too.

use arrow::array::ArrayRef;
use grainlog_types::{ColumnType, ErrorCode, Result, TypeFamily};

use crate::call::Argument;
use crate::cast::{Conversions, to_text};
use crate::column::with_nulls;
use crate::definition::Definition;
use crate::function::{Function, Operand};

/// As in ClickHouse, these give a FixedString for a FixedString.
const KEEP_THE_LENGTH: [&str; 3] = ["lower", "upper", "reverse"];

pub(crate) fn bind(definition: &Definition, arguments: &[Argument]) -> Result<Function> {
    match definition.bind(arguments) {
        Err(error) if error.code == ErrorCode::IllegalTypeOfArgument => {
            with_stand_ins(definition, arguments).ok_or(error)
        }
        bound => bound,
    }
}

/// The type that a function may be given in place of `ty`, within the same Nullable and LowCardinality.
fn stand_in(ty: &ColumnType) -> ColumnType {
    match ty {
        ColumnType::FixedString(_) | ColumnType::Enum(_) => ColumnType::String,
        ColumnType::Ipv4 => ColumnType::UInt32,
        ColumnType::Nullable(inner) => stand_in(inner).nullable(),
        ColumnType::LowCardinality(inner) => ColumnType::LowCardinality(Box::new(stand_in(inner))),
        other => other.clone(),
    }
}

fn as_stand_in(column: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    match ty.family() {
        TypeFamily::FixedString | TypeFamily::Enum => with_nulls(to_text(column, ty)?, column.nulls()),
        _ => Ok(column.clone()),
    }
}

fn with_stand_ins(definition: &Definition, arguments: &[Argument]) -> Option<Function> {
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
