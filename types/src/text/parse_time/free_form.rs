//! Times in the forms that people and older programs write, such as `Sun, 08 Mar 2026 10:00:00 GMT`.
//!
//! The date, the time of day and the zone may come in any order. The date's parts are gathered first, and told apart
//! at the end by their lengths.

use std::time::{SystemTime, UNIX_EPOCH};

use super::{Cursor, Written, midnight};
use crate::calendar::{CivilDate, MONTH_NAMES, SECONDS_PER_DAY, WEEKDAY_NAMES};

/// The zones that ClickHouse knows by name, with their hours ahead of UTC. Most others, such as CST, mean several.
const ZONES: [(&str, i64); 6] = [("Z", 0), ("UT", 0), ("UTC", 0), ("GMT", 0), ("MSK", 3), ("MSD", 4)];
const ORDINAL_SUFFIXES: [&str; 4] = ["st", "nd", "rd", "th"];
/// A year of two digits is within the hundred years from this one.
const FIRST_SHORT_YEAR: i64 = 1970;

#[derive(Clone, Copy)]
enum DatePart {
    /// Four digits.
    Year(i64),
    /// By its name.
    Month(i64),
    /// One or two digits.
    Number(i64),
}

#[derive(Default)]
struct Parts {
    date: Vec<DatePart>,
    /// Seconds since midnight.
    time: Option<i64>,
    nanos: i64,
    offset: Option<i64>,
    has_numeric_offset: bool,
}

pub(super) fn parse(text: &str) -> Option<Written> {
    let (mut cursor, mut parts) = (Cursor(text.as_bytes()), Parts::default());
    while let Some(byte) = cursor.0.first() {
        match byte {
            b'0'..=b'9' => parts.read_number(&mut cursor)?,
            b'a'..=b'z' | b'A'..=b'Z' => parts.read_word(&mut cursor)?,
            b'+' | b'-' => parts.read_offset(&mut cursor)?,
            _ => cursor.skip(b" ,:.").then_some(())?,
        }
    }
    parts.finish()
}

/// The place, from 1, of a name that is written out or cut to three letters or more.
fn place_among(names: &[&str], word: &[u8]) -> Option<i64> {
    let is_meant = |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    names.iter().position(is_meant).filter(|_| word.len() >= 3).map(|at| at as i64 + 1)
}

impl Parts {
    fn has_whole_date(&self) -> bool {
        self.date.len() == 3
    }

    /// Takes the separator too, so that a `-` within the date is not read as an offset's sign.
    fn push(&mut self, part: DatePart, cursor: &mut Cursor<'_>) -> Option<()> {
        (!self.has_whole_date()).then(|| self.date.push(part))?;
        if !self.has_whole_date() {
            cursor.skip(b"-/.");
        }
        Some(())
    }

    fn read_number(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let digits = cursor.leading_digits();
        let rest = &cursor.0[digits..];
        let is_before_half_day = matches!(rest.trim_ascii_start(), [b'a' | b'A' | b'p' | b'P', b'm' | b'M', ..]);
        if self.has_whole_date() || (digits <= 2 && (rest.starts_with(b":") || is_before_half_day)) {
            return self.read_time(cursor);
        }
        match digits {
            1 | 2 => self.push(DatePart::Number(cursor.number(1..=2)?), cursor),
            4 => self.push(DatePart::Year(cursor.number(4..=4)?), cursor),
            6 | 8 if self.date.is_empty() => {
                self.date.push(DatePart::Year(cursor.number(4..=4)?));
                self.date.extend((4..digits).step_by(2).filter_map(|_| cursor.number(2..=2)).map(DatePart::Number));
                Some(())
            }
            _ => None,
        }
    }

    fn read_time(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let mut time = cursor.number(1..=2)? * 3600;
        // 60 is a leap second.
        for (seconds, most) in [(60, 59), (1, 60)] {
            if !cursor.0.starts_with(b":") && cursor.leading_digits() == 0 {
                break;
            }
            time += seconds * cursor.field(b":").filter(|field| *field <= most)?;
            if seconds == 1 && matches!(cursor.0, [b'.' | b',', b'0'..=b'9', ..]) {
                self.nanos = cursor.fraction()?;
            }
        }
        // 24:00 is the end of a day.
        (time <= SECONDS_PER_DAY && self.time.replace(time).is_none()).then_some(())
    }

