//! What follows OVER.

use grainlog_types::Result;

use super::ast::{Frame, FrameBound, Window};
use super::parser::Parser;
use crate::error::not_implemented;

impl Parser<'_> {
    pub(super) fn window_reference(&mut self) -> Result<Window> {
        if self.at("(") { self.window() } else { Ok(Window { base: Some(self.name()?), ..Window::default() }) }
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        self.expect("(")?;
        let mut window = Window::default();
        if self.token.is_name() && !self.token.is_any(&["PARTITION", "ORDER", "ROWS", "RANGE", "GROUPS"]) {
            window.base = Some(self.name()?);
        }
        // These rules add to the stack between two expressions.
        self.nested(2, |parser| {
            if parser.eat("PARTITION BY") {
                window.partition_by = parser.list(Self::aliased_expression)?;
            }
            window.order_by = parser.order_by()?;
            match window.order_by.iter().any(|order| order.fill.is_some()) {
                true => Err(not_implemented("WITH FILL in a window")),
                false => Ok(()),
            }
        })?;
        self.refuse(&["GROUPS"])?;
        if self.token.is_any(&["ROWS", "RANGE"]) {
            window.frame = Some(self.frame()?);
        }
        self.refuse(&["EXCLUDE"])?;
        self.expect(")")?;
        Ok(window)
    }

    fn frame(&mut self) -> Result<Frame> {
        let by_rows = self.advance().is("ROWS");
        if !self.eat("BETWEEN") {
            return Ok(Frame { by_rows, start: self.frame_bound()?, end: FrameBound::CurrentRow });
        }
        let start = self.frame_bound()?;
        self.expect("AND")?;
        Ok(Frame { by_rows, start, end: self.frame_bound()? })
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        if self.eat("CURRENT ROW") {
            return Ok(FrameBound::CurrentRow);
        }
        let offset = self.token.text.parse().ok();
        if offset.is_none() && !self.at("UNBOUNDED") {
            return Err(self.expected("UNBOUNDED, CURRENT ROW or a whole number below 2^32"));
        }
        self.advance();
        if self.eat("FOLLOWING") {
            return Ok(FrameBound::Following(offset));
        }
        self.expect("PRECEDING").map(|()| FrameBound::Preceding(offset))
    }
}
