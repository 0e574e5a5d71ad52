//! `parseDateTime`, the reverse of `formatDateTime`.

use arrow::array::Array;
use grainlog_types::calendar::{CivilDate, MONTH_NAMES, SECONDS_PER_DAY, WEEKDAY_NAMES, WallClock, ticks_per_second};
use grainlog_types::text::lossy;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::format::{shorthand, specifier, unknown_specifier};
use super::unit::weekday;
use crate::call::{ArgumentKind, Call};
use crate::column::{Texts, integer_column, integer_range, split_nulls, with_nulls};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("parseDateTime", |call| parse(call, false, ForBadText::Error)),
    define("parseDateTimeOrNull", |call| parse(call, false, ForBadText::Null)).or(&["str_to_date"]),
    define("parseDateTimeOrZero", |call| parse(call, false, ForBadText::Zero)),
    define("parseDateTime64", |call| parse(call, true, ForBadText::Error)),
    define("parseDateTime64OrNull", |call| parse(call, true, ForBadText::Null)),
    define("parseDateTime64OrZero", |call| parse(call, true, ForBadText::Zero)),
];

const FRACTION_DIGITS: u8 = 6;

#[derive(Clone, Copy, PartialEq)]
enum ForBadText {
    Error,
    Null,
    Zero,
}

#[derive(Clone, Copy)]
enum Piece {
    Byte(u8),
    /// The letter after `%`.
    Field(u8),
}

/// Which fields name the day. The last to be read decides.
#[derive(Clone, Copy)]
enum DayGivenBy {
    Month,
    DayOfYear,
    Week,
}

/// Reads one text.
struct Reader<'a> {
    rest: &'a [u8],
    /// With no field of a date it is 1970-01-01, and with some the year defaults to 2000.
    day_given_by: Option<DayGivenBy>,
    date: CivilDate,
    day_of_year: i64,
    week: i64,
    /// From 0 on Monday.
    weekday: i64,
    hour: i64,
    has_half_days: bool,
    is_afternoon: bool,
    minute: i64,
    second: i64,
    microseconds: i64,
    offset: Option<i64>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self {
            rest: text,
            day_given_by: None,
            date: CivilDate { year: 2000, month: 1, day: 1 },
            day_of_year: 1,
            week: 1,
            weekday: 0,
            hour: 0,
            has_half_days: false,
            is_afternoon: false,
            minute: 0,
            second: 0,
            microseconds: 0,
            offset: None,
        }
    }

    /// A number of `fewest` to `most` digits, from `least` to `greatest`.
    fn number(&mut self, (fewest, most): (usize, usize), least: i64, greatest: i64) -> Option<i64> {
        let count = self.rest.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let number =
            self.rest.split_off(..count)?.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'));
        (count >= fewest && (least..=greatest).contains(&number)).then_some(number)
    }

    /// Of one digit or two, where a space may stand for a leading zero.
    fn short_number(&mut self, least: i64, greatest: i64) -> Option<i64> {
        self.rest = self.rest.strip_prefix(b" ").unwrap_or(self.rest);
        self.number((1, 2), least, greatest)
    }

    /// The position of one of these names, each cut to so many letters, in any case.
    fn name(&mut self, names: &[&str], letters: usize) -> Option<i64> {
        names.iter().zip(0..).find_map(|(name, at)| {
            let (word, rest) = self.rest.split_at_checked(name.len().min(letters))?;
            word.eq_ignore_ascii_case(&name.as_bytes()[..word.len()]).then(|| self.rest = rest).map(|()| at)
        })
    }

    fn field(&mut self, letter: u8) -> Option<()> {
        const TWO: (usize, usize) = (2, 2);

        match letter {
            b'Y' | b'G' => self.date.year = self.number((4, 4), 0, 9999)?,
            b'y' | b'g' => self.date.year = (self.number(TWO, 0, 99)? + 30) % 100 + 1970,
            b'D' => self.date.year = 2000 + self.number(TWO, 0, 99)?,
            b'C' => self.date.year = self.number(TWO, 19, 21)? * 100,
            b'm' => self.date.month = self.number(TWO, 1, 12)?,
            b'c' => self.date.month = self.number((1, 2), 1, 12)?,
            b'b' => self.date.month = self.name(&MONTH_NAMES, 3)? + 1,
            b'M' => self.date.month = self.name(&MONTH_NAMES, usize::MAX)? + 1,
            b'd' => self.date.day = self.number(TWO, 1, 31)?,
            b'e' => self.date.day = self.short_number(1, 31)?,
            b'j' => self.day_of_year = self.number((3, 3), 1, 366)?,
            b'V' => self.week = self.number(TWO, 1, 53)?,
            b'a' => self.weekday = self.name(&WEEKDAY_NAMES, 3)?,
            b'W' => self.weekday = self.name(&WEEKDAY_NAMES, usize::MAX)?,
            b'u' => self.weekday = self.number((1, 1), 1, 7)? - 1,
            b'w' => self.weekday = (self.number((1, 1), 0, 6)? + 6) % 7,
            b'H' => (self.hour, self.has_half_days) = (self.number(TWO, 0, 23)?, false),
            b'k' => (self.hour, self.has_half_days) = (self.short_number(0, 23)?, false),
            b'h' | b'I' => (self.hour, self.has_half_days) = (self.number(TWO, 1, 12)? % 12, true),
            b'l' => (self.hour, self.has_half_days) = (self.short_number(1, 12)? % 12, true),
            b'p' => self.is_afternoon = self.name(&["AM", "PM"], 2)? == 1,
            b'i' => self.minute = self.number(TWO, 0, 59)?,
            b's' | b'S' => self.second = self.number(TWO, 0, 59)?,
            b'f' => {
                let before = self.rest.len();
                let digits = self.number((1, FRACTION_DIGITS.into()), 0, i64::MAX)?;
                self.microseconds = digits * ticks_per_second(FRACTION_DIGITS - (before - self.rest.len()) as u8);
            }
            _ => {
                let sign = 1 - 2 * self.name(&["+", "-"], 1)?;
                self.offset = Some(sign * (self.number(TWO, 0, 99)? * 3600 + self.number(TWO, 0, 99)? * 60));
            }
        }
        match letter {
            b'm' | b'c' | b'b' | b'M' | b'd' | b'e' => self.day_given_by = Some(DayGivenBy::Month),
            b'j' => self.day_given_by = Some(DayGivenBy::DayOfYear),
            b'G' | b'g' | b'V' => self.day_given_by = Some(DayGivenBy::Week),
            // Beside a date, a weekday only repeats what that says.
            b'a' | b'W' | b'u' | b'w' if self.day_given_by.is_none() => self.day_given_by = Some(DayGivenBy::Week),
            b'Y' | b'y' | b'C' if self.day_given_by.is_none() => self.day_given_by = Some(DayGivenBy::Month),
            _ => {}
        }
        Some(())
    }

    /// Since 1970. `None` for a day that its month or its year lacks.
    fn days(&self) -> Option<i64> {
        let new_year = CivilDate { month: 1, day: 1, ..self.date }.to_days();
        match self.day_given_by {
            None => Some(0),
            Some(DayGivenBy::Month) => {
                Some(self.date.to_days()).filter(|days| CivilDate::from_days(*days).day == self.date.day)
            }
            Some(DayGivenBy::DayOfYear) => {
                Some(new_year + self.day_of_year - 1).filter(|days| CivilDate::from_days(*days).year == self.date.year)
            }
            // An ISO year's first week has the 4th of January.
            Some(DayGivenBy::Week) => Some(new_year + 3 - weekday(new_year + 3) + (self.week - 1) * 7 + self.weekday),
        }
    }

    /// The seconds since 1970, and the microseconds after them.
    fn read(mut self, pieces: &[Piece], clock: &WallClock) -> Option<(i64, i64)> {
        for piece in pieces {
            match *piece {
                Piece::Byte(byte) => self.rest = self.rest.strip_prefix(&[byte])?,
                Piece::Field(letter) => self.field(letter)?,
            }
        }
        let hour = self.hour + if self.has_half_days && self.is_afternoon { 12 } else { 0 };
        let local = self.days()? * SECONDS_PER_DAY + hour * 3600 + self.minute * 60 + self.second;
        let instant = self.offset.map_or_else(|| clock.instant(local), |offset| local - offset);
        self.rest.is_empty().then_some((instant, self.microseconds))
    }
}

