//! Words as a person searches for them: case is ignored, and a match never cuts through a [word](super::script).
//!
//! Nearly every match has ASCII's punctuation or an end of the text on each side, and is made of whole tokens. A
//! pattern of the usual kinds finds those, with all that the index can prove about them. A second pattern finds the
//! rest, which start or end at an inner word. On text that is all ASCII, the index rules that one out at once.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::script::{Script, words};
use super::tokenizer::is_separator;

/// A character that is in no token, in the syntax of both RE2 and the `regex` crate.
const SEPARATOR: &str = "[^[:alnum:][:^ascii:]]";
/// What may lie between two pieces: any characters but spaces.
const GAP: &str = r"[^\t\n\f\r ]*";

/// Text to find, in pieces with a wildcard between each and the next.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Phrase {
    pieces: Vec<String>,
}

/// The word at one end of a phrase.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct EdgeWord<'a> {
    pub(super) text: &'a str,
    /// Whether a wildcard touches its token, so that the text's word may be longer.
    pub(super) is_partial: bool,
    script: Script,
}

impl Phrase {
    /// `*` is the wildcard, and a backslash makes the character after it ordinary.
    pub(super) fn parse(written: &str) -> Self {
        let (mut pieces, mut open, mut characters) = (Vec::new(), String::new(), written.chars());
        while let Some(character) = characters.next() {
            match character {
                '*' => pieces.push(std::mem::take(&mut open)),
                '\\' => open.push(characters.next().unwrap_or('\\')),
                _ => open.push(character),
            }
        }
        pieces.push(open);
        Self { pieces }
    }

    /// The text, if it is one word of ASCII.
    pub(super) fn as_token(&self) -> Option<&str> {
        let [only] = &self.pieces[..] else { return None };
        (!only.is_empty() && only.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(only)
    }

    /// The text, if it may lie anywhere and has no wildcard within it.
    pub(super) fn as_substring(&self) -> Option<String> {
        let is_loose = self.first_word().is_none() && self.last_word().is_none();
        (is_loose && self.filled_pieces().count() <= 1).then(|| self.pieces.concat())
    }

    pub(super) fn filled_pieces(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().map(String::as_str).filter(|piece| !piece.is_empty())
    }

    /// `None` if the phrase may start anywhere.
    pub(super) fn first_word(&self) -> Option<EdgeWord<'_>> {
        let piece = self.pieces.first()?;
        let (word, script) = words(piece).next().filter(|(word, _)| word.start == 0)?;
        Some(self.edge_word(piece, word, script))
    }

    /// `None` if the phrase may end anywhere.
    pub(super) fn last_word(&self) -> Option<EdgeWord<'_>> {
        let piece = self.pieces.last()?;
        let (word, script) = words(piece).last().filter(|(word, _)| word.end == piece.len())?;
        Some(self.edge_word(piece, word, script))
    }

    fn edge_word<'a>(&self, piece: &'a str, word: Range<usize>, script: Script) -> EdgeWord<'a> {
        let is_partial = self.pieces.len() > 1 && !piece.contains(is_separator);
        EdgeWord { text: &piece[word], is_partial, script }
    }

    /// The pieces, less the token at each end that `is_left_out` names. Each comes with whether a token ends just
    /// before it and just after it.
    pub(super) fn pieces_between(&self, is_left_out: [bool; 2]) -> impl Iterator<Item = (&str, [bool; 2])> {
        let (last, is_in_token) = (self.pieces.len() - 1, |character| !is_separator(character));
        let is_bounded = [self.first_word().is_some(), self.last_word().is_some()];
        self.pieces.iter().enumerate().map(move |(position, piece)| {
            let (is_edge, mut piece) = ([position == 0, position == last], piece.as_str());
            if is_edge[0] && is_left_out[0] {
                piece = piece.trim_start_matches(is_in_token);
            }
            if is_edge[1] && is_left_out[1] {
                piece = piece.trim_end_matches(is_in_token);
            }
            (piece, [0, 1].map(|end| is_edge[end] && is_bounded[end]))
        })
    }

    /// A regular expression, in RE2's syntax, for the matches that are made of whole tokens.
    pub(super) fn between_separators(&self) -> String {
        let before = self.first_word().map_or(String::new(), |_| format!("(^|{SEPARATOR})"));
        let after = self.last_word().map_or(String::new(), |_| format!("($|{SEPARATOR})"));
        format!("(?i){before}{}{after}", self.body())
    }

    /// One in the syntax of the `regex` crate, for the other matches. `None` if there can be no others.
    pub(super) fn within_tokens(&self) -> Option<String> {
        let [before, after] = [(self.first_word(), "^"), (self.last_word(), "$")].map(|(word, end_of_text)| {
            let own = word?.script.word_characters();
            Some((format!("[^{own}{SEPARATOR}]"), format!("(?:{end_of_text}|[^{own}])")))
        });
        let body = format!("(?i:{})", self.body());
        Some(match (before, after) {
            (Some((in_token, before)), Some((ends_in_token, after))) => {
                format!("{in_token}{body}{after}|{before}{body}{ends_in_token}")
            }
            (Some((in_token, _)), None) => format!("{in_token}{body}"),
            (None, Some((in_token, _))) => format!("{body}{in_token}"),
            (None, None) => return None,
        })
    }

    fn body(&self) -> String {
        self.filled_pieces().map(regex_syntax::escape).collect::<Vec<_>>().join(GAP)
    }
}
