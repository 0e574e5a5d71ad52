//! The values of a Dynamic column, and so of JSON's paths, as bytes that sort as the values do.
//!
//! A string is its own bytes, so every index of text works on it. Any other value starts with [`MARK`] and a symbol for
//! its kind. All of it is UTF-8, so that a page stores a number as a template and one packed field.
//!
//! ```text
//! !  a string that is not below MARK itself
//! #  0 or 1, for a Bool
//! '  minus infinity
//! (  a negative number: as for any other, with each digit taken from 9, and then ~
//! )  a number: how many digits it has before its point, in three symbols from ! to *; those digits;
//!    and for a float, a point and any further digits
//! *  infinity
//! +  NaN
//! [  an array or an object, as JSON
//! ```

mod json;

use std::io::Write;

pub use json::{JsonStyle, PathUse, flatten, items, members, nest, store_json};

use crate::{ColumnType, PhysicalType};

/// The last character of Unicode. Every value that is below it is a string.
pub const MARK: &[u8] = "\u{10FFFF}".as_bytes();
/// Every number is at or above the first of these and below the second, and nothing else is. NaN lies beyond them.
pub const NUMBERS: [&[u8]; 2] = ["\u{10FFFF}'".as_bytes(), "\u{10FFFF}+".as_bytes()];

/// One value that is not NULL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// Any bytes.
    String(&'a [u8]),
    /// `true` or `false`.
    Bool(bool),
    /// An Int64, or a UInt64 if it is too large for that.
    Integer(i128),
    /// A Float64.
    Float(f64),
    /// An array or an object, as its text.
    Json(&'a [u8]),
}

impl<'a> Value<'a> {
    /// Bytes that are no value's stand for themselves, as a string.
    #[inline]
    pub fn decode(stored: &'a [u8]) -> Self {
        let value = match stored.strip_prefix(MARK) {
            Some([b'!', text @ ..]) => Some(Self::String(text)),
            Some([b'#', digit]) => Some(Self::Bool(*digit == b'1')),
            Some(b"'") => Some(Self::Float(f64::NEG_INFINITY)),
            Some([b'(', _, _, _, digits @ .., b'~']) => {
                Self::of_digits(&Vec::from_iter([b'-'].into_iter().chain(digits.iter().copied().map(from_nine))))
            }
            Some([b')', _, _, _, digits @ ..]) => Self::of_digits(digits),
            Some(b"*") => Some(Self::Float(f64::INFINITY)),
            Some(b"+") => Some(Self::Float(f64::NAN)),
            Some([b'[', text @ ..]) => Some(Self::Json(text)),
            _ => None,
        };
        value.unwrap_or(Self::String(stored))
    }

    fn of_digits(digits: &[u8]) -> Option<Self> {
        let digits = str::from_utf8(digits).ok()?;
        let integer = || digits.parse::<u64>().map(i128::from).or_else(|_| digits.parse::<i64>().map(i128::from));
        integer().ok().map(Self::Integer).or_else(|| digits.parse().ok().map(Self::Float))
    }

    /// Appends its stored form.
    pub fn encode(self, out: &mut Vec<u8>) {
        /// From here on, the fewest digits that read back as a float may lie past an integer that the float does not.
        const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
        let mut marked =
            |kind: u8, rest: &[u8]| [MARK, &[kind], rest].iter().for_each(|part| out.extend_from_slice(part));
        match self {
            Self::String(text) if text < MARK => out.extend_from_slice(text),
            Self::String(text) => marked(b'!', text),
            Self::Bool(truth) => marked(b'#', if truth { b"1" } else { b"0" }),
            Self::Json(text) => marked(b'[', text),
            Self::Float(number) if number.is_nan() => marked(b'+', b""),
            Self::Float(number) if number.is_infinite() => marked(if number < 0.0 { b'\'' } else { b'*' }, b""),
            Self::Integer(number) => encode_number(number < 0, out, |out| {
                out.extend_from_slice(itoa::Buffer::new().format(number.unsigned_abs() as u64).as_bytes());
            }),
            Self::Float(number) => encode_number(number.is_sign_negative(), out, |out| {
                _ = match number.abs() {
                    size if size >= EXACT_INTEGERS || size.fract() == 0.0 => write!(out, "{size:.0}."),
                    size => write!(out, "{size}"),
                };
            }),
        }
    }

    /// Its stored form.
    pub fn encoded(self) -> Vec<u8> {
        let mut out = Vec::new();
        self.encode(&mut out);
        out
    }

    /// The type that ClickHouse gives such a value of JSON.
    pub fn ty(self) -> ColumnType {
        match self {
            Self::String(_) => ColumnType::String,
            Self::Bool(_) => ColumnType::Bool,
            Self::Integer(number) if i64::try_from(number).is_ok() => ColumnType::Int64,
            Self::Integer(_) => ColumnType::UInt64,
            Self::Float(_) => ColumnType::Float64,
            Self::Json(text) => json::type_of(text),
        }
    }

    /// What a cast to an integer starts from: a float has lost its fraction. `None` if it is no number.
    #[inline]
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::String(text) => str::from_utf8(text).ok()?.parse().ok(),
            Self::Bool(truth) => Some(truth.into()),
            Self::Integer(number) => Some(number),
            Self::Float(number) => number.is_finite().then_some(number as i128),
            Self::Json(_) => None,
        }
    }

    /// What a cast to this type of integer gives, which wraps around.
    #[inline]
    pub fn to_integer(self, ty: PhysicalType<'_>) -> Option<i128> {
        let (least, most) = ty.integer_range()?;
        Some(least + (self.whole()?.wrapping_sub(least) & (most - least)))
    }

    /// What a cast to this type of float gives.
    #[inline]
    pub fn to_float(self, ty: PhysicalType<'_>) -> Option<f64> {
        let number = match self {
            Self::String(text) => str::from_utf8(text).ok()?.parse().ok()?,
            Self::Float(number) => number,
            Self::Bool(_) | Self::Integer(_) | Self::Json(_) => self.whole()? as f64,
        };
        Some(if ty == PhysicalType::Float32 { (number as f32).into() } else { number })
    }
}

