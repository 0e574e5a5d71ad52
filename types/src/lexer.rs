//! SQL's tokens, for the server's parser, the client's prompt and the names of types. It takes any text.
//!
//! Tokens are cut one at a time, so that the rows after an INSERT are never held as tokens.

use crate::text::{lossy, unescape};

/// What a [`Token`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword or a bare name: only its place tells which.
    Word,
    /// A name in backticks or double quotes.
    QuotedName,
    /// Text in single quotes.
    String,
    /// It starts as a number does, and may still be malformed.
    Number,
    /// An operator or punctuation, or the client's `\G`.
    Symbol,
    /// White space. Only [`tokens_and_blanks`] gives it.
    Space,
    /// Only [`tokens_and_blanks`] gives it.
    Comment,
    /// The end of the text.
    End,
    /// A quote or a comment that is still open at the end of the text, with a message that says so.
    Unclosed(&'static str),
    /// A character that starts no token, and why.
    Invalid(&'static str),
}

/// A piece of SQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    /// What it is.
    pub kind: TokenKind,
    /// As it is written, with any quotes.
    pub text: &'a str,
    /// The byte of the SQL at which it starts.
    pub start: usize,
}

impl Token<'_> {
    /// The byte after its last.
    #[inline]
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether this is the keyword, in any letter case, or the symbol.
    #[inline]
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    /// Whether it [`is`](Self::is) one of these.
    #[inline]
    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    /// Whether it can be a name, bare or quoted.
    #[inline]
    pub fn is_name(&self) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::QuotedName)
    }

    /// The content of a string or a name. An escape that gives bytes that are not UTF-8 becomes U+FFFD.
    pub fn unquoted(&self) -> String {
        String::from_utf8(self.unquoted_bytes()).unwrap_or_else(|error| lossy(error.as_bytes()).into_owned())
    }

    /// The content of a string or a name, byte for byte.
    pub fn unquoted_bytes(&self) -> Vec<u8> {
        match self.kind {
            TokenKind::String | TokenKind::QuotedName => content(self.text.as_bytes()),
            _ => self.text.into(),
        }
    }
}

/// What lies between the quotes with which `quoted` starts and ends.
fn content(quoted: &[u8]) -> Vec<u8> {
    let (quote, mut escaped) = (quoted[0], quoted[1..quoted.len() - 1].to_vec());
    // A doubled quote becomes a backslash escape, so that one pass reads both kinds.
    let mut at = 0;
    while let Some(found) = escaped.get(at..).and_then(|rest| memchr::memchr2(quote, b'\\', rest)) {
        escaped[at + found] = b'\\';
        at += found + 2;
    }
    if at == 0 { escaped } else { unescape(&escaped) }
}

/// The tokens of `sql`, without spaces, comments or its end.
pub fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let all = std::iter::successors(Some(token_at(sql, 0)), |token| Some(token_at(sql, token.end())));
    all.take_while(|token| token.kind != TokenKind::End)
}

/// Tokens that together cover all of `sql`.
pub fn tokens_and_blanks(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let at = |start: usize| match blank(&sql[start..]) {
        Some((kind, length)) => Token { kind, text: &sql[start..start + length], start },
        None => token_at(sql, start),
    };
    std::iter::successors(Some(at(0)), move |token| Some(at(token.end())))
        .take_while(|token| token.kind != TokenKind::End)
}

/// The content of `text`, if that is one string in single quotes and nothing else.
pub fn unquote_bytes(text: &[u8]) -> Option<Vec<u8>> {
    let is_string = text.starts_with(b"'") && quoted(text, TokenKind::String) == (TokenKind::String, text.len());
    is_string.then(|| content(text))
}

/// As [`unquote_bytes`], if the content is UTF-8.
pub fn unquote_string(text: &str) -> Option<String> {
    String::from_utf8(unquote_bytes(text.as_bytes())?).ok()
}

