//! Text as a template and its variables.
//!
//! A template is the text with each variable replaced by one marker byte that UTF-8 never uses. Only a token with a
//! digit in it, or part of a UUID or of base64, holds a variable. So a word stays in the template, where it is stored,
//! indexed and tested once for all the rows that share it. A token that is not UTF-8 is a variable too, so whatever bytes
//! a text has, its template is UTF-8 and markers.
//!
//! | marker | stands for | stored as |
//! | --- | --- | --- |
//! | `F8` | 1 to 18 digits: a number, or the only digits of a token such as `ssh2` or `15ms` | a varint, in bijective base 10 so that leading zeros survive |
//! | `F9`, `FA` | hex digits in lower or in upper case: a token, or what follows its `0x` | a varint count, then two digits to a byte |
//! | `FB` | any other token that holds a digit, or is not UTF-8 | a varint length, then the bytes |
//! | `FC`, `FD` | a UUID in lower or in upper case | 16 bytes |
//! | `FE` | base64 with no padding, in either alphabet, or a long id of letters and digits | a varint, then six bits a character |
//!
//! That is how a variable is cut. A [`Layout`] then stores most of them in fewer bits.

use std::ops::Range;

pub use super::field::{PackedFields, Template};
pub use super::filler::Filler;
pub use super::id_table::IdTable;
pub use super::layout::{Layout, RowFields};
pub use super::marker::can_be_whole;
use super::marker::{
    BASE64, DIGITS, EVERY_BYTE, LOWER_HEX, LOWER_UUID, MAX_DIGITS, MIXED, UPPER_HEX, UPPER_UUID, find,
    first_stray_byte, markers,
};
use super::tokenizer::{is_token_byte, token_around, tokens};
use super::variables::{put_digits, put_hex, put_uuid};
use super::{base64, uuid};
use crate::put_bytes;

/// Shorter tokens of hex digits, such as `ec2`, are more often words than ids.
const MIN_HEX_DIGITS: usize = 4;

/// A token that the template does not spell out, and that the token index must therefore be told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableToken<'a> {
    /// It is ASCII, and the template keeps its shape.
    Shaped(&'a [u8]),
    /// The template keeps nothing of it.
    Mixed(&'a [u8]),
}

// What a byte may be part of. The AND over a token says which kinds of variable could hold all of it.
const IS_TOKEN: u8 = 1;
const IS_ASCII: u8 = 2;
const IS_LOWER_HEX: u8 = 4;
const IS_UPPER_HEX: u8 = 8;
const IS_DIGIT: u8 = 16;
const IS_NO_CAPITAL: u8 = 32;
const IS_NO_SMALL_LETTER: u8 = 64;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' => u8::MAX,
            b'a'..=b'f' => IS_TOKEN | IS_ASCII | IS_NO_CAPITAL | IS_LOWER_HEX,
            b'A'..=b'F' => IS_TOKEN | IS_ASCII | IS_NO_SMALL_LETTER | IS_UPPER_HEX,
            b'g'..=b'z' => IS_TOKEN | IS_ASCII | IS_NO_CAPITAL,
            b'G'..=b'Z' => IS_TOKEN | IS_ASCII | IS_NO_SMALL_LETTER,
            other if is_token_byte(other) => IS_TOKEN,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline]
fn class_of(bytes: &[u8]) -> u8 {
    bytes.iter().fold(u8::MAX, |class, &byte| class & CLASSES[usize::from(byte)])
}

/// Extends a token from `end` to its last byte, and narrows `class` by the bytes passed.
#[inline]
fn token_end(text: &[u8], mut end: usize, class: &mut u8) -> usize {
    while let Some(next) = text.get(end).map(|&byte| CLASSES[usize::from(byte)]).filter(|&next| next != 0) {
        *class &= next;
        end += 1;
    }
    end
}

#[inline]
fn find_digit(text: &[u8]) -> Option<usize> {
    let digits = |word: u64| {
        let offsets = word ^ (u64::from(b'0') * EVERY_BYTE);
        !(((offsets & (0x7f * EVERY_BYTE)) + (0x80 - 10) * EVERY_BYTE) | offsets)
    };
    find(text, digits, |byte| byte.is_ascii_digit())
}

/// Whether the template holds a marker.
pub fn has_variables(template: &[u8]) -> bool {
    markers(template).next().is_some()
}

/// Whether the template is nothing but a hex id or a UUID.
pub fn is_one_hex_id(template: &[u8]) -> bool {
    matches!(template, [LOWER_HEX | UPPER_HEX | LOWER_UUID | UPPER_UUID])
}

