//! ISO 8601 and its near cousins: `2026-03-01T10:00:00.25+02:00`, `2026/3/1 10:00` and `20260301100000`.

use super::Dialect;
use super::cursor::Cursor;
use super::stamp::{ClockReading, FullTime};

/// All of `text` must be the time.
pub(super) fn read(text: &[u8]) -> Option<FullTime> {
    let mut cursor = Cursor(text);
    let (year, month, day) = (cursor.number(4..=4)?, cursor.field(b"-/.")?, cursor.field(b"-/.")?);
    let mut clock = ClockReading::default();
    if !cursor.0.is_empty() {
        // With nothing between them, only an hour of two digits can be told from the day.
        if cursor.one_of(b" Tt").is_none() && cursor.digits_ahead() < 2 {
            return None;
        }
        clock = cursor.sql_clock(Dialect::Iso)?;
        cursor.one_of(b" ");
    }
    if !cursor.0.is_empty() {
        let named = cursor.attempt(|cursor| Dialect::Iso.zone_named(cursor.word()));
        clock.offset = Some(named.or_else(|| Some(cursor.offset(Dialect::Iso)?.seconds))?);
    }
    FullTime::new(year.into(), month, day, clock).filter(|_| cursor.0.is_empty())
}
