//! Terms on a level, which go by severity: `level:error` finds `ERR` and 50 too.

use std::ops::{Bound, RangeBounds};

use grainlog_types::lexer::quote_string;
use grainlog_types::main_columns::level_column;
use grainlog_types::severity::Severity;
use grainlog_types::{ColumnType, Field};

use crate::field::Subject;
use crate::fields::is_text;
use crate::sql::Sql;
use crate::value::Value;

const HOLDS: &str = "levels such as trace, debug, info, notice, warn, error and fatal";

/// Whether it has the name and the type of a level, though the table may have a likelier one.
pub(crate) fn is_level(subject: &Subject) -> bool {
    level_column(&[Field::new(&subject.column, subject.ty.clone())]).is_some()
}

/// As [`Subject::is`]. A value in quotes, a number, and a word that is no level are compared as on any other field.
pub(crate) fn test(subject: &Subject, value: &Value) -> Result<Sql, &'static str> {
    match value {
        Value::Text(text) if let Some(named) = text.whole().filter(|_| !text.is_quoted).and_then(named) => {
            Ok(is_among(subject, &[named]))
        }
        Value::Range(lower, upper) if [lower, upper].into_iter().any(is_word) => {
            let range = (severity_at(lower)?, severity_at(upper)?);
            Ok(is_among(subject, &Vec::from_iter(Severity::ALL.into_iter().filter(|own| range.contains(own)))))
        }
        _ => subject.is(value),
    }
}

fn named(word: &str) -> Option<Severity> {
    Severity::of(word.as_bytes()).filter(|_| word.starts_with(char::is_alphabetic))
}

fn is_word(bound: &Bound<String>) -> bool {
    matches!(bound, Bound::Included(limit) | Bound::Excluded(limit) if limit.parse::<f64>().is_err())
}

fn severity_at(bound: &Bound<String>) -> Result<Bound<Severity>, &'static str> {
    Ok(match bound {
        Bound::Included(word) => Bound::Included(named(word).ok_or(HOLDS)?),
        Bound::Excluded(word) => Bound::Excluded(named(word).ok_or(HOLDS)?),
        Bound::Unbounded => Bound::Unbounded,
    })
}

fn is_among(subject: &Subject, wanted: &[Severity]) -> Sql {
    let (tested, members): (_, Vec<_>) = match is_text(&subject.ty) {
        _ if wanted.is_empty() => return Sql::Any(Vec::new()),
        true => (format!("logSeverity({})", subject.sql), wanted.iter().map(|own| quote_string(own.name())).collect()),
        false if subject.ty == ColumnType::Dynamic => (
            format!("logSeverity(toString({}))", subject.sql),
            wanted.iter().map(|own| quote_string(own.name())).collect(),
        ),
        false => (subject.sql.clone(), wanted.iter().flat_map(|own| own.numbers()).map(u16::to_string).collect()),
    };
    Sql::ColumnTest(format!("{tested} IN ({})", members.join(", ")))
}
