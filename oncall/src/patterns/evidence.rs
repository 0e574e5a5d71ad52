//! When words that differ at one place are the values of one variable, and when they make different messages.
//!
//! `user ann left` and `user bob left` are one kind of message, and `disk mounted` and `disk failed` are two. What tells
//! them apart is how many words there are, what comes before them, and what they look like.

use grainlog_index::shape::{ANY_WORD, VARIABLE};

/// So many words at one place are values, whatever they look like.
const MANY_WORDS: usize = 12;

/// A reader never wants these hidden in a variable.
const OUTCOMES: &[&str] = &[
    "abort",
    "aborted",
    "accepted",
    "begin",
    "close",
    "closed",
    "complete",
    "completed",
    "crashed",
    "denied",
    "disabled",
    "done",
    "down",
    "enabled",
    "end",
    "error",
    "fail",
    "failed",
    "failure",
    "fatal",
    "finish",
    "finished",
    "invalid",
    "lost",
    "no",
    "not",
    "off",
    "ok",
    "on",
    "open",
    "opened",
    "panic",
    "refused",
    "rejected",
    "start",
    "started",
    "stop",
    "stopped",
    "succeeded",
    "success",
    "successful",
    "timeout",
    "unavailable",
    "up",
    "warning",
];
const LITERALS: &[&str] = &["true", "false", "null", "nil", "none", VARIABLE, ANY_WORD];
/// A name usually follows these.
const NAMING_WORDS: &[&str] = &[
    "account",
    "bucket",
    "class",
    "client",
    "container",
    "database",
    "device",
    "file",
    "group",
    "host",
    "id",
    "index",
    "interface",
    "job",
    "key",
    "module",
    "name",
    "namespace",
    "node",
    "package",
    "pod",
    "process",
    "queue",
    "region",
    "server",
    "service",
    "table",
    "tenant",
    "topic",
    "user",
    "username",
    "volume",
];
/// The values of these keys say what happened.
const MESSAGE_KEYS: &[&str] = &["action", "err", "error", "event", "level", "message", "msg", "op"];

fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|own| own.eq_ignore_ascii_case(word))
}

/// Whether the word always keeps its messages apart.
pub(super) fn is_outcome(word: &str) -> bool {
    is_among(word, OUTCOMES) || word.ends_with("Exception") || word.ends_with("Error")
}

/// What the pieces around a place say of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    /// As in `key=value` or `"key":"value"`.
    Value,
    /// It is in quotes or brackets, or follows a word such as `user`.
    Name,
    /// It starts the message, or is a key.
    Heading,
    Prose,
}

impl Slot {
    /// `text` gives the piece at so many places after this one, or "".
    pub(super) fn of<'a>(text: impl Fn(isize) -> &'a str) -> Self {
        let sign = if matches!(text(-1), "\"" | "'") && text(1) == text(-1) { -2 } else { -1 };
        let key = match (text(sign), text(sign - 1)) {
            (":", "\"" | "'") => Some(text(sign - 2)),
            ("=", key) => Some(key),
            _ => None,
        };
        match (text(-1), text(1), key) {
            ("", ..) | (_, "=", _) => Self::Heading,
            (_, "\"", None) if text(2) == ":" => Self::Heading,
            (.., Some(key)) if is_among(key, MESSAGE_KEYS) => Self::Heading,
            (.., Some(_)) => Self::Value,
            ("\"", "\"", _) | ("'", "'", _) | ("[", "]", _) => Self::Name,
            (":", ..) if is_among(text(-2), NAMING_WORDS) => Self::Name,
            (before, ..) if is_among(before, NAMING_WORDS) => Self::Name,
            _ => Self::Prose,
        }
    }

    /// Whether the word names a state, as `paused` and `RUNNING` do, among so many that differ just here.
    pub(super) fn is_state(self, word: &str, among: usize) -> bool {
        let looks_so = || {
            (word.len() > 5 && (word.ends_with("ed") || word.ends_with("ing")))
                || (word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_uppercase()))
        };
        self != Self::Value && among < MANY_WORDS && looks_so() && !is_among(word, LITERALS)
    }

    /// Whether these distinct words are one variable's values, in messages that share `context` other words.
    pub(super) fn holds_variable(self, words: &[&str], context: usize) -> bool {
        let has_variable = words.iter().any(|&word| word == VARIABLE || word == ANY_WORD);
        let needed = match self {
            _ if context == 0 => 8 * MANY_WORDS,
            _ if words.iter().all(|word| is_among(word, LITERALS)) => 2,
            Self::Value => 2,
            Self::Name if has_variable || context >= 2 => 2,
            Self::Prose if has_variable && context >= 2 => 2,
            Self::Name => 3,
            Self::Prose if context >= 2 && words.iter().all(|word| is_identifier(word)) => 3,
            Self::Prose if context >= 3 => 4,
            Self::Heading if context >= 3 && has_variable => 4,
            Self::Prose => 6,
            Self::Heading if context >= 3 => 6,
            Self::Heading => MANY_WORDS,
        };
        words.len() >= needed
    }
}

/// As `max_size`, `web-a` and `ui.Main` are, and no word of prose is.
fn is_identifier(word: &str) -> bool {
    word.contains(['_', '-', '.', '/', '$', '#'])
}
