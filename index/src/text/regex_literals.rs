//! The literal text that every match of a regular expression holds.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::fragment::{Piece, cases_of};
use super::tokenizer::is_separator;

/// Each alternative of a search walks the term dictionary once for each of its tokens.
pub(super) const MAX_ALTERNATIVES: usize = 32;

/// The literal pieces that every match of one branch of a regular expression holds.
#[derive(Clone)]
pub(super) struct RegexLiterals {
    /// The last is still open to more characters.
    pieces: Vec<OwnedPiece>,
    pub(super) ignore_case: bool,
}

#[derive(Clone, Default)]
struct OwnedPiece {
    text: String,
    follows_bound: bool,
    precedes_bound: bool,
}

impl RegexLiterals {
    pub(super) fn of(hir: &Hir) -> Vec<Self> {
        let mut branches = vec![Self { pieces: vec![OwnedPiece::default()], ignore_case: false }];
        Self::extend(&mut branches, hir);
        branches
    }

    /// Here `at_start` and `at_end` say that a separator or an end of the text is next to the piece.
    pub(super) fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let literals = self.pieces.iter().filter(|literal| !literal.text.is_empty());
        literals.map(|literal| Piece {
            text: literal.text.as_bytes(),
            at_start: literal.follows_bound,
            at_end: literal.precedes_bound,
        })
    }

    fn extend(branches: &mut Vec<Self>, hir: &Hir) {
        let mut append = |text: &str, ignore_case: bool| {
            for branch in branches.iter_mut() {
                branch.pieces.last_mut().into_iter().for_each(|open| open.text.push_str(text));
                branch.ignore_case |= ignore_case;
            }
        };
        let close =
            |branches: &mut [Self]| branches.iter_mut().for_each(|branch| branch.pieces.push(OwnedPiece::default()));
        match hir.kind() {
            _ if bounds_a_token(hir) => {
                for branch in branches {
                    branch.pieces.last_mut().into_iter().for_each(|open| open.precedes_bound = true);
                    branch.pieces.push(OwnedPiece { follows_bound: true, ..OwnedPiece::default() });
                }
            }
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => match str::from_utf8(&literal.0) {
                Ok(text) => append(text, false),
                Err(_) => close(branches),
            },
            // `(?i)` turns each letter into the class of its cases.
            HirKind::Class(Class::Unicode(class)) => match class.ranges().first().map(|range| range.start()) {
                Some(letter) if cases_of(letter) == *class => append(letter.encode_utf8(&mut [0; 4]), true),
                _ => close(branches),
            },
            HirKind::Capture(capture) => Self::extend(branches, &capture.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| Self::extend(branches, part)),
            HirKind::Repetition(repetition) if repetition.min > 0 => {
                Self::extend(branches, &repetition.sub);
                close(branches);
            }
            HirKind::Alternation(choices) => {
                let mut forks = Vec::new();
                for choice in choices {
                    let mut fork = branches.clone();
                    Self::extend(&mut fork, choice);
                    forks.append(&mut fork);
                    if forks.len() > MAX_ALTERNATIVES {
                        return close(branches);
                    }
                }
                *branches = forks;
            }
            HirKind::Class(_) | HirKind::Repetition(_) => close(branches),
        }
    }
}

/// Whether it matches only a separator or an end of the text.
fn bounds_a_token(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Look(look) => matches!(look, Look::Start | Look::End),
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().flat_map(|range| range.start()..=range.end()).all(is_separator)
        }
        HirKind::Capture(capture) => bounds_a_token(&capture.sub),
        HirKind::Alternation(choices) => choices.iter().all(bounds_a_token),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pattern;

    #[test]
    fn every_match_holds_the_pieces_of_a_branch_within_their_bounds() {
        let parts =
            ["", "a", "1", "^", "$", "(^|[ .])", "([ .]|$)", "[ .]+", "[ .]?", "[ a]", "(?m:^)", "(1|[ .])", " "];
        let texts = ["a", "1", "a1", "1a", "a 1", "aa1 ", ".1.", "1\na", " a.a", "11 1a"];
        let is_bound = |next: Option<char>| next.is_none_or(is_separator);
        let mut bounded = 0;
        for number in 0..parts.len().pow(3) {
            let regex: String = (0..3).map(|place| parts[number / parts.len().pow(place) % parts.len()]).collect();
            let (pattern, branches) =
                (Pattern::regex(&regex).unwrap(), RegexLiterals::of(&regex_syntax::parse(&regex).unwrap()));
            for text in texts.iter().filter(|text| pattern.matches(text.as_bytes())) {
                let holds = |Piece { text: piece, at_start, at_end }| {
                    let piece = str::from_utf8(piece).unwrap();
                    (0..text.len()).filter(|&at| text[at..].starts_with(piece)).any(|at| {
                        (!at_start || is_bound(text[..at].chars().last()) || piece.starts_with(is_separator))
                            && (!at_end
                                || is_bound(text[at + piece.len()..].chars().next())
                                || piece.ends_with(is_separator))
                    })
                };
                assert!(branches.iter().any(|branch| branch.pieces().all(holds)), "{regex} on {text}");
            }
            bounded +=
                branches.iter().flat_map(RegexLiterals::pieces).filter(|piece| piece.at_start && piece.at_end).count();
        }
        assert!(bounded > 0);
    }
}
