//! Whether a count since 1970 is near enough to the present to be taken for a time.

use std::ops::Range;

use grainlog_types::text::parse_log_epoch;

/// From 2001 to 2049, in nanoseconds.
const RECENT: Range<i64> = 1_000_000_000_000_000_000..2_500_000_000_000_000_000;

/// Whether `text`, which reads as `nanos`, is a count that lands so far from the present that it may count something else.
#[inline]
pub(crate) fn is_remote_epoch(text: &str, nanos: i64) -> bool {
    !RECENT.contains(&nanos) && parse_log_epoch(text.trim_ascii()).is_some()
}

/// The count with which `text` starts, and its length. No key says that it is a time, so it must be a recent one.
pub(crate) fn recent_epoch_at(text: &str) -> Option<(i64, usize)> {
    let length = text.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
    let is_word = !text[length..].starts_with(|next: char| next.is_alphabetic());
    Some((parse_log_epoch(&text[..length]).filter(|nanos| is_word && RECENT.contains(nanos))?, length))
}

/// The TAI64N label with which daemontools, runit and s6 start a line, and its length: `@`, and then in hex the seconds
/// from 2^62 and the nanoseconds. They count 1970 as starting at second 10.
#[inline]
pub(super) fn tai64_at(text: &str) -> Option<(i64, usize)> {
    let (seconds, nanos) = text.strip_prefix("@40000000")?.get(..16)?.split_at_checked(8)?;
    let [seconds, nanos] = [seconds, nanos].map(|hex| u32::from_str_radix(hex, 16).map(i64::from).ok());
    Some(((seconds? - 10) * 1_000_000_000 + nanos?, "@40000000".len() + 16))
}
