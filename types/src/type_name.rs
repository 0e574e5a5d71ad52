//! Types as ClickHouse spells them, such as `LowCardinality(Nullable(String))`.

use std::fmt;
use std::str::FromStr;

use crate::decimal::{PRECISIONS, UNSUPPORTED_PRECISION};
use crate::lexer::{tokens, unquote_string};
use crate::{ColumnType, Error, ErrorCode, Result, Zone};

/// Deeper than any real schema, and shallow enough for every function that recurses over a type.
const MAX_DEPTH: usize = 32;

/// The types that take no arguments.
const PLAIN_TYPES: [(&str, ColumnType); 16] = [
    ("Int8", ColumnType::Int8),
    ("Int16", ColumnType::Int16),
    ("Int32", ColumnType::Int32),
    ("Int64", ColumnType::Int64),
    ("UInt8", ColumnType::UInt8),
    ("UInt16", ColumnType::UInt16),
    ("UInt32", ColumnType::UInt32),
    ("UInt64", ColumnType::UInt64),
    ("Float32", ColumnType::Float32),
    ("Float64", ColumnType::Float64),
    ("Bool", ColumnType::Bool),
    ("String", ColumnType::String),
    ("Date", ColumnType::Date),
    ("Date32", ColumnType::Date32),
    ("UUID", ColumnType::Uuid),
    ("Nothing", ColumnType::Nothing),
];

/// Standard SQL's names, which ClickHouse takes in any letter case.
const ALIASES: [(&str, ColumnType); 14] = [
    ("tinyint", ColumnType::Int8),
    ("smallint", ColumnType::Int16),
    ("int", ColumnType::Int32),
    ("integer", ColumnType::Int32),
    ("bigint", ColumnType::Int64),
    ("float", ColumnType::Float32),
    ("real", ColumnType::Float32),
    ("double", ColumnType::Float64),
    ("bool", ColumnType::Bool),
    ("boolean", ColumnType::Bool),
    ("text", ColumnType::String),
    ("varchar", ColumnType::String),
    ("date", ColumnType::Date),
    ("timestamp", ColumnType::DateTime(None)),
];

const DECIMAL_NAMES: [&str; 4] = ["Decimal", "dec", "numeric", "fixed"];
const SIZED_DECIMALS: [(&str, u8); 4] = [
    ("Decimal32", PRECISIONS[0]),
    ("Decimal64", PRECISIONS[1]),
    ("Decimal128", PRECISIONS[2]),
    ("Decimal256", UNSUPPORTED_PRECISION),
];

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal(precision, scale) => write!(f, "Decimal({precision}, {scale})"),
            Self::DateTime(None) => f.write_str("DateTime"),
            Self::DateTime(Some(zone)) => write!(f, "DateTime('{zone}')"),
            Self::DateTime64(precision, None) => write!(f, "DateTime64({precision})"),
            Self::DateTime64(precision, Some(zone)) => write!(f, "DateTime64({precision}, '{zone}')"),
            Self::Nullable(inner) => write!(f, "Nullable({inner})"),
            Self::LowCardinality(inner) => write!(f, "LowCardinality({inner})"),
            Self::Array(item) => write!(f, "Array({item})"),
            Self::Map(key, value) => write!(f, "Map({key}, {value})"),
            Self::Tuple(members) => {
                write!(f, "Tuple({})", members.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            plain @ (Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64)
            | plain @ (Self::UInt8 | Self::UInt16 | Self::UInt32 | Self::UInt64)
            | plain @ (Self::Float32 | Self::Float64 | Self::Bool | Self::String)
            | plain @ (Self::Date | Self::Date32 | Self::Uuid | Self::Nothing) => {
                f.write_str(PLAIN_TYPES.iter().find(|(_, ty)| ty == plain).ok_or(fmt::Error)?.0)
            }
        }
    }
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text, 0)
    }
}