fn compile(format: &[u8]) -> Result<Vec<Piece>> {
    let (mut pieces, mut bytes) = (Vec::new(), format.iter().copied());
    while let Some(byte) = bytes.next() {
        if byte != b'%' {
            pieces.push(Piece::Byte(byte));
            continue;
        }
        let letter = specifier(&mut bytes)?;
        match (shorthand(letter), letter) {
            // As in ClickHouse, the year of this one is always in this century.
            (_, b'D') => pieces.extend(compile(b"%m/%d/")?.into_iter().chain([Piece::Field(b'D')])),
            (Some(longer), _) => pieces.extend(compile(longer.as_bytes())?),
            (_, b'%') => pieces.push(Piece::Byte(b'%')),
            _ if b"YGygCmcbMdejVaWuwHkhIlpisSfz".contains(&letter) => pieces.push(Piece::Field(letter)),
            _ => return Err(unknown_specifier(letter)),
        }
    }
    Ok(pieces)
}

/// `parseDateTime(text[, format[, zone]])`
fn parse(call: Call<'_>, has_fraction: bool, for_bad_text: ForBadText) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[ArgumentKind::String; 2])?;
    let (ty, default_format) = match has_fraction {
        true => (ColumnType::DateTime64(FRACTION_DIGITS, call.zone(2)?), "%F %T.%f"),
        false => (ColumnType::DateTime(call.zone(2)?), "%F %T"),
    };
    let format = if call.len() > 1 { call.constant_bytes(1)? } else { default_format.as_bytes() };
    let (pieces, format) = (compile(format)?, lossy(format).into_owned());
    let result = if for_bad_text == ForBadText::Null { ty.clone().nullable() } else { ty.clone() };
    let function = Function::unary(result, move |column| {
        let (texts, clock, range) = (Texts::of(column)?, WallClock::new(ty.zone()), integer_range(&ty));
        let ticks = |row| {
            let (seconds, microseconds) = Reader::new(texts.bytes(row)).read(&pieces, &clock)?;
            let ticks = if has_fraction { seconds * ticks_per_second(FRACTION_DIGITS) + microseconds } else { seconds };
            range.contains(&ticks.into()).then_some(ticks)
        };
        let (ticks, valid) = split_nulls((0..column.len()).map(ticks));
        if let (ForBadText::Error, Some(row)) = (for_bad_text, valid.iter().position(|is_valid| !is_valid)) {
            let text: String = lossy(texts.bytes(row)).chars().take(100).collect();
            let message = format!("Cannot read '{text}' as a {ty} in the format '{format}'");
            return Err(Error::new(ErrorCode::CannotParseDatetime, message));
        }
        with_nulls(integer_column(ticks, &ty), Some(&valid).filter(|_| for_bad_text == ForBadText::Null))
    });
    Ok(function.failing_if(for_bad_text == ForBadText::Error))
}
