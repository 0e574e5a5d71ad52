//! Expressions, by precedence climbing.

use grainlog_types::lexer::TokenKind;
use grainlog_types::{ColumnType, Result};

use super::ast::{ASTERISK, Ast, BETWEEN, Call, LAMBDA, Literal, NOT_BETWEEN};
use super::parser::{Parser, RESERVED};

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Any,
    Conditional,
    Or,
    And,
    Not,
    Is,
    Between,
    Comparison,
    Concat,
    Sum,
    Product,
    Sign,
}

/// Each operator's spelling, function and precedence.
const OPERATORS: &[(&str, &str, Precedence)] = &[
    ("=", "equals", Precedence::Comparison),
    ("AND", "and", Precedence::And),
    ("OR", "or", Precedence::Or),
    ("<", "less", Precedence::Comparison),
    ("<=", "lessOrEquals", Precedence::Comparison),
    (">", "greater", Precedence::Comparison),
    (">=", "greaterOrEquals", Precedence::Comparison),
    ("==", "equals", Precedence::Comparison),
    ("!=", "notEquals", Precedence::Comparison),
    ("<>", "notEquals", Precedence::Comparison),
    ("+", "plus", Precedence::Sum),
    ("-", "minus", Precedence::Sum),
    ("*", "multiply", Precedence::Product),
    ("/", "divide", Precedence::Product),
    ("%", "modulo", Precedence::Product),
    ("MOD", "modulo", Precedence::Product),
    ("DIV", "intDiv", Precedence::Product),
    ("||", "concat", Precedence::Concat),
    ("IN", "in", Precedence::Comparison),
    ("NOT IN", "notIn", Precedence::Comparison),
    ("GLOBAL IN", "in", Precedence::Comparison),
    ("GLOBAL NOT IN", "notIn", Precedence::Comparison),
    ("LIKE", "like", Precedence::Comparison),
    ("NOT LIKE", "notLike", Precedence::Comparison),
    ("ILIKE", "ilike", Precedence::Comparison),
    ("NOT ILIKE", "notILike", Precedence::Comparison),
    ("REGEXP", "match", Precedence::Comparison),
    ("BETWEEN", BETWEEN, Precedence::Between),
    ("NOT BETWEEN", NOT_BETWEEN, Precedence::Between),
    ("IS NULL", "isNull", Precedence::Is),
    ("IS NOT NULL", "isNotNull", Precedence::Is),
    ("IS DISTINCT FROM", "isDistinctFrom", Precedence::Comparison),
    ("IS NOT DISTINCT FROM", "isNotDistinctFrom", Precedence::Comparison),
    ("<=>", "isNotDistinctFrom", Precedence::Comparison),
    ("?", "if", Precedence::Conditional),
];

