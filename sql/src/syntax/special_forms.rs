//! Standard SQL's calls that are written with keywords. Each becomes a plain call.

use grainlog_types::Result;
use grainlog_types::lexer::TokenKind;

use super::ast::{Ast, Call, Literal};
use super::expression::Precedence;
use super::parser::{Parser, RESERVED};
use crate::error::not_implemented;

/// Each unit of time, and the function that EXTRACT uses for it.
const UNITS: [(&str, Option<&str>); 11] = [
    ("Nanosecond", None),
    ("Microsecond", None),
    ("Millisecond", Some("toMillisecond")),
    ("Second", Some("toSecond")),
    ("Minute", Some("toMinute")),
    ("Hour", Some("toHour")),
    ("Day", Some("toDayOfMonth")),
    ("Week", None),
    ("Month", Some("toMonth")),
    ("Quarter", Some("toQuarter")),
    ("Year", Some("toYear")),
];

fn unit(word: &str) -> Option<(&'static str, Option<&'static str>)> {
    let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
    UNITS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(singular))
}

impl Parser<'_> {
    /// Each of these keywords may also name a column, so the token after it decides.
    pub(super) fn special_form(&mut self) -> Result<Option<Ast>> {
        if !self.token.is_any(&[
            "CASE",
            "CAST",
            "INTERVAL",
            "DATE",
            "TIMESTAMP",
            "EXTRACT",
            "SUBSTRING",
            "TRIM",
            "EXISTS",
        ]) {
            return Ok(None);
        }
        let next = self.peek();
        let operand_follows = match next.kind {
            TokenKind::Word => next.is("WHEN") || !next.is_any(RESERVED),
            TokenKind::Symbol => {
                next.is_any(&["(", "{"]) || (next.is("-") && unit(self.after(self.after(next)).text).is_some())
            }
            kind => kind != TokenKind::End,
        };
        let form = if operand_follows && self.eat("CASE") {
            self.case()
        } else if operand_follows && self.eat("INTERVAL") {
            self.interval()
        } else if next.kind == TokenKind::String && self.token.is_any(&["DATE", "TIMESTAMP"]) {
            let function = if self.advance().is("DATE") { "toDate" } else { "toDateTime" };
            let text = Ast::string(self.string()?);
            self.call(function, vec![text])
        } else if self.eat("CAST (") {
            self.cast_call()
        } else if self.after(self.after(next)).is("FROM") && self.eat("EXTRACT (") {
            self.extract()
        } else if self.eat("SUBSTRING (") {
            self.substring()
        } else if self.after(next).is_any(&["BOTH", "LEADING", "TRAILING"]) && self.eat("TRIM (") {
            self.trim()
        } else if self.eat("EXISTS (") {
            let subquery = self.subquery()?;
            self.expect(")").and_then(|()| self.call("exists", vec![subquery]))
        } else {
            return Ok(None);
        };
        form.map(Some)
    }

    /// Finishes a call. The arithmetic of dates takes its unit as a bare word, as in `dateDiff(minute, a, b)`.
    pub(super) fn with_unit_of_time(&mut self, mut call: Call) -> Result<Ast> {
        let verb = ["date", "timestamp"].into_iter().find_map(|noun| {
            let (start, rest) = call.name.split_at_checked(noun.len())?;
            start.eq_ignore_ascii_case(noun).then(|| rest.trim_start_matches('_').to_ascii_lowercase())
        });
        let written_unit = match call.arguments.first().filter(|_| verb.is_some() && call.arguments.len() > 2) {
            Some(Ast::Name(parts)) if parts.len() == 1 => unit(&parts[0]),
            Some(Ast::Literal(Literal::String(word))) if verb.as_deref() != Some("diff") => {
                str::from_utf8(word).ok().and_then(unit)
            }
            _ => None,
        };
        let operator = if verb.as_deref() == Some("add") { "plus" } else { "minus" };
        match (verb.as_deref(), written_unit, call.arguments.len()) {
            (Some("diff"), Some((name, _)), _) => call.arguments[0] = Ast::string(name.to_lowercase()),
            (Some("add" | "sub"), Some((name, _)), 3) => {
                let count = call.arguments.remove(1);
                let arguments = vec![call.arguments.remove(1), self.call(&format!("toInterval{name}"), vec![count])?];
                return self.call(operator, arguments);
            }
            (Some("add" | "sub"), _, 2) => return self.call(operator, call.arguments),
            _ => {}
        }
        self.finish_call(call)
    }

    fn case(&mut self) -> Result<Ast> {
        let mut arguments = Vec::new();
        let function = if self.at("WHEN") { "multiIf" } else { "caseWithExpression" };
        if !self.at("WHEN") {
            arguments.push(self.expression()?);
        }
        loop {
            for keyword in ["WHEN", "THEN"] {
                self.expect(keyword)?;
                arguments.push(self.expression()?);
            }
            if !self.at("WHEN") {
                break;
            }
        }
        arguments.push(if self.eat("ELSE") { self.expression()? } else { Ast::Literal(Literal::Null) });
        self.expect("END")?;
        self.call(function, arguments)
    }

    /// `INTERVAL 2 HOUR`, `INTERVAL '2' HOUR` or `INTERVAL '2 hours'`.
    fn interval(&mut self) -> Result<Ast> {
        let (count, written_unit) = if self.token.kind == TokenKind::String {
            let text = self.token.unquoted();
            let mut inner = Parser::new(&text, &[]);
            let count = inner.literal().ok().flatten();
            let written_unit = unit(inner.token.text).inspect(|_| _ = inner.advance());
            let count = count.filter(|_| inner.token.kind == TokenKind::End);
            let count = count.ok_or_else(|| self.expected("one number and its unit, as in '2 hours'"))?;
            self.advance();
            (Ast::Literal(count), written_unit)
        } else {
            (self.tighter_than(Precedence::Comparison)?, None)
        };
        let found = written_unit.or_else(|| unit(self.token.text).inspect(|_| _ = self.advance()));
        let (name, _) = found.ok_or_else(|| self.expected("a unit of time, such as MINUTE"))?;
        self.call(&format!("toInterval{name}"), vec![count])
    }

    fn cast_call(&mut self) -> Result<Ast> {
        let mut value = self.expression()?;
        if self.at("AS") && self.after(self.peek()).is_any(&["AS", ","]) {
            self.advance();
            value = Ast::Alias(Box::new(value), self.name()?);
        }
        let ty = if self.eat("AS") {
            Ast::string(self.column_type()?)
        } else {
            self.expect(",")?;
            self.expression()?
        };
        self.expect(")")?;
        self.call("CAST", vec![value, ty])
    }

    fn extract(&mut self) -> Result<Ast> {
        let function = unit(self.token.text).and_then(|(_, function)| function);
        let function = function.ok_or_else(|| not_implemented(format!("EXTRACT of {}", self.token.text)))?;
        self.advance();
        self.expect("FROM")?;
        let time = self.expression()?;
        self.expect(")")?;
        self.call(function, vec![time])
    }

    fn substring(&mut self) -> Result<Ast> {
        let mut arguments = vec![self.aliased_expression()?];
        for keyword in ["FROM", "FOR"] {
            if self.eat(keyword) || self.eat(",") {
                arguments.push(self.aliased_expression()?);
            }
        }
        self.expect(")")?;
        self.call("substring", arguments)
    }

    fn trim(&mut self) -> Result<Ast> {
        let function = match self.advance() {
            side if side.is("LEADING") => "trimLeft",
            side if side.is("TRAILING") => "trimRight",
            _ => "trimBoth",
        };
        let characters = (!self.at("FROM")).then(|| self.expression()).transpose()?;
        self.expect("FROM")?;
        let text = self.expression()?;
        self.expect(")")?;
        self.call(function, [text].into_iter().chain(characters).collect())
    }
}
