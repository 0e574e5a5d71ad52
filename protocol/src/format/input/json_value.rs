//! A JSON value as the text of a column. A number keeps its spelling, so none is rounded on the way.

use std::borrow::Cow;
use std::fmt;

use grainlog_types::calendar::SECONDS_PER_DAY;
use grainlog_types::text::{Masked, json_string, lossy};
use grainlog_types::{ColumnType, Result, StringColumnBuilder};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::text_column::TextColumn;
use super::{cannot_parse, shorten};

pub(super) fn push<'a>(column: &mut TextColumn, ty: &ColumnType, value: Masked<'a>) -> Result<()> {
    let part = |part: &'a RawValue| value.part(part.get());
    match (column, ty, value.bytes) {
        (column, _, b"null") => column.push_nulls(1),
        (TextColumn::Scalar(texts), ty, _) => push_scalar(texts, ty, value)?,
        (TextColumn::Array { lengths, items }, ColumnType::Array(item), [b'[', ..]) => {
            let values: Vec<&RawValue> = parse(value.text)?;
            lengths.push(values.len());
            values.iter().try_for_each(|value| push(items, item, part(value)))?;
        }
        (TextColumn::Map { lengths, entries }, ColumnType::Map(_, ty), [b'{', ..]) => {
            let (Members(members), [keys, values]) = (parse(value.text)?, &mut **entries);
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
        _ => return Err(cannot_parse(format!("Cannot read {} as {ty}", shorten(value.text)))),
    }
    Ok(())
}

fn push_scalar(texts: &mut StringColumnBuilder, ty: &ColumnType, value: Masked<'_>) -> Result<()> {
    let (text, is_number) = (value.text, ty.is_number());
    match text.as_bytes() {
        b"\"\"" | b"false" if is_number => texts.append_value("0"),
        b"true" if is_number => texts.append_value("1"),
        [b'"', ..] => texts.append_value(content(value)?),
        // With ten digits, a number is read as Unix seconds, and never as a year or a date.
        [b'0'..=b'9', ..] if ty.is_temporal() => match (text.parse::<u16>(), text.split_once('.')) {
            (Ok(days), _) if ty.is_date() => {
                texts.append_value(format!("{:010}", i64::from(days) * SECONDS_PER_DAY));
            }
            (_, Some((seconds, fraction))) => texts.append_value(format!("{seconds:0>10}.{fraction}")),
            (_, None) => texts.append_value(format!("{text:0>10}")),
        },
        _ => texts.append_value(value.bytes),
    }
    Ok(())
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

/// An object's members in their order, with repeated keys kept and nothing parsed yet.
pub(super) struct Members<'a>(pub(super) Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::with_capacity(16)))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
