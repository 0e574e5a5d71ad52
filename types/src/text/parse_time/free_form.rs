//! Times in the forms that people and older programs write, such as `Sun, 08 Mar 2026 10:00:00 GMT`.
//!
//! The date, the time of day and the zone may come in any order. The date's parts are gathered first, and told apart
//! at the end by their lengths.

use std::time::{SystemTime, UNIX_EPOCH};

use super::Dialect::BestEffort;
use super::cursor::Cursor;
use super::stamp::{ClockReading, FullTime};
use crate::calendar::{CivilDate, SECONDS_PER_DAY};

const ORDINAL_SUFFIXES: [&str; 4] = ["st", "nd", "rd", "th"];

#[derive(Clone, Copy)]
enum DatePart {
    /// Four digits.
    Year(u32),
    /// By its name.
    Month(u32),
    /// One or two digits.
    Number(u32),
}

#[derive(Default)]
struct Parts {
    date: Vec<DatePart>,
    clock: Option<ClockReading>,
    offset: Option<i32>,
    has_numeric_offset: bool,
}

/// Also gives whether the text could as well mean another day.
pub(super) fn read(text: &str) -> Option<(FullTime, bool)> {
    let (mut cursor, mut parts) = (Cursor(text.as_bytes()), Parts::default());
    while let Some(byte) = cursor.0.first() {
        match byte {
            b'0'..=b'9' => parts.read_number(&mut cursor)?,
            b'a'..=b'z' | b'A'..=b'Z' => parts.read_word(&mut cursor)?,
            b'+' | b'-' => parts.read_offset(&mut cursor)?,
            _ => cursor.one_of(b" ,:.").map(drop)?,
        }
    }
    parts.finish()
}

impl Parts {
    fn has_whole_date(&self) -> bool {
        self.date.len() == 3
    }

    /// Takes the separator too, so that a `-` within the date is not read as an offset's sign.
    fn push(&mut self, part: DatePart, cursor: &mut Cursor<'_>) -> Option<()> {
        (!self.has_whole_date()).then(|| self.date.push(part))?;
        if !self.has_whole_date() {
            cursor.one_of(b"-/.");
        }
        Some(())
    }

    fn read_number(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        let digits = cursor.digits_ahead();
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
        self.clock.replace(cursor.sql_clock(BestEffort)?).is_none().then_some(())
    }

    fn read_word(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        if let Some(month) = cursor.month(BestEffort) {
            return self.push(DatePart::Month(month), cursor);
        }
        if cursor.weekday(BestEffort).is_some() {
            return Some(());
        }
        let word = cursor.word();
        let is = |known: &str| known.as_bytes().eq_ignore_ascii_case(word);
        if is("AM") || is("PM") {
            let half_day = SECONDS_PER_DAY as u32 / 2;
            let clock = self.clock.as_mut().filter(|clock| clock.second_of_day < half_day + 3600 || is("PM"))?;
            clock.second_of_day = clock.second_of_day % half_day + if is("PM") { half_day } else { 0 };
        } else if self.has_numeric_offset && cursor.0.is_empty() {
            // As in Go's `+0100 CET`, a zone's name after its offset says nothing new.
        } else if let Some(offset) = BestEffort.zone_named(word) {
            self.offset = Some(offset);
        } else if is("T") {
            return self.read_time(cursor);
        } else if !ORDINAL_SUFFIXES.into_iter().any(is) {
            return None;
        }
        Some(())
    }

    fn read_offset(&mut self, cursor: &mut Cursor<'_>) -> Option<()> {
        // In `20260314-230000`, the sign only parts the date from the time.
        if self.has_whole_date() && self.clock.is_none() && Cursor(&cursor.0[1..]).digits_ahead() == "hhmmss".len() {
            cursor.one_of(b"+-");
            return self.read_time(cursor);
        }
        if self.has_numeric_offset || (self.clock.is_none() && !self.has_whole_date()) {
            return None;
        }
        (self.offset, self.has_numeric_offset) = (Some(cursor.offset(BestEffort)?.seconds), true);
        Some(())
    }

    fn finish(self) -> Option<(FullTime, bool)> {
        use DatePart::{Month, Number, Year};

        let in_full = |year: u32| BestEffort.full_year(year.into()) as u32;
        // The day comes first, as in ClickHouse, unless the second number cannot be a month.
        let month_and_day = |first, second| if second > 12 { (first, second) } else { (second, first) };
        let (year, (month, day), is_guess) = match self.date[..] {
            [Year(year)] if self.clock.is_none() => (year, (1, 1), true),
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
        let clock = ClockReading { offset: self.offset, ..self.clock.unwrap_or_default() };
        Some((FullTime::new(year.into(), month, day, clock)?, is_guess))
    }
}

/// Syslog leaves the year out, and its times are in the past. Tomorrow still counts, as it has begun in some zones.
fn latest_year(month: u32, day: u32) -> u32 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
    let tomorrow = CivilDate::from_days(now / SECONDS_PER_DAY + 1);
    tomorrow.year as u32 - u32::from((month.into(), day.into()) > (tomorrow.month, tomorrow.day))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Zone;
    use crate::calendar::MONTH_NAMES;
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
            "20260314-230000",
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
            let (FullTime { year, time }, _) = read(&format!("{month} 15 10:00:00")).unwrap();
            let days_ago = (now - time.local_seconds(year)) / SECONDS_PER_DAY;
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
