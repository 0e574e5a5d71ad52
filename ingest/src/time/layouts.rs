//! The calendar dates and clock readings that are known without being told.

use grainlog_types::Zone;
use grainlog_types::calendar::WallClock;

use super::cursor::Cursor;
use super::{DateOrder, Stamp, TimeOfYear, full_year};
use crate::level;

pub(super) struct Found {
    date: Date,
    clock: Clock,
    pub(super) has_clock: bool,
    pub(super) length: usize,
}

#[derive(Clone, Copy)]
enum Date {
    Known { year: Option<i64>, month: u32, day: u32 },
    Unordered { year: Option<i64>, first: u32, second: u32 },
    ThreeShortNumbers(u32, u32, u32),
}

#[derive(Clone, Copy, Default)]
struct Clock {
    second_of_day: u32,
    nanos: u32,
    offset: Option<i32>,
    place: Option<Zone>,
}

impl Found {
    pub(super) fn has_offset(&self) -> bool {
        self.clock.offset.is_some()
    }

    #[inline]
    pub(super) fn stamp(&self, zone: &WallClock) -> Option<Stamp> {
        let Clock { second_of_day, nanos, offset, place } = self.clock;
        let stated = place.map(WallClock::new);
        let zone = stated.as_ref().unwrap_or(zone);
        match self.date {
            Date::Known { year, month, day } => {
                TimeOfYear { month: month as u8, day: day as u8, second_of_day, nanos, offset }.stamp(year, zone)
            }
            Date::Unordered { first, second, .. } => {
                let is_date = (1..=12).contains(&first.min(second)) && first.max(second) <= 31;
                is_date.then_some(Stamp::UnclearOrder(first as u8, second as u8))
            }
            Date::ThreeShortNumbers(..) => Some(Stamp::UnclearYear),
        }
    }
}

/// The date with which `text` starts, and any clock reading after it.
#[inline]
pub(super) fn read(text: &str, order: Option<DateOrder>) -> Option<Found> {
    let mut cursor = Cursor(text.as_bytes());
    let digits = cursor.digits_ahead();
    let mut date = match digits {
        4 => year_first(&mut cursor)?,
        6 | 8 | 14 => compact_date(&mut cursor, digits)?,
        1 | 2 => year_last(&mut cursor)?,
        0 => cursor.attempt(named_month).or_else(|| glog_date(&mut cursor))?,
        _ => return None,
    };
    let clock = cursor.attempt(|cursor| {
        if digits != 14 {
            separator(cursor)?;
        }
        clock(cursor, digits >= 6)
    });
    if let Date::Known { year: year @ None, .. } = &mut date
        && digits == 0
    {
        *year = cursor.attempt(year_after_clock);
    }
    let date = match (date, order) {
        (Date::Unordered { year, first: day, second: month }, Some(DateOrder::DayFirst))
        | (Date::Unordered { year, first: month, second: day }, Some(DateOrder::MonthFirst)) => {
            Date::Known { year, month, day }
        }
        (Date::ThreeShortNumbers(year, month, day), _) if continues_as_spark(&text[text.len() - cursor.0.len()..]) => {
            Date::Known { year: Some(full_year(year.into())), month, day }
        }
        _ => date,
    };
    // With no clock after them, `1.5`, `1.2.30` and `260301` are far more often numbers than dates.
    let stands_alone = matches!(date, Date::Known { year: Some(_), .. } | Date::Unordered { year: Some(_), .. });
    let length = text.len() - cursor.0.len();
    let found = Found { date, clock: clock.unwrap_or_default(), has_clock: clock.is_some(), length };
    (found.has_clock || (stands_alone && digits <= 4)).then_some(found)
}

/// `2026-03-01`, `2026/3/1`, `2026-Mar-01`
#[inline]
fn year_first(cursor: &mut Cursor<'_>) -> Option<Date> {
    let year = Some(cursor.number(4..=4)?.into());
    let separator = cursor.one_of(b"-/. ")?;
    let month = if separator == b' ' { cursor.month()? } else { cursor.number(1..=2).or_else(|| cursor.month())? };
    cursor.one_of(&[separator])?;
    Some(Date::Known { year, month, day: cursor.number(1..=2)? })
}

/// `20260301`, and HDFS's and MySQL's `260301`
fn compact_date(cursor: &mut Cursor<'_>, digits: usize) -> Option<Date> {
    let year = match digits {
        6 => full_year(cursor.number(2..=2)?.into()),
        _ => cursor.number(4..=4).filter(|year| *year >= 1970)?.into(),
    };
    Some(Date::Known { year: Some(year), month: cursor.number(2..=2)?, day: cursor.number(2..=2)? })
}

/// `01/Mar/2026`, `1 March 2026`, `01-Mar-26`, `01.03.2026`, `26/03/01`, and logcat's `03-01`
fn year_last(cursor: &mut Cursor<'_>) -> Option<Date> {
    let first = cursor.number(1..=2)?;
    let separator = cursor.one_of(b"-/. ")?;
    if let Some(month) = cursor.month() {
        cursor.one_of(b",");
        cursor.one_of(&[separator])?;
        let year = match cursor.digits_ahead() {
            2 if separator != b' ' => full_year(cursor.number(2..=2)?.into()),
            _ => cursor.number(4..=4)?.into(),
        };
        return Some(Date::Known { year: Some(year), month, day: first });
    }
    let second = cursor.number(1..=2).filter(|_| separator != b' ')?;
    Some(match (cursor.one_of(&[separator]), cursor.digits_ahead()) {
        (None, _) if separator == b'-' && first <= 12 => Date::Known { year: None, month: first, day: second },
        (None, _) => Date::Unordered { year: None, first, second },
        (Some(_), 2) => Date::ThreeShortNumbers(first, second, cursor.number(2..=2)?),
        (Some(_), _) => Date::Unordered { year: Some(cursor.number(4..=4)?.into()), first, second },
    })
}

