//! `JSON_VALUE`, `JSON_QUERY` and `JSON_EXISTS`, which take a path such as `$.user.roles[0]`.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use grainlog_types::text::{Masked, mask};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::value::{Json, Scalar};
use crate::call::{ArgumentKind, Call};
use crate::column::{Texts, check_items, flags, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;
use crate::meter::check_size;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("JSON_EXISTS", exists),
    define("JSON_VALUE", |call| writing(call, write_first_scalar)),
    define("JSON_QUERY", |call| writing(call, write_all)),
];

enum Step {
    Member(Vec<u8>),
    /// Positions in an array, from 0.
    Elements(Vec<Range<usize>>),
}

/// A name, bare or in any quotes, and what follows it.
fn name(text: &str) -> Option<(Vec<u8>, &str)> {
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\'' | '`')) else {
        let end = text.find(|it: char| !it.is_alphanumeric() && it != '_' && it != '$').unwrap_or(text.len());
        return (end > 0).then(|| (text[..end].into(), &text[end..]));
    };
    let (mut name, mut rest) = (String::new(), text[1..].chars());
    loop {
        match rest.next()? {
            '\\' => name.push(rest.next()?),
            last if last == quote => return Some((name.into(), rest.as_str())),
            other => name.push(other),
        }
    }
}

/// `*`, `2`, or `2 to 5`, which ends before 5.
fn positions(text: &str) -> Option<Range<usize>> {
    let number = |text: &str| text.trim().parse::<u32>().ok().map(|number| number as usize);
    match text.to_ascii_lowercase().split_once("to") {
        Some((first, end)) => Some(number(first)?..number(end)?).filter(|range| !range.is_empty()),
        None if text.trim() == "*" => Some(0..usize::MAX),
        None => number(text).map(|only| only..only + 1),
    }
}

fn parse(path: &str) -> Option<Vec<Step>> {
    let (mut steps, mut rest) = (Vec::new(), path.trim().strip_prefix('$')?);
    while !rest.is_empty() {
        let (step, after) = match rest.strip_prefix('[').map(str::trim_start) {
            None => name(rest.strip_prefix('.')?.trim_start()).map(|(name, after)| (Step::Member(name), after))?,
            Some(within) if within.starts_with(|first: char| first.is_ascii_digit() || first == '*') => {
                let (list, after) = within.split_once(']')?;
                (Step::Elements(list.split(',').map(positions).collect::<Option<_>>()?), after)
            }
            Some(within) => {
                let (name, after) = name(within)?;
                (Step::Member(name), after.trim_start().strip_prefix(']')?)
            }
        };
        steps.push(step);
        rest = after.trim_start();
    }
    Some(steps)
}

fn path_of(call: Call<'_>) -> Result<Vec<Step>> {
    call.expect(&[ArgumentKind::String; 2], &[])?;
    let path = call.constant_text(1)?;
    parse(path).ok_or_else(|| {
        let message = format!("Cannot read the JSON path '{path}': write it as $.key.\"other key\"[0] or $.list[*]");
        Error::new(ErrorCode::BadArguments, message)
    })
}

/// Gives `read` the values at the path. Text that is not JSON has none.
fn at_path<T>(bytes: &[u8], path: &[Step], read: impl FnOnce(&[Json<'_>]) -> Result<T>) -> Result<T> {
    let text = mask(bytes);
    let mut values: Vec<_> = Json::parse(Masked { text: &text, bytes }).into_iter().collect();
    for step in path {
        for value in std::mem::take(&mut values) {
            match step {
                Step::Member(name) => values.extend(value.member(name)),
                Step::Elements(ranges) => {
                    let elements = value.elements();
                    for range in ranges {
                        values.extend(elements.iter().take(range.end).skip(range.start));
                        check_items(values.len())?;
                    }
                }
            }
        }
    }
    read(&values)
}

fn exists(call: Call<'_>) -> Result<Function> {
    let path = path_of(call)?;
    Ok(Function::unary(ColumnType::UInt8, move |column| {
        let texts = Texts::of(column)?;
        let found = (0..column.len()).map(|row| at_path(texts.bytes(row), &path, |values| Ok(!values.is_empty())));
        let found = found.collect::<Result<Vec<_>>>()?;
        Ok(flags(found.len(), |row| found[row]))
    }))
}

fn writing(call: Call<'_>, write: fn(&[Json<'_>], &mut Vec<u8>) -> Result<()>) -> Result<Function> {
    let path = path_of(call)?;
    Ok(Function::unary(ColumnType::String, move |column: &ArrayRef| {
        let texts = Texts::of(column)?;
        text_column(column.len(), |row, out| at_path(texts.bytes(row), &path, |values| write(values, out)))
    }))
}

fn write_first_scalar(values: &[Json<'_>], out: &mut Vec<u8>) -> Result<()> {
    match values.iter().find_map(|value| Some((value, value.scalar()?))) {
        Some((_, Scalar::String(text))) => out.extend_from_slice(&text),
        Some((_, Scalar::Number(number))) => super::value::write_number(number, out),
        Some((value, _)) => value.write(out),
        None => {}
    }
    Ok(())
}

fn write_all(values: &[Json<'_>], out: &mut Vec<u8>) -> Result<()> {
    for (at, value) in values.iter().enumerate() {
        out.extend_from_slice(if at == 0 { b"[" } else { b", " });
        value.write(out);
        check_size(out.len())?;
    }
    out.extend(values.first().map(|_| b']'));
    Ok(())
}
