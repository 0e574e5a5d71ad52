//! The rows of `INSERT … VALUES`, a cell at a time.

use grainlog_types::Result;
use grainlog_types::lexer::TokenKind;

use super::ast::{Ast, Literal};
use super::parser::Parser;

pub(crate) enum Cell {
    Default,
    Literal(Literal),
    Expression(Ast),
}

impl Parser<'_> {
    /// Fills `cells` with the next row. False after the last.
    pub(crate) fn values_row(&mut self, cells: &mut Vec<Cell>) -> Result<bool> {
        if self.token.kind == TokenKind::End || self.at(";") {
            return self.end().map(|()| false);
        }
        self.expect("(")?;
        cells.clear();
        while !self.eat(")") {
            cells.push(self.cell()?);
            if !self.eat(",") && !self.at(")") {
                return Err(self.expected("`,` or `)`"));
            }
        }
        self.eat(",");
        Ok(true)
    }

    fn cell(&mut self) -> Result<Cell> {
        let first = self.token;
        match self.literal()? {
            // This is how the format Values writes a float's negative zero.
            Some(Literal::Unsigned(0)) if first.text == "-" && matches!(self.token.text, "," | ")") => {
                return Ok(Cell::Literal(Literal::Float(-0.0)));
            }
            Some(literal) if matches!(self.token.text, "," | ")") => return Ok(Cell::Literal(literal)),
            None if self.eat("DEFAULT") => return Ok(Cell::Default),
            _ => self.token = first,
        }
        self.expression().map(Cell::Expression)
    }
}
