//! `numbers(…)` and `values(…)`, which make their own rows.

use grainlog_functions::{common_type, convert_for_insert};
use grainlog_types::{ColumnType, Error, ErrorCode, Field, Result};

use super::source::Source;
use super::{Binder, Output};
use crate::columns::concat;
use crate::error::{argument_count, bad_arguments};
use crate::expr::Expr;
use crate::plan::Plan;
use crate::syntax::ast::{Ast, Literal};

pub(crate) const TABLE_FUNCTIONS: &[&str] = &["numbers", "numbers_mt", "values"];

impl<'a> Binder<'a> {
    pub(super) fn table_function(&mut self, name: &str, arguments: &'a [Ast]) -> Result<(Plan, Source)> {
        if !TABLE_FUNCTIONS.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            let message = format!("Unknown table function `{name}`. There are only numbers and values");
            return Err(Error::new(ErrorCode::UnknownFunction, message));
        }
        let (start, count) = match arguments {
            _ if name.eq_ignore_ascii_case("values") => return self.listed_rows(arguments),
            [] => (0, u64::MAX),
            [count] => (0, self.count(count, "The argument of numbers")?),
            [start, count] => (self.count(start, "The start of numbers")?, self.count(count, "The count of numbers")?),
            _ => return Err(argument_count(name, "0 to 2", arguments.len())),
        };
        Ok(self.numbers(start, count))
    }

    pub(super) fn numbers(&mut self, start: u64, count: u64) -> (Plan, Source) {
        let (source, outputs) = self.new_outputs([Field::new("number", ColumnType::UInt64)]);
        (Plan::Numbers { source, start, count }, Source::outputs(outputs))
    }

    /// `values(['name Type, …',] row, …)`. Each column is a constant array, in which the row's number picks a value.
    fn listed_rows(&mut self, arguments: &'a [Ast]) -> Result<(Plan, Source)> {
        let (declared, written) = match arguments {
            [Ast::Literal(Literal::String(text)), rows @ ..]
                if !rows.is_empty()
                    && let Some(fields) = declared_fields(text) =>
            {
                (Some(fields), rows)
            }
            [] => return Err(argument_count("values", "at least 1", 0)),
            rows => (None, rows),
        };
        let mut rows = Vec::new();
        for row in written {
            let is_one_value = declared.as_ref().is_some_and(|fields| fields.len() == 1 && fields[0].ty.is_nested());
            let cells = row.arguments_of("tuple").filter(|_| !is_one_value).unwrap_or(std::slice::from_ref(row));
            rows.push(cells.iter().map(|cell| self.value(cell)).collect::<Result<Vec<_>>>()?);
        }
        let width = declared.as_ref().map_or(rows[0].len(), Vec::len);
        if width == 0 || rows.iter().any(|row| row.len() != width) {
            return Err(bad_arguments(format!("Each row of values must have the same columns, here {width}")));
        }
        let source = self.new_source();
        let position = Expr::column(source.slot(0), "number", ColumnType::UInt64);
        let outputs = (0..width).map(|at| {
            let Field { name, ty } = match &declared {
                Some(fields) => fields[at].clone(),
                None => Field::new(
                    format!("c{}", at + 1),
                    common_type(&Vec::from_iter(rows.iter().map(|row| row[at].1.clone())))?,
                ),
            };
            let values = rows.iter().map(|row| convert_for_insert(&row[at].0, &row[at].1, &ty));
            let all = Expr::array_of(concat(&values.collect::<Result<Vec<_>>>()?)?, ty.clone())?;
            Ok(Output { name, expr: Expr::call("arrayElement", vec![all, position.clone()])?.cast(&ty)? })
        });
        let outputs = outputs.collect::<Result<_>>()?;
        Ok((Plan::Numbers { source, start: 1, count: rows.len() as u64 }, Source::outputs(outputs)))
    }
}

/// `None` if the text is no list of names and types, and so is a value.
fn declared_fields(text: &[u8]) -> Option<Vec<Field>> {
    let ColumnType::Tuple(members) = format!("Tuple({})", str::from_utf8(text).ok()?).parse().ok()? else {
        return None;
    };
    Some(members.names()?.iter().zip(members.iter()).map(|(name, ty)| Field::new(name, ty.clone())).collect())
}