fn encode_number(is_negative: bool, out: &mut Vec<u8>, write_size: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(MARK);
    out.extend_from_slice(if is_negative { b"(***" } else { b")!!!" });
    let start = out.len();
    write_size(out);
    let length = out[start..].iter().take_while(|digit| **digit != b'.').count();
    for (symbol, unit) in out[start - 3..].iter_mut().zip([100, 10, 1]) {
        let digit = (length / unit % 10) as u8;
        *symbol = if is_negative { *symbol - digit } else { *symbol + digit };
    }
    if is_negative {
        out[start..].iter_mut().for_each(|digit| *digit = from_nine(*digit));
        out.push(b'~');
    }
}

fn from_nine(symbol: u8) -> u8 {
    if symbol.is_ascii_digit() { b'9' - symbol + b'0' } else { symbol }
}

#[cfg(test)]
mod tests {
    use super::Value::{Bool, Float, Integer, Json, String};
    use super::*;

    #[test]
    fn values_read_back_and_sort_as_their_bytes_do() {
        let rising = [
            String(b""),
            String("é".as_bytes()),
            String(NUMBERS[0]),
            String(b"\xff"),
            Bool(false),
            Bool(true),
            Float(f64::NEG_INFINITY),
            Float(f64::MIN),
            Integer(i64::MIN.into()),
            Integer(-10),
            Float(-1.55),
            Float(-1.5),
            Float(-1.0),
            Integer(-1),
            Float(-1e-300),
            Float(-0.0),
            Integer(0),
            Float(0.0),
            Float(0.1),
            Integer(9),
            Float(9.05),
            Integer(10),
            Float(2f64.powi(63)),
            Integer((1 << 63) + 1),
            Integer(u64::MAX.into()),
            Float(1e300),
            Float(f64::INFINITY),
            Json(b"[1]"),
        ];
        let stored = rising.map(Value::encoded);
        assert!(stored.is_sorted_by(|a, b| a < b));
        for (value, stored) in rising.iter().zip(&stored) {
            assert_eq!(Value::decode(stored), *value);
            assert_eq!((NUMBERS[0]..NUMBERS[1]).contains(&&stored[..]), matches!(value, Integer(_) | Float(_)));
        }
    }
}
