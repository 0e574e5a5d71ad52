//! The level that a line of plain text states, or that a number stands for.

pub(crate) use grainlog_types::main_columns::LEVEL_NAME as LEVEL;

/// A level is sought this many words into a line: past a process id, a thread's name and a logger's.
const WORDS_SEARCHED: usize = 6;

const NAMES: [&str; 22] = [
    "INFO",
    "WARN",
    "ERROR",
    "DEBUG",
    "WARNING",
    "TRACE",
    "FATAL",
    "NOTICE",
    "CRITICAL",
    "CRIT",
    "SEVERE",
    "ALERT",
    "EMERG",
    "PANIC",
    "VERBOSE",
    "FINE",
    "LOG",
    "INF",
    "WRN",
    "ERR",
    "DBG",
    "INFORMATION",
];

/// By their numbers in RFC 5424, under the names that rsyslog and `logger` use.
pub(crate) const SYSLOG_NAMES: [&str; 8] = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];
/// Pino and Bunyan number these 10, 20 and so forth.
const PINO_NAMES: [&str; 6] = ["trace", "debug", "info", "warn", "error", "fatal"];

/// The name of a number on syslog's scale or on Pino's.
#[inline]
pub(crate) fn of_number(written: &str) -> Option<&'static str> {
    let whole = match written.as_bytes() {
        [b'0'..=b'9', ..] => written.split_once('.').map_or(Some(written), |(whole, fraction)| {
            (!fraction.is_empty() && fraction.bytes().all(|digit| digit == b'0')).then_some(whole)
        })?,
        _ => return None,
    };
    match *whole.as_bytes() {
        [digit @ b'0'..=b'7'] => Some(SYSLOG_NAMES[usize::from(digit - b'0')]),
        [tens @ b'1'..=b'6', b'0'] => Some(PINO_NAMES[usize::from(tens - b'1')]),
        _ => None,
    }
}

pub(crate) fn is_upper_case_name(word: &str) -> bool {
    NAMES.contains(&word)
}

pub(crate) fn is_name(word: &str) -> bool {
    named(word).is_some()
}

fn named(word: &str) -> Option<&'static str> {
    NAMES.into_iter().find(|name| name.eq_ignore_ascii_case(word))
}

/// The level that a message states, in upper case. One that is not in upper case must come first or stand in brackets,
/// or it could be part of a sentence.
pub(crate) fn find(text: &str) -> Option<&'static str> {
    let words = text.split([' ', '\t', '|', '\n']).filter(|word| !word.is_empty()).take(WORDS_SEARCHED);
    let mut follows_numbers = false;
    for (index, word) in words.enumerate() {
        let bare = word.trim_matches(|edge: char| !edge.is_ascii_alphanumeric());
        let is_bracketed = word.starts_with(['[', '<', '(']);
        // Apache writes `[core:error]`, and Python `ERROR:root:…`.
        let name = if is_bracketed { bare.rsplit(':').next() } else { bare.split(':').next() }?;
        let is_set_apart = is_bracketed || (index == 0 && !name.eq_ignore_ascii_case("log"));
        if let Some(level) = named(name).filter(|level| is_set_apart || *level == name) {
            return Some(level);
        }
        // logcat writes `1702  2395 D Tag: …` or `D/Tag( 1702): …`.
        if ((index == 2 && follows_numbers && word.len() == 1) || (index == 0 && word.get(1..2) == Some("/")))
            && let Some(name) = word.bytes().next().and_then(of_letter)
        {
            return Some(name);
        }
        follows_numbers = (index == 0 || follows_numbers) && word.bytes().all(|byte| byte.is_ascii_digit());
    }
    None
}

/// As logcat and glog abbreviate levels.
pub(crate) fn of_letter(letter: u8) -> Option<&'static str> {
    Some(match letter {
        b'V' => "VERBOSE",
        b'D' => "DEBUG",
        b'I' => "INFO",
        b'W' => "WARN",
        b'E' => "ERROR",
        b'F' => "FATAL",
        _ => return None,
    })
}
