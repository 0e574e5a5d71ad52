//! Reading scalars from text.

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder};
use arrow::buffer::NullBuffer;
use grainlog_types::text::{parse_date, parse_date_time};
use grainlog_types::{ColumnType, ErrorCode, Result};
use uuid::Uuid;

use super::{cannot_convert, cannot_parse};
use crate::column::{float_column, integer_column, integer_range, strings, uuid_column, with_nulls};

/// Parses a String column. NULL stays NULL, and bad text is NULL too if `is_lenient`.
pub(super) fn parse(column: &ArrayRef, to: &ColumnType, is_lenient: bool) -> Result<ArrayRef> {
    let mut parser = Parser { column, to, is_lenient, valid: BooleanBufferBuilder::new(column.len()) };
    let integers = |values| integer_column(values, to);
    let values = match to {
        ColumnType::Bool => integers(parser.each(ErrorCode::CannotParseBool, |text| parse_bool(text).map(i64::from))?),
        ColumnType::Float32 => {
            let parse = |text: &str| text.parse::<f32>().ok().map(f64::from);
            float_column(parser.each(ErrorCode::CannotParseNumber, parse)?, to)
        }
        ColumnType::Float64 => float_column(parser.each(ErrorCode::CannotParseNumber, |text| text.parse().ok())?, to),
        ColumnType::Date => integers(parser.each(ErrorCode::CannotParseDate, |text| parse_date(text).map(i64::from))?),
        ColumnType::DateTime(_) => integers(parser.each(ErrorCode::CannotParseDatetime, |text| {
            parse_date_time(text, 0, to.zone()).map(|seconds| seconds.clamp(0, u32::MAX.into()))
        })?),
        ColumnType::DateTime64(precision, _) => {
            integers(parser.each(ErrorCode::CannotParseDatetime, |text| parse_date_time(text, *precision, to.zone()))?)
        }
        ColumnType::Uuid => uuid_column(parser.each(ErrorCode::CannotParseUuid, |text| Uuid::try_parse(text).ok())?),
        _ if to.is_integer() => {
            let range = integer_range(to);
            // As in ClickHouse, a number too large for its type wraps, unless there is NULL to say so.
            let fits = |number: &i128| range.contains(number) || !is_lenient && (*number > 0 || *range.start() < 0);
            let parse = |text: &str| text.parse().ok().filter(fits).map(|number| number as i64);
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
    is_lenient: bool,
    valid: BooleanBufferBuilder,
}

impl Parser<'_> {
    fn each<T: Default>(&mut self, code: ErrorCode, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.column.len());
        for text in strings(self.column)? {
            let value = text.and_then(&parse);
            if let (Some(text), None, false) = (text, &value, self.is_lenient) {
                return Err(cannot_parse(code, text, self.to));
            }
            self.valid.append(value.is_some());
            values.push(value.unwrap_or_default());
        }
        Ok(values)
    }
}
