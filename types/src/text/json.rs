//! The content of a JSON string, which as in ClickHouse may hold any bytes.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, Visitor};

use super::utf8::{Masked, lossy};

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
