//! Times as a count since 1970. The size of the number decides its unit, and its digits are read exactly, not through
//! a float.

use super::Dialect;

/// Below this many seconds, in 1973, a number in a log is far more likely to be a duration than a time.
const FIRST_LOG_SECOND: u64 = 100_000_000;
/// Nineteen digits fit 64 bits. Twenty are past the year 2262.
const MAX_NANOS_DIGITS: usize = 19;

/// The nanoseconds of a count such as `1772359200.25` or `1.7723592e12`, in any unit from seconds to nanoseconds.
#[inline]
pub fn parse_log_epoch(text: &str) -> Option<i64> {
    read(text.as_bytes(), Dialect::Log).filter(|nanos| *nanos >= FIRST_LOG_SECOND * 1_000_000_000)?.try_into().ok()
}

/// Nanoseconds.
#[inline]
pub(super) fn read(text: &[u8], dialect: Dialect) -> Option<u64> {
    let (whole, after_whole) = split_digits(text);
    let (fraction, rest) = match after_whole {
        [b'.' | b',', rest @ ..] => split_digits(rest),
        _ => (&after_whole[..0], after_whole),
    };
    let is_log = dialect == Dialect::Log;
    let exponent = match rest {
        // Digits with a leading zero are a code.
        _ if is_log && whole.starts_with(b"0") => return None,
        [] => 0,
        [b'e' | b'E', digits @ ..] if is_log => str::from_utf8(digits).ok()?.parse::<u8>().ok()?.into(),
        _ => return None,
    };
    let whole_digits = whole.len() + exponent;
    let digits_below_unit = match whole_digits {
        0..=11 if is_log => 9,
        12..=14 if is_log => 6,
        15..=17 if is_log => 3,
        18..=19 if is_log => 0,
        // ClickHouse takes a finer unit only with as many digits as the present has in it, and with no fraction.
        5..=10 if after_whole.is_empty() || !fraction.is_empty() => 9,
        13 | 16 | 19 if after_whole.is_empty() => MAX_NANOS_DIGITS - whole_digits,
        _ => return None,
    };
    let nanos_digits = Some(whole_digits + digits_below_unit).filter(|digits| *digits <= MAX_NANOS_DIGITS)?;
    let missing = nanos_digits.saturating_sub(whole.len() + fraction.len());
    let append = |sum: u64, digit: &u8| sum * 10 + u64::from(digit - b'0');
    let fraction = fraction.iter().take(nanos_digits - whole.len());
    Some(fraction.fold(whole.iter().fold(0, append), append) * 10u64.pow(missing as u32))
}

#[inline]
fn split_digits(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_digit()).count())
}
