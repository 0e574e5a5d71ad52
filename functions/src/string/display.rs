//! Numbers as people like to see them in a terminal: as a bar, or as a length of time.

use grainlog_types::text::{scale_float, write_float};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use crate::call::{ArgumentKind, Call};
use crate::column::{Floats, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;
use crate::number::with_decimals_as_floats;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("bar", |call| with_decimals_as_floats(call, bar)),
    define("formatReadableTimeDelta", |call| with_decimals_as_floats(call, time_delta)),
];

/// A character that is filled by so many eighths.
const EIGHTHS: [&str; 9] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"];
const MAX_BAR_WIDTH: f64 = 1000.0;

/// `bar(x, least, greatest[, width])`
fn bar(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Number; 3], &[ArgumentKind::Number])?;
    let width = if call.len() > 3 { Floats::of(call.constant(3)?)?.at(0) } else { 80.0 };
    if !(1.0..=MAX_BAR_WIDTH).contains(&width) {
        let message = format!("The width of a bar must be 1 to {MAX_BAR_WIDTH}, not {width}");
        return Err(Error::new(ErrorCode::ArgumentOutOfBound, message));
    }
    Ok(Function::new(ColumnType::String, move |operands, rows| {
        let numbers = operands[..3].iter().map(|operand| Floats::of(operand.array())).collect::<Result<Vec<_>>>()?;
        text_column(rows, |row, out| {
            let [value, least, greatest] = [0, 1, 2].map(|at| numbers[at].at(row));
            let share = if value <= least {
                0.0
            } else if value >= greatest {
                1.0
            } else {
                (value - least) / (greatest - least)
            };
            let eighths = (share * width * 8.0) as usize;
            (0..eighths / 8).map(|_| 8).chain([eighths % 8]).for_each(|filled| out.extend(EIGHTHS[filled].bytes()));
            Ok(())
        })
    }))
}

const SECOND: u128 = 1_000_000_000;
const DAY: u128 = 86_400 * SECOND;
/// With their lengths in nanoseconds. As in ClickHouse, a month has 30.5 days.
const UNITS: [(&str, u128); 9] = [
    ("year", 365 * DAY),
    ("month", 61 * DAY / 2),
    ("day", DAY),
    ("hour", 3600 * SECOND),
    ("minute", 60 * SECOND),
    ("second", SECOND),
    ("millisecond", 1_000_000),
    ("microsecond", 1000),
    ("nanosecond", 1),
];
const SECONDS_AT: usize = 5;

/// `formatReadableTimeDelta(seconds[, 'largest unit'[, 'smallest unit']])`
fn time_delta(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Number], &[ArgumentKind::String; 2])?;
    let unit = |at: usize, default: usize| match if at < call.len() { call.constant_text(at)? } else { "" } {
        "" => Ok(default),
        name => UNITS.iter().position(|(unit, _)| name.strip_suffix('s') == Some(unit)).ok_or_else(|| {
            Error::new(
                ErrorCode::BadArguments,
                format!("Unknown unit '{name}': write one from 'nanoseconds' to 'years'"),
            )
        }),
    };
    let largest = unit(1, 0)?;
    let smallest = unit(2, if largest > SECONDS_AT { UNITS.len() - 1 } else { SECONDS_AT })?;
    if smallest < largest {
        return Err(Error::new(ErrorCode::BadArguments, "The largest unit must come before the smallest"));
    }
    Ok(Function::new(ColumnType::String, move |operands, rows| {
        let seconds = Floats::of(operands[0].array())?;
        text_column(rows, |row, out| {
            write_time_delta(seconds.at(row), &UNITS[largest..=smallest], out);
            Ok(())
        })
    }))
}

fn write_time_delta(seconds: f64, units: &[(&str, u128)], out: &mut Vec<u8>) {
    // The decimal digits are the ones meant, so that 1.001 has a millisecond.
    let Some(nanos) = scale_float(seconds.abs(), 9) else {
        let (name, length) = units[0];
        write_float(seconds / (length as f64 / SECOND as f64), out);
        return out.extend(format!(" {name}s").bytes().filter(|_| seconds.is_finite()));
    };
    let (mut rest, mut parts) = (nanos.whole.unsigned_abs(), Vec::new());
    for (name, length) in units {
        let count = rest / length;
        rest %= length;
        if count > 0 || (parts.is_empty() && matches!(*length, SECOND | 1)) {
            parts.push(format!("{count} {name}{}", if count == 1 { "" } else { "s" }));
        }
    }
    out.extend((seconds < 0.0).then_some(b'-'));
    for (at, part) in parts.iter().enumerate() {
        let before = if at == 0 {
            ""
        } else if at + 1 == parts.len() {
            " and "
        } else {
            ", "
        };
        out.extend(before.bytes().chain(part.bytes()));
    }
}
