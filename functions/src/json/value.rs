//! A JSON value as the text that it was written with, taken apart only as far as a function asks.
//!
//! A parsed tree would hold each number as 64 bits, and so round a long id.

use std::borrow::Cow;
use std::fmt;

use grainlog_types::text::{Masked, json_string, write_float};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// Valid JSON, with no space around it. Its strings may hold any bytes.
#[derive(Clone, Copy)]
pub(super) struct Json<'a>(Masked<'a>);

pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    /// As it was written.
    Number(&'a str),
    String(Cow<'a, [u8]>),
}

impl<'a> Json<'a> {
    pub(super) const NULL: Self = Self(Masked::plain("null"));

    pub(super) fn parse(document: Masked<'a>) -> Option<Self> {
        serde_json::from_str(document.text).ok().map(|value| Self(document).part(value))
    }

    fn part(self, value: &'a RawValue) -> Self {
        Self(self.0.part(value.get()))
    }

    pub(super) fn is_null(self) -> bool {
        self.0.text == Self::NULL.0.text
    }

    pub(super) fn is_bool(self) -> bool {
        matches!(self.0.text, "true" | "false")
    }

    pub(super) fn is_array(self) -> bool {
        self.0.text.starts_with('[')
    }

    pub(super) fn is_object(self) -> bool {
        self.0.text.starts_with('{')
    }

    /// `None` for an array or an object.
    pub(super) fn scalar(self) -> Option<Scalar<'a>> {
        let Masked { text, bytes } = self.0;
        Some(match bytes.first()? {
            b'[' | b'{' => return None,
            b'n' => Scalar::Null,
            first @ (b't' | b'f') => Scalar::Bool(*first == b't'),
            b'"' => Scalar::String(json_string(self.0)?),
            _ => Scalar::Number(text),
        })
    }

    /// The first member with this key.
    pub(super) fn member(self, key: &[u8]) -> Option<Self> {
        let is_wanted = |(name, _): &(Self, Self)| matches!(name.scalar(), Some(Scalar::String(name)) if name == key);
        self.members().into_iter().find(is_wanted).map(|(_, value)| value)
    }

    /// An array's element or an object's member, counting from 1 or back from -1.
    pub(super) fn nth(self, index: i64) -> Option<Self> {
        let mut values = self.elements().into_iter().chain(self.members().into_iter().map(|(_, value)| value));
        let skipped = index.unsigned_abs().checked_sub(1)? as usize;
        if index > 0 { values.nth(skipped) } else { values.nth_back(skipped) }
    }

    /// Empty unless it is an array.
    pub(super) fn elements(self) -> Vec<Self> {
        let parse = || serde_json::from_str::<Vec<_>>(self.0.text).ok();
        self.is_array().then(parse).flatten().into_iter().flatten().map(|value| self.part(value)).collect()
    }

    /// The keys and values in their order, repeated keys included. Empty unless it is an object.
    pub(super) fn members(self) -> Vec<(Self, Self)> {
        let parse = || serde_json::Deserializer::from_str(self.0.text).deserialize_map(Members(self)).ok();
        self.is_object().then(parse).flatten().unwrap_or_default()
    }

    /// Writes it as ClickHouse does: without spaces, and each string and number in its plainest form.
    pub(super) fn write(self, out: &mut Vec<u8>) {
        // One pass over the tokens, so that deep nesting takes neither stack nor a pass for each level.
        let mut rest = self.0.text;
        while let Some(first) = rest.bytes().next() {
            let mut tokens = serde_json::Deserializer::from_str(rest).into_iter().map(|it| Some(self.part(it.ok()?)));
            let scalar = if matches!(first, b'"' | b'-' | b'0'..=b'9') { tokens.next().flatten() } else { None };
            match scalar.and_then(Json::scalar) {
                Some(Scalar::String(text)) => write_string(&text, out),
                Some(Scalar::Number(number)) if is_long_integer(number) => write_string(number.as_bytes(), out),
                Some(Scalar::Number(number)) => write_number(number, out),
                _ => out.extend(Some(first).filter(|byte| !byte.is_ascii_whitespace())),
            }
            rest = rest.get(scalar.map_or(1, |scalar| scalar.0.text.len())..).unwrap_or_default();
        }
    }
}

pub(super) fn is_integer(number: &str) -> bool {
    !number.contains(['.', 'e', 'E'])
}

/// Whether it is beyond 64 bits. Within JSON, ClickHouse writes such an integer as a string.
pub(super) fn is_long_integer(number: &str) -> bool {
    is_integer(number) && number.parse::<i64>().is_err() && number.parse::<u64>().is_err()
}

/// An integer keeps all of its digits.
pub(super) fn write_number(number: &str, out: &mut Vec<u8>) {
    match number {
        "-0" => out.push(b'0'),
        _ if !is_integer(number)
            && let Some(float) = number.parse::<f64>().ok().filter(|float| float.is_finite()) =>
        {
            write_float(float, out);
        }
        _ => out.extend_from_slice(number.as_bytes()),
    }
}

/// ClickHouse's escapes differ from serde's in the case of hex digits, and in the two separators of lines.
fn write_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' => out.extend([b'\\', character as u8]),
                '\u{8}' => out.extend(br"\b"),
                '\u{c}' => out.extend(br"\f"),
                '\n' => out.extend(br"\n"),
                '\r' => out.extend(br"\r"),
                '\t' => out.extend(br"\t"),
                ..' ' | '\u{2028}' | '\u{2029}' => out.extend(format!(r"\u{:04X}", u32::from(character)).bytes()),
                _ => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        out.extend_from_slice(chunk.invalid());
    }
    out.push(b'"');
}

/// Reads the members of this object.
struct Members<'a>(Json<'a>);

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Vec<(Json<'a>, Json<'a>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let members = std::iter::from_fn(|| members.next_entry().transpose());
        members.map(|member| member.map(|(key, value)| (self.0.part(key), self.0.part(value)))).collect()
    }
}