/// Appends the template of `text`, its variables, and the tokens of those that the token index must be told of.
pub fn cut<'a>(text: &'a [u8], template: &mut Vec<u8>, variables: &mut Vec<u8>, tokens: &mut Vec<VariableToken<'a>>) {
    let mut out = Cut { template, variables, tokens };
    if text.len() == uuid::CHARACTERS
        && let Some(marker) = uuid::marker_at(text, 0)
    {
        // A column of ids is searched for whole ids, so its filter is spared the short groups.
        let [first, .., last] = uuid::GROUPS;
        return out.put_uuid(text, marker, [first, last]);
    }
    let (mut rest, mut stray) = (text, first_stray_byte(text));
    while let Some(position) = stray {
        let token = token_around(rest, position);
        out.put_utf8(&rest[..token.start]);
        out.put_mixed(&rest[token.clone()]);
        rest = &rest[token.end..];
        stray = str::from_utf8(rest).err().map(|error| error.valid_up_to());
    }
    out.put_utf8(rest);
}

/// Each token with a digit, and the other groups of a UUID that starts with such a token.
pub fn varying_tokens(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut uuid_end = 0;
    tokens(text).filter_map(move |token| {
        let (start, has_digit) = (token.as_ptr().addr() - text.as_ptr().addr(), find_digit(token).is_some());
        if has_digit && uuid::marker_at(text, start).is_some() {
            uuid_end = start + uuid::CHARACTERS;
        }
        (has_digit || start < uuid_end).then_some(start..start + token.len())
    })
}

struct Cut<'o, 'a> {
    template: &'o mut Vec<u8>,
    variables: &'o mut Vec<u8>,
    tokens: &'o mut Vec<VariableToken<'a>>,
}

impl<'a> Cut<'_, 'a> {
    #[inline]
    fn put_utf8(&mut self, mut text: &'a [u8]) {
        let mut judged = 0;
        loop {
            let before = self.lengths();
            let Some(encoded) = self.put_until_base64(text, Some(&mut judged)) else { return };
            // Base64 is known only once some of it has been read, and perhaps cut.
            self.go_back_to(before);
            self.put_until_base64(&text[..encoded.start], None);
            self.put_base64(&text[encoded.clone()]);
            (text, judged) = (&text[encoded.end..], judged.saturating_sub(encoded.end));
        }
    }

    fn lengths(&self) -> [usize; 3] {
        [self.template.len(), self.variables.len(), self.tokens.len()]
    }

    fn go_back_to(&mut self, [template, variables, tokens]: [usize; 3]) {
        self.template.truncate(template);
        self.variables.truncate(variables);
        self.tokens.truncate(tokens);
    }

    /// Cuts the text. If given `judged`, it stops at the first base64 and says where that is.
    ///
    /// `judged` is the end of the last stretch that turned out not to be base64, so that none is examined twice.
    fn put_until_base64(&mut self, text: &'a [u8], mut judged: Option<&mut usize>) -> Option<Range<usize>> {
        let mut done = 0;
        while let Some(first_digit) = find_digit(&text[done..]).map(|found| done + found) {
            let (mut start, mut class) = (first_digit, u8::MAX);
            while let Some(before @ 1..) = text[..start].last().map(|&byte| CLASSES[usize::from(byte)]) {
                (start, class) = (start - 1, class & before);
            }
            let end = token_end(text, first_digit, &mut class);
            if let Some((start, marker)) = uuid::around(text, start..end).filter(|&(start, _)| start >= done) {
                self.template.extend_from_slice(&text[done..start]);
                done = start + uuid::CHARACTERS;
                self.put_uuid(&text[start..done], marker, uuid::GROUPS);
                continue;
            }
            let token = &text[start..end];
            if class & (IS_LOWER_HEX | IS_UPPER_HEX | IS_ASCII) == IS_ASCII
                && let Some(judged) = judged.as_deref_mut()
                && !token.starts_with(b"0x")
            {
                if class & (IS_NO_CAPITAL | IS_NO_SMALL_LETTER) == 0 && start >= *judged {
                    let stretch = base64::stretch_around(text, start..end);
                    if base64::looks_encoded(&text[stretch.clone()]) {
                        return Some(stretch);
                    }
                    *judged = stretch.end;
                }
                if base64::is_random_id(token) {
                    return Some(start..end);
                }
            }
            self.template.extend_from_slice(&text[done..start]);
            if cut_shaped(token, class, first_digit - start, self.template, self.variables) {
                self.tokens.push(VariableToken::Shaped(token));
            } else {
                self.put_mixed(token);
            }
            done = end;
        }
        self.template.extend_from_slice(&text[done..]);
        None
    }

    fn put_mixed(&mut self, token: &'a [u8]) {
        self.template.push(MIXED);
        put_bytes(self.variables, token);
        self.tokens.push(VariableToken::Mixed(token));
    }

    fn put_uuid<const N: usize>(&mut self, uuid: &'a [u8], marker: u8, indexed_groups: [Range<usize>; N]) {
        self.template.push(marker);
        put_uuid(uuid, self.variables);
        self.tokens.extend(indexed_groups.map(|group| VariableToken::Shaped(&uuid[group])));
    }

    fn put_base64(&mut self, encoded: &'a [u8]) {
        let before = self.lengths();
        if base64::put(encoded, self.variables).is_some() {
            self.template.push(BASE64);
            self.tokens.extend(tokens(encoded).map(VariableToken::Shaped));
        } else {
            self.go_back_to(before);
            self.put_until_base64(encoded, None);
        }
    }
}

