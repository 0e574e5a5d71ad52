//! The layouts in which logs write a time, which are known without being told.
//!
//! A time is read from the start of a text that may go on, so each piece is taken only if it is clearly part of the time.

use super::Dialect::Log;
use super::cursor::{Cursor, second_of_day};
use super::stamp::{ClockReading, Stamp, TimeOfDay, TimeOfYear};
use super::zone::ambiguous_zone_at;
use crate::Zone;
use crate::calendar::WallClock;

/// The order of a date such as `01/02/2026`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// The first of February.
    DayFirst,
    /// The second of January.
    MonthFirst,
}

/// A date at the start of a text, and any clock reading after it.
pub struct LogTime {
    date: Date,
    clock: Option<Clock>,
    /// How many bytes of the text it takes.
    pub length: usize,
}

#[derive(Clone, Copy)]
enum Date {
    Known { year: Option<i64>, month: u32, day: u32 },
    Unordered { year: Option<i64>, first: u32, second: u32 },
    ThreeShortNumbers(u32, u32, u32),
}

#[derive(Clone, Copy, Default)]
struct Clock {
    reading: ClockReading,
    /// A zone that the text names by its place.
    zone: Option<Zone>,
}

impl LogTime {
    /// The time with which `text` starts. With no `order`, a date that needs one is left unclear.
    #[inline]
    pub fn read(text: &str, order: Option<DateOrder>) -> Option<Self> {
        let mut cursor = Cursor(text.as_bytes());
        let leading_zone = cursor.zone_before_month();
        let digits = cursor.digits_ahead();
        let mut date = match digits {
            4 => year_first(&mut cursor)?,
            6 | 8 | 14 => compact_date(&mut cursor, digits)?,
            1 | 2 => year_last(&mut cursor)?,
            0 => cursor.attempt(named_month).or_else(|| glog_date(&mut cursor))?,
            _ => return None,
        };
        let clock = cursor.attempt(|cursor| {
            if digits != 14 && !(digits == 8 && cursor.one_of(b".").is_some()) {
                separator(cursor)?;
            }
            let mut clock = clock(cursor, digits >= 6)?;
            clock.reading.offset = clock.reading.offset.or(leading_zone);
            Some(clock)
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
            _ => date,
        };
        // With no clock after them, `1.5`, `1.2.30` and `260301` are far more often numbers than dates.
        let stands_alone = matches!(date, Date::Known { year: Some(_), .. } | Date::Unordered { year: Some(_), .. });
        (clock.is_some() || (stands_alone && digits <= 4)).then_some(Self {
            date,
            clock,
            length: text.len() - cursor.0.len(),
        })
    }

    /// The time of day, with its seconds and no date, with which `text` starts, and its length.
    pub fn read_clock(text: &str) -> Option<(Stamp, usize)> {
        let [_, _, b':', _, _, b':', ..] = text.as_bytes() else { return None };
        let mut cursor = Cursor(text.as_bytes());
        let reading = clock(&mut cursor, false)?.reading;
        let length = text.len() - cursor.0.len();
        // A hardware address starts in the same way.
        let goes_on = matches!(cursor.0, [b':', next, ..] | [next, ..] if next.is_ascii_alphanumeric());
        (length >= "10:00:00".len() && !goes_on).then_some((Stamp::Dateless(TimeOfDay(reading)), length))
    }

    /// Reads a date such as `26/03/01` with its year first, if it is such a date and `is_year_first` says so.
    #[inline]
    pub fn settle_short_date(&mut self, is_year_first: impl FnOnce() -> bool) {
        if let Date::ThreeShortNumbers(year, month, day) = self.date
            && is_year_first()
        {
            self.date = Date::Known { year: Some(Log.full_year(year.into())), month, day };
        }
    }

    /// A zone's name with several meanings, such as CST, that comes within the time or just after it.
    #[inline]
    pub fn ambiguous_zone(&self, text: &str) -> Option<&'static str> {
        let before_year = || text.get(self.length.checked_sub(" CST 2026".len())?..).and_then(ambiguous_zone_at);
        if self.has_offset() { None } else { ambiguous_zone_at(&text[self.length..]).or_else(before_year) }
    }

    /// Whether a time of day follows the date.
    #[inline]
    pub fn has_clock(&self) -> bool {
        self.clock.is_some()
    }

    /// Whether the text says how far it is from UTC.
    #[inline]
    pub fn has_offset(&self) -> bool {
        self.clock.is_some_and(|clock| clock.reading.offset.is_some())
    }

