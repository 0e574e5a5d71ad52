//! Where a word ends: at any character that is not a letter or a digit, and at a change of script.
//!
//! A [token](super::tokenizer) ends only at ASCII's punctuation, so one token can hold several words, as `‘ledger’` and
//! `连接192` do. Those are its *inner words*.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, HirKind};

/// The scripts that put spaces between their words, by their names in Unicode. ASCII's digits count as Latin.
const SPACED_SCRIPTS: [&str; 16] = [
    "Latin",
    "Greek",
    "Cyrillic",
    "Armenian",
    "Georgian",
    "Hebrew",
    "Arabic",
    "Devanagari",
    "Bengali",
    "Gurmukhi",
    "Gujarati",
    "Tamil",
    "Telugu",
    "Kannada",
    "Malayalam",
    "Sinhala",
];

/// Accents that are written after their letter, in any script. The gap is a mark that folds to a Greek letter.
const ACCENTS: [RangeInclusive<char>; 2] = ['\u{300}'..='\u{344}', '\u{346}'..='\u{36f}'];

/// One of [`SPACED_SCRIPTS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Script(usize);

/// Sorted, and with no overlap.
static LETTERS: LazyLock<Vec<(RangeInclusive<char>, Script)>> = LazyLock::new(|| {
    let mut letters = Vec::new();
    for script in (0..SPACED_SCRIPTS.len()).map(Script) {
        let class = match regex_syntax::parse(&script.letters()).map(|hir| hir.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => class,
            _ => ClassUnicode::empty(),
        };
        letters.extend(class.iter().map(|range| (range.start()..=range.end(), script)));
    }
    letters.sort_unstable_by_key(|(range, _)| *range.start());
    letters
});

impl Script {
    const LATIN: Self = Self(0);

    /// `None` for punctuation, and for a script such as Chinese, in which a word may end anywhere.
    #[inline]
    fn of(character: char) -> Option<Self> {
        if character.is_ascii() {
            return character.is_ascii_alphanumeric().then_some(Self::LATIN);
        }
        let (range, script) = LETTERS.get(LETTERS.partition_point(|(range, _)| *range.end() < character))?;
        range.contains(&character).then_some(*script)
    }

    /// Its letters and digits, as a class of a regular expression. Each has all of its other cases in it.
    fn letters(self) -> String {
        let folded = match SPACED_SCRIPTS[self.0] {
            "Latin" => "0-9",
            "Greek" => r"\x{b5}\x{345}",
            _ => "",
        };
        format!(r"[[\p{{{}}}&&[\pL\pM\pN]]{folded}]", SPACED_SCRIPTS[self.0])
    }

    /// The members of a class for the characters with which one of its words goes on.
    pub(super) fn word_characters(self) -> String {
        ACCENTS.iter().fold(self.letters(), |class, accents| format!("{class}{}-{}", accents.start(), accents.end()))
    }
}

/// The words of the text that are in spaced scripts, in order.
pub(super) fn words(text: &str) -> impl Iterator<Item = (Range<usize>, Script)> {
    let mut characters = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, script) = characters.find_map(|(at, character)| Some((at, Script::of(character)?)))?;
        let goes_on = |&(_, next): &(usize, char)| {
            Script::of(next) == Some(script) || ACCENTS.iter().any(|accents| accents.contains(&next))
        };
        while characters.next_if(goes_on).is_some() {}
        Some((start..characters.peek().map_or(text.len(), |(at, _)| *at), script))
    })
}

/// Calls `visit` with each word of a token, unless that is the whole token.
#[inline]
pub(super) fn each_inner_word(token: &[u8], mut visit: impl FnMut(&[u8])) {
    if token.is_ascii() {
        return;
    }
    for text in token.utf8_chunks().map(|chunk| chunk.valid()) {
        words(text).filter(|(word, _)| word.len() < token.len()).for_each(|(word, _)| visit(text[word].as_bytes()));
    }
}

#[cfg(test)]
mod tests {
    use super::super::fragment::cases_of;
    use super::*;

    #[test]
    fn a_word_ends_at_punctuation_and_at_a_change_of_script() {
        let text = "‘café’→连接192失败 500мс cafe\u{301}s ⚠\u{fe0f}disk";
        let found: Vec<_> = words(text).map(|(word, _)| &text[word]).collect();
        assert_eq!(found, ["café", "192", "500", "мс", "cafe\u{301}s", "disk"]);
    }

    /// Otherwise a text could match a search with case ignored, and be cut into other words than the search is.
    #[test]
    fn every_case_of_a_letter_is_of_its_script() {
        assert!(LETTERS.is_sorted_by(|(first, _), (next, _)| first.end() < next.start()));
        assert!((0..SPACED_SCRIPTS.len()).all(|script| LETTERS.iter().any(|(_, own)| *own == Script(script))));
        for (letter, script) in LETTERS.iter().flat_map(|(range, script)| range.clone().map(|letter| (letter, *script)))
        {
            let cases = cases_of(letter);
            let mut others = cases.iter().flat_map(|range| range.start()..=range.end());
            assert!(others.all(|other| Script::of(other) == Some(script)), "{letter:?}");
        }
    }
}
