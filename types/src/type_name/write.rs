//! Writing a type's name.

use std::fmt;

use super::names::PLAIN_TYPES;
use crate::ColumnType;
use crate::lexer::{quote_name, quote_string};

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal(precision, scale) => write!(f, "Decimal({precision}, {scale})"),
            Self::FixedString(length) => write!(f, "FixedString({length})"),
            Self::Enum(ty) => {
                let members = ty.members().iter().map(|(name, number)| format!("{} = {number}", quote_string(name)));
                write!(f, "Enum{}({})", if ty.is_wide() { 16 } else { 8 }, listed(members))
            }
            Self::DateTime(None) => f.write_str("DateTime"),
            Self::DateTime(Some(zone)) => write!(f, "DateTime('{zone}')"),
            Self::DateTime64(precision, None) => write!(f, "DateTime64({precision})"),
            Self::DateTime64(precision, Some(zone)) => write!(f, "DateTime64({precision}, '{zone}')"),
            Self::Nullable(inner) => write!(f, "Nullable({inner})"),
            Self::LowCardinality(inner) => write!(f, "LowCardinality({inner})"),
            Self::Array(item) => write!(f, "Array({item})"),
            Self::Map(key, value) => write!(f, "Map({key}, {value})"),
            Self::Tuple(members) => {
                let member = |(at, ty): (usize, &Self)| match members.names() {
                    Some(names) => format!("{} {ty}", name_as_needed(&names[at])),
                    None => ty.to_string(),
                };
                write!(f, "Tuple({})", listed(members.iter().enumerate().map(member)))
            }
            Self::Json(json) => {
                let limits = json.limits.iter().map(|(name, limit)| format!("{name}={limit}"));
                let typed = json.typed.iter().map(|(path, ty)| format!("{} {ty}", name_as_needed(path)));
                let skipped = json.skipped.iter().map(|path| format!("SKIP {}", name_as_needed(path)));
                let patterns = json.skipped_patterns.iter().map(|it| format!("SKIP REGEXP {}", quote_string(it)));
                match listed(limits.chain(typed).chain(skipped).chain(patterns)) {
                    arguments if arguments.is_empty() => f.write_str("JSON"),
                    arguments => write!(f, "JSON({arguments})"),
                }
            }
            plain @ (Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64)
            | plain @ (Self::UInt8 | Self::UInt16 | Self::UInt32 | Self::UInt64)
            | plain @ (Self::Float32 | Self::Float64 | Self::Bool | Self::String | Self::Ipv4 | Self::Ipv6)
            | plain @ (Self::Date | Self::Date32 | Self::Uuid | Self::Dynamic | Self::Nothing) => {
                f.write_str(PLAIN_TYPES.iter().find(|(_, ty)| ty == plain).ok_or(fmt::Error)?.0)
            }
        }
    }
}

impl From<ColumnType> for String {
    fn from(ty: ColumnType) -> Self {
        ty.to_string()
    }
}

fn listed(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// In backticks, unless it is a plain word.
fn name_as_needed(name: &str) -> String {
    let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !["null", "skip"].iter().any(|keyword| keyword.eq_ignore_ascii_case(name));
    if is_word { name.to_owned() } else { quote_name(name) }
}
