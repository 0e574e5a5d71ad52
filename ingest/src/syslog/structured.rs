//! RFC 5424's structured data: `[id key="value" …][id …]`.

use crate::json::split_quoted;
use crate::records::Draft;
use crate::row::{Span, Value};

/// The RFC allows 32. Each key repeats its element's id, so there must be some bound.
const MAX_ID_BYTES: usize = 128;

/// The structured data and the message. Data that is malformed is part of the message.
pub(super) fn split(text: &str) -> (&str, &str) {
    let mut rest = text;
    while let Some(after) = element(rest, |_, _| {}) {
        rest = after;
    }
    let data = &text[..text.len() - rest.len()];
    let rest = rest
        .strip_prefix('-')
        .filter(|after| data.is_empty() && (after.is_empty() || after.starts_with(' ')))
        .unwrap_or(rest);
    (data, rest.strip_prefix(' ').unwrap_or(rest))
}

/// Adds `id.key` for each parameter of what [`split`] gave, and an empty `sd.id` for an element that has none.
/// The RFC lets a parameter repeat, as `ip` does in its own `origin`.
pub(super) fn add_to(mut data: &str, draft: &mut Draft<'_>) {
    let first = draft.cells().len();
    while let Some(after) = element(data, |id, parameter| match parameter {
        None => {
            let key = draft.compose(|out| out.extend(["sd.", id]));
            draft.push(key, Span::default(), Value::Text);
        }
        Some((key, value)) => {
            let key = draft.compose(|out| out.extend([id, ".", key]));
            let value = draft.compose(|out| unescape(value, out));
            draft.push(key, value, Value::Text);
        }
    }) {
        data = after;
    }
    draft.gather_repeats(first);
}

/// Visits the parameters of the element with which `text` starts, and returns what follows it.
fn element(text: &str, mut visit: impl FnMut(&str, Option<(&str, &str)>)) -> Option<&str> {
    let text = text.strip_prefix('[')?;
    let (id, mut rest) = text.split_at(text.find([' ', ']']).filter(|length| (1..=MAX_ID_BYTES).contains(length))?);
    if rest.starts_with(']') {
        visit(id, None);
    }
    while !rest.starts_with(']') {
        let (key, quoted) = rest.strip_prefix(' ')?.split_once("=\"").filter(|(key, _)| !key.contains([' ', ']']))?;
        let (value, after) = split_quoted(quoted)?;
        visit(id, Some((key, value)));
        rest = after;
    }
    Some(&rest[1..])
}

/// A backslash escapes `"`, `\` and `]`. Before anything else it stays.
fn unescape(mut text: &str, out: &mut String) {
    while let Some((before, after)) = text.split_once('\\') {
        out.push_str(before);
        let (escaped, rest) = if after.starts_with(['"', '\\', ']']) { after.split_at(1) } else { ("\\", after) };
        out.push_str(escaped);
        text = rest;
    }
    out.push_str(text);
}
