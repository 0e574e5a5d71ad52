//! Writing dates and times.

use std::cell::Cell;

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

/// Writes the times of one zone.
pub(super) struct TimeWriter {
    clock: WallClock,
    /// The minute of the last time, counted on the wall clock, and its text. Neighbouring rows mostly share it.
    minute: Cell<(i64, [u8; 16])>,
}

impl TimeWriter {
    pub(super) fn new(zone: Zone) -> Self {
        Self { clock: WallClock::new(zone), minute: Cell::new((i64::MIN, [0; 16])) }
    }

    /// `YYYY-MM-DD hh:mm:ss`. A time beyond the years 0 to 9999 shows as the nearest within them.
    #[inline]
    pub(super) fn write_seconds(&self, seconds: i64, out: &mut Vec<u8>) {
        let local = self.clock.local(seconds).clamp(FIRST_SECOND, LAST_SECOND);
        if self.minute.get().0 != local.div_euclid(60) {
            let (time, mut text) = (local.rem_euclid(SECONDS_PER_DAY) as u32, [0; 16]);
            let [[h1, h2], [m1, m2]] = [time / 3600, time / 60 % 60].map(last_two_digits);
            text[..10].copy_from_slice(&date_text(local.div_euclid(SECONDS_PER_DAY)));
            text[10..].copy_from_slice(&[b' ', h1, h2, b':', m1, m2]);
            self.minute.set((local.div_euclid(60), text));
        }
        let [s1, s2] = last_two_digits(local.rem_euclid(60) as u32);
        out.extend_from_slice(&self.minute.get().1);
        out.extend_from_slice(&[b':', s1, s2]);
    }

    /// As [`Self::write_seconds`], and then `precision` digits of a second.
    pub(super) fn write_ticks(&self, ticks: i64, precision: u8, out: &mut Vec<u8>) {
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
        if precision > 0 {
            // All nine digits are written and some taken back, because a copy of a fixed size needs no call.
            let pair = |unit: u32| u64::from(u16::from_le_bytes(last_two_digits(nanos / unit)));
            out.extend_from_slice(&[b'.', b'0' + (nanos / 100_000_000) as u8]);
            out.extend_from_slice(
                &(pair(1_000_000) | pair(10_000) << 16 | pair(100) << 32 | pair(1) << 48).to_le_bytes(),
            );
            out.truncate(out.len() - 9usize.saturating_sub(precision.into()));
        }
    }
}
