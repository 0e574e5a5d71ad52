//! What a term tests: a column or a map's entry, and how each type compares with what was typed.

use std::ops::Bound;

use grainlog_types::lexer::{quote_name, quote_string};
use grainlog_types::text::{parse_date, parse_instant, scale_decimal};
use grainlog_types::{ColumnType, Field, TypeFamily};
use uuid::Uuid;

use crate::sql::{Sql, like_pattern};
use crate::value::{Text, Value};

pub(crate) fn is_text(ty: &ColumnType) -> bool {
    *ty.base() == ColumnType::String
}

/// A column or a map's entry, with the SQL that reads it.
#[derive(Clone)]
pub(crate) struct Subject<'a> {
    pub(crate) column: &'a str,
    pub(crate) sql: String,
    pub(crate) ty: &'a ColumnType,
}

impl<'a> Subject<'a> {
    pub(crate) fn of(column: &'a Field) -> Self {
        Self { column: &column.name, sql: quote_name(&column.name), ty: &column.ty }
    }

    /// The column of this name, or else of this name in another case, or else the entry `map.key`.
    pub(crate) fn named(name: &str, columns: &'a [Field]) -> Option<Self> {
        let entry = |column: &'a Field| {
            let key = name.strip_prefix(column.name.as_str())?.strip_prefix('.')?;
            let ColumnType::Map(keys, values) = &column.ty else { return None };
            let sql = format!("{}[{}]", quote_name(&column.name), quote_string(key));
            is_text(keys).then_some(Self { column: &column.name, sql, ty: values })
        };
        let exact = columns.iter().find(|column| column.name == name);
        let column = exact.or_else(|| columns.iter().find(|column| column.name.eq_ignore_ascii_case(name)));
        column.map(Self::of).or_else(|| columns.iter().find_map(entry))
    }

    /// The condition that the whole of this is the value. An error says what the field holds.
    pub(crate) fn is(&self, value: &Value) -> Result<Sql, &'static str> {
        let sql = &self.sql;
        Ok(Sql::ColumnTest(match value {
            Value::Present
                if matches!(self.ty.base(), ColumnType::String | ColumnType::Array(_) | ColumnType::Map(..)) =>
            {
                format!("notEmpty({sql})")
            }
            Value::Present => format!("{sql} IS NOT NULL"),
            Value::Text(text) => self.equals(text)?,
            Value::Set(members) => {
                let tests = members.iter().map(|member| self.equals(&Text::quoted(member)).map(Sql::ColumnTest));
                return tests.collect::<Result<_, _>>().map(Sql::Any);
            }
            Value::Range(Bound::Unbounded, Bound::Unbounded) => return self.is(&Value::Present),
            Value::Range(lower, upper) => return self.between(lower, upper),
            Value::Regex(regex) => format!("match({}, {})", self.as_text(), quote_string(regex)),
        }))
    }

    fn as_text(&self) -> String {
        if is_text(self.ty) { self.sql.clone() } else { format!("toString({})", self.sql) }
    }

    fn equals(&self, text: &Text) -> Result<String, &'static str> {
        let sql = &self.sql;
        Ok(match (text.whole(), self.ty.base()) {
            (Some(whole), ColumnType::Array(item)) if !item.is_nested() => {
                format!("has({sql}, {})", literal(whole, item)?)
            }
            (Some(day), ColumnType::DateTime(_) | ColumnType::DateTime64(..)) if is_day(day) => {
                format!("toDate({sql}) = {}", quote_string(day))
            }
            (Some(whole), ColumnType::String) if !text.is_quoted && whole.chars().any(char::is_alphabetic) => {
                format!("{sql} ILIKE {}", like_pattern(&text.pieces))
            }
            (Some(whole), ty) if !ty.is_nested() => format!("{sql} = {}", literal(whole, ty)?),
            _ => format!("{} ILIKE {}", self.as_text(), like_pattern(&text.pieces)),
        })
    }

    fn between(&self, lower: &Bound<String>, upper: &Bound<String>) -> Result<Sql, &'static str> {
        let limits = [(lower, ">"), (upper, "<")].into_iter().filter_map(|(bound, operator)| match bound {
            Bound::Included(limit) => Some((format!("{operator}="), limit)),
            Bound::Excluded(limit) => Some((operator.to_owned(), limit)),
            Bound::Unbounded => None,
        });
        // Numbers that arrived as text would otherwise sort 99 after 500.
        let is_numeric_text = is_text(self.ty) && limits.clone().all(|(_, limit)| number(limit).is_some());
        let (sql, ty) = match is_numeric_text {
            true => (format!("toFloat64OrNull({})", self.sql), &ColumnType::Float64),
            false => (self.sql.clone(), self.ty),
        };
        let tests =
            limits.map(|(operator, limit)| Ok(Sql::ColumnTest(format!("{sql} {operator} {}", literal(limit, ty)?))));
        let known = is_numeric_text.then(|| Ok(Sql::ColumnTest(format!("{sql} IS NOT NULL"))));
        tests.chain(known).collect::<Result<_, _>>().map(Sql::All)
    }
}

fn is_day(text: &str) -> bool {
    text.len() == "2026-03-01".len() && text.contains('-') && parse_date(text).is_some()
}

fn number(text: &str) -> Option<String> {
    let integer = text.parse::<i128>().ok().filter(|&number| (i64::MIN.into()..=u64::MAX.into()).contains(&number));
    integer.map(|integer| integer.to_string()).or_else(|| Some(format!("{:?}", text.parse::<f64>().ok()?)))
}

fn literal(text: &str, ty: &ColumnType) -> Result<String, &'static str> {
    match ty.family() {
        // As a Float64, 0.1 is equal to no Float32.
        TypeFamily::Float if *ty.base() == ColumnType::Float32 => {
            number(text).map(|number| format!("toFloat32({number})")).ok_or("numbers")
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
        TypeFamily::String | TypeFamily::Nothing => Ok(quote_string(text)),
        TypeFamily::Nested => Err("collections"),
    }
}
