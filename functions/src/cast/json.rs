//! Reading JSON's text as a column of the JSON type, or of any other. And a JSON column's paths as columns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use grainlog_types::dynamic::{PathUse, Value, flatten, items, members as members_of, store_json};
use grainlog_types::text::{Masked, json_scalar_text, json_string, lossy, mask};
use grainlog_types::{ColumnType, Error, ErrorCode, JsonType, PathForm, Result, StringColumn};
use regex::RegexSet;

use super::dynamic::{strings_as_dynamic, to_dynamic, to_json};
use super::{Purpose, cannot_parse, convert, to_text};
use crate::column::{
    Lists, TextsBuilder, list_column, map_column, members, offsets, strings, text_column, tuple_column, with_nulls,
};
use crate::meter::check_size;

/// `None` is NULL.
type JsonValue<'a> = Option<Masked<'a>>;

/// Reads a String column in which each row is JSON.
pub(super) fn parse(column: &ArrayRef, to: &ColumnType, purpose: Purpose) -> Result<ArrayRef> {
    let texts: Vec<_> =
        strings(column)?.iter().map(|bytes| bytes.map(<[u8]>::trim_ascii).map(|it| (mask(it), it))).collect();
    let values = texts.iter().map(|text| text.as_ref().and_then(|(text, bytes)| unless_null(Masked { text, bytes })));
    // Bad text within a value is an error even in a cast.
    read(&values.collect::<Vec<_>>(), to, if purpose == Purpose::Cast { Purpose::Implicit } else { purpose })
}