impl TryFrom<String> for ColumnType {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<ColumnType> for String {
    fn from(ty: ColumnType) -> Self {
        ty.to_string()
    }
}

fn parse(text: &str, depth: usize) -> Result<ColumnType> {
    use ColumnType::*;

    if depth > MAX_DEPTH {
        return Err(Error::new(ErrorCode::BadArguments, format!("A type may nest at most {MAX_DEPTH} deep")));
    }
    let text = text.trim();
    let unknown = || Error::new(ErrorCode::UnknownType, format!("Unknown or unsupported data type {text}"));
    let (name, arguments) = match text.split_once('(') {
        Some((name, rest)) => (name.trim_end(), split_arguments(rest.strip_suffix(')').ok_or_else(unknown)?)),
        None => (text, Vec::new()),
    };
    let inner = |text| parse(text, depth + 1).map(Box::new);
    let illegal = |what: &str, inner: &ColumnType| {
        Err(Error::new(ErrorCode::IllegalTypeOfArgument, format!("{inner} cannot be {what}")))
    };
    let is = |wanted: &str| name.eq_ignore_ascii_case(wanted);
    let number = |digits: &str| digits.parse::<i64>().map_err(|_| unknown());
    let is_decimal = DECIMAL_NAMES.into_iter().any(is);
    match (name, &arguments[..]) {
        (_, []) if is_decimal => Ok(Decimal(10, 0)),
        (_, [digits]) if is_decimal => ColumnType::decimal(number(digits)?, 0),
        (_, [digits, scale]) if is_decimal => ColumnType::decimal(number(digits)?, number(scale)?),
        (_, [scale]) if let Some((_, digits)) = SIZED_DECIMALS.into_iter().find(|(sized, _)| is(sized)) => {
            ColumnType::decimal(digits.into(), number(scale)?)
        }
        (_, []) if is("DateTime") => Ok(DateTime(None)),
        (_, [name]) if is("DateTime") && name.starts_with('\'') => Ok(DateTime(Some(zone(name)?))),
        (_, []) if is("DateTime64") => Ok(DateTime64(3, None)),
        (_, [digits]) if is("DateTime64") => Ok(DateTime64(precision(digits)?, None)),
        (_, [digits, name]) if is("DateTime64") => Ok(DateTime64(precision(digits)?, Some(zone(name)?))),
        ("Nullable", [text]) => match inner(text)? {
            ty if ty.is_nested() || ty.base() != &*ty => illegal("inside Nullable", &ty),
            ty => Ok(Nullable(ty)),
        },
        ("LowCardinality", [text]) => match inner(text)? {
            ty if ty.is_nested() || ty.is_decimal() || matches!(*ty, LowCardinality(_)) => {
                illegal("inside LowCardinality", &ty)
            }
            ty => Ok(LowCardinality(ty)),
        },
        ("Array", [item]) => Ok(Array(inner(item)?)),
        ("Map", [key, value]) => match inner(key)? {
            key if key.is_nullable() => illegal("the key of a Map", &key),
            key => Ok(Map(key, inner(value)?)),
        },
        ("Tuple", [_, ..]) => arguments.iter().map(|text| parse(text, depth + 1)).collect::<Result<_>>().map(Tuple),
        (_, []) => {
            let exact = PLAIN_TYPES.into_iter().find(|(plain, _)| *plain == name);
            exact.or_else(|| ALIASES.into_iter().find(|(alias, _)| is(alias))).map(|(_, ty)| ty).ok_or_else(unknown)
        }
        _ => Err(unknown()),
    }
}

/// Cuts at the commas that are outside brackets and quotes.
fn split_arguments(text: &str) -> Vec<&str> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 0, 0i64);
    for token in tokens(text) {
        depth += i64::from(token.is("(")) - i64::from(token.is(")"));
        if depth == 0 && token.is(",") {
            arguments.push(text[start..token.start].trim());
            start = token.end();
        }
    }
    arguments.extend(Some(text[start..].trim()).filter(|last| start > 0 || !last.is_empty()));
    arguments
}

fn precision(digits: &str) -> Result<u8> {
    digits.parse().ok().filter(|precision| *precision <= 9).ok_or_else(|| {
        Error::new(ErrorCode::BadArguments, format!("The precision of a DateTime64 is 0 to 9, not {digits}"))
    })
}

fn zone(quoted: &str) -> Result<Zone> {
    unquote_string(quoted)
        .and_then(|name| name.parse().ok())
        .ok_or_else(|| Error::new(ErrorCode::BadArguments, format!("Unknown time zone {quoted}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip() {
        for name in [
            "UUID",
            "Decimal(38, 10)",
            "DateTime('Asia/Tokyo')",
            "DateTime64(9)",
            "Map(LowCardinality(String), Array(Nullable(DateTime64(3, 'UTC'))))",
            "Tuple(UInt8, Tuple(String, Bool))",
        ] {
            assert_eq!(name.parse::<ColumnType>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn bad_names_say_what_is_wrong() {
        let deep = format!("{}UInt8{}", "Array(".repeat(99), ")".repeat(99));
        for (name, cause) in [
            ("Decimal256(2)", "Decimal256"),
            ("Decimal(40, 2)", "at most 38"),
            ("Decimal(5, 6)", "0 to 5"),
            ("LowCardinality(Nullable(Decimal))", "inside LowCardinality"),
            ("DateTime64(12)", "0 to 9"),
            ("DateTime('Mars/Olympus')", "time zone"),
            ("DateTime('a,)')", "time zone 'a,)'"),
            ("Nullable(Array(UInt8))", "inside Nullable"),
            ("Array(UInt8", "Array(UInt8"),
            (&deep, "nest"),
        ] {
            let error = name.parse::<ColumnType>().unwrap_err();
            assert!(error.message.contains(cause), "{name}: {error}");
        }
    }
}