/// `Mar  1`, `Sun Mar 01`, `March 1, 2026`, `Sun, 01 Mar 2026`
fn named_month(cursor: &mut Cursor<'_>) -> Option<Date> {
    if cursor.weekday().is_some() {
        cursor.one_of(b",");
        cursor.spaces()?;
        if cursor.digits_ahead() > 0 {
            return year_last(cursor);
        }
    }
    let month = cursor.month()?;
    cursor.spaces()?;
    let day = cursor.number(1..=2)?;
    let year = cursor.attempt(|cursor| {
        cursor.one_of(b",");
        cursor.spaces()?;
        cursor.number(4..=4)
    });
    Some(Date::Known { year: year.map(i64::from), month, day })
}

/// `I0301` or `I20260301`, where the letter is the level.
fn glog_date(cursor: &mut Cursor<'_>) -> Option<Date> {
    cursor.one_of(b"IWEF")?;
    match cursor.digits_ahead() {
        8 => compact_date(cursor, 8),
        _ => Some(Date::Known { year: None, month: cursor.number(2..=2)?, day: cursor.number(2..=2)? }),
    }
}

/// What stands between a date and its clock.
#[inline]
fn separator(cursor: &mut Cursor<'_>) -> Option<()> {
    if cursor.one_of(b"Tt_-:\t").is_some() {
        return Some(());
    }
    let has_comma = cursor.one_of(b",").is_some();
    // Gin writes `2026/03/01 - 10:00:00`.
    cursor.0 = cursor.0.strip_prefix(b" -").unwrap_or(cursor.0);
    cursor.spaces().or(has_comma.then_some(()))
}

#[inline]
fn clock(cursor: &mut Cursor<'_>, may_be_compact: bool) -> Option<Clock> {
    let (mut hour, minute, second) = if may_be_compact && cursor.digits_ahead() == 6 {
        (cursor.number(2..=2)?, cursor.number(2..=2)?, Some(cursor.number(2..=2)?))
    } else {
        let hour = cursor.number(1..=2)?;
        let separator = cursor.one_of(b":.")?;
        let minute = cursor.number(1..=2)?;
        let second = cursor.attempt(|cursor| cursor.one_of(&[separator]).and_then(|_| cursor.number(1..=2)));
        (second.is_some() || separator == b':').then_some((hour, minute, second))?
    };
    let nanos = second.and_then(|_| cursor.attempt(fraction)).unwrap_or(0);
    if let Some(is_afternoon) = cursor.attempt(half_of_day).filter(|_| (1..=12).contains(&hour)) {
        hour = hour % 12 + if is_afternoon { 12 } else { 0 };
    }
    // 60 is a leap second.
    let second = second.unwrap_or(0);
    let is_valid = hour < 24 && minute < 60 && second <= 60 && cursor.digits_ahead() == 0;
    is_valid.then(|| {
        let offset = cursor.zone();
        let place = if offset.is_none() { cursor.attempt(Cursor::place) } else { None };
        Clock { second_of_day: hour * 3600 + minute * 60 + second, nanos, offset, place }
    })
}

#[inline]
fn fraction(cursor: &mut Cursor<'_>) -> Option<u32> {
    match cursor.one_of(b".,:")? {
        // After a colon comes a count of milliseconds, which need not be padded.
        b':' if cursor.digits_ahead() <= 3 => cursor.number(1..=3).map(|millis| millis * 1_000_000),
        _ => cursor.nanos(),
    }
}

#[inline]
fn half_of_day(cursor: &mut Cursor<'_>) -> Option<bool> {
    // Java and browsers put a narrow no-break space here.
    cursor.0 = cursor.0.strip_prefix(b" ").or(cursor.0.strip_prefix("\u{202f}".as_bytes())).unwrap_or(cursor.0);
    match cursor.word() {
        b"AM" | b"am" => Some(false),
        b"PM" | b"pm" => Some(true),
        _ => None,
    }
}

/// As in `Sun Mar 01 10:00:00 2026`, perhaps after the name of a zone that is not known.
fn year_after_clock(cursor: &mut Cursor<'_>) -> Option<i64> {
    cursor.one_of(b" ")?;
    cursor.attempt(|cursor| {
        let name = cursor.word();
        cursor.one_of(b" ").filter(|_| name.len() == 3 && name.ends_with(b"T"))
    });
    let year = cursor.number(4..=4).filter(|year| (1970..2100).contains(year))?;
    cursor.0.first().is_none_or(|next| b" ]:,\t".contains(next)).then_some(year.into())
}

/// Spark writes `yy/MM/dd HH:mm:ss LEVEL Logger: …`. Only what follows such a date tells it from an American one.
fn continues_as_spark(rest: &str) -> bool {
    let mut words = rest.split_ascii_whitespace();
    words.next().is_some_and(level::is_upper_case_name) && words.next().is_some_and(|logger| logger.ends_with(':'))
}
