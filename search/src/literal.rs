//! What was typed, as a SQL literal of a field's type.

use grainlog_types::lexer::quote_string;
use grainlog_types::text::{parse_date, parse_instant, parse_ipv4, parse_ipv6, scale_decimal};
use grainlog_types::{ColumnType, TypeFamily};
use uuid::Uuid;

/// A Float64 holds every integer up to this.
const EXACT_INTEGERS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

pub(crate) fn is_number(ty: &ColumnType) -> bool {
    ty.is_integer() || ty.is_float()
}

/// Whether a number would be written like this.
pub(crate) fn reads_back(number: &str) -> bool {
    let digits = number.strip_prefix('-').unwrap_or(number);
    let is_padded = matches!(digits.as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..]);
    !(is_padded || digits.contains('.') && !digits.contains('e') && digits.ends_with(['0', '.']))
}

pub(crate) fn is_day(text: &str) -> bool {
    text.len() == "2026-03-01".len() && text.contains('-') && parse_date(text).is_some()
}

pub(crate) fn number(text: &str) -> Option<String> {
    let integer = text.parse::<i128>().ok().filter(|&number| (i64::MIN.into()..=u64::MAX.into()).contains(&number));
    integer.map(|integer| integer.to_string()).or_else(|| Some(format!("{:?}", text.parse::<f64>().ok()?)))
}

/// The member of an Enum that has this name, or else has it in another letter case.
pub(crate) fn member_named<'a>(name: &str, ty: &'a ColumnType) -> Option<&'a str> {
    let ColumnType::Enum(members) = ty.base() else { return None };
    let names = || members.members().iter().map(|(own, _)| own.as_str());
    names().find(|own| *own == name).or_else(|| names().find(|own| own.eq_ignore_ascii_case(name)))
}

pub(crate) fn literal(text: &str, ty: &ColumnType) -> Result<String, &'static str> {
    match ty.family() {
        // As a Float64, 0.1 is equal to no Float32.
        TypeFamily::Float if *ty.base() == ColumnType::Float32 => {
            number(text).map(|number| format!("toFloat32({number})")).ok_or("numbers")
        }
        // A large float is shown with its last digits rounded, and is not equal to the integer that they spell.
        TypeFamily::Float
            if let Ok(float) = text.parse::<f64>()
                && float.abs() > EXACT_INTEGERS
                && float.to_string() == text =>
        {
            Ok(format!("{float:?}"))
        }
        // A Decimal may have more digits than a float keeps.
        TypeFamily::Decimal if scale_decimal(text, 0).is_some() => Ok(text.trim_start_matches('+').to_owned()),
        TypeFamily::Integer | TypeFamily::Float | TypeFamily::Decimal => number(text).ok_or("numbers"),
        TypeFamily::Date | TypeFamily::DateTime => {
            parse_instant(text, ty.zone()).map(|_| quote_string(text)).ok_or("times such as 2026-03-01T10:00:00Z")
        }
        TypeFamily::Bool => {
            text.to_ascii_lowercase().parse::<bool>().map(|flag| flag.to_string()).or(Err("true or false"))
        }
        TypeFamily::Uuid => Uuid::try_parse(text).map(|uuid| format!("'{uuid}'")).or(Err("UUIDs")),
        TypeFamily::Address if *ty.base() == ColumnType::Ipv4 => {
            parse_ipv4(text).map(|_| quote_string(text)).ok_or("IPv4 addresses")
        }
        TypeFamily::Address => parse_ipv6(text).map(|_| quote_string(text)).ok_or("IP addresses"),
        TypeFamily::Enum => member_named(text, ty).map(quote_string).ok_or("the names of an Enum"),
        TypeFamily::String | TypeFamily::FixedString | TypeFamily::Nothing => Ok(quote_string(text)),
        TypeFamily::Dynamic => Ok(number(text).unwrap_or_else(|| quote_string(text))),
        TypeFamily::Nested => Err("collections"),
    }
}