    /// `zone` applies where the text names none. `None` if there is no such date.
    #[inline]
    pub fn stamp(&self, zone: &WallClock) -> Option<Stamp> {
        let Clock { reading, zone: stated } = self.clock.unwrap_or_default();
        let stated = stated.map(WallClock::new);
        match self.date {
            Date::Known { year, month, day } => TimeOfYear { month: month as u8, day: day as u8, clock: reading }
                .stamp(year, stated.as_ref().unwrap_or(zone)),
            Date::Unordered { first, second, .. } => {
                let is_date = (1..=12).contains(&first.min(second)) && first.max(second) <= 31;
                is_date.then_some(Stamp::UnclearOrder(first as u8, second as u8))
            }
            Date::ThreeShortNumbers(..) => Some(Stamp::UnclearYear),
        }
    }
}

/// `2026-03-01`, `2026/3/1`, `2026-Mar-01`, `2026:03:01`
#[inline]
fn year_first(cursor: &mut Cursor<'_>) -> Option<Date> {
    let year = Some(cursor.number(4..=4)?.into());
    let separator = cursor.one_of(b"-/.: ")?;
    let month =
        if separator == b' ' { cursor.month(Log)? } else { cursor.number(1..=2).or_else(|| cursor.month(Log))? };
    cursor.one_of(&[separator])?;
    Some(Date::Known { year, month, day: cursor.number(1..=2)? })
}

/// `20260301`, and HDFS's and MySQL's `260301`
fn compact_date(cursor: &mut Cursor<'_>, digits: usize) -> Option<Date> {
    let year = match digits {
        6 => Log.full_year(cursor.number(2..=2)?.into()),
        _ => cursor.number(4..=4).filter(|year| *year >= 1970)?.into(),
    };
    Some(Date::Known { year: Some(year), month: cursor.number(2..=2)?, day: cursor.number(2..=2)? })
}

/// `01/Mar/2026`, `1 March 2026`, `01-Mar-26`, `1 Mar`, `01.03.2026`, `26/03/01`, and logcat's `03-01`
fn year_last(cursor: &mut Cursor<'_>) -> Option<Date> {
    let first = cursor.number(1..=2)?;
    let separator = cursor.one_of(b"-/. ")?;
    if let Some(month) = cursor.month(Log) {
        let year = cursor.attempt(|cursor| {
            cursor.one_of(b",.");
            cursor.one_of(&[separator])?;
            year_after(separator, cursor)
        });
        return Some(Date::Known { year, month, day: first });
    }
    let second = cursor.number(1..=2).filter(|_| separator != b' ')?;
    Some(match (cursor.one_of(&[separator]), cursor.digits_ahead()) {
        (None, _) if separator == b'-' && first <= 12 => Date::Known { year: None, month: first, day: second },
        (None, _) => Date::Unordered { year: None, first, second },
        (Some(_), 2) => Date::ThreeShortNumbers(first, second, cursor.number(2..=2)?),
        (Some(_), _) => Date::Unordered { year: Some(cursor.number(4..=4)?.into()), first, second },
    })
}

/// After a space, two digits are an hour.
fn year_after(separator: u8, cursor: &mut Cursor<'_>) -> Option<i64> {
    Some(match cursor.digits_ahead() {
        2 if separator != b' ' => Log.full_year(cursor.number(2..=2)?.into()),
        _ => cursor.number(4..=4)?.into(),
    })
}

/// `Mar  1`, `Sun Mar 01`, `March 1, 2026`, `Mar/01/2026`, `Sun, 01 Mar 2026`
fn named_month(cursor: &mut Cursor<'_>) -> Option<Date> {
    if cursor.weekday(Log).is_some() {
        cursor.one_of(b",");
        cursor.spaces()?;
        if cursor.digits_ahead() > 0 {
            return year_last(cursor);
        }
    }
    let month = cursor.month(Log)?;
    let separator = cursor.one_of(b"-/").or_else(|| cursor.spaces().map(|()| b' '))?;
    let day = cursor.number(1..=2)?;
    let year = cursor.attempt(|cursor| {
        cursor.one_of(b",");
        cursor.one_of(&[separator])?;
        cursor.spaces();
        year_after(separator, cursor)
    });
    Some(Date::Known { year, month, day })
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
    // Gin writes `2026/03/01 - 10:00:00`, Kibana `@` there, and Java `at`.
    cursor.0 = [&b" -"[..], b" @", b" at"].iter().find_map(|word| cursor.0.strip_prefix(*word)).unwrap_or(cursor.0);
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
    let second_of_day = second_of_day(hour, minute, second.unwrap_or(0)).filter(|_| cursor.digits_ahead() == 0)?;
    let offset = cursor.log_zone();
    let zone = if offset.is_none() { cursor.attempt(Cursor::named_place) } else { None };
    Some(Clock { reading: ClockReading { second_of_day, nanos, offset }, zone })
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
