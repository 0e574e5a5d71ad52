//! Reads one object into a row's cells.

use super::unescape;
use crate::records::Draft;
use crate::row::{Span, Value};

/// Each key repeats its parent's path, so an object under a longer path is kept as its text.
pub(crate) const MAX_PATH_BYTES: usize = 256;
/// Bounds the stack.
const MAX_DEPTH: usize = 256;

/// Why the text is no JSON object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flaw(pub(crate) &'static str);

const NO_OBJECT: Flaw = Flaw("The line is not a JSON object");
const CUT_SHORT: Flaw = Flaw("The JSON is cut short");
const BAD_KEY: Flaw = Flaw("The JSON has a key that is not in double quotes, or has no colon after it");
const BAD_VALUE: Flaw = Flaw("The JSON has a value that is no string, number, boolean, null, array or object");
const BAD_SEQUEL: Flaw = Flaw("The JSON lacks a comma or a closing bracket after a value");
const TRAILING_TEXT: Flaw = Flaw("Text follows the JSON object");
const TOO_DEEP: Flaw = Flaw("The JSON is nested more than 256 deep");

/// `source` is the draft's own.
#[inline]
pub(crate) fn read_object(source: &str, draft: &mut Draft<'_>) -> Result<(), Flaw> {
    let mut scanner = Scanner { source, at: 0, depth: 0, draft };
    if scanner.peek().ok() != Some(b'{') {
        return Err(NO_OBJECT);
    }
    scanner.flatten(None)?;
    if scanner.peek().is_ok() { Err(TRAILING_TEXT) } else { Ok(()) }
}

struct Scanner<'a, 'b> {
    source: &'a str,
    at: usize,
    depth: usize,
    draft: &'a mut Draft<'b>,
}

/// A string's content, as it is written.
struct Quoted {
    start: usize,
    end: usize,
    has_escapes: bool,
}

impl Scanner<'_, '_> {
    /// Adds a cell for each value of the object that starts here.
    fn flatten(&mut self, parent: Option<Span>) -> Result<(), Flaw> {
        self.items(b'}', |scanner| {
            let key = scanner.key()?;
            let key = scanner.decode(key);
            let key = parent.map_or(key, |parent| scanner.draft.nested_key(parent, key));
            let first = scanner.peek()?;
            let start = scanner.at;
            let value = match first {
                b'"' => {
                    let text = scanner.string()?;
                    let text = scanner.decode(text);
                    scanner.draft.push(key, text, Value::Text);
                    return Ok(());
                }
                b'{' if key.range().len() <= MAX_PATH_BYTES => return scanner.flatten(Some(key)),
                b'{' | b'[' => scanner.skip_value().map(|()| Some(Value::Text))?,
                _ => scanner.bare_value()?,
            };
            if let Some(value) = value {
                scanner.draft.push(key, scanner.draft.source_span(start, scanner.at), value);
            }
            Ok(())
        })
    }

    fn skip_value(&mut self) -> Result<(), Flaw> {
        match self.peek()? {
            b'"' => self.string().map(drop),
            b'[' => self.items(b']', Self::skip_value),
            b'{' => self.items(b'}', |scanner| scanner.key().and_then(|_| scanner.skip_value())),
            _ => self.bare_value().map(drop),
        }
    }

    /// Reads from an opening bracket to its `close`, with `item` for what lies between the commas.
    #[inline]
    fn items(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<(), Flaw>) -> Result<(), Flaw> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        self.at += 1;
        while self.peek()? != close {
            item(self)?;
            match self.peek()? {
                b',' => self.at += 1,
                next if next == close => {}
                _ => return Err(BAD_SEQUEL),
            }
        }
        self.at += 1;
        self.depth -= 1;
        Ok(())
    }

    #[inline]
    fn key(&mut self) -> Result<Quoted, Flaw> {
        if self.peek()? != b'"' {
            return Err(BAD_KEY);
        }
        let key = self.string()?;
        if self.peek()? != b':' {
            return Err(BAD_KEY);
        }
        self.at += 1;
        Ok(key)
    }

    #[inline]
    fn string(&mut self) -> Result<Quoted, Flaw> {
        let bytes = self.source.as_bytes();
        let start = self.at + 1;
        let (mut end, mut has_escapes) = (start, false);
        loop {
            end += bytes.get(end..).and_then(quote_or_backslash).ok_or(CUT_SHORT)?;
            if bytes[end] == b'"' {
                self.at = end + 1;
                return Ok(Quoted { start, end, has_escapes });
            }
            has_escapes = true;
            end += 2;
        }
    }

    #[inline]
    fn decode(&mut self, Quoted { start, end, has_escapes }: Quoted) -> Span {
        let written = self.draft.source_span(start, end);
        if has_escapes { self.draft.decode(written, |out| unescape(&self.source[start..end], out)) } else { written }
    }

    /// `None` for null.
    #[inline]
    fn bare_value(&mut self) -> Result<Option<Value>, Flaw> {
        let rest = &self.source.as_bytes()[self.at..];
        if let Some((number, length)) = plain_integer(rest) {
            self.at += length;
            return Ok(Some(Value::Signed(number.into())));
        }
        let sign = usize::from(rest.first() == Some(&b'-'));
        let digits = sign + rest[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-');
        let length = digits + rest[digits..].iter().take_while(is_part).count();
        self.at += length;
        let value = match &rest[..length] {
            _ if length == rest.len() => return Err(CUT_SHORT),
            b"null" => return Ok(None),
            b"true" => Some(Value::Bool(true)),
            b"false" => Some(Value::Bool(false)),
            // Python writes these.
            written @ (b"NaN" | b"Infinity" | b"-Infinity") => Value::of_number(written, false),
            _ if digits == sign => None,
            written => Value::of_number(written, digits == length),
        };
        value.map(Some).ok_or(BAD_VALUE)
    }

    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Result<u8, Flaw> {
        loop {
            match *self.source.as_bytes().get(self.at).ok_or(CUT_SHORT)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }
}

/// Reads the commonest bare value in one pass, and gives its length: digits that are sure to fit, and end the value.
#[inline]
fn plain_integer(bytes: &[u8]) -> Option<(i64, usize)> {
    const SAFE_DIGITS: usize = 18;
    let mut number = 0;
    for (at, &byte) in bytes.iter().take(SAFE_DIGITS).enumerate() {
        match byte {
            b'0'..=b'9' if at == 0 || number > 0 => number = number * 10 + i64::from(byte - b'0'),
            b',' | b'}' if at > 0 => return Some((number, at)),
            _ => break,
        }
    }
    None
}

/// Most strings are too short to repay a call of `memchr`, so their first bytes are searched a word at a time.
#[inline]
fn quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 255;
    let Some((head, tail)) = bytes.split_first_chunk::<16>() else { return memchr::memchr2(b'"', b'\\', bytes) };
    let word = u128::from_le_bytes(*head);
    // The lowest bit that this sets is the top bit of the first byte that equals `byte`.
    let find = |byte: u8| {
        let differences = word ^ (ONES * u128::from(byte));
        differences.wrapping_sub(ONES) & !differences & (ONES << 7)
    };
    match find(b'"') | find(b'\\') {
        0 => memchr::memchr2(b'"', b'\\', tail).map(|at| head.len() + at),
        found => Some(found.trailing_zeros() as usize / 8),
    }
}
