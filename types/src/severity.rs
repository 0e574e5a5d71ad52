//! What a level means, however it is spelled. Ingest, search, SQL and the explorer all ask here.

use serde::{Deserialize, Serialize};

/// How bad an event is, from the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Severity {
    /// Finer than debugging.
    Trace,
    /// For the program's authors.
    Debug,
    /// The usual course of things.
    Info,
    /// Usual, and worth a look.
    Notice,
    /// Something may go wrong.
    Warn,
    /// Something has failed.
    Error,
    /// Anything worse than an error.
    Fatal,
}

/// The ways to write one severity. Words match in any letter case.
struct Spellings {
    /// These are levels even within a line of text. The first is the severity's name.
    words: &'static [&'static str],
    /// These could mean something else in a sentence, and count only as the whole of a value.
    values: &'static [&'static str],
    /// On syslog's scale, on Pino's and Bunyan's, and on Monolog's.
    numbers: &'static [u16],
}

/// In the order of [`Severity::ALL`].
const SPELLINGS: [Spellings; 7] = [
    Spellings {
        words: &["trace", "trc", "trce", "verbose", "vrb", "finer", "finest"],
        values: &["t", "v", "silly"],
        numbers: &[10],
    },
    Spellings { words: &["debug", "dbg", "dbug", "debu", "fine"], values: &["d", "config"], numbers: &[7, 20, 100] },
    Spellings {
        words: &["info", "inf", "information", "informational", "log", "note"],
        values: &["i", "success"],
        numbers: &[6, 30, 200],
    },
    Spellings { words: &["notice"], values: &["n"], numbers: &[5, 250] },
    Spellings { words: &["warn", "warning", "wrn"], values: &["w"], numbers: &[4, 40, 300] },
    Spellings { words: &["error", "err", "eror", "erro", "severe"], values: &["e", "fail"], numbers: &[3, 50, 400] },
    Spellings {
        words: &["fatal", "ftl", "fata", "crit", "critical", "alert", "emerg", "emergency", "panic", "dpanic"],
        values: &["f", "c", "a", "assert"],
        numbers: &[0, 1, 2, 60, 500, 550, 600],
    },
];

/// By their numbers in RFC 5424, under the names that rsyslog and `logger` use.
pub const SYSLOG_NAMES: [&str; 8] = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];

impl Severity {
    /// From the least.
    pub const ALL: [Self; 7] =
        [Self::Trace, Self::Debug, Self::Info, Self::Notice, Self::Warn, Self::Error, Self::Fatal];

    /// What the value of a level stands for. A word may have a step after it, as in `DEBUG2` and Go's `ERROR+4`.
    pub fn of(level: &[u8]) -> Option<Self> {
        let level = level.trim_ascii();
        let word = &level[..level.len() - level.iter().rev().take_while(|byte| byte.is_ascii_digit()).count()];
        if word.is_empty() {
            let number = str::from_utf8(level).ok().filter(|digits| *digits == "0" || !digits.starts_with('0'))?;
            let number = number.parse().ok()?;
            return Self::ALL.into_iter().find(|severity| severity.numbers().contains(&number));
        }
        let word = match word {
            [word @ .., b'+' | b'-'] if word.len() + 1 < level.len() => word,
            _ => word,
        };
        Self::ALL.into_iter().find(|severity| severity.names().any(|name| name.as_bytes().eq_ignore_ascii_case(word)))
    }

    /// Whether this word, in any letter case, is a level where it stands out in a line of text.
    pub fn is_word(word: &str) -> bool {
        let Some(initial) = word.bytes().next().map(|first| first.to_ascii_lowercase()) else { return false };
        let is_same = |known: &&str| known.as_bytes()[0] == initial && known.eq_ignore_ascii_case(word);
        SPELLINGS.iter().any(|spellings| spellings.words.iter().any(is_same))
    }

    /// In lower case.
    pub fn name(self) -> &'static str {
        SPELLINGS[self as usize].words[0]
    }

    /// As SQL shows it, where text that is no level has the empty name.
    pub fn name_of(severity: Option<Self>) -> &'static str {
        severity.map_or("", Self::name)
    }

    /// The numbers that stand for it.
    pub fn numbers(self) -> &'static [u16] {
        SPELLINGS[self as usize].numbers
    }

    /// A regular expression that, with case ignored, matches the levels for which [`Self::of`] gives this.
    pub fn regex(self) -> String {
        let numbers: Vec<_> = self.numbers().iter().map(u16::to_string).collect();
        format!(r"^\s*(({})([+-]?[0-9]+)?|{})\s*$", Vec::from_iter(self.names()).join("|"), numbers.join("|"))
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        let Spellings { words, values, .. } = &SPELLINGS[self as usize];
        words.iter().chain(*values).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_one_severity() {
        for severity in Severity::ALL {
            let numbers = severity.numbers().iter().map(u16::to_string);
            for spelling in severity.names().map(str::to_uppercase).chain(numbers) {
                assert_eq!(Severity::of(spelling.as_bytes()), Some(severity), "{spelling}");
            }
        }
    }

    #[test]
    fn a_step_may_follow_a_word_and_nothing_else_may() {
        let names = ["DEBUG2", "ERROR+4", "INFO-1", " WARN ", "D1", "errors", "info-", "-3", "03", "8", ""]
            .map(|level| Severity::name_of(Severity::of(level.as_bytes())));
        assert_eq!(names, ["debug", "error", "info", "warn", "debug", "", "", "", "", "", ""]);
    }
}
