//! Times as SQL reads them: the whole text is one time, in one of three degrees of leniency.

use super::cursor::Cursor;
use super::stamp::FullTime;
use super::{Dialect, epoch, free_form, iso};
use crate::Zone;
use crate::calendar::{NANOS_PER_SECOND, SECONDS_PER_DAY, WallClock};

/// The nanoseconds since 1970 of an ISO 8601 time or a Unix time. `zone` applies where the text gives no offset.
pub fn parse_instant(text: &str, zone: Zone) -> Option<i128> {
    Some(Reading::plain(text)?.instant(zone))
}

/// As [`parse_instant`], and also names of months and the other forms that people write.
pub fn parse_best_effort(text: &str, zone: Zone) -> Option<i128> {
    Some(Reading::lenient(text)?.0.instant(zone))
}

/// As [`parse_best_effort`], unless the text leaves its year open, or which of two numbers is the month.
pub fn parse_without_guessing(text: &str, zone: Zone) -> Option<i128> {
    let certain = Reading::lenient(text).and_then(|(reading, is_guess)| (!is_guess).then_some(reading));
    Some(certain.or_else(|| Reading::plain(text))?.instant(zone))
}

/// The day as written, whatever time follows it, in days since 1970.
pub fn parse_date(text: &str) -> Option<i64> {
    Some(match Reading::plain(text)? {
        Reading::Calendar(FullTime { year, time }) => time.local_seconds(year).div_euclid(SECONDS_PER_DAY),
        Reading::Unix(nanos) => nanos.div_euclid((SECONDS_PER_DAY * NANOS_PER_SECOND).into()) as i64,
    })
}

enum Reading {
    Calendar(FullTime),
    /// Nanoseconds since 1970.
    Unix(i128),
}

impl Reading {
    fn plain(text: &str) -> Option<Self> {
        let bytes = text.trim_ascii().as_bytes();
        let unix = |digits| epoch::read(digits, Dialect::Iso).map(i128::from);
        match (Cursor(bytes).digits_ahead(), bytes) {
            (4 | 8 | 14, _) => iso::read(bytes).map(Self::Calendar),
            (_, [b'-', digits @ ..]) => Some(Self::Unix(-unix(digits)?)),
            _ => unix(bytes).map(Self::Unix),
        }
    }

    /// Also gives whether the text could as well mean another day.
    fn lenient(text: &str) -> Option<(Self, bool)> {
        let text = text.trim_ascii();
        // As a Unix time, `202603` would be in 1970, which nobody means.
        let is_short_number = text.len() < 8 && text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_short_number && let Some(plain) = Self::plain(text) {
            return Some((plain, false));
        }
        free_form::read(text).map(|(time, is_guess)| (Self::Calendar(time), is_guess))
    }

    fn instant(self, zone: Zone) -> i128 {
        match self {
            Self::Calendar(FullTime { year, time }) => {
                let seconds = time.seconds_since_1970(year, &WallClock::new(zone));
                i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(time.clock.nanos)
            }
            Self::Unix(nanos) => nanos,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(text: &str, zone: Zone) -> Option<i128> {
        parse_instant(text, zone).map(|nanos| nanos.div_euclid(1_000_000))
    }

    #[test]
    fn spellings_of_one_instant_agree() {
        for text in [
            "2023-11-15 07:13:20.5",
            " 2023/11/15 7:13:20,500 ",
            "2023-11-14T22:13:20.5000009999999Z",
            "2023-11-14 22:13:20.5 UTC",
            "2023-11-14T16:43:20.5-05:30",
            "20231115T001320.5+0200",
            "1700000000.5",
            "1700000000500",
            "1700000000500000000",
        ] {
            assert_eq!(millis(text, Zone::Asia__Tokyo), Some(1_700_000_000_500), "{text}");
        }
        assert_eq!(millis("1969-12-31 23:59:59.55", Zone::UTC), Some(-450));
        assert_eq!(millis("-86400.25", Zone::UTC), Some(-86_400_250));
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in [
            "",
            "12",
            "2024",
            "2023-02-29",
            "2024-13-01",
            "2024-01-01 25:00",
            "2024-01-011:00",
            "2024-01-01 10:00 x",
            "é",
        ] {
            assert_eq!(parse_instant(text, Zone::UTC), None, "{text}");
        }
    }

    #[test]
    fn a_date_is_the_day_as_written() {
        let dates = ["1970-1-2", "19700102", "1970-01-02T23:00:00-05:00", "1960-01-01", "2200-01-01"];
        assert_eq!(dates.map(|text| parse_date(text).unwrap()), [1, 1, 1, -3653, 84_006]);
    }
}
