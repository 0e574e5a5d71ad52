//! An automaton that finds a piece of text in a template or a term, whatever its variables turn out to hold.
//!
//! It is the shift-and algorithm: bit `i` of the state says that the piece's first `i` characters have just been
//! seen. A variable's marker stands for one or more characters of its class, so it advances the state as far as any
//! filling could.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::marker::{BASE64, DIGITS, LOWER_HEX, LOWER_UUID, MIXED, UPPER_HEX, UPPER_UUID, UUID_GROUP};
use super::tokenizer::is_separator;
use super::uuid;

/// One bit of the state is the start. Looking for only the head of a longer piece can add matches, never lose one.
const MAX_CHARACTERS: usize = 63;

/// Text that a match must hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Piece<'a> {
    pub(super) text: &'a [u8],
    pub(super) at_start: bool,
    pub(super) at_end: bool,
}

impl<'a> Piece<'a> {
    /// Its characters, with `None` for each stretch of bytes that is not UTF-8 in any text that holds the piece.
    fn characters(self) -> impl Iterator<Item = Option<char>> + 'a {
        // At a loose end, such bytes may be part of a character that goes on outside the piece.
        let mut text = self.text;
        while let (false, [0x80..0xc0, rest @ ..]) = (self.at_start, text) {
            text = rest;
        }
        if let Some(last) = text.utf8_chunks().last().filter(|_| !self.at_end) {
            text = &text[..text.len() - last.invalid().len()];
        }
        text.utf8_chunks()
            .flat_map(|chunk| chunk.valid().chars().map(Some).chain(chunk.invalid().first().map(|_| None)))
    }
}

pub(super) struct Fragment {
    /// For each ASCII byte and each marker, the states that it leads to.
    by_byte: Box<[u64; 256]>,
    by_wide_character: Vec<(u32, u64)>,
    accepting: u64,
    /// The start state if the piece may begin anywhere, and the accepting one if it may end anywhere.
    lasting: u64,
    landmark: Option<Landmark>,
}

/// Three bytes of a piece, of which the middle one can be in no variable. Vectors look for them many times faster than
/// the automaton runs, and most templates lack them.
#[derive(Clone, Copy)]
struct Landmark([u8; 3]);

impl Landmark {
    fn of(piece: &[u8]) -> Option<Self> {
        let is_fixed = |byte: u8| is_separator(byte.into()) && !is_base64_sign(byte.into());
        let all = piece.windows(3).filter(|three| three.is_ascii() && is_fixed(three[1]));
        all.min_by_key(|three| three[1] == b' ').map(|three| Self([three[0], three[1], three[2]]))
    }

    fn may_be_in(self, template: &[u8]) -> bool {
        let Self([before, middle, after]) = self;
        // Beyond ASCII lie the markers, and the characters that fold to a letter.
        let fits = |byte: u8, wanted: u8| (byte >= 0x80) | (byte | 0x20 == wanted | 0x20);
        let [_, _, afters @ ..] = template else { return false };
        let threes = template.iter().zip(&template[1..]).zip(afters);
        threes.fold(0, |found, ((&a, &b), &c)| found | u8::from(fits(a, before) & (b == middle) & fits(c, after))) != 0
    }
}

fn is_base64_sign(character: char) -> bool {
    matches!(character, '+' | '/' | '-' | '_')
}

#[derive(Clone, Copy)]
pub(super) struct State {
    seen: u64,
    /// A character of which `missing_bytes` are still to come.
    character: u32,
    missing_bytes: u8,
}

impl State {
    pub(super) fn can_match(self) -> bool {
        self.seen != 0
    }
}

/// The character in all its cases, by the simple folding that the regex engine uses for ILIKE.
pub(super) fn cases_of(character: char) -> ClassUnicode {
    let mut class = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
    class.case_fold_simple();
    class
}

impl Fragment {
    pub(super) const START: State = State { seen: 1, character: 0, missing_bytes: 0 };

    pub(super) fn new(piece: Piece<'_>, ignore_case: bool) -> Self {
        let (by_byte, landmark) = (Box::new([0; 256]), Landmark::of(piece.text));
        let mut fragment = Self { by_byte, by_wide_character: Vec::new(), accepting: 1, lasting: 0, landmark };
        let mut characters = piece.characters();
        for character in characters.by_ref().take(MAX_CHARACTERS) {
            fragment.accepting <<= 1;
            match character {
                None => fragment.by_byte[usize::from(MIXED)] |= fragment.accepting,
                Some(character) if ignore_case => {
                    let cases = cases_of(character);
                    cases.iter().flat_map(|range| range.start()..=range.end()).for_each(|case| fragment.allow(case));
                }
                Some(character) => fragment.allow(character),
            }
        }
        let at_end = piece.at_end && characters.next().is_none();
        fragment.lasting = u64::from(!piece.at_start) | if at_end { 0 } else { fragment.accepting };
        fragment
    }

