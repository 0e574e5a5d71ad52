//! Writing dates and times.

use crate::calendar::{CivilDate, FIRST_SECOND, LAST_SECOND, SECONDS_PER_DAY, WallClock, ticks_per_second};

const DIGIT_PAIRS: [[u8; 2]; 100] = {
    let mut pairs = [[0; 2]; 100];
    let mut n = 0;
    while n < 100 {
        pairs[n] = [b'0' + n as u8 / 10, b'0' + n as u8 % 10];
        n += 1;
    }
    pairs
};

#[inline]
fn last_two_digits(n: u32) -> [u8; 2] {
    DIGIT_PAIRS[n as usize % 100]
}

/// `YYYY-MM-DD`.
#[inline]
pub(super) fn write_date(days: i64, out: &mut Vec<u8>) {
    let CivilDate { year, month, day } = CivilDate::from_days(days);
    let pair = |n| last_two_digits(n as u32);
    let [[c1, c2], [y1, y2], [m1, m2], [d1, d2]] = [pair(year / 100), pair(year), pair(month), pair(day)];
    out.extend_from_slice(&[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2]);
}

/// `YYYY-MM-DD hh:mm:ss`. A time beyond the years 0 to 9999 shows as the nearest within them.
#[inline]
pub(super) fn write_date_time(seconds: i64, clock: &WallClock, out: &mut Vec<u8>) {
    let local = clock.local(seconds).clamp(FIRST_SECOND, LAST_SECOND);
    write_date(local.div_euclid(SECONDS_PER_DAY), out);
    let time = local.rem_euclid(SECONDS_PER_DAY) as u32;
    let [[h1, h2], [m1, m2], [s1, s2]] = [time / 3600, time / 60 % 60, time % 60].map(last_two_digits);
    out.extend_from_slice(&[b' ', h1, h2, b':', m1, m2, b':', s1, s2]);
}

/// As [`write_date_time`], and then `precision` digits of a second.
pub(super) fn write_date_time64(ticks: i64, precision: u8, clock: &WallClock, out: &mut Vec<u8>) {
    let split = |per_second: i64| (ticks.div_euclid(per_second), ticks.rem_euclid(per_second) as u32);
    // Division by a constant is a multiplication, so the common precisions are spelled out.
    let (seconds, fraction) = match precision {
        3 => split(1_000),
        6 => split(1_000_000),
        9 => split(1_000_000_000),
        _ => split(ticks_per_second(precision)),
    };
    write_date_time(seconds, clock, out);
    if precision > 0 {
        // All nine digits are written and some taken back, because a copy of a fixed size needs no call.
        let nanos = fraction * ticks_per_second(9u8.saturating_sub(precision)) as u32;
        let mut text = [b'.'; 10];
        text[1] = b'0' + (nanos / 100_000_000) as u8;
        for (pair, unit) in text[2..].as_chunks_mut().0.iter_mut().zip([1_000_000, 10_000, 100, 1]) {
            *pair = last_two_digits(nanos / unit);
        }
        out.extend_from_slice(&text);
        out.truncate(out.len() - 9usize.saturating_sub(precision.into()));
    }
}
