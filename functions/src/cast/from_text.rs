//! Reading scalars from text.

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder};
use arrow::buffer::NullBuffer;
use grainlog_types::calendar::{NANOS_PER_SECOND, ticks_per_second};
use grainlog_types::decimal::{self, full_precision};
use grainlog_types::text::{lossy, parse_best_effort, parse_date, parse_ipv4, parse_ipv6, scale_decimal};
use grainlog_types::{ColumnType, Error, ErrorCode, Result, Zone};
use uuid::Uuid;

use super::fit::stored_range;
use super::{cannot_convert, cannot_parse, does_not_fit};
use crate::column::{fixed_column, float_column, integer_column, strings, uuid_column, with_nulls};

/// What becomes of bad text, and of a value beyond the type's range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    /// Bad text and such an integer are NULL. Such a time becomes the nearest that fits.
    Null,
    /// Bad text is an error, and such an integer wraps around. Such a time becomes the nearest that fits.
    Wrap,
    /// Both are errors.
    Refuse,
}

/// Gives the nanoseconds since 1970 of a text, in one of the grammars for times.
pub(super) type ReadTime = fn(&str, Zone) -> Option<i128>;

/// Why a text gave no value.
enum Fault {
    Malformed,
    OutOfRange,
}

/// Parses a String column. NULL stays NULL.
pub(super) fn parse(
    column: &ArrayRef,
    to: &ColumnType,
    read_time: ReadTime,
    strictness: Strictness,
) -> Result<ArrayRef> {
    use Fault::{Malformed, OutOfRange};

    let mut parser = Parser { column, to, strictness, valid: BooleanBufferBuilder::new(column.len()) };
    let integers = |values| integer_column(values, to);
    let (least, most) = if to.is_integer() || to.is_temporal() { stored_range(to).into_inner() } else { (0, 0) };
    let time = |value: Option<i128>| match value.ok_or(Malformed)? {
        value if (least..=most).contains(&value) => Ok(value as i64),
        _ if strictness == Strictness::Refuse || matches!(to, ColumnType::DateTime64(..)) => Err(OutOfRange),
        value => Ok(value.clamp(least, most) as i64),
    };
    let float = |text: &str, value: Option<f64>| match value.ok_or(Malformed)? {
        value if value.is_infinite() && strictness == Strictness::Refuse && text.contains(char::is_numeric) => {
            Err(OutOfRange)
        }
        value => Ok(value),
    };
    let values = match to {
        ColumnType::Bool => {
            integers(parser.each(ErrorCode::CannotParseBool, |text| parse_bool(text).map(i64::from).ok_or(Malformed))?)
        }
        ColumnType::Float32 => {
            let parse = |text: &str| float(text, text.parse::<f32>().ok().map(f64::from));
            float_column(parser.each(ErrorCode::CannotParseNumber, parse)?, to)
        }
        ColumnType::Float64 => {
            float_column(parser.each(ErrorCode::CannotParseNumber, |text| float(text, text.parse().ok()))?, to)
        }
        ColumnType::Decimal(precision, scale) => {
            // As in ClickHouse, a cast takes all the digits that the type's bits always hold.
            let digits = if strictness == Strictness::Refuse { *precision } else { full_precision(*precision) };
            let parse = |text: &str| match scale_decimal(text, *scale) {
                Some(scaled) if ColumnType::Decimal(digits, *scale).has_digits_for(scaled.whole) => Ok(scaled.whole),
                None if !text.contains(char::is_numeric) || text.parse::<f64>().is_err() => Err(Malformed),
                _ => Err(OutOfRange),
            };
            decimal::column(parser.each(ErrorCode::CannotParseText, parse)?, None, to)
        }
        ColumnType::Date | ColumnType::Date32 => {
            integers(parser.each(ErrorCode::CannotParseDate, |text| time(parse_date(text).map(i128::from)))?)
        }
        ColumnType::DateTime(_) | ColumnType::DateTime64(..) => {
            let (zone, per_tick) = (to.zone(), i128::from(NANOS_PER_SECOND / ticks_per_second(to.precision())));
            let parse = |text: &str| time(read_time(text, zone).map(|nanos| nanos.div_euclid(per_tick)));
            integers(parser.each(ErrorCode::CannotParseDatetime, parse)?)
        }
        ColumnType::Uuid => {
            uuid_column(parser.each(ErrorCode::CannotParseUuid, |text| Uuid::try_parse(text).or(Err(Malformed)))?)
        }
        ColumnType::Ipv4 => {
            let parse = |text: &str| parse_ipv4(text).map(|address| address.to_bits().into()).ok_or(Malformed);
            integers(parser.each(ErrorCode::CannotParseIpv4, parse)?)
        }
        ColumnType::Ipv6 => {
            let parse = |text: &str| parse_ipv6(text).map(|address| address.octets()).ok_or(Malformed);
            fixed_column(16, parser.each(ErrorCode::CannotParseIpv6, parse)?.into_iter())?
        }
        ColumnType::Enum(members) => {
            let parse = |text: &str| members.parse(text).map(i64::from).ok_or(Malformed);
            integers(parser.each(ErrorCode::UnknownElementOfEnum, parse)?)
        }
        ColumnType::FixedString(length) => parser.pad(*length)?,
        _ if to.is_integer() => {
            // As in ClickHouse, text with a minus sign never wraps into an unsigned type.
            let wraps = |number: i128| strictness == Strictness::Wrap && (number > 0 || least < 0);
            let parse = |text: &str| match text.parse().or(Err(Malformed))? {
                number if (least..=most).contains(&number) || wraps(number) => Ok(number as i64),
                _ => Err(OutOfRange),
            };
            integers(parser.each(ErrorCode::CannotParseText, parse)?)
        }
        _ => return Err(cannot_convert(&ColumnType::String, to)),
    };
    with_nulls(values, Some(&NullBuffer::new(parser.valid.finish())))
}

