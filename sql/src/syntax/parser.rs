//! The cursor over tokens that the grammar's rules share.

use std::borrow::Cow;

use grainlog_types::lexer::{self, Token, TokenKind, token_at};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::ast::{Assignment, Ast, Call, TableName};
use crate::error::not_implemented;
use crate::limits::{self, SUBQUERY_DEPTH};

/// Words that are never an alias unless AS precedes them.
pub(crate) const RESERVED: &[&str] = &[
    "ALL",
    "AND",
    "ANTI",
    "ANY",
    "ARRAY",
    "AS",
    "ASC",
    "ASOF",
    "BETWEEN",
    "CASE",
    "CROSS",
    "DESC",
    "DISTINCT",
    "ELSE",
    "END",
    "EXCEPT",
    "FALSE",
    "FETCH",
    "FINAL",
    "FORMAT",
    "FROM",
    "FULL",
    "GLOBAL",
    "GROUP",
    "HAVING",
    "ILIKE",
    "IN",
    "INDEX",
    "INNER",
    "INTERSECT",
    "INTO",
    "IS",
    "JOIN",
    "LEFT",
    "LIKE",
    "LIMIT",
    "NOT",
    "NULL",
    "OFFSET",
    "ON",
    "OR",
    "ORDER",
    "PASTE",
    "PREWHERE",
    "QUALIFY",
    "RIGHT",
    "SAMPLE",
    "SELECT",
    "SEMI",
    "SETTINGS",
    "THEN",
    "TRUE",
    "UNION",
    "USING",
    "WHEN",
    "WHERE",
    "WINDOW",
    "WITH",
];

/// A name as SQL that reads back as that name, in backticks only if it needs them.
pub(crate) fn quote_name(name: &str) -> Cow<'_, str> {
    let token = token_at(name, 0);
    let is_bare = token.kind == TokenKind::Word && token.text == name && !token.is_any(RESERVED);
    if is_bare { Cow::Borrowed(name) } else { Cow::Owned(lexer::quote_name(name)) }
}

/// How much of the text a syntax error quotes.
const EXCERPT_CHARS: usize = 30;

