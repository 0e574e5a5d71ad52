//! A JSON value that borrows from its text, and keeps an object's members in order, repeated keys included.

use std::borrow::Cow;
use std::fmt;

use grainlog_types::text::write_float;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

pub(super) enum Json<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    String(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    /// Each key is a `String`.
    Object(Vec<(Json<'a>, Json<'a>)>),
}

impl<'a> Json<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// The first member with this key.
    pub(super) fn member(self, key: &str) -> Option<Self> {
        let is_wanted = |(name, _): &(Self, Self)| matches!(name, Self::String(name) if name == key);
        self.into_members().into_iter().find(is_wanted).map(|(_, value)| value)
    }

    /// An array's element or an object's member, counting from 1 or back from -1.
    pub(super) fn nth(self, index: i64) -> Option<Self> {
        let mut values = match self {
            Self::Object(members) => members.into_iter().map(|(_, value)| value).collect(),
            other => other.into_elements(),
        }
        .into_iter();
        let skipped = index.unsigned_abs().checked_sub(1)? as usize;
        if index > 0 { values.nth(skipped) } else { values.nth_back(skipped) }
    }

    pub(super) fn into_elements(self) -> Vec<Self> {
        if let Self::Array(elements) = self { elements } else { Vec::new() }
    }

    pub(super) fn into_members(self) -> Vec<(Self, Self)> {
        if let Self::Object(members) = self { members } else { Vec::new() }
    }

    /// Writes it as JSON without spaces.
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Bool(value) => out.extend(value.to_string().bytes()),
            Self::Integer(value) => out.extend(value.to_string().bytes()),
            Self::Float(value) => write_float(*value, out),
            Self::String(text) => out.extend(serde_json::Value::from(&**text).to_string().bytes()),
            Self::Array(elements) => write_all(b"[]", elements, out, Self::write),
            Self::Object(members) => write_all(b"{}", members, out, |(key, value), out| {
                key.write(out);
                out.push(b':');
                value.write(out);
            }),
        }
    }
}

fn write_all<T>(&[open, close]: &[u8; 2], items: &[T], out: &mut Vec<u8>, write: impl Fn(&T, &mut Vec<u8>)) {
    out.push(open);
    for (at, item) in items.iter().enumerate() {
        out.extend((at > 0).then_some(b','));
        write(item, out);
    }
    out.push(close);
}

impl<'a> Deserialize<'a> for Json<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

impl<'a> Visitor<'a> for JsonVisitor {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json<'a>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'a>, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'a>, E> {
        Ok(Json::Integer(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json<'a>, E> {
        Ok(Json::Integer(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json<'a>, E> {
        Ok(Json::Float(value))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Json<'a>, E> {
        Ok(Json::String(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'a>, E> {
        Ok(Json::String(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut elements: A) -> Result<Json<'a>, A::Error> {
        std::iter::from_fn(|| elements.next_element().transpose()).collect::<Result<_, _>>().map(Json::Array)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Json<'a>, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose()).collect::<Result<_, _>>().map(Json::Object)
    }
}
