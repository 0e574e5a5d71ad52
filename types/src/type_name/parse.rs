//! Reading a type's name.

use std::str::FromStr;
use std::sync::Arc;

use super::names::{PLAIN_TYPES, family_named};
use crate::decimal::{PRECISIONS, UNSUPPORTED_PRECISION};
use crate::lexer::{TokenKind, token_at, tokens, unquote_string};
use crate::{ColumnType, EnumType, Error, ErrorCode, JsonType, PhysicalType, Result, TupleMembers, Zone};

/// Deeper than any real schema, and shallow enough for every function that recurses over a type.
const MAX_DEPTH: usize = 32;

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

fn parse(text: &str, depth: usize) -> Result<ColumnType> {
    use ColumnType::*;

    if depth > MAX_DEPTH {
        return Err(Error::new(ErrorCode::BadArguments, format!("A type may nest at most {MAX_DEPTH} deep")));
    }
    let text = text.trim();
    let unknown = || Error::new(ErrorCode::UnknownType, format!("Unknown or unsupported data type {text}"));
    // Words may follow the brackets too, as in `INT(11) UNSIGNED`.
    let (before, inside, after) = match text.split_once('(') {
        Some((before, rest)) => {
            rest.rsplit_once(')').map(|(inside, after)| (before, inside, after)).ok_or_else(unknown)?
        }
        None => (text, "", ""),
    };
    let name = before.split_whitespace().chain(after.split_whitespace()).collect::<Vec<_>>().join(" ");
    let arguments = split_arguments(inside);
    let inner = |text| parse(text, depth + 1).map(Box::new);
    let illegal = |what: &str, inner: &ColumnType| {
        Err(Error::new(ErrorCode::IllegalTypeOfArgument, format!("{inner} cannot be {what}")))
    };
    let number = |digits: &str| integer(digits).ok_or_else(unknown);
    let decimal = |digits: u8, scale| ColumnType::decimal(digits.into(), number(scale)?);
    match (family_named(&name).unwrap_or(&name), &arguments[..]) {
        ("Decimal", []) => Ok(Decimal(10, 0)),
        ("Decimal", [digits]) => ColumnType::decimal(number(digits)?, 0),
        ("Decimal", [digits, scale]) => ColumnType::decimal(number(digits)?, number(scale)?),
        ("Decimal32", [scale]) => decimal(PRECISIONS[0], scale),
        ("Decimal64", [scale]) => decimal(PRECISIONS[1], scale),
        ("Decimal128", [scale]) => decimal(PRECISIONS[2], scale),
        ("Decimal256", [scale]) => decimal(UNSUPPORTED_PRECISION, scale),
        ("DateTime" | "DateTime32", []) | ("DateTime", ["0"]) => Ok(DateTime(None)),
        ("DateTime" | "DateTime32", [name]) | ("DateTime", ["0", name]) if name.starts_with('\'') => {
            Ok(DateTime(Some(zone(name)?)))
        }
        ("DateTime64", []) => Ok(DateTime64(3, None)),
        ("DateTime" | "DateTime64", [digits]) => Ok(DateTime64(precision(digits)?, None)),
        ("DateTime" | "DateTime64", [digits, name]) => Ok(DateTime64(precision(digits)?, Some(zone(name)?))),
        ("FixedString", [length]) => ColumnType::fixed_string(number(length)?),
        (family @ ("Enum" | "Enum8" | "Enum16"), members) => {
            let members = enum_members(members).ok_or_else(unknown)?;
            let needs_16_bits = members.iter().any(|(_, number)| i8::try_from(*number).is_err());
            Ok(Enum(Arc::new(EnumType::new(family == "Enum16" || family == "Enum" && needs_16_bits, members)?)))
        }
        ("Nullable", [text]) => match inner(text)? {
            ty if ty.is_nested() || ty.is_nullable() || ty.base() != &*ty => illegal("inside Nullable", &ty),
            ty => Ok(Nullable(ty)),
        },
        ("LowCardinality", [text]) => match inner(text)? {
            ty if !ty.can_have_low_cardinality() => illegal("inside LowCardinality", &ty),
            ty => Ok(LowCardinality(ty)),
        },
        ("Array", [item]) => Ok(Array(inner(item)?)),
        ("Map", [key, value]) => match inner(key)? {
            key if key.is_nullable() => illegal("the key of a Map", &key),
            key => Ok(Map(key, inner(value)?)),
        },
        ("Tuple", members @ [_, ..]) => {
            let (names, types): (Vec<_>, Vec<_>) = members.iter().map(|member| tuple_member(member)).unzip();
            let types = types.into_iter().map(|text| parse(text, depth + 1)).collect::<Result<Vec<_>>>()?;
            let names: Vec<_> = names.into_iter().flatten().collect();
            Ok(Tuple(if names.is_empty() { types.into() } else { TupleMembers::named(names, types)? }))
        }
        ("JSON", arguments) => Ok(Json(Arc::new(json_type(arguments, depth)?.ok_or_else(unknown)?))),
        ("Dynamic", [limit]) if limit.starts_with("max_types") => Ok(Dynamic),
        (family, lengths) => {
            let (_, ty) = PLAIN_TYPES.iter().find(|(plain, _)| *plain == family).ok_or_else(unknown)?;
            // The lengths in `VARCHAR(255)`, `INT(11)` and `FLOAT(7, 2)` mean nothing to ClickHouse.
            let most = if ty.is_float() { 2 } else { usize::from(ty.is_integer() || *ty == String) };
            lengths.iter().try_for_each(|length| number(length).map(drop))?;
            Some(ty.clone()).filter(|_| lengths.len() <= most).ok_or_else(unknown)
        }
    }
}