pub(crate) struct Parser<'a> {
    pub(super) sql: &'a str,
    parameters: &'a [Assignment],
    pub(super) token: Token<'a>,
    /// Where the last token taken ends.
    pub(super) taken_end: usize,
    /// The depth of the rules that are running.
    nesting: usize,
    /// The depth of the deepest tree that the current subquery holds.
    deepest: usize,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(sql: &'a str, parameters: &'a [Assignment]) -> Self {
        Self { sql, parameters, token: token_at(sql, 0), taken_end: 0, nesting: 0, deepest: 0 }
    }

    /// The text that has been parsed so far.
    pub(crate) fn parsed_text(&self) -> &'a str {
        &self.sql[..self.taken_end]
    }

    pub(super) fn after(&self, token: Token<'a>) -> Token<'a> {
        token_at(self.sql, token.end())
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.after(self.token)
    }

    pub(super) fn advance(&mut self) -> Token<'a> {
        let taken = self.token;
        self.taken_end = taken.end();
        self.token = self.after(taken);
        taken
    }

    /// Whether these keywords or symbols come next. Spaces separate them.
    pub(super) fn at(&self, phrase: &str) -> bool {
        self.last_token_of(phrase).is_some()
    }

    /// Takes the phrase, if it comes next.
    pub(super) fn eat(&mut self, phrase: &str) -> bool {
        let Some(last) = self.last_token_of(phrase) else { return false };
        self.token = last;
        self.advance();
        true
    }

    fn last_token_of(&self, phrase: &str) -> Option<Token<'a>> {
        let (mut token, mut rest) = (self.token, phrase);
        loop {
            let (word, tail) = rest.split_at_checked(token.text.len())?;
            if !token.is(word) {
                return None;
            }
            if tail.is_empty() {
                return Some(token);
            }
            (token, rest) = (self.after(token), tail.strip_prefix(' ')?);
        }
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.expected(&format!("`{phrase}`"))) }
    }

    /// Fails if one of these clauses, which ClickHouse has and we lack, comes next.
    pub(super) fn refuse(&self, clauses: &[&str]) -> Result<()> {
        clauses.iter().find(|clause| self.at(clause)).map_or(Ok(()), |clause| Err(not_implemented(clause)))
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        let before = &self.sql[..self.token.start];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        let rest = self.sql[self.token.start..].lines().next().unwrap_or_default();
        let excerpt: String = rest.chars().take(EXCERPT_CHARS).collect();
        let cause = match self.token.kind {
            TokenKind::End => format!("at the end of the query. Expected {what}"),
            TokenKind::Unclosed(why) | TokenKind::Invalid(why) => format!("at `{excerpt}`. {why}"),
            _ => format!("at `{excerpt}`. Expected {what}"),
        };
        Error::new(ErrorCode::SyntaxError, format!("Syntax error in line {line}, column {column}, {cause}"))
    }

    /// Requires that nothing but semicolons is left.
    pub(super) fn end(&mut self) -> Result<()> {
        let mut what = "the end of the query";
        while self.eat(";") {
            what = "the end of the query, as a query holds one statement";
        }
        if self.token.kind == TokenKind::End { Ok(()) } else { Err(self.expected(what)) }
    }

    /// Runs a rule that may recurse.
    pub(super) fn nested<T>(&mut self, cost: usize, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nesting += cost;
        limits::check_depth(self.nesting)?;
        let parsed = rule(self);
        self.nesting -= cost;
        parsed
    }

    pub(super) fn call(&mut self, name: &str, arguments: Vec<Ast>) -> Result<Ast> {
        self.finish_call(Call { name: name.to_owned(), arguments, ..Call::default() })
    }

    /// A chain such as `1 + 2 + …` deepens the tree without nesting any rule, so the tree's depth is checked too.
    pub(super) fn finish_call(&mut self, mut call: Call) -> Result<Ast> {
        call.depth = call.children().map(Ast::depth).max().unwrap_or(0) + 1;
        limits::check_depth(call.depth)?;
        self.deepest = self.deepest.max(call.depth);
        Ok(Ast::Call(Box::new(call)))
    }

    pub(super) fn subquery(&mut self) -> Result<Ast> {
        let outer = std::mem::take(&mut self.deepest);
        let query = Box::new(self.query()?);
        let depth = self.deepest + SUBQUERY_DEPTH;
        self.deepest = outer.max(depth);
        Ok(Ast::Subquery { query, depth })
    }

    /// One or more, with commas between.
    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number, up to and including `close`. A comma may follow the last.
    pub(super) fn list_until<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.at(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// Runs a rule for its text.
    pub(super) fn text_of<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<String> {
        let start = self.token.start;
        rule(self)?;
        Ok(self.sql[start..self.taken_end.max(start)].to_owned())
    }

    /// The text of the expression that follows the first `name =`.
    pub(crate) fn text_of_value_named(mut self, name: &str) -> Result<String> {
        while self.token.kind != TokenKind::End && !self.eat(&format!("{name} =")) {
            self.advance();
        }
        self.text_of(Self::expression)
    }

    pub(super) fn at_name_parameter(&self) -> bool {
        self.at("{") && self.after(self.after(self.peek())).text == "Identifier"
    }

    pub(super) fn name(&mut self) -> Result<String> {
        if self.at_name_parameter() {
            let value = self.parameter_value()?.to_owned();
            self.expect("Identifier }")?;
            return Ok(value);
        }
        let name = self.token.unquoted();
        if !self.token.is_name() || name.is_empty() {
            return Err(self.expected("a name"));
        }
        self.advance();
        Ok(name)
    }

    /// Takes `{name:`, and gives the text that the client sent for that name.
    pub(super) fn parameter_value(&mut self) -> Result<&'a str> {
        self.expect("{")?;
        let name = self.advance().text;
        self.expect(":")?;
        let found = self.parameters.iter().rfind(|(given, _)| given == name);
        found.map(|(_, value)| value.as_str()).ok_or_else(|| {
            Error::new(ErrorCode::UnknownQueryParameter, format!("The query parameter `{name}` has no value"))
        })
    }

    pub(super) fn table_name(&mut self) -> Result<TableName> {
        let first = self.name()?;
        Ok(match self.eat(".") {
            true => TableName { database: Some(first), table: self.name()? },
            false => TableName { database: None, table: first },
        })
    }

    /// `AS name`, or a bare name that opens no clause.
    pub(super) fn alias(&mut self) -> Result<Option<String>> {
        let is_alias = self.eat("AS") || (self.token.is_name() && !self.token.is_any(RESERVED));
        is_alias.then(|| self.name()).transpose()
    }

    pub(super) fn string(&mut self) -> Result<String> {
        match self.token.kind {
            TokenKind::String => Ok(self.advance().unquoted()),
            _ => Err(self.expected("text in single quotes")),
        }
    }

    pub(super) fn column_type(&mut self) -> Result<ColumnType> {
        if self.token.kind != TokenKind::Word {
            return Err(self.expected("a data type"));
        }
        // Built from tokens, so that comments within the type are left out.
        let mut text = self.advance().text.to_owned();
        self.further_words_of_type(&mut text);
        if self.at("(") {
            self.bracketed_tokens(|token| {
                if token.kind == TokenKind::Word && !text.ends_with('(') {
                    text.push(' ');
                }
                text.push_str(token.text);
            })?;
        }
        self.further_words_of_type(&mut text);
        text.parse()
    }

    /// Standard SQL has names such as `DOUBLE PRECISION` and `INT(11) UNSIGNED`.
    fn further_words_of_type(&mut self, text: &mut String) {
        while self.token.is_any(&["PRECISION", "UNSIGNED", "SIGNED", "VARYING", "LARGE", "OBJECT"])
            || (text.eq_ignore_ascii_case("NATIONAL") && self.token.is_any(&["CHAR", "CHARACTER"]))
        {
            text.push(' ');
            text.push_str(self.advance().text);
        }
    }

    /// Takes every token from `(` to its `)`.
    pub(super) fn bracketed_tokens(&mut self, mut each: impl FnMut(Token<'a>)) -> Result<()> {
        let mut open = 0usize;
        loop {
            match self.token.text {
                _ if matches!(self.token.kind, TokenKind::End | TokenKind::Unclosed(_) | TokenKind::Invalid(_)) => {
                    return Err(self.expected("`)`"));
                }
                "(" => open += 1,
                _ if open == 0 => return Err(self.expected("`(`")),
                ")" => open -= 1,
                _ => {}
            }
            each(self.advance());
            if open == 0 {
                return Ok(());
            }
        }
    }

    /// `name = value, …`
    pub(super) fn assignments(&mut self) -> Result<Vec<Assignment>> {
        self.list(|parser| {
            let name = parser.name()?;
            parser.expect("=")?;
            let value = match parser.token.kind {
                TokenKind::String => parser.string()?,
                _ => parser.text_of(Self::expression)?,
            };
            Ok((name, value))
        })
    }

    /// Parses a text that holds `{'key': 'value', …}` and nothing else.
    pub(crate) fn whole_text_map(mut self) -> Result<Vec<(String, String)>> {
        self.expect("{")?;
        let entries = self.list_until("}", |parser| {
            let key = parser.string()?;
            parser.expect(":")?;
            Ok((key, parser.string()?))
        })?;
        self.end().map(|()| entries)
    }

    pub(super) fn settings_clause(&mut self) -> Result<Vec<Assignment>> {
        if self.eat("SETTINGS") { self.assignments() } else { Ok(Vec::new()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_quoted_only_if_it_would_not_read_back() {
        assert_eq!(
            ["plain", "5xx", "from", "a.b", "12", ""].map(quote_name),
            ["plain", "5xx", "`from`", "`a.b`", "`12`", "``"]
        );
    }
}
