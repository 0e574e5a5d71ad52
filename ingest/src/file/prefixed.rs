//! The output of several containers at once, as `docker compose logs` and `kubectl logs --prefix` print it.

use grainlog_types::severity::Severity;

use crate::pod;
use crate::records::{Draft, Joining, MESSAGE};
use crate::row::Value;
use crate::time::{Stamp, TimeReader};

/// Holds the name that Compose prints.
const COMPOSE_NAME: &str = "container";

/// `name  | text`, or `[pod/name/container] text`.
pub(super) struct Prefixed<'a> {
    pod: Option<&'a str>,
    container: &'a str,
    text: &'a str,
    /// Whether the line could hardly be anything else, such as a row of a table.
    pub(super) is_typical: bool,
}

impl<'a> Prefixed<'a> {
    pub(super) fn split(line: &'a str) -> Option<Self> {
        if let Some(rest) = line.strip_prefix("[pod/") {
            let (names, text) = rest.split_once(']')?;
            let (pod, container) = names.split_once('/')?;
            return Some(Self { pod: Some(pod), container, text: after_space(text), is_typical: true });
        }
        let length = line.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte)).count();
        let (name, rest) = line.split_at(length);
        let text = rest.strip_prefix(' ')?.trim_start_matches(' ').strip_prefix('|')?;
        let has_index = name.rsplit_once(['-', '_']).is_some_and(|(_, index)| index.parse::<u8>().is_ok());
        let is_typical = has_index || text.starts_with(" {") || (rest.starts_with("  ") && !text.contains(" | "));
        let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic()) && !Severity::is_word(name);
        is_name.then_some(Self { pod: None, container: name, text: after_space(text), is_typical })
    }

    pub(super) fn add_to(&self, times: &TimeReader<'_>, draft: &mut Draft<'_>) -> Stamp {
        let (stamp, text) = split_runtime_time(self.text, times).unwrap_or((Stamp::Unknown, self.text));
        draft.add(MESSAGE, text, Value::Text);
        self.pod.into_iter().for_each(|name| draft.add(pod::POD, name, Value::Tag));
        draft.add(if self.pod.is_some() { pod::CONTAINER } else { COMPOSE_NAME }, self.container, Value::Tag);
        draft.set_joining(Joining::Line);
        stamp
    }
}

/// The time that `--timestamps` puts before each line of a container, and the line.
fn split_runtime_time<'a>(text: &'a str, times: &TimeReader<'_>) -> Option<(Stamp, &'a str)> {
    let (stamp, length) = times.prefix(text).filter(|_| starts_with_runtime_time(text))?;
    Some((stamp, after_space(&text[length..])))
}

/// Such a time has all nine digits of its fraction, as few programs' own do.
#[inline]
pub(super) fn starts_with_runtime_time(text: &str) -> bool {
    let fraction = text.as_bytes().get("2026-03-01T10:00:00".len()..).unwrap_or_default();
    matches!(fraction, [b'.', _, _, _, _, _, _, _, _, b'0'..=b'9', b'Z' | b'+' | b'-', ..])
        && fraction[1..9].iter().all(u8::is_ascii_digit)
}

/// Further spaces are the line's own indentation.
pub(super) fn after_space(text: &str) -> &str {
    text.strip_prefix(' ').unwrap_or(text)
}
