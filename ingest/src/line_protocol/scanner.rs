//! The grammar of one line: `measurement[,tag=value…] [field=value[,…]] [timestamp]`.

use super::bad_line::Flaw;
use super::{bare_value, delimiter};
use crate::row::{Cell, Span, Value};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A state machine that can stop at any byte and resume there. Positions count from the start of the line.
#[derive(Default)]
pub(super) struct Scanner {
    /// Holds the last line until the next scan.
    pub(super) line: Line,
    phase: Phase,
    /// The next byte to look at. After a backslash it may be one past those that have arrived.
    at: usize,
    token_start: usize,
    key: Span,
}

/// The parts of a line, with their escapes still in them.
#[derive(Default)]
pub(super) struct Line {
    pub(super) measurement: Span,
    pub(super) cells: Vec<Cell>,
    pub(super) time: Option<i64>,
    pub(super) has_backslash: bool,
}

/// Apart from going round for each tag and each field, a line only moves down this list.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Start,
    Indent,
    Comment,
    Measurement,
    TagKey,
    TagValue,
    BeforeFields,
    /// The first field's key, or the timestamp of a line that has only tags.
    FieldKeyOrTimestamp,
    FieldKey,
    FieldValue,
    Bare,
    Quoted,
    AfterQuoted,
    BeforeTimestamp,
    Timestamp,
    AfterTimestamp,
    /// At the line ending.
    End,
}

pub(super) struct Scanned {
    /// The bytes before the line ending.
    pub(super) content: usize,
    pub(super) length: usize,
    /// False for a blank line or a comment.
    pub(super) has_row: bool,
}

pub(super) enum Halt {
    NeedsMore,
    Bad(Flaw),
}

impl From<Flaw> for Halt {
    fn from(flaw: Flaw) -> Self {
        Self::Bad(flaw)
    }
}

/// What comes after a token.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Comma,
    Equals,
    Space,
    LineEnding,
    Other,
}

/// Tokens differ in the characters that are ordinary within them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    Key,
    /// A measurement or a tag's value, in which `=` is ordinary.
    Name,
    /// A number or a boolean, which a tab ends as a space does.
    Bare,
}

impl Scanner {
    /// Goes on with the line that `bytes` start with. After a flaw, call [`Self::restart`].
    pub(super) fn scan(&mut self, bytes: &[u8]) -> Result<Scanned, Halt> {
        use Phase::*;

        // Spelled out in the order of a line, each step falls into the next, with no jump through a table to mispredict.
        macro_rules! pass {
            ($($phase:ident),*) => {
                $(if self.phase == $phase {
                    self.phase = self.step($phase, bytes)?;
                })*
            };
        }
        pass!(Start, Indent, Comment, Measurement);
        while matches!(self.phase, TagKey | TagValue) {
            pass!(TagKey, TagValue);
        }
        pass!(BeforeFields, FieldKeyOrTimestamp);
        while matches!(self.phase, FieldKey | FieldValue | Bare | Quoted | AfterQuoted) {
            pass!(FieldKey, FieldValue, Bare, Quoted, AfterQuoted);
        }
        pass!(BeforeTimestamp, Timestamp, AfterTimestamp);
        self.restart();
        let length = self.at + if bytes[self.at] == b'\r' { 2 } else { 1 };
        Ok(Scanned { content: self.at, length, has_row: !self.line.cells.is_empty() })
    }

    pub(super) fn restart(&mut self) {
        self.phase = Phase::Start;
    }

    pub(super) fn is_in_quote(&self) -> bool {
        self.phase == Phase::Quoted
    }

    pub(super) fn shrink(&mut self) {
        self.line.cells.shrink_to_fit();
    }

