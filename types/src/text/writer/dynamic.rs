//! Writing a Dynamic value as a value of its own type is written.

use super::{Style, write_list};
use crate::text::dynamic::{JsonStyle, Value, items, store_json};
use crate::text::escape::escape;
use crate::text::number::write_float;
use crate::text::utf8::{Masked, mask};

pub(super) fn write(value: Value<'_>, style: Style, out: &mut Vec<u8>) {
    match value {
        Value::Json(array @ [b'[', ..]) => {
            let text = mask(array);
            let items = items(Masked { text: &text, bytes: array }).unwrap_or_default();
            write_list(b"[]", 0..items.len(), out, |at, out| {
                let mut stored = Vec::new();
                match items[at] {
                    item if item.text == "null" || store_json(item, &mut stored).is_err() => {
                        out.extend_from_slice(b"NULL")
                    }
                    _ => write(Value::decode(&stored), Style::Quoted, out),
                }
            });
        }
        Value::String(text) | Value::Json(text) => write_string(text, style, out),
        Value::Float(number) => write_float(number, out),
        Value::Bool(_) | Value::Integer(_) => value.write_json(JsonStyle::EXACT, out),
    }
}

fn write_string(text: &[u8], style: Style, out: &mut Vec<u8>) {
    let quote = (style == Style::Quoted).then_some(b'\'');
    out.extend(quote);
    if style == Style::Raw {
        out.extend_from_slice(text)
    } else {
        escape(text, out)
    }
    out.extend(quote);
}
