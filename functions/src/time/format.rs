//! `formatDateTime`, with MySQL's specifiers as ClickHouse reads them.

use grainlog_types::calendar::{CivilDate, MONTH_NAMES, SECONDS_PER_DAY, WEEKDAY_NAMES, ticks_per_second};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::Moment;
use super::unit::{day_of_year, iso_week, weekday};
use crate::call::Call;
use crate::column::{Integers, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("formatDateTime", format_date_time).or(&["date_format"]),
    define("monthName", |call| formatting(Moment::new(call, 0, 1)?, "%M")).or(&["monthName"]),
];

struct Parts {
    days: i64,
    date: CivilDate,
    /// Seconds since midnight.
    time: i64,
    microseconds: i64,
    offset: i64,
}

enum Piece {
    Byte(u8),
    /// A number, and the digits to fill with zeros.
    Number(fn(&Parts) -> i64, u32),
    Name(fn(&Parts) -> &'static str),
}

pub(super) fn format_date_time(call: Call<'_>) -> Result<Function> {
    formatting(Moment::new(call, 0, 2)?, call.constant_text(1)?)
}

fn formatting(moment: Moment, format: &str) -> Result<Function> {
    let pieces = compile(format)?;
    let per_second = ticks_per_second(moment.ty.precision());
    Ok(Function::unary(ColumnType::String, move |column| {
        let clock = moment.clock();
        let (instants, ticks) = (moment.instants(column, &clock)?, Integers::of(column)?.bits);
        text_column(instants.len(), |row, out| {
            let (local, offset) = (clock.local(instants[row]), clock.offset(instants[row]));
            let (days, time) = (local.div_euclid(SECONDS_PER_DAY), local.rem_euclid(SECONDS_PER_DAY));
            let microseconds = ticks[row].rem_euclid(per_second) * 1_000_000 / per_second;
            let parts = Parts { days, date: CivilDate::from_days(days), time, microseconds, offset };
            for piece in &pieces {
                match *piece {
                    Piece::Byte(byte) => out.push(byte),
                    Piece::Name(name) => out.extend_from_slice(name(&parts).as_bytes()),
                    Piece::Number(number, digits) => {
                        let number = number(&parts).unsigned_abs();
                        out.extend((0..digits).rev().map(|place| b'0' + (number / 10u64.pow(place) % 10) as u8));
                    }
                }
            }
            Ok(())
        })
    }))
}

/// The letter that follows `%`.
pub(super) fn specifier(rest: &mut impl Iterator<Item = u8>) -> Result<u8> {
    rest.next()
        .ok_or_else(|| Error::new(ErrorCode::BadArguments, "A time format ends in %: write %% for the sign itself"))
}

pub(super) fn unknown_specifier(letter: u8) -> Error {
    Error::new(ErrorCode::NotImplemented, format!("A time format cannot have %{}", letter.escape_ascii()))
}

/// What a specifier stands for, if that is other specifiers or plain text.
pub(super) fn shorthand(letter: u8) -> Option<&'static str> {
    Some(match letter {
        b'n' => "\n",
        b't' => "\t",
        b'D' => "%m/%d/%y",
        b'F' => "%Y-%m-%d",
        b'r' => "%I:%i %p",
        b'R' => "%H:%i",
        b'T' => "%H:%i:%S",
        _ => return None,
    })
}

fn compile(format: &str) -> Result<Vec<Piece>> {
    use Piece::{Byte, Name, Number};

    let (mut pieces, mut bytes) = (Vec::new(), format.bytes());
    while let Some(byte) = bytes.next() {
        if byte != b'%' {
            pieces.push(Byte(byte));
            continue;
        }
        match specifier(&mut bytes)? {
            b'%' => pieces.push(Byte(b'%')),
            letter if let Some(longer) = shorthand(letter) => pieces.extend(compile(longer)?),
            b'e' => pieces.extend([Name(|t| ["", "1", "2", "3"][t.date.day as usize / 10]), Number(|t| t.date.day, 1)]),
            b'z' => pieces.extend([
                Name(|t| if t.offset < 0 { "-" } else { "+" }),
                Number(|t| t.offset / 3600, 2),
                Number(|t| t.offset / 60 % 60, 2),
            ]),
            letter => pieces.push(field(letter).ok_or_else(|| unknown_specifier(letter))?),
        }
    }
    Ok(pieces)
}

fn field(letter: u8) -> Option<Piece> {
    use Piece::{Name, Number};

    Some(match letter {
        b'a' => Name(|t| &WEEKDAY_NAMES[weekday(t.days) as usize][..3]),
        b'W' => Name(|t| WEEKDAY_NAMES[weekday(t.days) as usize]),
        b'b' => Name(|t| &MONTH_NAMES[t.date.month as usize - 1][..3]),
        b'M' => Name(|t| MONTH_NAMES[t.date.month as usize - 1]),
        b'p' => Name(|t| if t.time < SECONDS_PER_DAY / 2 { "AM" } else { "PM" }),
        b'C' => Number(|t| t.date.year / 100, 2),
        b'y' => Number(|t| t.date.year, 2),
        b'Y' => Number(|t| t.date.year, 4),
        b'g' => Number(|t| iso_week(t.days).0, 2),
        b'G' => Number(|t| iso_week(t.days).0, 4),
        b'V' => Number(|t| iso_week(t.days).1, 2),
        b'Q' => Number(|t| (t.date.month + 2) / 3, 1),
        b'c' | b'm' => Number(|t| t.date.month, 2),
        b'd' => Number(|t| t.date.day, 2),
        b'j' => Number(|t| day_of_year(t.days), 3),
        b'u' => Number(|t| weekday(t.days) + 1, 1),
        b'w' => Number(|t| weekday(t.days + 1), 1),
        b'H' | b'k' => Number(|t| t.time / 3600, 2),
        b'h' | b'I' | b'l' => Number(|t| (t.time / 3600 + 11) % 12 + 1, 2),
        b'i' => Number(|t| t.time / 60 % 60, 2),
        b's' | b'S' => Number(|t| t.time % 60, 2),
        b'f' => Number(|t| t.microseconds, 6),
        _ => return None,
    })
}
