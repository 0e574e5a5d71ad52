//! The other names under which loggers write a message and a level. Such a key keeps its own column too.

use grainlog_types::severity::Severity;

use crate::key_list::KeyList;
use crate::row::{Cell, Value};
use crate::{Row, level};

static MESSAGE_KEYS: KeyList = KeyList::new(&[
    "textPayload",
    "@m",
    "@message",
    "RenderedMessage",
    "short_message",
    "log_message",
    "@mt",
    "MessageTemplate",
    "body",
    "event",
    "text",
    "content",
    "line",
]);
/// These count within any object, as in `fields.message` and `jsonPayload.msg`.
const NESTED_MESSAGE_KEYS: [&[u8]; 2] = [b".message", b".msg"];

/// Their values count if they are words, or numbers on the scales that `level` itself takes.
static LEVEL_KEYS: KeyList = KeyList::new(&[
    "LevelDisplayName",
    "levelname",
    "level_name",
    "log.level",
    "log_level",
    "loglevel",
    "lvl",
    "@l",
    "@level",
    "severity_text",
    "severitytext",
    "severity",
    "error_severity",
    "level",
]);
/// These have other uses too, so only a word that is a level counts.
static DOUBTFUL_LEVEL_KEYS: KeyList = KeyList::new(&["s", "l", "sev", "priority", "EntryType"]);
const NESTED_LEVEL_KEYS: [&[u8]; 5] = [b".level", b".lvl", b".severity", b".levelname", b".level.name"];
/// Each has a scale of its own, which [`level_of_number`] knows.
static NUMBER_KEYS: KeyList = KeyList::new(&["severity_number", "SeverityNumber", "levelno", "PRIORITY"]);

/// Keys are ranked within their list, and the lists in the order above.
const LIST: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct LevelAlias<'a> {
    pub(super) name: &'a str,
    /// Whether it is what journald gives to all of a program's output, so that one in the message counts first.
    pub(super) is_default: bool,
}

/// Whether a row's message may have been taken from this key.
pub fn is_message_alias(key: &str) -> bool {
    MESSAGE_KEYS.has(key.as_bytes()) || ends_with_any(key.as_bytes(), &NESTED_MESSAGE_KEYS)
}

/// The position of the cell that holds the text of a row with no `message`.
pub(super) fn message(row: &Row<'_>) -> Option<usize> {
    let rank = |cell: &Cell| {
        let key = Some(row.bytes(cell.key)).filter(|_| cell.value == Value::Text && !cell.written.is_empty())?;
        // A nested message is a surer sign than the last names of the list are.
        let nested = || ends_with_any(key, &NESTED_MESSAGE_KEYS).then_some((1, key.len()));
        MESSAGE_KEYS.rank(key).map(|rank| (rank, 0)).or_else(nested)
    };
    row.cells.iter().zip(0..).filter_map(|(cell, at)| Some((rank(cell)?, at))).min().map(|(_, at)| at)
}

/// The level of a row with no `level`.
pub(super) fn level<'a>(row: &Row<'a>) -> Option<LevelAlias<'a>> {
    level_among(row.cells.iter().map(|cell| (row.bytes(cell.key), || row.text(cell.written))))
}

/// `cells` gives each key, with a way to read its value.
#[inline]
pub(super) fn level_among<'a>(cells: impl Iterator<Item = (&'a [u8], impl Fn() -> &'a str)>) -> Option<LevelAlias<'a>> {
    let ranked = cells.filter_map(|(key, value)| {
        let stated = |name| LevelAlias { name, is_default: false };
        if let Some(rank) = LEVEL_KEYS.rank(key) {
            return severity_of(value()).map(|_| (rank, stated(value())));
        }
        if let Some(rank) = NUMBER_KEYS.rank(key)
            && let Some(alias) = level_of_number(key, value())
        {
            return Some((2 * LIST + rank, alias));
        }
        let is_doubtful = DOUBTFUL_LEVEL_KEYS.has(key) || ends_with_any(key, &NESTED_LEVEL_KEYS);
        (is_doubtful && is_plainly_a_level(value())).then(|| (LIST + key.len().min(LIST - 1), stated(value())))
    });
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, alias)| alias)
}

fn severity_of(value: &str) -> Option<Severity> {
    Severity::of(value.as_bytes())
}

/// A word, or one of the capitals that MongoDB writes.
fn is_plainly_a_level(value: &str) -> bool {
    Severity::is_word(value) || matches!(value.as_bytes(), [b'F' | b'E' | b'W' | b'I'] | [b'D', b'1'..=b'5'])
}

fn level_of_number(key: &[u8], value: &str) -> Option<LevelAlias<'static>> {
    let number = value.parse::<u8>().ok()?;
    let name = match key {
        // In another case it is more often the priority of a task.
        b"PRIORITY" if number < 8 => return level::of_number(value).map(|name| LevelAlias { name, is_default: true }),
        _ if key.eq_ignore_ascii_case(b"priority") => None,
        // Python's.
        b"levelno" => ["TRACE", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"].get(usize::from(number / 10)).copied(),
        _ => level::of_otel_number(number.into()),
    };
    name.map(|name| LevelAlias { name, is_default: false })
}

#[inline]
fn ends_with_any(key: &[u8], endings: &[&[u8]]) -> bool {
    let ends_with = |ending: &&[u8]| {
        key.len() > ending.len()
            && key[key.len() - ending.len()] == b'.'
            && key[key.len() - ending.len()..].eq_ignore_ascii_case(ending)
    };
    endings.iter().any(ends_with)
}
