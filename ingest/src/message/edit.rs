//! The keys within a message, for whoever changes a stored value and must keep the message and its keys in step.

use super::inner::InnerFormat;
use crate::Records;
use crate::row::Value;
use crate::time::{TimeOptions, TimeReader};

/// A key that a message gives to its row.
#[derive(Debug, PartialEq, Eq)]
pub struct InnerField {
    /// As the message has it. In the row it is `message.key` if the name is taken.
    pub key: String,
    /// As text.
    pub value: String,
}

/// None, unless the message is wholly JSON, logfmt, klog or a line of an access log.
pub fn inner_fields(message: &str) -> Vec<InnerField> {
    let found = located_fields(message).into_iter().flat_map(|(_, fields)| fields);
    found.map(|(field, _)| field).collect()
}

/// The message with each value of a key replaced, or with `None` taken out. `None` if it has no such key.
///
/// The key stays, so that the line keeps its format: JSON gets `null`, and the other formats an empty value or a dash.
pub fn with_inner_value(message: &str, key: &str, value: Option<&str>) -> Option<String> {
    let (format, fields) = located_fields(message)?;
    let places: Vec<_> = fields.into_iter().filter(|(field, _)| field.key == key).filter_map(|(_, at)| at).collect();
    let mut edited = Some(message.to_owned()).filter(|_| !places.is_empty())?;
    for Place { range, is_quoted } in places.into_iter().rev() {
        let quoted = || serde_json::Value::from(value.unwrap_or_default()).to_string();
        let is_bare = value.is_some_and(|value| !is_quoted && Value::of_untyped(value) != Value::Text);
        let written = match (format, value) {
            (InnerFormat::Access, _) => value.unwrap_or("-").replace('"', "\\\""),
            (_, Some(value)) if is_bare => value.to_owned(),
            (InnerFormat::Json, None) => "null".to_owned(),
            _ => quoted(),
        };
        let quotes = usize::from(is_quoted && format != InnerFormat::Access);
        edited.replace_range(range.start - quotes..range.end + quotes, &written);
    }
    Some(edited)
}

/// Where a message has a value, without any quotes.
struct Place {
    range: std::ops::Range<usize>,
    is_quoted: bool,
}

type LocatedFields = Vec<(InnerField, Option<Place>)>;

/// A value that the message only implies, such as klog's level, has no place.
fn located_fields(message: &str) -> Option<(InnerFormat, LocatedFields)> {
    let (format, text) = (InnerFormat::likely(message)?, InnerFormat::record_in(message));
    let (mut records, options) = (Records::default(), TimeOptions::default());
    let mut draft = records.draft(text, 0).noting_places();
    format.read(text, &TimeReader::new(&options, None), &mut draft)?;
    let offset = text.as_ptr().addr() - message.as_ptr().addr();
    let fields = draft.cells().iter().map(|cell| {
        let place = draft.place_of(cell.written).map(|range| {
            let (before, after) = (text[..range.start].bytes().last(), text.as_bytes().get(range.end).copied());
            let is_quoted = matches!(before, Some(b'"' | b'\'')) && before == after;
            Place { range: offset + range.start..offset + range.end, is_quoted }
        });
        (InnerField { key: draft.read(cell.key).to_owned(), value: draft.read(cell.written).to_owned() }, place)
    });
    Some((format, fields.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_replaced_in_the_format_of_its_message() {
        let access = r#"::1 - kim [01/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 5"#;
        for (message, key, value, edited) in [
            (r#" {"a":{"k":"x\"é"},"k":1}"#, "a.k", None, r#" {"a":{"k":null},"k":1}"#),
            (r#"{"k":1,"b":2,"k":[3]}"#, "k", Some("a\"b"), r#"{"k":"a\"b","b":2,"k":"a\"b"}"#),
            (r#"{"k":1,"b":"2"}"#, "k", Some("7"), r#"{"k":7,"b":"2"}"#),
            (r#"a=1 k="x\ty" b='c d'"#, "k", None, r#"a=1 k="" b='c d'"#),
            ("a=1 b='c d'", "b", Some("e f"), r#"a=1 b="e f""#),
            (access, "remote_user", None, &access.replace("kim", "-")),
        ] {
            assert_eq!(with_inner_value(message, key, value).as_deref(), Some(edited));
        }
        assert_eq!(with_inner_value("k is 1", "k", None), None);
    }
}
