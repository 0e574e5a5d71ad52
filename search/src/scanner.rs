//! Cuts a query into operators, brackets and terms, each with its place.

use crate::error::{SearchError, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    And,
    Or,
    Not,
    Open,
    Close,
    /// A name and its colon.
    Field,
    Value,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub(crate) kind: TokenKind,
    pub(crate) span: Span<'a>,
}

/// `is_field` is asked about each name before a colon. If it is none, the word that it starts is a value.
pub(crate) fn scan<'a>(query: &'a str, is_field: &dyn Fn(Span<'_>) -> bool) -> Result<Vec<Token<'a>>, SearchError> {
    let (mut tokens, mut end) = (Vec::<Token<'_>>::new(), 0);
    loop {
        let rest = query[end..].trim_start();
        let start = query.len() - rest.len();
        let previous = tokens.last().map(|token| token.kind);
        let follows_field = previous == Some(TokenKind::Field);
        // In `--force` only the first dash is a sign.
        let may_be_sign = !follows_field && (previous != Some(TokenKind::Not) || start > end);
        let is_sign = may_be_sign && rest.chars().nth(1).is_some_and(|next| !next.is_whitespace());
        let (kind, length) = match rest.chars().next() {
            None => return Ok(tokens),
            // A pasted `connect()` is no empty group.
            Some('(') if rest.starts_with("()") && previous == Some(TokenKind::Value) && start == end => {
                end = start + 2;
                continue;
            }
            Some('(') => (TokenKind::Open, 1),
            Some(')') => (TokenKind::Close, 1),
            Some('-') if is_sign => (TokenKind::Not, 1),
            // Every term is required already.
            Some('+') if is_sign => {
                end = start + 1;
                continue;
            }
            Some(opener) => term(rest, follows_field).ok_or_else(|| {
                let what = if matches!(opener, '"' | '\'' | '=') { "quote" } else { "bracket" };
                Span { query, start, end: query.len() }.error(format!("This {what} is never closed"))
            })?,
        };
        let is_text = kind == TokenKind::Field && !is_field(Span { query, start, end: start + length - 1 });
        let (kind, length) = if is_text { (TokenKind::Value, word_length(rest)) } else { (kind, length) };
        end = start + length;
        tokens.push(Token { kind, span: Span { query, start, end } });
    }
}

/// The kind and length of what starts `text`. `None` if it leaves a quote or a bracket open.
fn term(text: &str, follows_field: bool) -> Option<(TokenKind, usize)> {
    let word = &text[..word_length(text)];
    let after_word = text[word.len()..].trim_start();
    let enclosed = match text.chars().next()? {
        '"' | '\'' => quoted_length(text)?,
        '=' if follows_field && text[1..].starts_with('"') => 1 + quoted_length(&text[1..])?,
        '[' | '{' if follows_field => list_length(text)?,
        '/' => quoted_length(text).filter(|&length| word_length(&text[length..]) == 0).unwrap_or(0),
        _ if follows_field && word == "IN" && after_word.starts_with('[') => {
            text.len() - after_word.len() + list_length(after_word)?
        }
        _ if follows_field && matches!(word, "<" | "<=" | ">" | ">=") => text.len() - after_word.len(),
        _ if follows_field => 0,
        _ => match (word, field_length(word)) {
            ("AND", _) => return Some((TokenKind::And, word.len())),
            ("OR", _) => return Some((TokenKind::Or, word.len())),
            ("NOT", _) => return Some((TokenKind::Not, word.len())),
            (_, Some(length)) => return Some((TokenKind::Field, length)),
            _ => 0,
        },
    };
    Some((TokenKind::Value, enclosed + word_length(&text[enclosed..])))
}

/// The first character that is wanted and follows no backslash.
pub(crate) fn find(text: &str, is_wanted: impl Fn(char) -> bool) -> Option<usize> {
    let mut is_escaped = false;
    text.find(|character| {
        let was_escaped = is_escaped;
        is_escaped = !was_escaped && character == '\\';
        !was_escaped && is_wanted(character)
    })
}

pub(crate) fn word_length(text: &str) -> usize {
    find(text, |character| character.is_whitespace() || matches!(character, '(' | ')')).unwrap_or(text.len())
}

/// Times, addresses and URLs have colons too, and are pasted far more often than a field is named like one.
fn field_length(word: &str) -> Option<usize> {
    let colon = find(word, |character| character == ':').filter(|&colon| colon > 0)?;
    let is_text = word.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '[' | '{'))
        || word[colon + 1..].starts_with(':')
        || word[colon + 1..].starts_with("//");
    (!is_text).then_some(colon + 1)
}

/// Through the next use of the first character, which is ASCII.
pub(crate) fn quoted_length(text: &str) -> Option<usize> {
    let mark = text.chars().next()?;
    Some(find(&text[1..], |character| character == mark)? + 2)
}

/// Through the bracket that ends a range or a set.
fn list_length(text: &str) -> Option<usize> {
    let mut length = 0;
    loop {
        length += find(&text[length..], |character| matches!(character, ']' | '}' | '"' | '\''))?;
        if text[length..].starts_with([']', '}']) {
            return Some(length + 1);
        }
        length += quoted_length(&text[length..])?;
    }
}
