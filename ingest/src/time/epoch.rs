//! Times as a count since 1970.

use std::ops::Range;

/// Below this many seconds, in 1973, a number is far more likely to be a duration than a time.
const FIRST_SECOND: u64 = 100_000_000;
/// From 2001 to 2049, in nanoseconds.
const RECENT: Range<i64> = 1_000_000_000_000_000_000..2_500_000_000_000_000_000;

/// Nanoseconds. The size of the number decides its unit, and its digits are read exactly, not through a float.
pub(super) fn read(text: &str) -> Option<i64> {
    let (whole, rest) = split_digits(text.as_bytes());
    let (fraction, rest) = match rest {
        [b'.' | b',', rest @ ..] => split_digits(rest),
        _ => (&rest[..0], rest),
    };
    let exponent = match rest {
        _ if whole.starts_with(b"0") => return None,
        [] => 0,
        [b'e' | b'E', digits @ ..] => lexical_core::parse::<u8>(digits).ok()?.into(),
        _ => return None,
    };
    let whole_digits = whole.len() + exponent;
    let nanos_digits = match whole_digits {
        0..=11 => whole_digits + 9,
        12..=14 => whole_digits + 6,
        15..=17 => whole_digits + 3,
        18..=19 => whole_digits,
        _ => return None,
    };
    // Nineteen digits fit 64 bits. Twenty are past the year 2262.
    let missing = nanos_digits.saturating_sub(whole.len() + fraction.len());
    let append = |sum: u64, digit: &u8| sum * 10 + u64::from(digit - b'0');
    let fraction = fraction.iter().take(nanos_digits - whole.len());
    let nanos = (nanos_digits <= 19)
        .then(|| fraction.fold(whole.iter().fold(0, append), append) * 10u64.pow(missing as u32))?;
    (nanos >= FIRST_SECOND * 1_000_000_000).then_some(nanos)?.try_into().ok()
}

/// Whether `text`, which reads as `nanos`, is a count that lands so far from the present that it may count something else.
#[inline]
pub(crate) fn is_remote_epoch(text: &str, nanos: i64) -> bool {
    !RECENT.contains(&nanos) && read(text.trim_ascii()).is_some()
}

fn split_digits(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// The count with which `text` starts, and its length. No key says that it is a time, so it must be a recent one.
pub(crate) fn recent_epoch_at(text: &str) -> Option<(i64, usize)> {
    let length = text.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
    let is_word = !text[length..].starts_with(|next: char| next.is_alphabetic());
    Some((read(&text[..length]).filter(|nanos| is_word && RECENT.contains(nanos))?, length))
}