    /// Lets the character lead to the newest state.
    fn allow(&mut self, character: char) {
        if character.is_ascii() {
            self.by_byte[character as usize] |= self.accepting;
        } else {
            self.by_wide_character.push((character.into(), self.accepting));
        }
        for (marker, may_hold) in [
            (DIGITS, character.is_ascii_digit()),
            (LOWER_HEX, matches!(character, '0'..='9' | 'a'..='f')),
            (UPPER_HEX, matches!(character, '0'..='9' | 'A'..='F')),
            (MIXED, !is_separator(character)),
            (LOWER_UUID, matches!(character, '0'..='9' | 'a'..='f')),
            (UPPER_UUID, matches!(character, '0'..='9' | 'A'..='F')),
            (BASE64, character.is_ascii_alphanumeric() || is_base64_sign(character)),
            (UUID_GROUP, character.is_ascii_hexdigit()),
        ] {
            self.by_byte[usize::from(marker)] |= if may_hold { self.accepting } else { 0 };
        }
    }

    pub(super) fn may_match(&self, template: &[u8]) -> bool {
        if self.landmark.is_some_and(|landmark| !landmark.may_be_in(template)) {
            return false;
        }
        let mut state = Self::START;
        for &byte in template {
            // Most bytes do not start the piece, and passing over those waits on no earlier step.
            if state.seen == self.lasting & 1 && byte.is_ascii() && self.by_byte[usize::from(byte)] & 2 == 0 {
                continue;
            }
            state = self.accept(state, byte);
            if !state.can_match() || state.seen & self.accepting & self.lasting != 0 {
                break;
            }
        }
        self.is_match(state)
    }

    #[inline]
    fn step(&self, seen: u64, leads_to: u64) -> u64 {
        (seen << 1 & leads_to) | (seen & self.lasting)
    }

    fn step_over_uuid(&self, seen: u64, digit_leads_to: u64) -> u64 {
        uuid::GROUPS.into_iter().fold(seen, |seen, group| {
            let seen = if group.start > 0 { self.step(seen, self.by_byte[usize::from(b'-')]) } else { seen };
            group.fold(seen, |seen, _| self.step(seen, digit_leads_to))
        })
    }

    pub(super) fn is_match(&self, state: State) -> bool {
        state.seen & self.accepting != 0
    }

    #[inline(always)]
    pub(super) fn accept(&self, state: State, byte: u8) -> State {
        let leads_to = self.by_byte[usize::from(byte)];
        let seen = match byte {
            ..0x80 => self.step(state.seen, leads_to),
            0x80..0xc0 => {
                let character = state.character << 6 | u32::from(byte & 0x3f);
                if state.missing_bytes > 1 {
                    return State { character, missing_bytes: state.missing_bytes - 1, ..state };
                }
                let states = self.by_wide_character.iter().filter(|(other, _)| *other == character);
                self.step(state.seen, states.fold(0, |all, (_, state)| all | state))
            }
            0xc0..DIGITS => {
                let length = byte.leading_ones();
                return State { character: u32::from(byte & 0x7f >> length), missing_bytes: length as u8 - 1, ..state };
            }
            LOWER_UUID | UPPER_UUID => self.step_over_uuid(state.seen, leads_to),
            UUID_GROUP => uuid::GROUPS[1].clone().fold(state.seen, |seen, _| self.step(seen, leads_to)),
            DIGITS.. => {
                let mut seen = self.step(state.seen, leads_to);
                while self.step(seen, leads_to) & !seen != 0 {
                    seen |= self.step(seen, leads_to);
                }
                seen
            }
        };
        State { seen, character: 0, missing_bytes: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_stands_for_its_own_class_of_characters() {
        let template = b"port \xf8 of \xf9, d\xc3\xa9j\xc3\xa0";
        let finds = |text: &str, ignore_case| {
            Fragment::new(Piece { text: text.as_bytes(), at_start: false, at_end: false }, ignore_case)
                .may_match(template)
        };
        assert!(finds("rt 8080 of beef,", false) && finds("face", false) && finds("FACE, DÉJÀ", true));
        assert!(!finds("port http", false) && !finds("port  of", false) && !finds("FACE", false));
        assert!(!finds("déjá", true));
    }
}