    #[inline(always)]
    fn step(&mut self, phase: Phase, bytes: &[u8]) -> Result<Phase, Halt> {
        match phase {
            Phase::Start => self.start(bytes),
            Phase::Indent => Ok(match self.skip_blanks(bytes)? {
                Next::LineEnding => Phase::End,
                _ if bytes[self.at] == b'#' => Phase::Comment,
                _ => Phase::Measurement,
            }),
            Phase::Comment => {
                let found = memchr::memchr(b'\n', &bytes[self.at..]);
                self.at = found.map_or(bytes.len(), |found| self.at + found);
                found.map(|_| Phase::End).ok_or(Halt::NeedsMore)
            }
            Phase::Measurement => {
                let (name, next) = self.token(bytes, Token::Name)?;
                self.line.measurement = name;
                if name.is_empty() { Err(Flaw::NoMeasurement.into()) } else { Ok(after_name(next)) }
            }
            Phase::TagKey => match self.token(bytes, Token::Key)? {
                (key, _) if key.is_empty() => Err(Flaw::EmptyKey.into()),
                (key, Next::Equals) => {
                    self.key = key;
                    Ok(Phase::TagValue)
                }
                _ => Err(Flaw::TagWithoutValue.into()),
            },
            Phase::TagValue => {
                let (written, next) = self.token(bytes, Token::Name)?;
                self.push(written, Value::Tag);
                Ok(after_name(next))
            }
            Phase::BeforeFields => match (self.skip_blanks(bytes)?, self.line.cells.is_empty()) {
                (Next::LineEnding, true) => Err(Flaw::NoKeys.into()),
                (Next::LineEnding, false) => Ok(Phase::End),
                (_, true) => Ok(Phase::FieldKey),
                (_, false) => Ok(Phase::FieldKeyOrTimestamp),
            },
            Phase::FieldKeyOrTimestamp | Phase::FieldKey => self.field_key(bytes),
            Phase::FieldValue => match bytes.get(self.at).ok_or(Halt::NeedsMore)? {
                b'"' => {
                    self.advance();
                    Ok(Phase::Quoted)
                }
                _ => Ok(Phase::Bare),
            },
            Phase::Bare => self.bare_value(bytes),
            Phase::Quoted => self.quoted_value(bytes),
            Phase::AfterQuoted => match next_at(bytes, self.at, Token::Bare)? {
                Next::Comma => {
                    self.advance();
                    Ok(Phase::FieldKey)
                }
                Next::Space | Next::LineEnding => Ok(Phase::BeforeTimestamp),
                _ => Err(Flaw::TextAfterQuote.into()),
            },
            Phase::BeforeTimestamp => {
                Ok(if self.skip_blanks(bytes)? == Next::LineEnding { Phase::End } else { Phase::Timestamp })
            }
            Phase::Timestamp => match self.token(bytes, Token::Bare)? {
                (_, Next::Comma) => Err(Flaw::BadTimestamp.into()),
                (digits, _) => self.timestamp(&bytes[digits.range()]).ok_or(Flaw::BadTimestamp.into()),
            },
            Phase::AfterTimestamp => match self.skip_blanks(bytes)? {
                Next::LineEnding => Ok(Phase::End),
                _ => Err(Flaw::TextAfterTimestamp.into()),
            },
            Phase::End => Ok(Phase::End),
        }
    }

    /// Any line may start with a byte order mark, as files that have one get joined with `cat`.
    #[inline]
    fn start(&mut self, bytes: &[u8]) -> Result<Phase, Halt> {
        self.line.cells.clear();
        self.line.time = None;
        self.line.has_backslash = false;
        if bytes.len() < BYTE_ORDER_MARK.len() && BYTE_ORDER_MARK.starts_with(bytes) {
            return Err(Halt::NeedsMore);
        }
        self.at = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        Ok(Phase::Indent)
    }

    #[inline(always)]
    fn field_key(&mut self, bytes: &[u8]) -> Result<Phase, Halt> {
        match self.token(bytes, Token::Key)? {
            (key, _) if key.is_empty() => Err(Flaw::EmptyKey.into()),
            (key, Next::Equals) => {
                self.key = key;
                Ok(Phase::FieldValue)
            }
            (digits, Next::Space | Next::LineEnding) if self.phase == Phase::FieldKeyOrTimestamp => {
                self.timestamp(bytes[digits.range()].trim_ascii_end()).ok_or(Flaw::FieldWithoutValue.into())
            }
            _ => Err(Flaw::FieldWithoutValue.into()),
        }
    }

