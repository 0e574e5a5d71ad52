//! Reading JSON's objects and scalars. As in ClickHouse, a string may hold any bytes.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::utf8::{Masked, lossy};
use crate::ColumnType;
use crate::calendar::SECONDS_PER_DAY;

/// `quoted` is one JSON string, with its quotes. Half of a surrogate pair, as a cut line may end in, is no error.
#[inline]
pub fn json_string(quoted: Masked<'_>) -> Option<Cow<'_, [u8]>> {
    let Masked { text, bytes } = quoted;
    if !text.contains('\\') {
        return Some(bytes.strip_prefix(b"\"")?.strip_suffix(b"\"")?.into());
    }
    let content = serde_json::Deserializer::from_slice(bytes).deserialize_bytes(Unescaped).ok()?;
    // What came as UTF-8 stays so: only such a half can have spoilt it.
    match lossy(&content) {
        Cow::Owned(mended) if text.as_bytes() == bytes => Some(mended.into_bytes().into()),
        _ => Some(content.into()),
    }
}

struct Unescaped;

impl Visitor<'_> for Unescaped {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.into())
    }
}

/// A JSON value as text that a scalar of type `ty` is parsed from. A number keeps its spelling, so none is rounded on
/// the way. `None` for a malformed string, and for a number that an Enum lacks.
#[inline]
pub fn json_scalar_text<'a>(value: Masked<'a>, ty: &ColumnType) -> Option<Cow<'a, [u8]>> {
    let (text, is_number) = (value.text, ty.is_number());
    Some(match text.as_bytes() {
        b"\"\"" | b"false" if is_number => b"0".into(),
        b"true" if is_number => b"1".into(),
        [b'"', ..] => json_string(value)?,
        // A number stands for a member, even if another member has its digits for a name.
        _ if let (ColumnType::Enum(members), Ok(number)) = (ty.base(), text.parse()) => {
            members.name_of(number)?.as_bytes().to_vec().into()
        }
        // With ten digits, a number is read as Unix seconds, and never as a year or a date.
        [b'0'..=b'9', ..] if ty.is_temporal() => {
            Cow::Owned(Vec::from(match (text.parse::<u16>(), text.split_once('.')) {
                (Ok(days), _) if ty.is_date() => format!("{:010}", i64::from(days) * SECONDS_PER_DAY),
                (_, Some((seconds, fraction))) => format!("{seconds:0>10}.{fraction}"),
                (_, None) => format!("{text:0>10}"),
            }))
        }
        _ => value.bytes.into(),
    })
}

/// An object's keys and values in their order, with repeated keys kept and nothing parsed yet.
pub struct JsonMembers<'a>(pub Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Deserialize<'a> for JsonMembers<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(JsonMembers(Vec::with_capacity(16)))
    }
}

impl<'a> Visitor<'a> for JsonMembers<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