fn unless_null(value: Masked<'_>) -> JsonValue<'_> {
    (value.text != "null").then_some(value)
}

/// Works down the type, one level of all the rows at a time.
fn read(values: &[JsonValue<'_>], to: &ColumnType, purpose: Purpose) -> Result<ArrayRef> {
    let malformed = |value: Masked<'_>| cannot_parse(ErrorCode::IncorrectData, value.text, to);
    let (mut lengths, mut within) = (vec![0; values.len()], [Vec::new(), Vec::new()]);
    let present = || values.iter().enumerate().filter_map(|(row, value)| Some((row, (*value)?)));
    match to {
        ColumnType::Json(json) => read_objects(values, json),
        ColumnType::Dynamic => {
            let stored = text_column(values.len(), |row, out| values[row].map_or(Ok(()), |it| store_json(it, out)))?;
            with_nulls(stored, Some(&values.iter().map(Option::is_some).collect::<NullBuffer>()))
        }
        ColumnType::Array(item) => {
            for (row, array) in present() {
                let items = items(array)?;
                lengths[row] = items.len();
                within[0].extend(items.into_iter().map(unless_null));
            }
            list_column(item, offsets(lengths)?, read(&within[0], item, purpose)?)
        }
        ColumnType::Map(key, value) => {
            for (row, object) in present() {
                for entry in members_of(object)? {
                    lengths[row] += 1;
                    within.iter_mut().zip(entry).for_each(|(side, part)| side.push(unless_null(part)));
                }
            }
            let entries = vec![read(&within[0], key, purpose)?, read(&within[1], value, purpose)?];
            map_column(key, value, offsets(lengths)?, entries)
        }
        ColumnType::Tuple(types) => {
            let mut columns = vec![vec![None; values.len()]; types.len()];
            for (row, tuple) in present() {
                if tuple.text.starts_with('{') && types.names().is_some() {
                    for [key, value] in members_of(tuple)? {
                        let at = json_string(key).and_then(|name| types.position(&lossy(&name)));
                        at.into_iter().for_each(|at| columns[at][row] = columns[at][row].or(unless_null(value)));
                    }
                    continue;
                }
                let items =
                    Some(items(tuple)?).filter(|all| all.len() == types.len()).ok_or_else(|| malformed(tuple))?;
                columns.iter_mut().zip(items).for_each(|(column, item)| column[row] = unless_null(item));
            }
            let columns = columns.iter().zip(types).map(|(column, ty)| read(column, ty, purpose));
            tuple_column(types, columns.collect::<Result<_>>()?, values.len())
        }
        _ => {
            let text = |value| json_scalar_text(value, to).ok_or_else(|| malformed(value));
            let texts =
                values.iter().map(|value| value.map(text).transpose()).collect::<Result<Vec<Option<Cow<_>>>>>()?;
            convert(
                &(Arc::new(StringColumn::from_iter(texts)) as ArrayRef),
                &ColumnType::String.nullable(),
                to,
                purpose,
            )
        }
    }
}

fn read_objects(objects: &[JsonValue<'_>], json: &JsonType) -> Result<ArrayRef> {
    let patterns = (!json.skipped_patterns.is_empty()).then(|| RegexSet::new(&json.skipped_patterns)).transpose();
    let patterns = patterns.map_err(|error| Error::new(ErrorCode::CannotCompileRegexp, error.to_string()))?;
    let use_of = |path: &str| {
        let is_beneath =
            |skipped: &String| path.strip_prefix(skipped).is_some_and(|it| it.is_empty() || it.starts_with('.'));
        match json.position(path.as_bytes()) {
            Some(_) => PathUse::Whole,
            None if json.skipped.iter().any(is_beneath) => PathUse::Skipped,
            None if patterns.as_ref().is_some_and(|patterns| patterns.is_match(path)) => PathUse::Skipped,
            None => PathUse::Ordinary,
        }
    };
    // A typed path's values are converted together, so each row's paths wait for them.
    let (mut rows, mut typed, mut bytes) = (Vec::new(), vec![Vec::new(); json.typed.len()], 0);
    for object in objects {
        let paths = object.map(|object| flatten(object, &use_of)).transpose()?.unwrap_or_default();
        for (path, value) in &paths {
            json.position(path.as_bytes()).into_iter().for_each(|at| typed[at].push(Some(*value)));
            bytes += size_of::<(String, Masked<'_>)>() + path.len();
        }
        check_size(bytes)?;
        rows.push(paths);
    }
    let store = |(values, (path, ty)): (&Vec<JsonValue<'_>>, &(String, ColumnType))| {
        let in_path = |error: Error| Error::new(error.code, format!("Path `{path}`: {}", error.message));
        let stored = to_stored(&read(values, ty, Purpose::Insert).map_err(in_path)?, ty)?;
        Ok((stored, strings(&to_stored(&ty.defaults(1), ty)?)?.iter().next().flatten().map(<[u8]>::to_vec), 0..))
    };
    let mut typed = typed.iter().zip(&json.typed).map(store).collect::<Result<Vec<_>>>()?;
    let (mut paths, mut values, mut lengths) = (TextsBuilder::new(), TextsBuilder::new(), Vec::new());
    let mut scratch = Vec::new();
    for row in rows {
        let before = paths.len();
        for (path, value) in row {
            scratch.clear();
            let stored = match json.position(path.as_bytes()).map(|at| &mut typed[at]) {
                Some((stored, default, next)) => {
                    let stored = strings(stored)?;
                    let value = next.next().filter(|&at| stored.is_valid(at)).map(|at| stored.value(at));
                    value.filter(|value| Some(*value) != default.as_deref())
                }
                None => store_json(value, &mut scratch).map(|()| Some(&scratch[..]))?,
            };
            if let Some(stored) = stored {
                paths.push(path.as_bytes());
                values.push(stored);
            }
        }
        lengths.push(paths.len() - before);
    }
    map_column(&ColumnType::String, &ColumnType::String, offsets(lengths)?, vec![paths.finish(), values.finish()])
}

/// The type of the integers that hold a path of [`PathForm::Integers`].
fn integers_of(ty: &ColumnType) -> ColumnType {
    ty.physical().number_type().unwrap_or(ColumnType::Int64)
}

/// A typed path's values in their [`PathForm`].
fn to_stored(column: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    match PathForm::of(ty) {
        PathForm::Text => Ok(column.clone()),
        PathForm::Integers => to_dynamic(column, &integers_of(ty)),
        // As a float, a Decimal would lose digits.
        PathForm::Dynamic if ty.is_decimal() => with_nulls(strings_as_dynamic(&to_text(column, ty)?)?, column.nulls()),
        PathForm::Dynamic if ty.is_nested() => {
            let json = to_json(column, ty)?;
            let json = strings(&json)?;
            text_column(json.len(), |row, out| {
                Value::Json(json.value(row)).encode(out);
                Ok(())
            })
        }
        PathForm::Dynamic => to_dynamic(column, ty),
    }
}

/// One path of a JSON column, as a column of the path's type.
pub fn json_path(column: &dyn Array, json: &JsonType, path: &[u8]) -> Result<ArrayRef> {
    let lists = Lists::of(column)?;
    let (paths, values) = (strings(&members(&lists.items)?[0])?, strings(&members(&lists.items)?[1])?);
    let value = |row| lists.range(row).find(|&entry| paths.value(entry) == path).map(|entry| values.value(entry));
    let (stored, ty): (ArrayRef, _) =
        (Arc::new(StringColumn::from_iter((0..column.len()).map(value))), json.type_of(path));
    match PathForm::of(ty) {
        PathForm::Text => convert(&stored, &ColumnType::String.nullable(), ty, Purpose::Implicit),
        PathForm::Integers => {
            let integers = convert(&stored, &ColumnType::Dynamic, &integers_of(ty).nullable(), Purpose::Cast)?;
            convert(&integers, &ty.clone().nullable(), ty, Purpose::Implicit)
        }
        PathForm::Dynamic => convert(&stored, &ColumnType::Dynamic, ty, Purpose::Cast),
    }
}
