//! JOIN.

use grainlog_types::Result;

use super::ast::{Ast, Join, Joining, Strictness};
use super::parser::Parser;
use crate::error::not_implemented;

impl Parser<'_> {
    /// Takes a join, if one comes next.
    pub(super) fn joining(&mut self, follows_table: bool) -> Result<Option<Joining>> {
        let is_left = self.eat("LEFT ARRAY JOIN");
        if is_left || self.eat("ARRAY JOIN") || self.eat("INNER ARRAY JOIN") {
            let arrays = self.list(|parser| {
                let array = parser.expression()?;
                Ok(parser.alias()?.into_iter().fold(array, |array, alias| Ast::Alias(Box::new(array), alias)))
            })?;
            return Ok(Some(Joining::Arrays { arrays, is_left }));
        }
        Ok(if follows_table { self.join()?.map(Box::new).map(Joining::Table) } else { None })
    }

    fn join(&mut self) -> Result<Option<Join>> {
        self.refuse(&["PASTE JOIN", "NATURAL"])?;
        let start = self.token.start;
        self.eat("GLOBAL");
        if self.eat(",") || self.eat("CROSS JOIN") {
            let source = self.aliased_source()?;
            return Ok(Some(Join {
                outer: [false; 2],
                strictness: Strictness::All,
                source,
                on: None,
                using: Vec::new(),
            }));
        }
        // The strictness may come before the side, or after it.
        let early = self.strictness()?;
        let sides =
            [("INNER", [false, false]), ("LEFT", [true, false]), ("RIGHT", [false, true]), ("FULL", [true, true])];
        let outer = sides.into_iter().find(|(side, _)| self.eat(side)).map(|(_, outer)| outer);
        let is_outer = outer.is_some_and(|outer| outer.contains(&true));
        _ = is_outer && self.eat("OUTER");
        let strictness = if early.is_some() { early } else { self.strictness()? }.unwrap_or(Strictness::All);
        _ = is_outer && self.eat("OUTER");
        if self.token.start == start && !self.at("JOIN") {
            return Ok(None);
        }
        let outer = outer.unwrap_or([matches!(strictness, Strictness::Semi | Strictness::Anti), false]);
        if strictness != Strictness::All && outer[0] == outer[1] {
            return Err(not_implemented("An ANY, SEMI or ANTI JOIN that is not LEFT or RIGHT"));
        }
        self.expect("JOIN")?;
        let mut join = Join { outer, strictness, source: self.aliased_source()?, on: None, using: Vec::new() };
        if self.eat("ON") {
            join.on = Some(self.expression()?);
        } else if self.eat("USING") {
            let is_bracketed = self.eat("(");
            join.using = self.list(Self::column_name)?;
            if is_bracketed {
                self.expect(")")?;
            }
        } else {
            return Err(self.expected("ON or USING"));
        }
        Ok(Some(join))
    }

    fn strictness(&mut self) -> Result<Option<Strictness>> {
        if self.at("ASOF") {
            return Err(not_implemented("ASOF JOIN"));
        }
        let words = [
            ("ALL", Strictness::All),
            ("ANY", Strictness::Any),
            ("SEMI", Strictness::Semi),
            ("ANTI", Strictness::Anti),
        ];
        Ok(words.into_iter().find(|(word, _)| self.eat(word)).map(|(_, strictness)| strictness))
    }
}
