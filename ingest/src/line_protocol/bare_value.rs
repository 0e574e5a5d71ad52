//! Field values that have no quotes: numbers, times and booleans.

use crate::row::Value;

/// The value, and the length of its text less any suffix.
#[inline]
pub(super) fn parse(text: &[u8]) -> Option<(Value, usize)> {
    let (&suffix, digits) = text.split_last()?;
    let suffixed = match suffix {
        b'i' => integer(digits).map(Value::Signed),
        b'u' => integer(digits).map(Value::Unsigned),
        b't' => integer(digits).map(|micros| Value::Time(micros.saturating_mul(1000))),
        b'n' => integer(digits).map(Value::Time),
        _ => None,
    };
    if let Some(value) = suffixed {
        return Some((value, digits.len()));
    }
    let value = match text {
        b"t" | b"T" | b"true" | b"True" | b"TRUE" => Value::Bool(true),
        b"f" | b"F" | b"false" | b"False" | b"FALSE" => Value::Bool(false),
        _ => Value::Float(lexical_core::parse(text).ok()?),
    };
    Some((value, text.len()))
}

#[inline]
fn integer(text: &[u8]) -> Option<i128> {
    lexical_core::parse::<i64>(text).ok().map(i128::from).or_else(|| long_integer(text))
}

/// Any number of digits is an integer. One beyond 128 bits saturates, and so fits no column either.
#[cold]
fn long_integer(text: &[u8]) -> Option<i128> {
    let digits = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    let is_integer = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    is_integer.then(|| lexical_core::parse(text).unwrap_or(i128::MAX))
}