impl Parser<'_> {
    /// Parses a text that holds one expression and nothing else.
    pub(crate) fn whole_expression(mut self) -> Result<Ast> {
        let expression = self.expression()?;
        self.end()?;
        Ok(expression)
    }

    pub(super) fn expression(&mut self) -> Result<Ast> {
        self.tighter_than(Precedence::Any)
    }

    /// An expression, and perhaps `AS name`.
    pub(super) fn aliased_expression(&mut self) -> Result<Ast> {
        let expression = self.expression()?;
        Ok(if self.eat("AS") { Ast::Alias(Box::new(expression), self.name()?) } else { expression })
    }

    pub(super) fn tighter_than(&mut self, floor: Precedence) -> Result<Ast> {
        self.nested(1, |parser| {
            let mut left = parser.operand()?;
            while let Some(&operator) = parser.operator().filter(|(.., precedence)| *precedence > floor) {
                left = parser.operation(left, operator)?;
            }
            if floor == Precedence::Any && parser.at("->") { parser.lambda(left) } else { Ok(left) }
        })
    }

    fn lambda(&mut self, parameters: Ast) -> Result<Ast> {
        let names = match parameters {
            Ast::Call(call) if call.name == "tuple" => call.arguments,
            only => vec![only],
        };
        if !names.iter().all(|name| matches!(name, Ast::Name(parts) if parts.len() == 1)) {
            return Err(self.expected("only the names of a lambda's parameters before `->`"));
        }
        self.advance();
        let arguments = vec![self.call("tuple", names)?, self.expression()?];
        self.call(LAMBDA, arguments)
    }

    fn operator(&self) -> Option<&'static (&'static str, &'static str, Precedence)> {
        // Long lists spend their time here.
        if matches!(self.token.text, "," | ")") {
            return None;
        }
        OPERATORS.iter().find(|(spelling, ..)| self.at(spelling))
    }

    fn operation(&mut self, left: Ast, (spelling, function, precedence): (&str, &str, Precedence)) -> Result<Ast> {
        self.expect(spelling)?;
        let mut arguments = vec![left];
        match precedence {
            Precedence::Is => {}
            Precedence::Conditional => {
                arguments.push(self.expression()?);
                self.expect(":")?;
                arguments.push(self.expression()?);
            }
            _ => loop {
                arguments.push(self.tighter_than(precedence)?);
                match precedence {
                    Precedence::Between if arguments.len() == 2 => self.expect("AND")?,
                    // One call with many arguments keeps a long chain shallow.
                    Precedence::And | Precedence::Or | Precedence::Concat if self.eat(spelling) => {}
                    _ => break,
                }
            },
        }
        self.call(function, arguments)
    }

    fn operand(&mut self) -> Result<Ast> {
        let primary = match self.literal()? {
            Some(literal) => Ast::Literal(literal),
            None if self.eat("NOT") => return self.prefixed("not", Precedence::Not),
            None if self.eat("-") => return self.prefixed("negate", Precedence::Sign),
            None if self.eat("+") => return self.tighter_than(Precedence::Sign),
            None => self.primary()?,
        };
        self.suffixed(primary)
    }

    fn prefixed(&mut self, function: &str, precedence: Precedence) -> Result<Ast> {
        let operand = self.tighter_than(precedence)?;
        self.call(function, vec![operand])
    }

    fn suffixed(&mut self, mut operand: Ast) -> Result<Ast> {
        loop {
            let (function, argument) = if self.eat("[") {
                let index = self.aliased_expression()?;
                self.expect("]")?;
                ("arrayElement", index)
            } else if self.eat("::") {
                ("CAST", Ast::string(self.column_type()?))
            } else if self.at(".") && self.peek().kind == TokenKind::Number {
                self.advance();
                ("tupleElement", Ast::Literal(self.literal()?.unwrap_or(Literal::Null)))
            } else if self.at(".") && self.peek().is_name() {
                self.advance();
                ("tupleElement", Ast::string(self.name()?))
            } else {
                return Ok(operand);
            };
            operand = self.call(function, vec![operand, argument])?;
        }
    }

    fn primary(&mut self) -> Result<Ast> {
        if self.eat("(") {
            self.parenthesised()
        } else if self.eat("[") {
            let arguments = self.list_until("]", Self::aliased_expression)?;
            self.call("array", arguments)
        } else if self.at("{") && !self.at_name_parameter() {
            if self.peek().kind == TokenKind::Word { self.parameter() } else { self.map() }
        } else if let Some(special) = self.special_form()? {
            Ok(special)
        } else if self.token.is_name() && self.peek().is("(") && !self.at("FROM") {
            self.function()
        } else {
            self.dotted_name()
        }
    }

    pub(super) fn at_query(&self) -> bool {
        self.token.is_any(&["SELECT", "WITH"])
    }

    fn parenthesised(&mut self) -> Result<Ast> {
        if self.at_query() || self.at_bracketed_union() {
            let subquery = self.subquery()?;
            self.expect(")")?;
            return Ok(subquery);
        }
        let mut members = self.list_until(")", Self::aliased_expression)?;
        let has_last_comma = self.sql[..self.taken_end - 1].trim_end().ends_with(',');
        if members.len() == 1 && !has_last_comma { Ok(members.remove(0)) } else { self.call("tuple", members) }
    }

    /// Tells `(SELECT …) UNION …` from an expression that opens with a subquery.
    fn at_bracketed_union(&mut self) -> bool {
        let (token, taken_end) = (self.token, self.taken_end);
        let found = self.at("( SELECT")
            && self.bracketed_tokens(|_| {}).is_ok()
            && self.token.is_any(&["UNION", "INTERSECT", "EXCEPT"]);
        (self.token, self.taken_end) = (token, taken_end);
        found
    }

    fn map(&mut self) -> Result<Ast> {
        self.expect("{")?;
        let entries = self.list_until("}", |parser| {
            let key = parser.expression()?;
            parser.expect(":")?;
            Ok([key, parser.expression()?])
        })?;
        self.call("map", entries.into_iter().flatten().collect())
    }

    /// `{name:Type}` is a cast of the value's text, so a value can never be read as SQL.
    fn parameter(&mut self) -> Result<Ast> {
        let text = self.parameter_value()?;
        let ty = self.column_type()?;
        self.expect("}")?;
        let value = match text {
            "\\N" if ty.is_nullable() => Literal::Null,
            _ if ty.is_nested() => Literal::String(text.into()),
            _ => Literal::String(grainlog_types::text::unescape(text.as_bytes())),
        };
        // A cast to Nullable would turn bad text into NULL, so the text is first read as the plain type.
        let value = match value {
            Literal::String(_) if ty.is_nullable() => self.cast(Ast::Literal(value), ty.base().clone())?,
            _ => Ast::Literal(value),
        };
        self.cast(value, ty)
    }

    pub(super) fn cast(&mut self, value: Ast, ty: ColumnType) -> Result<Ast> {
        self.call("CAST", vec![value, Ast::string(ty)])
    }

    /// Whether FROM comes next as the clause, and not as the name of a column.
    pub(super) fn at_from_clause(&self) -> bool {
        self.at("FROM") && {
            let next = self.peek();
            next.is_any(&["(", "{"]) || (next.is_name() && !next.is_any(RESERVED))
        }
    }

    fn dotted_name(&mut self) -> Result<Ast> {
        if !(self.token.is_name() || self.at_name_parameter()) || self.at_from_clause() {
            return Err(self.expected("an expression"));
        }
        let mut parts = vec![self.name()?];
        while self.at(".") || self.at("[ ]") {
            let depth = std::iter::from_fn(|| self.eat("[ ]").then_some(())).count();
            // In a path of JSON, `.:Type` is the values of one type, and `.^key` is all that lies beneath a key.
            // `[]` is short for `.:Array(JSON)`.
            parts.push(if depth > 0 {
                format!(":{}JSON{}", "Array(".repeat(depth), ")".repeat(depth))
            } else if self.eat(". :") {
                let is_quoted = self.token.kind == TokenKind::QuotedName;
                format!(":{}", if is_quoted { self.name()? } else { self.column_type()?.to_string() })
            } else if self.eat(". ^") {
                format!("^{}", self.name()?)
            } else if self.peek().is_name() {
                self.advance();
                self.name()?
            } else {
                break;
            });
        }
        Ok(Ast::Name(parts))
    }

    fn function(&mut self) -> Result<Ast> {
        let mut call = Call { name: self.name()?, ..Call::default() };
        self.arguments(&mut call)?;
        if self.at("(") && !call.arguments.is_empty() {
            call.parameters = std::mem::take(&mut call.arguments);
            self.arguments(&mut call)?;
        }
        if self.eat("FILTER ( WHERE") {
            call.name.push_str("If");
            call.arguments.push(self.expression()?);
            self.expect(")")?;
        }
        // Aggregates pass over NULLs anyway.
        self.eat("IGNORE NULLS");
        self.refuse(&["RESPECT NULLS"])?;
        if self.eat("OVER") {
            call.over = Some(Box::new(self.window_reference()?));
        }
        self.with_unit_of_time(call)
    }

    fn arguments(&mut self, call: &mut Call) -> Result<()> {
        self.expect("(")?;
        if call.name.eq_ignore_ascii_case("count") && self.eat("* )") {
            return Ok(());
        }
        if !self.peek().is_any(&[")", ","]) && self.eat("DISTINCT") {
            call.name.push_str("Distinct");
        }
        call.arguments = self.list_until(")", |parser| match parser.at("SELECT") {
            true => parser.subquery(),
            false if parser.eat("*") => parser.call(ASTERISK, Vec::new()),
            false => parser.aliased_expression(),
        })?;
        // In `f(x, y -> …)`, the names before the lambda are its first parameters.
        let names = call.arguments.iter().take_while(|it| matches!(it, Ast::Name(parts) if parts.len() == 1)).count();
        if names > 0 && call.arguments.get(names).is_some_and(|next| next.arguments_of(LAMBDA).is_some()) {
            let first: Vec<_> = call.arguments.drain(..names).collect();
            if let Ast::Call(lambda) = &mut call.arguments[0]
                && let Ast::Call(parameters) = &mut lambda.arguments[0]
            {
                parameters.arguments.splice(..0, first);
            }
        }
        Ok(())
    }
}