/// Writes nothing, and returns false, for a token of no known shape.
#[inline]
fn cut_shaped(token: &[u8], class: u8, first_digit: usize, template: &mut Vec<u8>, variables: &mut Vec<u8>) -> bool {
    if class & IS_DIGIT != 0 && token.len() <= MAX_DIGITS {
        template.push(DIGITS);
        put_digits(token, variables);
    } else if let Some(marker) = hex_marker(class).filter(|_| token.len() >= MIN_HEX_DIGITS) {
        template.push(marker);
        put_hex(token, variables);
    } else if let Some(hex) = token.strip_prefix(b"0x").filter(|hex| !hex.is_empty())
        && let Some(marker) = hex_marker(class_of(hex))
    {
        template.extend_from_slice(&[b'0', b'x', marker]);
        put_hex(hex, variables);
    } else {
        let (prefix, rest) = token.split_at(first_digit);
        let (digits, suffix) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        if class & IS_ASCII == 0 || digits.len() > MAX_DIGITS || find_digit(suffix).is_some() {
            return false;
        }
        template.extend_from_slice(prefix);
        template.push(DIGITS);
        template.extend_from_slice(suffix);
        put_digits(digits, variables);
    }
    true
}

fn hex_marker(class: u8) -> Option<u8> {
    [(IS_LOWER_HEX, LOWER_HEX), (IS_UPPER_HEX, UPPER_HEX)]
        .iter()
        .find(|(bit, _)| class & bit != 0)
        .map(|&(_, marker)| marker)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The template with printable markers, after checking that it gives the text back.
    fn template_of(text: &str) -> String {
        let (mut template, mut variables, mut back) = (Vec::new(), Vec::new(), Vec::new());
        cut(text.as_bytes(), &mut template, &mut variables, &mut Vec::new());
        Template { text: &template, fields: &[] }.fill(PackedFields::default(), &variables, &mut back).unwrap();
        assert_eq!(back, text.as_bytes());
        let printable = |byte: u8| if byte >= DIGITS { b"#hH*uUB"[usize::from(byte - DIGITS)] } else { byte };
        String::from_utf8(template.into_iter().map(printable).collect()).unwrap()
    }

    #[test]
    fn numbers_and_ids_leave_the_template_and_words_stay() {
        assert_eq!(template_of("ssh2 from 10.0.007.1:0 took 15ms"), "ssh# from #.#.#.#:# took #ms");
        assert_eq!(template_of("0x1F at 9f2c01b, DEAD1 dead 0x"), "0xH at h, H dead #x");
        assert_eq!(template_of("req-12345678-beef-0000-4a1b-0123456789ab."), "req-u.");
        assert_eq!(template_of("pod x7k2p, été2 été 1234567890123456789"), "pod *, * été h");
    }

    #[test]
    fn a_uuid_is_one_variable_whichever_groups_have_digits() {
        assert_eq!(template_of("DEADBEEF-FACE-ABCD-4ABC-ABCDEFABCDEF"), "U");
        assert_eq!(template_of("a deadbeef-face-abcd-abcd-abcdefabcde1 b"), "a u b");
        assert_eq!(template_of("x2345678-beef-0000-4a1b-0123456789ab"), "x#-beef-#-h-h");
    }

    #[test]
    fn base64_is_one_variable_and_names_are_not() {
        assert_eq!(template_of("key=7+a1/dGhlIHF1aWNr+ab/IGJyb3duIGZveCBqdW1wcw== 5"), "key=B== #");
        assert_eq!(template_of("/api/files/eyJhbGciOiJ-IUzI1N_iIsInR5cCI6IkpXVCJ9/edit"), "/api/files/B/edit");
        assert_eq!(template_of("ch_3MtwBwLkdIwHu7ix28a3tqPa 01ARZ3NDEKTSV4RRFFQ69G5FAV"), "ch_B B");
        assert_eq!(
            template_of("AmazonS3ClientBuilderFactory Task1_1445144423722_0020"),
            "AmazonS#ClientBuilderFactory Task#_#_#"
        );
    }

    #[test]
    fn any_text_comes_back_byte_for_byte() {
        let pieces = ["0", "9", "00", "123456789", "0x", "a", "F", "g", "-", " ", "é", "\0", "/", ":", "abcd", "😀"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            template_of(&(0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>());
        }
    }
}
