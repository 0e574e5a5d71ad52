//! Just enough of SQL's tokens to find where a statement ends, and to colour and complete it. It takes any text.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword, a bare name or a number.
    Word,
    String,
    QuotedName,
    Comment,
    Space,
    /// `;`, or `\G`, which also asks for Vertical.
    Terminator,
    Symbol,
    /// A quote or a comment that is still open at the end of the text.
    Unclosed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token<'a> {
    pub(crate) kind: Kind,
    pub(crate) start: usize,
    pub(crate) text: &'a str,
}

impl Token<'_> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether this is one of `keywords`, in any letter case.
    pub(crate) fn is_any(&self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| keyword.eq_ignore_ascii_case(self.text))
    }
}

/// Tokens that together cover all of `sql`.
pub(crate) fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (kind, length) = first_token(&sql[start..])?;
        let token = Token { kind, start, text: &sql[start..start + length] };
        start += length;
        Some(token)
    })
}

/// The tokens that are neither spaces nor comments.
pub(crate) fn significant_tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    tokens(sql).filter(|token| !matches!(token.kind, Kind::Space | Kind::Comment))
}

pub(crate) fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Editors put a byte order mark at the start of a file, and pasted text can hold a space of no width.
fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{FEFF}' | '\u{200B}')
}

fn first_token(text: &str) -> Option<(Kind, usize)> {
    let first = text.chars().next()?;
    let run = |belongs: fn(char) -> bool| text.find(|c| !belongs(c)).unwrap_or(text.len());
    let closed = |kind, length: Option<usize>| length.map_or((Kind::Unclosed, text.len()), |length| (kind, length));
    Some(match text.as_bytes() {
        [b'-', b'-', ..] | [b'/', b'/', ..] | [b'#', b' ' | b'!', ..] => (Kind::Comment, run(|c| c != '\n')),
        [b'/', b'*', ..] => closed(Kind::Comment, block_comment_length(text.as_bytes())),
        [b'\'', ..] => closed(Kind::String, quoted_length(text.as_bytes())),
        [b'"' | b'`', ..] => closed(Kind::QuotedName, quoted_length(text.as_bytes())),
        [b';', ..] => (Kind::Terminator, 1),
        [b'\\', b'G', ..] => (Kind::Terminator, 2),
        _ if is_space(first) => (Kind::Space, run(is_space)),
        _ if is_word_character(first) => (Kind::Word, run(is_word_character)),
        _ => (Kind::Symbol, first.len_utf8()),
    })
}

/// A doubled quote needs no rule of its own: it reads as two tokens that touch.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut position = 1;
    loop {
        match *text.get(position)? {
            b'\\' => position += 2,
            byte if byte == text[0] => return Some(position + 1),
            _ => position += 1,
        }
    }
}

/// These comments nest.
fn block_comment_length(text: &[u8]) -> Option<usize> {
    let (mut position, mut depth) = (2, 1);
    while depth > 0 {
        (position, depth) = match text.get(position..position + 2)? {
            b"/*" => (position + 2, depth + 1),
            b"*/" => (position + 2, depth - 1),
            _ => (position + 1, depth),
        };
    }
    Some(position)
}
