//! Writing dates and times.

use std::cell::Cell;

use super::number::write_integer;
use crate::Zone;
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

fn date_text(days: i64) -> [u8; 10] {
    let CivilDate { year, month, day } = CivilDate::from_days(days);
    let pair = |n| last_two_digits(n as u32);
    let [[c1, c2], [y1, y2], [m1, m2], [d1, d2]] = [pair(year / 100), pair(year), pair(month), pair(day)];
    [c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2]
}

/// `YYYY-MM-DD`.
#[inline]
pub(super) fn write_date(days: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(&date_text(days));
}

/// How a DateTime or a DateTime64 is written: the setting `date_time_output_format`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimeStyle {
    /// `2026-03-08 10:00:00`, in the type's zone.
    #[default]
    Simple,
    /// `2026-03-08T01:00:00Z`, in UTC.
    Iso,
    /// Seconds since 1970.
    Unix,
}

/// Writes the times of one zone.
pub(super) struct TimeWriter {
    style: TimeStyle,
    clock: WallClock,
    /// The minute of the last time, counted on the wall clock, and its text. Neighbouring rows mostly share it.
    minute: Cell<(i64, [u8; 16])>,
}

impl TimeWriter {
    pub(super) fn new(zone: Zone, style: TimeStyle) -> Self {
        let zone = if style == TimeStyle::Iso { Zone::UTC } else { zone };
        Self { style, clock: WallClock::new(zone), minute: Cell::new((i64::MIN, [0; 16])) }
    }

    /// Ticks of 10^-`precision` seconds, with that many digits of a second.
    #[inline]
    pub(super) fn write(&self, ticks: i64, precision: u8, out: &mut Vec<u8>) {
        match self.style {
            TimeStyle::Unix => write_unix_time(ticks, precision, out),
            _ if precision == 0 => self.write_seconds(ticks, out),
            _ => self.write_ticks(ticks, precision, out),
        }
        if self.style == TimeStyle::Iso {
            out.push(b'Z');
        }
    }

    /// `YYYY-MM-DD hh:mm:ss`. A time beyond the years 0 to 9999 shows as the nearest within them.
    #[inline]
    fn write_seconds(&self, seconds: i64, out: &mut Vec<u8>) {
        let local = self.clock.local(seconds).clamp(FIRST_SECOND, LAST_SECOND);
        if self.minute.get().0 != local.div_euclid(60) {
            let (time, mut text) = (local.rem_euclid(SECONDS_PER_DAY) as u32, [0; 16]);
            let [[h1, h2], [m1, m2]] = [time / 3600, time / 60 % 60].map(last_two_digits);
            text[..10].copy_from_slice(&date_text(local.div_euclid(SECONDS_PER_DAY)));
            text[10..].copy_from_slice(&[if self.style == TimeStyle::Iso { b'T' } else { b' ' }, h1, h2, b':', m1, m2]);
            self.minute.set((local.div_euclid(60), text));
        }
        let [s1, s2] = last_two_digits(local.rem_euclid(60) as u32);
        out.extend_from_slice(&self.minute.get().1);
        out.extend_from_slice(&[b':', s1, s2]);
    }

    /// As [`Self::write_seconds`], and then `precision` digits of a second.
    fn write_ticks(&self, ticks: i64, precision: u8, out: &mut Vec<u8>) {
        let split = |per_second: i64| {
            (ticks.div_euclid(per_second), (ticks.rem_euclid(per_second) * (1_000_000_000 / per_second)) as u32)
        };
        // Division by a constant is a multiplication, so the common precisions are spelled out.
        let (seconds, nanos) = match precision {
            3 => split(1_000),
            6 => split(1_000_000),
            9 => split(1_000_000_000),
            _ => split(ticks_per_second(precision)),
        };
        self.write_seconds(seconds, out);
        // All nine digits are written and some taken back, because a copy of a fixed size needs no call.
        let pair = |unit: u32| u64::from(u16::from_le_bytes(last_two_digits(nanos / unit)));
        out.extend_from_slice(&[b'.', b'0' + (nanos / 100_000_000) as u8]);
        out.extend_from_slice(&(pair(1_000_000) | pair(10_000) << 16 | pair(100) << 32 | pair(1) << 48).to_le_bytes());
        out.truncate(out.len() - 9usize.saturating_sub(precision.into()));
    }
}

fn write_unix_time(ticks: i64, precision: u8, out: &mut Vec<u8>) {
    let (size, per_second) = (ticks.unsigned_abs(), ticks_per_second(precision) as u64);
    out.extend((ticks < 0).then_some(b'-'));
    write_integer(size / per_second, out);
    if precision > 0 {
        // A leading 1 keeps the fraction's zeros, and then makes way for the point.
        let point = out.len();
        write_integer(per_second + size % per_second, out);
        out[point] = b'.';
    }
}