impl ColumnType {
    /// A FixedString, if its length is allowed.
    pub fn fixed_string(length: i64) -> Result<Self> {
        let most = PhysicalType::MAX_WIDTH;
        usize::try_from(length).ok().filter(|length| (1..=most).contains(length)).map(Self::FixedString).ok_or_else(
            || Error::new(ErrorCode::ArgumentOutOfBound, format!("A FixedString has 1 to {most} bytes, not {length}")),
        )
    }

    /// Whether it may be put inside LowCardinality.
    pub fn can_have_low_cardinality(&self) -> bool {
        !self.is_nested()
            && !matches!(self, Self::LowCardinality(_))
            && !matches!(self.base(), Self::Decimal(..) | Self::Enum(_) | Self::Dynamic)
    }
}

fn integer(text: &str) -> Option<i64> {
    text.replace(' ', "").parse().ok()
}

/// Each is `'name' = number`, or a bare name for the number after the last one.
fn enum_members(members: &[&str]) -> Option<Vec<(String, i64)>> {
    let mut last = 0i64;
    let member = |text: &&str| {
        let name = Some(token_at(text, 0)).filter(|name| name.kind == TokenKind::String)?;
        last = match text[name.end()..].trim() {
            "" => last.checked_add(1)?,
            rest => integer(rest.strip_prefix('=')?.trim())?,
        };
        Some((name.unquoted(), last))
    };
    members.iter().map(member).collect()
}

/// `None` if an argument is malformed.
fn json_type(arguments: &[&str], depth: usize) -> Result<Option<JsonType>> {
    /// Each limit with its default, which a type's name leaves out.
    const LIMITS: [(&str, u32); 2] = [("max_dynamic_types", 32), ("max_dynamic_paths", 1024)];
    let (mut json, mut limits) = (JsonType::default(), LIMITS);
    for &text in arguments {
        match Vec::from_iter(tokens(text).take(4))[..] {
            [name, sign, number] if sign.is("=") => {
                let limit = limits.iter_mut().find(|(own, _)| *own == name.text).zip(number.text.parse().ok());
                let Some(((_, limit), number)) = limit else { return Ok(None) };
                *limit = number;
            }
            [skip, regexp, pattern] if skip.is("SKIP") && regexp.is("REGEXP") && pattern.kind == TokenKind::String => {
                json.skipped_patterns.push(pattern.unquoted());
            }
            [skip, path, ..] if skip.is("SKIP") && path.is_name() => match leading_path(&text[path.start..]) {
                Some((path, "")) => json.skipped.push(path),
                _ => return Ok(None),
            },
            _ => match leading_path(text) {
                Some((path, ty)) => json.typed.push((path, parse(ty, depth + 1)?)),
                None => return Ok(None),
            },
        }
    }
    json.limits = limits.into_iter().filter(|limit| !LIMITS.contains(limit)).collect();
    json.skipped.sort();
    json.typed.sort_by(|(one, _), (other, _)| one.cmp(other));
    match json.typed.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(Error::new(ErrorCode::BadArguments, format!("The path `{}` has two types", pair[0].0))),
        None => Ok(Some(json)),
    }
}

/// The names with dots between them that start the text, and the rest of it.
fn leading_path(text: &str) -> Option<(String, &str)> {
    let (mut words, mut path) = (tokens(text), String::new());
    loop {
        path += &words.next().filter(|name| name.is_name())?.unquoted();
        match words.next() {
            Some(dot) if dot.is(".") => path.push('.'),
            next => return Some((path, next.map_or("", |next| &text[next.start..]))),
        }
    }
}

/// Its name, if it has one, and its type.
fn tuple_member(text: &str) -> (Option<String>, &str) {
    let mut words = tokens(text);
    match (words.next(), words.next()) {
        (Some(name), Some(ty)) if name.is_name() && ty.kind == TokenKind::Word && family_named(text).is_none() => {
            (Some(name.unquoted()), &text[ty.start..])
        }
        _ => (None, text),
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
            "Tuple(a IPv4, `b, (c` Nullable(FixedString(3)), Int8 IPv6)",
            "JSON(max_dynamic_paths=0, `a.b` Array(Dynamic), n JSON, SKIP x, SKIP REGEXP 'y,.*')",
            r"Enum16('it\'s, )' = -300, '' = 1)",
        ] {
            assert_eq!(name.parse::<ColumnType>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn other_spellings_give_clickhouses_types() {
        for (written, name) in [
            ("varchar(255)", "String"),
            ("INT(11) UNSIGNED", "UInt32"),
            ("Tuple(double precision)", "Tuple(Float64)"),
            ("json(n Int8, skip a.b, max_dynamic_types = 32, a.c Date)", "JSON(`a.c` Date, n Int8, SKIP `a.b`)"),
            ("BINARY(4)", "FixedString(4)"),
            ("DateTime(3, 'UTC')", "DateTime64(3, 'UTC')"),
            ("timestamp(0)", "DateTime"),
            ("Enum('b' = -1, 'a')", "Enum8('b' = -1, 'a' = 0)"),
            ("enum('a' = 300, 'b' = 2)", "Enum16('b' = 2, 'a' = 300)"),
        ] {
            assert_eq!(written.parse::<ColumnType>().unwrap().to_string(), name);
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
            ("FixedString(0)", "1 to"),
            ("Enum8('a' = 200)", "does not fit Enum8"),
            ("Enum('a' = 1, 'b' = 1)", "its own name and number"),
            ("Tuple(a Int8, Int8)", "all members"),
            ("Tuple(a Int8, a Int8)", "named `a`"),
            (&deep, "nest"),
        ] {
            let error = name.parse::<ColumnType>().unwrap_err();
            assert!(error.message.contains(cause), "{name}: {error}");
        }
    }
}
