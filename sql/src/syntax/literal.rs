//! Numbers, strings and other constants as they are written.

use grainlog_types::Result;
use grainlog_types::lexer::TokenKind;

use super::ast::Literal;
use super::parser::Parser;

impl Parser<'_> {
    /// Takes a literal, if one comes next. A minus sign directly before a number is part of it.
    pub(super) fn literal(&mut self) -> Result<Option<Literal>> {
        let negative = self.token.text == "-";
        let token = if negative { self.peek() } else { self.token };
        let literal = match token.kind {
            TokenKind::Number => number(token.text, negative).ok_or_else(|| self.expected("a well-formed number"))?,
            TokenKind::Word if token.is("nan") => Literal::Float(f64::NAN),
            TokenKind::Word if token.is_any(&["inf", "infinity"]) => {
                Literal::Float(if negative { f64::NEG_INFINITY } else { f64::INFINITY })
            }
            _ if negative => return Ok(None),
            TokenKind::String => Literal::String(token.unquoted_bytes()),
            TokenKind::Word if token.is("NULL") => Literal::Null,
            TokenKind::Word if token.is_any(&["true", "false"]) => Literal::Bool(token.is("true")),
            _ => return Ok(None),
        };
        self.token = token;
        self.advance();
        Ok(Some(literal))
    }
}

/// An integer that 64 bits cannot hold is a float.
fn number(text: &str, negative: bool) -> Option<Literal> {
    if text.contains('_') {
        return number(&text.replace('_', ""), negative);
    }
    let integer = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&text[2..], 16),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&text[2..], 2),
        _ => text.parse(),
    };
    match integer {
        Ok(value) if !negative || value == 0 => Some(Literal::Unsigned(value)),
        Ok(value) => {
            0i64.checked_sub_unsigned(value).map(Literal::Negative).or_else(|| float(&value.to_string(), true))
        }
        Err(_) => float(text, negative),
    }
}

fn float(text: &str, negative: bool) -> Option<Literal> {
    let magnitude: f64 = text.parse().ok()?;
    let (sign, value) = if negative { ("-", -magnitude) } else { ("", magnitude) };
    let is_long = text.len() > f64::DIGITS as usize;
    Some(if is_long { Literal::LongFloat(value, [sign, text].concat()) } else { Literal::Float(value) })
}
