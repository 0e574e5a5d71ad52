//! A row may have a value twice: in its message, and under a key that ingest has read from the message or taken the
//! message from. A rule that hides the one must hide the other.

use std::collections::BTreeMap;

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;
use grainlog_engine::TableSchema;
use grainlog_ingest::{InnerField, inner_fields, is_message_alias, with_inner_value};
use grainlog_types::main_columns::MESSAGE_NAME;
use grainlog_types::{ColumnType, Result, StringColumn};

use super::placing::is_time;
use super::rows::{KeyedRows, TypedValues};

/// A key's values before and after a SET, as text, and the rows in which they differ.
pub(super) struct Change<'a> {
    pub(super) key: &'a str,
    pub(super) old: &'a StringColumn,
    pub(super) new: &'a StringColumn,
    pub(super) rows: &'a BooleanBuffer,
}

/// New values for some rows, which rise.
type Edits = Vec<(usize, Option<String>)>;

pub(super) fn is_message(schema: &TableSchema, key: &str) -> bool {
    schema.main_columns().message.as_deref() == Some(key)
}

/// The name of a key from within the message, if the row has a key of its own name too.
pub(super) fn inner_name(key: &str) -> String {
    format!("{MESSAGE_NAME}.{key}")
}

/// Takes the values of the keys that `is_unwanted` out of the messages. All of them are `key` or lie within it.
pub(super) fn remove_inner(
    rows: &mut KeyedRows<'_>,
    chosen: &BooleanBuffer,
    key: &str,
    is_unwanted: impl Fn(&str) -> bool,
) -> Result<BooleanBuffer> {
    edit_messages(rows, chosen, key, |_, message| {
        let unwanted = inner_fields(message).into_iter().filter(|field| is_unwanted(&field.key));
        unwanted.fold(None, |edited: Option<String>, field| {
            with_inner_value(edited.as_deref().unwrap_or(message), &field.key, None).or(edited)
        })
    })
}

/// Makes the copies of a key's values follow them. `is_redaction` says that the new values come of the old.
pub(super) fn keep_in_step(rows: &mut KeyedRows<'_>, change: &Change<'_>, is_redaction: bool) -> Result<()> {
    let (schema, Change { key, old, new, .. }) = (rows.schema().clone(), change);
    let Some(message) = &schema.main_columns().message else { return Ok(()) };
    if message == key {
        return if is_redaction { follow_message(rows, change) } else { Ok(()) };
    }
    // These say how a line is to be read, and the line stays as it was written.
    if is_time(&schema, key) || schema.main_columns().level.as_deref() == Some(key) {
        return Ok(());
    }
    if is_message_alias(key) {
        follow_copies(rows, message, change)?;
    }
    let key = key.strip_prefix(&inner_name("")).unwrap_or(key);
    let had_value: BooleanBuffer =
        change.rows.iter().enumerate().map(|(row, is_changed)| is_changed && old.is_valid(row)).collect();
    edit_messages(rows, &had_value, key, |row, message| with_inner_value(message, key, text_at(new, row).as_deref()))
        .map(drop)
}

/// Where another key has just the value that has changed, it takes the new one.
fn follow_copies(rows: &mut KeyedRows<'_>, other: &str, change: &Change<'_>) -> Result<()> {
    let copies = rows.texts(other)?;
    let is_copy = |(row, copy): (usize, Option<&[u8]>)| {
        change.rows.value(row) && change.old.is_valid(row) && copy == Some(change.old.value(row))
    };
    let copied = copies.iter().enumerate().map(is_copy).collect();
    rows.set(other, &TypedValues::texts(change.new.clone()), &copied, || ColumnType::String.nullable()).map(drop)
}

/// The key that a message was taken from, such as `textPayload`, changes with it.
fn follow_in_aliases(rows: &mut KeyedRows<'_>, change: &Change<'_>) -> Result<()> {
    let (schema, is_any_changed) = (rows.schema().clone(), change.rows.has_true());
    let names = schema
        .columns
        .iter()
        .take_while(|_| is_any_changed)
        .filter(|column| column.is_ordinary())
        .map(|column| &column.name);
    names
        .filter(|name| *name != change.key && is_message_alias(name))
        .try_for_each(|name| follow_copies(rows, name, change))
}

/// The keys that were read from a message take their values from its new text. If that is no record any more, a key
/// stays only if its value is still in it.
fn follow_message(rows: &mut KeyedRows<'_>, change: &Change<'_>) -> Result<()> {
    follow_in_aliases(rows, change)?;
    let mut edits = BTreeMap::<String, Edits>::new();
    for row in change.rows.set_indices() {
        let [old, new] = [change.old, change.new].map(|texts| text_at(texts, row).unwrap_or_default());
        let mut later: BTreeMap<_, _> = inner_fields(&new).into_iter().map(|field| (field.key, field.value)).collect();
        let is_record = !later.is_empty();
        let earlier: BTreeMap<_, _> =
            inner_fields(&old).into_iter().map(|InnerField { key, value }| (key, value)).collect();
        for (key, value) in earlier {
            let now = later.remove(&key);
            if if is_record { now.as_ref() != Some(&value) } else { !new.contains(&value) } {
                edits.entry(key).or_default().push((row, now));
            }
        }
    }
    for (key, edits) in edits {
        let (values, mut edited) = spread_edits(edits, rows.len());
        for name in [inner_name(&key), key] {
            if name != change.key && !is_time(rows.schema(), &name) {
                let given = &TypedValues::texts(rows.texts(&name)?).given()? & &edited;
                rows.set(&name, &values, &given, || ColumnType::String.nullable())?;
                edited = &edited & &!&given;
            }
        }
    }
    Ok(())
}

/// Has `edit` give a new text for those of the chosen rows' messages that may have the key. Returns the rows that got one.
fn edit_messages(
    rows: &mut KeyedRows<'_>,
    chosen: &BooleanBuffer,
    key: &str,
    edit: impl Fn(usize, &str) -> Option<String>,
) -> Result<BooleanBuffer> {
    let Some(name) = rows.schema().main_columns().message.clone() else {
        return Ok(BooleanBuffer::new_unset(rows.len()));
    };
    // Most messages need not be parsed. An access line names no keys, and so is known by the row's having this one.
    let has_key = TypedValues::texts(rows.texts(key)?).given()?;
    let finder = memchr::memmem::Finder::new(key.rsplit('.').next().unwrap_or(key));
    let messages = rows.texts(&name)?;
    let edited = chosen.set_indices().filter(|row| messages.is_valid(*row)).filter_map(|row| {
        let message = Some(messages.value(row)).filter(|text| has_key.value(row) || finder.find(text).is_some())?;
        let message = String::from_utf8_lossy(message);
        Some((row, Some(edit(row, &message).filter(|edited| *edited != message)?)))
    });
    let (values, edited) = spread_edits(edited.collect(), rows.len());
    follow_in_aliases(rows, &Change { key: &name, old: &messages, new: &values.to_texts()?, rows: &edited })?;
    rows.set(&name, &values, &edited, || ColumnType::String.nullable())?;
    Ok(edited)
}

fn spread_edits(edits: Edits, len: usize) -> (TypedValues, BooleanBuffer) {
    let (mut values, mut edited) = (vec![None; len], vec![false; len]);
    edits.into_iter().for_each(|(row, value)| (values[row], edited[row]) = (value, true));
    (TypedValues::texts(values.into_iter().collect()), edited.into())
}

fn text_at(texts: &StringColumn, row: usize) -> Option<String> {
    texts.is_valid(row).then(|| String::from_utf8_lossy(texts.value(row)).into_owned())
}
