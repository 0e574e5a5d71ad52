//! Cuts SQL into tokens, one at a time, so that the rows after an INSERT are never held as tokens.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword or a bare name: only its place tells which.
    Word,
    QuotedName,
    String,
    Number,
    Symbol,
    End,
    /// Text that is no token, and why.
    Invalid(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub(super) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether this is the keyword, in any letter case, or the symbol.
    pub(super) fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub(super) fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub(super) fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::QuotedName)
    }

    /// The content of a string or a name.
    pub(super) fn unquoted(&self) -> String {
        if !matches!(self.kind, Kind::String | Kind::QuotedName) {
            return self.text.to_owned();
        }
        let quote = self.text.as_bytes()[0];
        let inner = &self.text[1..self.text.len() - 1];
        if memchr::memchr2(quote, b'\\', inner.as_bytes()).is_none() {
            return inner.to_owned();
        }
        // A doubled quote becomes a backslash escape, so that one pass reads both kinds.
        let mut escaped = inner.as_bytes().to_vec();
        let mut at = 0;
        while let Some(found) = escaped.get(at..).and_then(|rest| memchr::memchr2(quote, b'\\', rest)) {
            escaped[at + found] = b'\\';
            at += found + 2;
        }
        String::from_utf8_lossy(&grainlog_types::text::unescape(&escaped)).into_owned()
    }
}

/// The first token at or after the byte `from`.
pub(super) fn token_at(sql: &str, from: usize) -> Token<'_> {
    let start = skip_blanks(sql, from);
    let rest = &sql[start..];
    let previous = sql[..start].bytes().next_back();
    let (kind, length) = match rest.as_bytes() {
        [] => (Kind::End, 0),
        [b'/', b'*', ..] => (Kind::Invalid("This comment is never closed"), rest.len()),
        [b'\'', ..] => quoted(rest, Kind::String),
        [b'`' | b'"', ..] => quoted(rest, Kind::QuotedName),
        // The digits in `pair.1.2` are positions, and not a fraction.
        [b'0'..=b'9', ..] if previous == Some(b'.') => (Kind::Number, word_length(rest)),
        [b'0'..=b'9', ..] => number(rest),
        [b'.', b'0'..=b'9', ..] if !previous.is_some_and(ends_operand) => number(rest),
        [b'<', b'=', b'>', ..] => (Kind::Symbol, 3),
        [b'<' | b'>' | b'!' | b'=', b'=', ..] | [b'<' | b'-', b'>', ..] | [b'|', b'|', ..] | [b':', b':', ..] => {
            (Kind::Symbol, 2)
        }
        [first, ..] if b"()[]{},.;:?+-*/%=<>".contains(first) => (Kind::Symbol, 1),
        _ => match word_length(rest) {
            0 if rest.starts_with(['‘', '’', '“', '”']) => {
                (Kind::Invalid("This is a typographic quote: write ' around text and \" around a name"), rest.len())
            }
            0 => (Kind::Invalid("This character has no meaning outside quotes"), rest.len()),
            length => (Kind::Word, length),
        },
    };
    Token { kind, text: &rest[..length], start }
}

/// Skips spaces and comments. It stops at a comment that is never closed.
fn skip_blanks(sql: &str, from: usize) -> usize {
    let mut rest = &sql[from..];
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
        let comment = match rest.as_bytes() {
            [b'-', b'-', ..] | [b'/', b'/', ..] | [b'#', b' ' | b'!', ..] => {
                Some(rest.find('\n').unwrap_or(rest.len()))
            }
            [b'/', b'*', ..] => block_comment_length(rest.as_bytes()),
            _ => None,
        };
        match comment {
            Some(length) => rest = &rest[length..],
            None => return sql.len() - rest.len(),
        }
    }
}

fn block_comment_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut open) = (2, 1);
    while open > 0 {
        match text.get(at..at + 2)? {
            b"/*" => (at, open) = (at + 2, open + 1),
            b"*/" => (at, open) = (at + 2, open - 1),
            _ => at += 1,
        }
    }
    Some(at)
}

fn quoted(text: &str, kind: Kind) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let quote = bytes[0];
    let mut at = 1;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(quote, b'\\', rest)) {
        at += found;
        if bytes[at] == quote && bytes.get(at + 1) != Some(&quote) {
            return (kind, at + 1);
        }
        at += 2;
    }
    (Kind::Invalid("This quote is never closed"), text.len())
}

fn number(text: &str) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let digits_from = |at: usize| at + bytes[at..].iter().take_while(|b| b.is_ascii_digit() || **b == b'_').count();
    let mut end = digits_from(0);
    if bytes.get(end) == Some(&b'.') {
        end = digits_from(end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => end = digits_from(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => end = digits_from(end + 2),
        _ => {}
    }
    match word_length(&text[end..]) {
        0 => (Kind::Number, end),
        suffix if matches!(bytes, [b'0', b'x' | b'X' | b'b' | b'B', ..]) => (Kind::Number, end + suffix),
        // A name such as `5xx` may begin with digits.
        suffix if word_length(text) == end + suffix => (Kind::Word, end + suffix),
        suffix => (Kind::Number, end + suffix),
    }
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '$')).unwrap_or(text.len())
}

fn ends_operand(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b")]`\"_".contains(&byte)
}

/// A name as SQL that reads back as that name.
pub(crate) fn quote_name(name: &str) -> Cow<'_, str> {
    let token = token_at(name, 0);
    let is_bare = token.kind == Kind::Word && token.text == name && !token.is_any(super::parser::RESERVED);
    if is_bare { Cow::Borrowed(name) } else { Cow::Owned(quote(name, '`')) }
}

/// Text as a SQL string literal.
pub(crate) fn quote_string(text: &str) -> String {
    quote(text, '\'')
}

fn quote(text: &str, mark: char) -> String {
    let escaped = text.replace('\\', "\\\\").replace(mark, &format!("\\{mark}"));
    format!("{mark}{}{mark}", escaped.replace('\n', "\\n").replace('\t', "\\t"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(sql: &str) -> Vec<&str> {
        let tokens = std::iter::successors(Some(token_at(sql, 0)), |token| Some(token_at(sql, token.end())));
        tokens.take_while(|token| token.kind != Kind::End).map(|token| token.text).collect()
    }

    #[test]
    fn dots_belong_to_numbers_only_where_no_operand_precedes() {
        assert_eq!(texts("t.1.2+.5 1.e-3 5xx"), ["t", ".", "1", ".", "2", "+", ".5", "1.e-3", "5xx"]);
    }

    #[test]
    fn comments_nest_and_may_end_the_text() {
        assert_eq!(texts("\u{feff}a /* b /* c */ d */ e -- f\n# g\nh -- i"), ["a", "e", "h"]);
    }

    #[test]
    fn quoting_round_trips() {
        for text in ["plain", "", "it's", "a`b\\", "two\nlines", "from", "''\\'"] {
            assert_eq!(token_at(&quote_string(text), 0).unquoted(), text);
            assert_eq!(token_at(&quote_name(text), 0).unquoted(), text);
        }
    }
}
