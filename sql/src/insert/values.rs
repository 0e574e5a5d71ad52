//! `INSERT … VALUES`.

use arrow::array::{Array, BooleanBufferBuilder};
use grainlog_engine::{Batch, ColumnRole, ColumnSchema};
use grainlog_types::{Block, Error, ErrorCode, Result};

use super::target::InsertTarget;
use crate::bind::evaluate_for;
use crate::context::Context;
use crate::expr::{Expr, LiteralColumns};
use crate::syntax::ast::Literal;
use crate::syntax::{Cell, Parser};
use crate::table::about_column;
use crate::write::{Written, takes_default_for_null};

/// One column's cells.
struct Cells<'a> {
    column: &'a ColumnSchema,
    values: LiteralColumns,
    /// The rows that take the column's DEFAULT expression, if it has one.
    defaulted: Option<BooleanBufferBuilder>,
}

impl InsertTarget {
    /// The text is all in memory already, so its rows are stored at once, however many they are.
    pub(crate) fn insert_values(mut self, parser: &mut Parser<'_>, context: &Context) -> Result<Written> {
        let mut columns: Vec<_> = self.columns.iter().map(Cells::new).collect();
        let (mut row, mut rows) = (Vec::new(), 0);
        while parser.values_row(&mut row)? {
            rows += 1;
            context.progress.check_cancelled()?;
            if row.len() != columns.len() {
                let message = format!("Row {rows} of VALUES has {} values for {} columns", row.len(), columns.len());
                return Err(Error::new(ErrorCode::SyntaxError, message));
            }
            for (cells, cell) in columns.iter_mut().zip(&row) {
                cells.push(cell, context).map_err(|error| about_column(&cells.column.name, error))?;
            }
        }
        let mut batch = Batch::dense(Vec::new(), Block { columns: Vec::new(), rows });
        let mut defaulted = Vec::new();
        for Cells { column, values, defaulted: rows } in columns {
            batch.columns.push(column.id);
            batch
                .block
                .columns
                .push(values.into_column(&column.ty).map_err(|error| about_column(&column.name, error))?);
            defaulted.extend(rows.map(|mut rows| (column.id, rows.finish())));
        }
        self.hold(batch, &defaulted)?;
        self.store()?;
        Ok(self.stored())
    }
}

impl<'a> Cells<'a> {
    fn new(column: &'a ColumnSchema) -> Self {
        let defaulted = matches!(column.role, ColumnRole::Default(_)).then(|| BooleanBufferBuilder::new(0));
        Self { column, values: LiteralColumns::default(), defaulted }
    }

    fn push(&mut self, cell: &Cell, context: &Context) -> Result<()> {
        let is_null = match cell {
            Cell::Default | Cell::Literal(Literal::Null) => {
                self.values.push_literal(&Literal::Null);
                true
            }
            Cell::Literal(literal @ Literal::LongFloat(..)) if !self.column.ty.is_float() => {
                let value = Expr::literal(literal).as_written_for(&self.column.ty)?;
                value.as_constant().into_iter().for_each(|row| self.values.push_value(row.clone(), value.ty()));
                false
            }
            Cell::Literal(literal) => {
                self.values.push_literal(literal);
                false
            }
            Cell::Expression(ast) => {
                let (value, ty) = evaluate_for(context, ast, &self.column.ty)?;
                let is_null = value.logical_null_count() > 0;
                self.values.push_value(value, &ty);
                is_null
            }
        };
        if let Some(defaulted) = &mut self.defaulted {
            defaulted.append(matches!(cell, Cell::Default) || (is_null && takes_default_for_null(self.column)));
        }
        Ok(())
    }
}
