//! A JSON value as the text of a column. A number keeps its spelling, so none is rounded on the way.

use std::borrow::Cow;

use grainlog_types::text::{JsonMembers, Masked, SHOWN_NULL, json_scalar_text, json_string, lossy};
use grainlog_types::{ColumnType, Result};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::text_column::TextColumn;
use super::{cannot_parse, shorten};
use crate::column::stored_form;

pub(super) fn push<'a>(column: &mut TextColumn, ty: &ColumnType, value: Masked<'a>) -> Result<()> {
    let part = |part: &'a RawValue| value.part(part.get());
    let unfit = || cannot_parse(format!("Cannot read {} as {ty}", shorten(value.text)));
    match (column, ty, value.bytes) {
        (column, _, b"null") => column.push_nulls(1),
        (TextColumn::Scalar(texts), ty, _) => texts.append_value(json_scalar_text(value, ty).ok_or_else(unfit)?),
        (TextColumn::Dynamic(values), _, json) => values.append_option(stored_form(json)?),
        (TextColumn::Array { lengths, items }, ColumnType::Array(item), [b'[', ..]) => {
            let values: Vec<&RawValue> = parse(value.text)?;
            lengths.push(values.len());
            values.iter().try_for_each(|value| push(items, item, part(value)))?;
        }
        (TextColumn::Map { lengths, entries }, ColumnType::Map(_, ty), [b'{', ..]) => {
            let (JsonMembers(members), [keys, values]) = (parse(value.text)?, &mut **entries);
            lengths.push(members.len());
            for (key, value) in members {
                let TextColumn::Scalar(keys) = keys else { return Err(cannot_parse("A key in JSON cannot be nested")) };
                keys.append_value(content(part(key))?);
                push(values, ty, part(value))?;
            }
        }
        (TextColumn::Tuple(members), ColumnType::Tuple(types), [b'[', ..])
            if let values = parse::<Vec<&RawValue>>(value.text)?
                && values.len() == types.len() =>
        {
            members
                .iter_mut()
                .zip(types)
                .zip(values)
                .try_for_each(|((member, ty), value)| push(member, ty, part(value)))?;
        }
        (TextColumn::Tuple(members), ColumnType::Tuple(types), [b'{', ..]) if types.names().is_some() => {
            let mut values = vec![None; types.len()];
            for (key, value) in parse::<JsonMembers>(value.text)?.0 {
                if let Some(at) = types.position(&key_text(part(key))?) {
                    values[at].get_or_insert(part(value));
                }
            }
            for ((member, ty), value) in members.iter_mut().zip(types).zip(values) {
                push(member, ty, value.unwrap_or(Masked::plain("null")))?;
            }
        }
        _ => return Err(unfit()),
    }
    Ok(())
}

/// As [`push`], for the formats whose every value is a string with its text.
pub(super) fn push_string(column: &mut TextColumn, ty: &ColumnType, value: Masked<'_>) -> Result<()> {
    let is_null = ty.is_nullable() && json_string(value).is_some_and(|text| *text == *SHOWN_NULL.as_bytes());
    push(column, ty, if is_null { Masked::plain("null") } else { value })
}

fn content(string: Masked<'_>) -> Result<Cow<'_, [u8]>> {
    json_string(string).ok_or_else(|| cannot_parse(format!("Bad JSON: {}", shorten(string.text))))
}

/// A key as the name of a column.
pub(super) fn key_text(key: Masked<'_>) -> Result<Cow<'_, str>> {
    Ok(match content(key)? {
        Cow::Borrowed(bytes) => lossy(bytes),
        Cow::Owned(bytes) => lossy(&bytes).into_owned().into(),
    })
}

pub(super) fn parse<'a, T: Deserialize<'a>>(value: &'a str) -> Result<T> {
    serde_json::from_str(value).map_err(|error| cannot_parse(format!("Bad JSON: {error}")))
}
