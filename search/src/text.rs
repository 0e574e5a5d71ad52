//! Finding words and phrases within a text. Case is ignored, and a match never cuts through an ASCII word.

use grainlog_types::lexer::quote_string;

use crate::sql::{Sql, like_pattern};
use crate::value::Text;

/// A character that is in no token.
const SEPARATOR: &str = "[^[:alnum:][:^ascii:]]";

/// Text to mark in a result, in any letter case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Highlight {
    /// The column in which to mark it.
    pub column: String,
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

impl Text {
    fn starts_word(&self) -> bool {
        self.pieces.first().is_some_and(|first| first.starts_with(is_word_character))
    }

    fn ends_word(&self) -> bool {
        self.pieces.last().is_some_and(|last| last.ends_with(is_word_character))
    }

    /// The condition that the text `subject` holds this.
    pub(crate) fn within(&self, subject: &str) -> Sql {
        if let Some(word) = self.whole().filter(|word| !word.is_empty() && word.chars().all(is_word_character)) {
            return Sql::ColumnTest(format!("hasTokenCaseInsensitive({subject}, {})", quote_string(word)));
        }
        let pieces: Vec<&str> = self.pieces.iter().map(String::as_str).filter(|piece| !piece.is_empty()).collect();
        if pieces.len() <= 1 && !self.starts_word() && !self.ends_word() {
            return Sql::ColumnTest(format!("{subject} ILIKE {}", like_pattern(&["", &pieces.concat(), ""])));
        }
        let regex = format!(
            "(?i){}{}{}",
            if self.starts_word() { format!("(^|{SEPARATOR})") } else { String::new() },
            pieces.iter().map(|piece| regex_syntax::escape(piece)).collect::<Vec<_>>().join(r"\S*"),
            if self.ends_word() { format!("($|{SEPARATOR})") } else { String::new() },
        );
        Sql::ColumnTest(format!("match({subject}, {})", quote_string(&regex)))
    }

    pub(crate) fn highlights(&self, column: &str) -> impl Iterator<Item = Highlight> {
        let pieces = self.pieces.iter().enumerate().filter(|(_, piece)| !piece.is_empty());
        pieces.map(|(position, piece)| Highlight {
            column: column.to_owned(),
            text: piece.clone(),
            starts_word: position == 0 && self.starts_word(),
            ends_word: position + 1 == self.pieces.len() && self.ends_word(),
        })
    }
}
