//! Numbers as text.

use std::fmt::Display;

/// The powers of ten that are written out in full. Beyond them, a float has an exponent.
const PLAIN_EXPONENTS: std::ops::Range<i32> = -6..21;

#[inline]
pub(super) fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Writes the fewest digits that read back as `value`: `1`, `0.1`, `1e-7`, `3e22`, `-0`, `inf` or `nan`.
pub fn write_float(value: impl ryu::Float + Display, out: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format(value);
    match text.bytes().rposition(|byte| byte == b'e') {
        // Ryu turns to an exponent sooner than ClickHouse does, and `Display` never does.
        Some(at) if text[at + 1..].parse().is_ok_and(|exponent| PLAIN_EXPONENTS.contains(&exponent)) => {
            out.extend_from_slice(value.to_string().as_bytes());
        }
        _ if text == "NaN" => out.extend_from_slice(b"nan"),
        _ => out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes()),
    }
}

/// As [`write_float`], and several times faster for a measurement with at most three decimals.
#[inline]
pub(super) fn write_double(value: f64, out: &mut Vec<u8>) {
    // No two numbers of up to 15 digits are the same float, so if these digits read back, no fewer do.
    let thousandths = (value * 1000.0 + 0.5) as u64;
    if !(1..10u64.pow(15)).contains(&thousandths) || thousandths as f64 / 1000.0 != value {
        return write_float(value, out);
    }
    write_integer(thousandths / 1000, out);
    let fraction = (thousandths % 1000) as u32;
    let [first, second, third] = [fraction / 100, fraction / 10 % 10, fraction % 10].map(|digit| b'0' + digit as u8);
    let zeros = usize::from(third == b'0') + usize::from(fraction.is_multiple_of(100)) + 2 * usize::from(fraction == 0);
    out.extend_from_slice(&[b'.', first, second, third]);
    out.truncate(out.len() - zeros);
}

/// Writes `units` × 10^-`scale`, without zeros at the end of its fraction.
pub fn write_decimal(units: i128, scale: u8, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(units.unsigned_abs());
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
    out.extend((units < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole.as_bytes() });
    let significant = fraction.trim_end_matches('0');
    if !significant.is_empty() {
        out.push(b'.');
        out.resize(out.len() + usize::from(scale) - fraction.len(), b'0');
        out.extend_from_slice(significant.as_bytes());
    }
}

/// A decimal number times a power of ten, cut towards zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scaled {
    /// The digits before the point, with their sign.
    pub whole: i128,
    /// Whether only zeros were cut off.
    pub is_exact: bool,
}

/// Multiplies a number such as `-12.5` or `1.25e3` by 10^`places`. It works on the digits, because a float would round
/// all but the first 15 or so. `None` if the text is no such number, or if the result is beyond an `i128`.
pub fn scale_decimal(text: &str, places: u8) -> Option<Scaled> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (before, after) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = before.bytes().chain(after.bytes());
    if (before.is_empty() && after.is_empty()) || !digits.clone().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let kept = (before.len() as i64 + i64::from(places) + i64::from(exponent.parse::<i32>().ok()?)).max(0) as usize;
    let append = |whole: i128, digit: u8| whole.checked_mul(10)?.checked_add((digit - b'0').into());
    let mut whole = digits.by_ref().take(kept).try_fold(0, append)?;
    if whole != 0 {
        let zeros = kept.saturating_sub(before.len() + after.len());
        whole = whole.checked_mul(10i128.checked_pow(zeros.try_into().ok()?)?)?;
    }
    let whole = if mantissa.starts_with('-') { -whole } else { whole };
    Some(Scaled { whole, is_exact: digits.all(|digit| digit == b'0') })
}

/// As [`scale_decimal`], by the digits that the float is written with. Multiplying would make 1.001 × 1,000 less than
/// 1,001, because that float lies just below its digits.
pub fn scale_float(value: impl ryu::Float, places: u8) -> Option<Scaled> {
    scale_decimal(ryu::Buffer::new().format(value), places)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaling_keeps_every_digit() {
        for (text, places, expected) in [
            ("1772971200.123456789", 9, Some((1_772_971_200_123_456_789, true))),
            ("-1.2350", 2, Some((-123, false))),
            ("+.5", 1, Some((5, true))),
            ("17.E8", 3, Some((1_700_000_000_000, true))),
            ("5e-2000000000", 9, Some((0, false))),
            ("0e2000000000", 9, Some((0, true))),
            ("1e39", 0, None),
            ("nan", 0, None),
            ("-.", 0, None),
            ("1.2.3", 0, None),
        ] {
            assert_eq!(scale_decimal(text, places).map(|it| (it.whole, it.is_exact)), expected, "{text}");
        }
    }

    #[test]
    fn the_quick_way_to_write_a_double_agrees_with_the_general_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let odd = [0.0, -0.0, -1.5, f64::NAN, f64::INFINITY, 1e12, 999_999_999_999.999, 0.0005, 0.1 + 0.2];
        let drawn = (0..200_000).map(|_| (random.u64(..) >> random.u32(8..64)) as f64 / 10f64.powi(random.i32(0..5)));
        for value in drawn.chain(odd) {
            let (mut quick, mut general) = (Vec::new(), Vec::new());
            write_double(value, &mut quick);
            write_float(value, &mut general);
            assert_eq!(quick, general, "{value}");
        }
    }

    #[test]
    fn floats_are_written_as_in_clickhouse() {
        for expected in "1e-7 0.000001 0.00001 1.5e-7 1 -0 100000000000000000000 1e21 3e22 inf -inf nan".split(' ') {
            let (mut double, mut single) = (Vec::new(), Vec::new());
            write_float(expected.parse::<f64>().unwrap(), &mut double);
            write_float(expected.parse::<f32>().unwrap(), &mut single);
            assert_eq!([str::from_utf8(&double).unwrap(), str::from_utf8(&single).unwrap()], [expected; 2]);
        }
    }
}
