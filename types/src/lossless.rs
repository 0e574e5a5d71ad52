//! Whether a value can take another type and lose nothing.
//!
//! Ingest asks this of each value that meets a column of another type, and `ALTER … MODIFY COLUMN` of each stored
//! value. Both keep what does not fit as text, in `<name>_str`. Each function gives `None` for such a value.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{Int64Type, UInt64Type};

use crate::text::{parse_instant, scale_decimal};
use crate::{ColumnType, Zone};

/// A Float64 holds every integer up to this size.
pub const MAX_EXACT_FLOAT: i128 = 1 << 53;

/// Which spellings of a float count as that float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// Only the one in which the float is written back. It is for what its sender marked as text, where `1.10` is more
    /// likely a version than an amount.
    Shortest,
    /// Also `1.10`, `2e5` and `nan`. It is for stored text, which may be a number that once did not fit its column, and
    /// was kept as it was written.
    AnyNumber,
}

/// Text fits an integer only if it reads back the same: `007` and `+1` are names, not amounts.
#[inline]
pub fn integer_from_text(text: &str) -> Option<i128> {
    text.parse().ok().filter(|number: &i128| itoa::Buffer::new().format(*number) == text)
}

/// The value of a number such as `2.5e3`, if it is whole. It is read from the digits, which a float may have rounded.
pub fn integer_from_decimal(written: &str) -> Option<i128> {
    scale_decimal(written, 0).filter(|scaled| scaled.is_exact).map(|scaled| scaled.whole)
}

/// The units of the Decimal type `ty`, if it has room for every digit. `007` and `+1` are names, not amounts.
pub fn decimal_from_text(text: &str, ty: &ColumnType) -> Option<i128> {
    let is_name = matches!(text.strip_prefix('-').unwrap_or(text).as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]);
    let scaled = scale_decimal(text, ty.scale())?;
    (!is_name && scaled.is_exact && ty.has_digits_for(scaled.whole)).then_some(scaled.whole)
}

/// Any integer up to 2^53 fits, and a larger one only if its low bits are zeros.
#[inline]
pub fn float_from_integer(number: i128) -> Option<f64> {
    let float = number as f64;
    (float as i128 == number && number != i128::MAX).then_some(float)
}

/// Whether a column of integers that has this one may widen to Int64, UInt64 or Float64. A float holds some larger
/// integers too, but a column is judged by its bounds.
#[inline]
pub fn holds_integer(ty: &ColumnType, number: i128) -> bool {
    let (min, max) = ty.physical().integer_range().unwrap_or((-MAX_EXACT_FLOAT, MAX_EXACT_FLOAT));
    (min..=max).contains(&number)
}

/// As [`holds_integer`], for all of a column of Int64 or UInt64. It is false for any other column.
pub fn holds_integers(ty: &ColumnType, column: &dyn Array) -> bool {
    let holds = |number: i128| holds_integer(ty, number);
    let signed = column.as_primitive_opt::<Int64Type>().map(|all| all.iter().flatten().map(i128::from).all(holds));
    let unsigned = column.as_primitive_opt::<UInt64Type>().map(|all| all.iter().flatten().map(i128::from).all(holds));
    signed.or(unsigned).unwrap_or(false)
}

/// As [`float_from_integer`], for a Float32.
#[inline]
pub fn narrow_float_from_integer(number: i128) -> Option<f32> {
    float_from_integer(number).filter(|float| f64::from(*float as f32) == *float).map(|float| float as f32)
}

/// `float` is what `written` parsed to, which is no loss unless digits became an infinity, as in `1e999`.
pub fn float_as_written(float: f64, written: &str) -> Option<f64> {
    (!float.is_infinite() || !written.bytes().any(|byte| byte.is_ascii_digit())).then_some(float)
}

/// In either spelling, `007` is a name and no amount, and an id of twenty digits would lose its last ones.
pub fn float_from_text(text: &str, spelling: Spelling) -> Option<f64> {
    let float = float_as_written(text.parse().ok()?, text)?;
    let is_shortest = || float.is_finite() && float.to_string() == text;
    let fits = match text.strip_prefix('-').unwrap_or(text).as_bytes() {
        _ if spelling == Spelling::Shortest => is_shortest(),
        [b'0', b'0'..=b'9', ..] | [b'+', ..] => false,
        digits if digits.iter().all(u8::is_ascii_digit) => is_shortest() || format!("{float:.0}") == text,
        _ => true,
    };
    fits.then_some(float)
}

/// 0.1 is exact in neither width. It fits a Float32 because that reads back as 0.1.
pub fn narrow_float(float: f64) -> Option<f32> {
    let narrow = float as f32;
    (f64::from(narrow) == float || float.is_nan() || narrow.to_string().parse() == Ok(float)).then_some(narrow)
}

/// Only `true` and `false`, as they are written back.
#[inline]
pub fn bool_from_text(text: &str) -> Option<bool> {
    text.parse().ok()
}

/// Nanoseconds since 1970. Bare digits name no unit, so only a date with dashes will do.
pub fn nanos_from_text(text: &str, zone: Zone) -> Option<i64> {
    text.trim_ascii_start().find('-').filter(|at| *at > 0).and_then(|_| parse_instant(text, zone)?.try_into().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_an_integer_if_its_digits_make_it_whole() {
        let whole = ["0e100", "-0.0", "300e-2", "9007199254740993.0", "0.000e-99", "0.5", "1e40", "nan"];
        let expected = [Some(0), Some(0), Some(3), Some(9_007_199_254_740_993), Some(0), None, None, None];
        assert_eq!(whole.map(integer_from_decimal), expected);
    }

    #[test]
    fn spellings_differ_only_on_numbers_that_are_written_back_otherwise() {
        for (text, shortest, any) in [
            ("1.1", true, true),
            ("1.10", false, true),
            ("2e5", false, true),
            ("-inf", false, true),
            ("007", false, false),
            ("+1", false, false),
            ("1e999", false, false),
            ("9007199254740993", false, false),
        ] {
            let fits = |spelling| float_from_text(text, spelling).is_some();
            assert_eq!((fits(Spelling::Shortest), fits(Spelling::AnyNumber)), (shortest, any), "{text}");
        }
    }

    #[test]
    fn an_integer_fits_a_float_only_exactly() {
        assert_eq!([1 << 53, (1 << 53) + 1, i128::MAX].map(float_from_integer), [Some(2f64.powi(53)), None, None]);
        // The second is written back as it is, but its Float32 is 123456792.
        assert_eq!([16_777_216, 123_456_790].map(narrow_float_from_integer), [Some(16_777_216.0), None]);
    }

    #[test]
    fn a_count_is_no_time() {
        let texts = ["1970-01-02", "86400", "-86400", " -86400"];
        assert_eq!(texts.map(|text| nanos_from_text(text, Zone::UTC)), [Some(86_400_000_000_000), None, None, None]);
        assert_eq!(nanos_from_text("2400-01-01", Zone::UTC), None);
    }
}