pub(crate) fn parse_bool(text: &str) -> Option<bool> {
    let is_among = |spellings: [&str; 8]| spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(text));
    if is_among(["true", "1", "t", "y", "yes", "on", "enable", "enabled"]) {
        return Some(true);
    }
    is_among(["false", "0", "f", "n", "no", "off", "disable", "disabled"]).then_some(false)
}

struct Parser<'a> {
    column: &'a ArrayRef,
    to: &'a ColumnType,
    strictness: Strictness,
    valid: BooleanBufferBuilder,
}

impl Parser<'_> {
    fn each<T: Default>(&mut self, code: ErrorCode, parse: impl Fn(&str) -> Result<T, Fault>) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.column.len());
        for text in strings(self.column)? {
            let text = text.map(lossy);
            let value = match text.as_deref().map(|text| (text, parse(text))) {
                Some((text, Err(fault))) if self.strictness != Strictness::Null => {
                    return Err(self.error(code, text, &fault));
                }
                parsed => parsed.and_then(|(_, value)| value.ok()),
            };
            self.valid.append(value.is_some());
            values.push(value.unwrap_or_default());
        }
        Ok(values)
    }

    fn pad(&mut self, length: usize) -> Result<ArrayRef> {
        let texts = strings(self.column)?;
        for text in texts {
            if let Some(text) = text.filter(|text| text.len() > length && self.strictness != Strictness::Null) {
                return Err(Error::new(ErrorCode::TooLargeStringSize, does_not_fit(&lossy(text), self.to).message));
            }
            self.valid.append(text.is_some_and(|text| text.len() <= length));
        }
        fixed_column(length, texts.iter().map(Option::unwrap_or_default))
    }

    #[cold]
    fn error(&self, code: ErrorCode, text: &str, fault: &Fault) -> Error {
        let mut error = cannot_parse(code, text, self.to);
        match fault {
            Fault::OutOfRange if self.strictness == Strictness::Refuse => return does_not_fit(text, self.to),
            Fault::OutOfRange if self.to.is_decimal() => {
                return Error::new(ErrorCode::ArgumentOutOfBound, does_not_fit(text, self.to).message);
            }
            Fault::Malformed
                if code == ErrorCode::CannotParseDatetime && parse_best_effort(text, Zone::UTC).is_some() =>
            {
                error.message += ": it could mean more than one day, so write it as YYYY-MM-DD";
            }
            _ => {}
        }
        error
    }
}