    fn read_word(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let (word, rest) = cursor.0.split_at(cursor.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        cursor.0 = rest;
        let is = |known: &str| known.as_bytes().eq_ignore_ascii_case(word);
        if let Some(month) = place_among(&MONTH_NAMES, word) {
            return self.push(DatePart::Month(month), cursor);
        }
        if is("AM") || is("PM") {
            let half_day = SECONDS_PER_DAY / 2;
            let time = self.time.filter(|time| *time < half_day + 3600 || is("PM"))?;
            self.time = Some(time % half_day + if is("PM") { half_day } else { 0 });
        } else if self.has_numeric_offset && cursor.0.is_empty() {
            // As in Go's `+0100 CET`, a zone's name after its offset says nothing new.
        } else if let Some((_, hours)) = ZONES.iter().find(|(name, _)| is(name)) {
            self.offset = Some(hours * 3600);
        } else if is("T") {
            return self.read_time(cursor);
        } else if !ORDINAL_SUFFIXES.into_iter().any(is) {
            place_among(&WEEKDAY_NAMES, word)?;
        }
        Some(())
    }

    fn read_offset(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        if self.has_numeric_offset || (self.time.is_none() && !self.has_whole_date()) {
            return None;
        }
        let sign = if cursor.skip(b"-") { -1 } else { cursor.skip(b"+").then_some(1)? };
        let hour_digits = if cursor.leading_digits() == 3 { 1 } else { 2 };
        let hours = cursor.number(1..=hour_digits).filter(|hours| *hours < 24)?;
        let has_minutes = cursor.0.starts_with(b":") || cursor.leading_digits() > 0;
        let minutes = if has_minutes { cursor.field(b":").filter(|minutes| *minutes < 60)? } else { 0 };
        (self.offset, self.has_numeric_offset) = (Some(sign * (hours * 3600 + minutes * 60)), true);
        Some(())
    }

    fn finish(self) -> Option<Written> {
        use DatePart::{Month, Number, Year};

        let in_full = |year: i64| FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR).rem_euclid(100);
        // The day comes first, as in ClickHouse, unless the second number cannot be a month.
        let month_and_day = |first, second| if second > 12 { (first, second) } else { (second, first) };
        let (year, (month, day), is_guess) = match self.date[..] {
            [Year(year)] if self.time.is_none() => (year, (1, 1), true),
            [Year(year), Number(month) | Month(month)] | [Month(month), Year(year)] => (year, (month, 1), false),
            [Year(year), Number(month) | Month(month), Number(day)]
            | [Month(month), Number(day), Year(year)]
            | [Number(day), Month(month), Year(year)] => (year, (month, day), false),
            [Number(a), Number(b), Year(year)] => (year, month_and_day(a, b), a != b && a.max(b) <= 12),
            [Number(a), Number(b), Number(year)] => (in_full(year), month_and_day(a, b), true),
            [Number(day), Month(month), Number(year)] | [Month(month), Number(day), Number(year)] => {
                (in_full(year), (month, day), true)
            }
            [Month(month), Number(day)] | [Number(day), Month(month)] => (latest_year(month, day), (month, day), true),
            _ => return None,
        };
        let local = midnight(CivilDate { year, month, day })? + self.time.unwrap_or(0);
        Some(Written { local, nanos: self.nanos, offset: self.offset, is_guess })
    }
}

/// Syslog leaves the year out, and its times are in the past. Tomorrow still counts, as it has begun in some zones.
fn latest_year(month: i64, day: i64) -> i64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
    let tomorrow = CivilDate::from_days(now / SECONDS_PER_DAY + 1);
    tomorrow.year - i64::from((month, day) > (tomorrow.month, tomorrow.day))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Zone;
    use crate::text::{parse_best_effort, parse_instant, parse_without_guessing};

    #[test]
    fn spellings_of_one_instant_agree() {
        let expected = parse_instant("2026-03-14 22:00:00", Zone::UTC);
        for text in [
            "Sat, 14 Mar 2026 22:00:00 GMT",
            "Sat Mar 14 15:00:00 -0700 2026",
            "March 14th, 2026, 11:00 PM",
            "14/Mar/2026:23:00:00 +0100",
            "2026-03-14 23:00:00.000 +0100 CET",
            "2026-mar-15T01 MSK",
            "03/14/2026 11pm",
            "14.03.2026 22:00 UTC",
            "23:00:00 2026-03-14",
            "2026-03-14 24:00 GMT+2",
            "2026-03-15 12:00 AM +200",
        ] {
            assert_eq!(parse_without_guessing(text, Zone::Europe__Berlin), expected, "{text}");
        }
    }

    #[test]
    fn an_open_date_is_read_only_at_best_effort() {
        for (text, meant) in [("08/03/2026", "2026-03-08"), ("8-Mar-69", "2069-03-08"), ("2026", "2026-01-01")] {
            assert_eq!(parse_best_effort(text, Zone::UTC), parse_instant(meant, Zone::UTC), "{text}");
            assert_eq!(parse_without_guessing(text, Zone::UTC), None, "{text}");
        }
    }

    #[test]
    fn a_date_without_a_year_is_within_the_last_one() {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64;
        for month in MONTH_NAMES {
            let days_ago = (now - parse(&format!("{month} 15 10:00:00")).unwrap().local) / SECONDS_PER_DAY;
            assert!((-1..=366).contains(&days_ago), "{month}");
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in [
            "",
            "12345",
            "202613",
            "10:00:00",
            "30 Feb 2026",
            "8 Ma 2026",
            "8 Mar 2026 10:00 CST",
            "8 Mar 2026 14:00 AM",
            "8 Mar 2026 10:00 11:00",
            "8 Mar 2026 é",
        ] {
            assert_eq!(parse_best_effort(text, Zone::UTC), None, "{text}");
        }
    }
}
