//! Finding words and phrases within a text. SQL's `hasWords` says where a word ends.

use grainlog_types::lexer::quote_string;
use regex_syntax::hir::{Hir, HirKind};

use crate::sql::Sql;
use crate::value::{Text, Value};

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

/// A page marks other characters wherever they are, which at worst marks a little more than has matched.
fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric()
}

/// A browser's regular expressions are of another dialect. So it marks the longest plain text of each alternative.
pub(crate) fn regex_highlights(regex: &str, column: Option<&str>) -> Vec<Highlight> {
    fn texts(node: &Hir) -> Vec<String> {
        let shortest = |texts: &Vec<String>| texts.iter().map(String::len).min();
        match node.kind() {
            HirKind::Literal(literal) => vec![String::from_utf8_lossy(&literal.0).into_owned()],
            HirKind::Capture(group) => texts(&group.sub),
            HirKind::Repetition(repeated) if repeated.min > 0 => texts(&repeated.sub),
            HirKind::Concat(members) => members.iter().map(texts).max_by_key(shortest).unwrap_or_default(),
            HirKind::Alternation(members) => members.iter().flat_map(texts).collect(),
            _ => Vec::new(),
        }
    }
    // With that flag each letter would be a class, and a page marks any letter case anyway.
    let parsed = regex_syntax::parse(regex.strip_prefix("(?i)").unwrap_or(regex));
    let highlight = |text| Highlight { column: column.map(str::to_owned), text, starts_word: false, ends_word: false };
    parsed.iter().flat_map(texts).filter(|text| text.trim().len() > 1).map(highlight).collect()
}

impl Value {
    /// The condition that some text of an array holds it. A range has none.
    pub(crate) fn within_any(&self, array: &str) -> Option<Sql> {
        Some(match self {
            Self::Text(text) if let Some(whole) = text.whole().filter(|_| text.is_entire) => {
                Sql::ColumnTest(format!("has({array}, {})", quote_string(whole)))
            }
            Self::Text(text) => text.within(array),
            Self::Set(members) => Sql::Any(members.iter().map(|member| Text::quoted(member).within(array)).collect()),
            Self::Regex(regex) => Sql::ColumnTest(format!("matchAnyElement({array}, {})", quote_string(regex))),
            Self::Present | Self::Range(..) => return None,
        })
    }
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
        let pieces: Vec<_> = self.pieces.iter().map(|piece| piece.replace('\\', r"\\").replace('*', r"\*")).collect();
        Sql::ColumnTest(format!("hasWords({subject}, {})", quote_string(&pieces.join("*"))))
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