/// The first token at or after the byte `from`.
pub fn token_at(sql: &str, from: usize) -> Token<'_> {
    let mut start = from;
    while let Some((_, length)) = blank(&sql[start..]) {
        start += length;
    }
    let rest = &sql[start..];
    let previous = sql[..start].bytes().next_back();
    let (kind, length) = match rest.as_bytes() {
        [] => (TokenKind::End, 0),
        [b'/', b'*', ..] => (TokenKind::Unclosed("This comment is never closed"), rest.len()),
        [b'\'', ..] => quoted(rest.as_bytes(), TokenKind::String),
        [b'`' | b'"', ..] => quoted(rest.as_bytes(), TokenKind::QuotedName),
        // The digits in `pair.1.2` are positions, and not a fraction.
        [b'0'..=b'9', ..] if previous == Some(b'.') => (TokenKind::Number, word_length(rest)),
        [b'0'..=b'9', ..] => number(rest),
        [b'.', b'0'..=b'9', ..] if !previous.is_some_and(ends_operand) => number(rest),
        [b'<', b'=', b'>', ..] => (TokenKind::Symbol, 3),
        [b'<' | b'>' | b'!' | b'=', b'=', ..] | [b'<' | b'-', b'>', ..] | [b'|', b'|', ..] | [b':', b':', ..] => {
            (TokenKind::Symbol, 2)
        }
        [b'\\', b'G', ..] => (TokenKind::Symbol, 2),
        [first, ..] if b"()[]{},.;:?+-*/%=<>".contains(first) => (TokenKind::Symbol, 1),
        _ => match (word_length(rest), rest.chars().next().unwrap_or_default()) {
            (0, quote @ ('‘' | '’' | '“' | '”')) => (
                TokenKind::Invalid("This is a typographic quote: write ' around text and \" around a name"),
                quote.len_utf8(),
            ),
            (0, other) => (TokenKind::Invalid("This character has no meaning outside quotes"), other.len_utf8()),
            (length, _) => (TokenKind::Word, length),
        },
    };
    Token { kind, text: &rest[..length], start }
}

/// The spaces, or the one comment, with which `text` starts. A comment that is never closed does not count.
#[inline]
fn blank(text: &str) -> Option<(TokenKind, usize)> {
    // Editors put a byte order mark at the start of a file, and pasted text can hold a space of no width.
    let is_space = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}');
    match text.as_bytes() {
        [b'-', b'-', ..] | [b'/', b'/', ..] | [b'#', b' ' | b'!', ..] => {
            Some((TokenKind::Comment, text.find('\n').unwrap_or(text.len())))
        }
        [b'/', b'*', ..] => Some((TokenKind::Comment, block_comment_length(text.as_bytes())?)),
        [b'!'..=b'~', ..] => None,
        _ => Some((TokenKind::Space, text.len() - text.trim_start_matches(is_space).len()))
            .filter(|(_, length)| *length > 0),
    }
}

/// These comments nest.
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

fn quoted(bytes: &[u8], kind: TokenKind) -> (TokenKind, usize) {
    let quote = bytes[0];
    let mut at = 1;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(quote, b'\\', rest)) {
        at += found;
        if bytes[at] == quote && bytes.get(at + 1) != Some(&quote) {
            return (kind, at + 1);
        }
        at += 2;
    }
    (TokenKind::Unclosed("This quote is never closed"), bytes.len())
}

fn number(text: &str) -> (TokenKind, usize) {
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
        0 => (TokenKind::Number, end),
        suffix if matches!(bytes, [b'0', b'x' | b'X' | b'b' | b'B', ..]) => (TokenKind::Number, end + suffix),
        // A name such as `5xx` may begin with digits.
        suffix if word_length(text) == end + suffix => (TokenKind::Word, end + suffix),
        suffix => (TokenKind::Number, end + suffix),
    }
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '$')).unwrap_or(text.len())
}

fn ends_operand(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b")]`\"_".contains(&byte)
}

/// A name in backticks, which reads back as that name.
pub fn quote_name(name: &str) -> String {
    quote(name, '`')
}

/// Text as a string literal.
pub fn quote_string(text: &str) -> String {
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
        tokens(sql).map(|token| token.text).collect()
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
    fn tokens_and_blanks_cover_any_text() {
        use TokenKind::*;

        let pieces: Vec<_> =
            tokens_and_blanks("a -- b\n@é\\G/* c */'d").map(|token| (token.kind, token.text)).collect();
        let [(Word, "a"), (Space, " "), (Comment, "-- b"), (Space, "\n"), rest @ ..] = &pieces[..] else {
            panic!("{pieces:?}")
        };
        assert!(matches!(rest, [(Invalid(_), "@"), (Word, "é"), (Symbol, "\\G"), (Comment, _), (Unclosed(_), "'d")]));
    }

    #[test]
    fn quoting_round_trips() {
        for text in ["plain", "", "it's", "a`b\\", "two\nlines", "from", "''\\'"] {
            assert_eq!(token_at(&quote_string(text), 0).unquoted(), text);
            assert_eq!(token_at(&quote_name(text), 0).unquoted(), text);
        }
    }
}