    #[inline(always)]
    fn bare_value(&mut self, bytes: &[u8]) -> Result<Phase, Halt> {
        let (token, next) = self.token(bytes, Token::Bare)?;
        let flaw = if token.is_empty() { Flaw::EmptyValue } else { Flaw::UnquotedText };
        let (value, length) = bare_value::parse(&bytes[token.range()]).ok_or(flaw)?;
        self.push(Span { start: token.start, end: token.start + length }, value);
        Ok(if next == Next::Comma { Phase::FieldKey } else { Phase::BeforeTimestamp })
    }

    #[inline(always)]
    fn quoted_value(&mut self, bytes: &[u8]) -> Result<Phase, Halt> {
        loop {
            let found = bytes.get(self.at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest));
            self.at += found.ok_or_else(|| self.wait_at_end(bytes))?;
            if bytes[self.at] == b'"' {
                self.push(Span { start: self.token_start, end: self.at }, Value::Text);
                self.advance();
                return Ok(Phase::AfterQuoted);
            }
            self.pass_backslash();
        }
    }

    #[inline]
    fn timestamp(&mut self, digits: &[u8]) -> Option<Phase> {
        self.line.time = Some(lexical_core::parse(digits).ok()?);
        Some(Phase::AfterTimestamp)
    }

    /// Scans to the end of a token, and past its delimiter unless that is the line ending.
    #[inline(always)]
    fn token(&mut self, bytes: &[u8], kind: Token) -> Result<(Span, Next), Halt> {
        loop {
            self.at = delimiter::find(bytes, self.at).ok_or_else(|| self.wait_at_end(bytes))?;
            let token = Span { start: self.token_start, end: self.at };
            match next_at(bytes, self.at, kind)? {
                Next::LineEnding => return Ok((token, Next::LineEnding)),
                Next::Other if bytes[self.at] == b'\\' => self.pass_backslash(),
                Next::Other => self.at += 1,
                next => {
                    self.advance();
                    return Ok((token, next));
                }
            }
        }
    }

    /// Stops at the next token or the line ending.
    #[inline(always)]
    fn skip_blanks(&mut self, bytes: &[u8]) -> Result<Next, Halt> {
        loop {
            self.token_start = self.at;
            match next_at(bytes, self.at, Token::Bare)? {
                Next::Space => self.at += 1,
                next => return Ok(next),
            }
        }
    }

    /// The byte after a backslash is either escaped or no delimiter at all, so it never needs a look.
    #[inline]
    fn pass_backslash(&mut self) {
        self.line.has_backslash = true;
        self.at += 2;
    }

    /// Steps over a delimiter, to the start of a token.
    #[inline]
    fn advance(&mut self) {
        self.at += 1;
        self.token_start = self.at;
    }

    fn wait_at_end(&mut self, bytes: &[u8]) -> Halt {
        self.at = self.at.max(bytes.len());
        Halt::NeedsMore
    }

    #[inline]
    fn push(&mut self, written: Span, value: Value) {
        self.line.cells.push(Cell { key: self.key, written, value });
    }
}

#[inline]
fn after_name(next: Next) -> Phase {
    if next == Next::Comma { Phase::TagKey } else { Phase::BeforeFields }
}

#[inline(always)]
fn next_at(bytes: &[u8], at: usize, kind: Token) -> Result<Next, Halt> {
    let byte = |at: usize| bytes.get(at).copied().ok_or(Halt::NeedsMore);
    Ok(match byte(at)? {
        b',' => Next::Comma,
        b'=' if kind == Token::Key => Next::Equals,
        b' ' => Next::Space,
        b'\t' if kind == Token::Bare => Next::Space,
        b'\n' => Next::LineEnding,
        b'\r' if byte(at + 1)? == b'\n' => Next::LineEnding,
        _ => Next::Other,
    })
}
