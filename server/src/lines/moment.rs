//! The ends of a period, as people write them: a time, or an age.

use std::str::FromStr;

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use grainlog_oncall::{Period, Source};
use grainlog_types::text::parse_instant;
use grainlog_types::{Error, ErrorCode, Result, Zone};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const UNITS: [(&str, u32); 6] = [("s", 1), ("m", 60), ("min", 60), ("h", 3600), ("d", 86_400), ("w", 604_800)];
const ADVICE: &str = "write a time such as 2026-03-01T10:00:00Z, or an age such as 15m: \
    a whole number and one of s, m, h, d and w, up to 7000w";

/// One end of a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A time. One that is written with no zone is in UTC, as lines are shown.
    At(DateTime<Utc>),
    /// So many seconds ago.
    Ago(u32),
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        seconds_ago(text).map(Self::Ago).or_else(|| instant(text).map(Self::At)).ok_or(ADVICE)
    }
}

/// `1h30m`, `now`, or an age as other tools have it: `now-1h`, `-1h` and `1h ago`.
fn seconds_ago(text: &str) -> Option<u32> {
    if text == "now" {
        return Some(0);
    }
    let age = ["now-", "-"].iter().find_map(|prefix| text.strip_prefix(prefix)).or(text.strip_suffix(" ago"));
    let (mut rest, mut seconds) = (age.unwrap_or(text), 0u32);
    loop {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, after) = after.split_at(after.find(|c: char| c.is_ascii_digit()).unwrap_or(after.len()));
        let (_, length) = UNITS.iter().find(|(name, _)| *name == unit.trim())?;
        (rest, seconds) = (after, seconds.checked_add(number.parse::<u32>().ok()?.checked_mul(*length)?)?);
        if rest.is_empty() {
            return Some(seconds);
        }
    }
}

fn instant(text: &str) -> Option<DateTime<Utc>> {
    // A short number is an age that lacks its unit, and not a moment of 1970.
    let nanos = parse_instant(text, Zone::UTC).filter(|_| text.len() >= "2026-3-1".len())?;
    let seconds = nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?;
    DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_PER_SECOND).try_into().ok()?)
}

/// Ages count from the source's clock, which has dated the rows that came with no time. This machine's may be wrong.
pub fn period_between(source: &mut dyn Source, from: Option<Moment>, to: Option<Moment>) -> Result<Period> {
    let has_age = [from, to].iter().any(|end| matches!(end, Some(Moment::Ago(_))));
    let now = if has_age { now_at(source)? } else { DateTime::UNIX_EPOCH };
    let [from, to] = [from, to].map(|end| {
        end.map(|end| match end {
            Moment::At(time) => time,
            Moment::Ago(seconds) => now - TimeDelta::seconds(seconds.into()),
        })
    });
    checked(Period { from, to })
}

/// Swapped ends would otherwise look like a quiet time.
pub(super) fn checked(period: Period) -> Result<Period> {
    match period.from.zip(period.to) {
        Some((from, to)) if from >= to => {
            let [from, to] = [from, to].map(|end| end.to_rfc3339_opts(SecondsFormat::AutoSi, true));
            Err(Error::new(ErrorCode::BadArguments, format!("The start, {from}, must be before the end, {to}")))
        }
        _ => Ok(period),
    }
}

pub(super) fn now_at(source: &mut dyn Source) -> Result<DateTime<Utc>> {
    let text = source.text_rows("SELECT now64(9)")?.into_iter().flatten().flatten().next();
    text.as_deref().and_then(instant).ok_or_else(|| Error::new(ErrorCode::IncorrectData, "The server gave no time"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_has_units() {
        let ages = ["90s", "15m", " 15 min", "1h30m", "now-2d", "-1w", "1h ago", "now", "0s"];
        let seconds = [90, 900, 900, 5400, 172_800, 604_800, 3600, 0, 0];
        assert_eq!(ages.map(|text| text.parse::<Moment>().unwrap()), seconds.map(Moment::Ago));
    }

    #[test]
    fn a_time_with_no_zone_is_in_utc() {
        let expected = Moment::At(DateTime::from_timestamp(1_772_359_200, 0).unwrap());
        for text in ["2026-03-01T10:00:00Z", "2026-03-01 10:00", "2026-03-01T11:00:00.000+01:00", "1772359200"] {
            assert_eq!(text.parse(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_is_in_doubt_is_refused() {
        for text in
            ["", "30", "3600", "1.5h", "1M", "5ms", "1h30", "h", "9999w", "10:30", "03/04/2026", "2026-13-01", "é"]
        {
            assert_eq!(text.parse::<Moment>(), Err(ADVICE), "{text}");
        }
    }
}
