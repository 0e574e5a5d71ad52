//! Finding words and phrases within a text. Case is ignored, and a match never cuts through an ASCII word.

use grainlog_types::lexer::quote_string;

use crate::sql::{Sql, like_pattern};
use crate::value::{Text, Value};

/// A character that is in no token.
const SEPARATOR: &str = "[^[:alnum:][:^ascii:]]";

/// Text to mark in a result, in any letter case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Highlight {
    /// The column in which to mark it. `None` for all of them.
    pub column: Option<String>,
    /// What to mark.
    pub text: String,
    /// No ASCII letter or digit may come just before it.
    pub starts_word: bool,
    /// Nor just after it.
    pub ends_word: bool,
}

/// Other scripts may have no spaces between their words, so only these need a boundary.
fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric()
}

impl Value {
    /// Whether it takes a regular expression to find it within a text.
    pub(crate) fn needs_regex(&self) -> bool {
        match self {
            Self::Text(text) => text.needs_regex(),
            Self::Set(members) => members.iter().any(|member| Text::quoted(member).needs_regex()),
            Self::Regex(_) => true,
            Self::Present | Self::Range(..) => false,
        }
    }

    /// The regular expression that finds it within a text. A range has none.
    pub(crate) fn regex(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.regex()),
            Self::Set(members) => {
                members.iter().map(|member| Text::quoted(member).regex()).reduce(|a, b| format!("{a}|{b}"))
            }
            Self::Regex(regex) => Some(regex.clone()),
            Self::Present | Self::Range(..) => None,
        }
    }
}

impl Text {
    fn starts_word(&self) -> bool {
        self.pieces.first().is_some_and(|first| first.starts_with(is_word_character))
    }

    fn ends_word(&self) -> bool {
        self.pieces.last().is_some_and(|last| last.ends_with(is_word_character))
    }

    fn word_alone(&self) -> Option<&str> {
        self.whole().filter(|word| !word.is_empty() && word.chars().all(is_word_character))
    }

    fn filled_pieces(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().map(String::as_str).filter(|piece| !piece.is_empty())
    }

    /// Whether it takes a regular expression to find it.
    fn needs_regex(&self) -> bool {
        self.word_alone().is_none() && (self.filled_pieces().count() > 1 || self.starts_word() || self.ends_word())
    }

    /// The regular expression that finds it within a text.
    fn regex(&self) -> String {
        format!(
            "(?i){}{}{}",
            if self.starts_word() { format!("(^|{SEPARATOR})") } else { String::new() },
            self.filled_pieces().map(regex_syntax::escape).collect::<Vec<_>>().join(r"\S*"),
            if self.ends_word() { format!("($|{SEPARATOR})") } else { String::new() },
        )
    }

    /// The condition that the text `subject` holds this.
    pub(crate) fn within(&self, subject: &str) -> Sql {
        Sql::ColumnTest(match self.word_alone() {
            Some(word) => format!("hasTokenCaseInsensitive({subject}, {})", quote_string(word)),
            None if self.needs_regex() => format!("match({subject}, {})", quote_string(&self.regex())),
            None => format!("{subject} ILIKE {}", like_pattern(&["", &self.pieces.concat(), ""])),
        })
    }

    pub(crate) fn highlights(&self, column: Option<&str>) -> impl Iterator<Item = Highlight> {
        let pieces = self.pieces.iter().enumerate().filter(|(_, piece)| !piece.is_empty());
        pieces.map(move |(position, piece)| Highlight {
            column: column.map(str::to_owned),
            text: piece.clone(),
            starts_word: position == 0 && self.starts_word(),
            ends_word: position + 1 == self.pieces.len() && self.ends_word(),
        })
    }
}
