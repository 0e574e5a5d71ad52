//! Text as a template and its variables.
//!
//! A template is the text with each variable replaced by one marker byte that UTF-8 never uses. Only a token with a
//! digit in it, or a group of a UUID, holds a variable, so a word stays in the template, where it is stored, indexed
//! and tested once for all the rows that share it. A token that is not UTF-8 is a variable too. So whatever bytes a text
//! has, its template is UTF-8 and markers.
//!
//! | marker | stands for | stored as |
//! | --- | --- | --- |
//! | `F8` | 1 to 18 digits: a number, or the only digits of a token such as `ssh2` or `15ms` | a varint, in bijective base 10 so that leading zeros survive |
//! | `F9`, `FA` | hex digits in lower or in upper case: a token, or what follows its `0x` | a varint count, then two digits to a byte |
//! | `FB` | any other token that holds a digit, or is not UTF-8 | a varint length, then the bytes |

use super::marker::{DIGITS, EVERY_BYTE, LOWER_HEX, MAX_DIGITS, MIXED, UPPER_HEX, is_marker, markers_in_word};
use super::tokenizer::{is_token_byte, token_around};
pub use super::variables::fill;
use super::variables::{put_digits, put_hex};
use crate::put_bytes;

/// Shorter tokens of hex digits, such as `ec2`, are more often words than ids.
const MIN_HEX_DIGITS: usize = 4;
const UUID_GROUPS: [usize; 5] = [8, 4, 4, 4, 12];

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

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' => IS_TOKEN | IS_ASCII | IS_LOWER_HEX | IS_UPPER_HEX | IS_DIGIT,
            b'a'..=b'f' => IS_TOKEN | IS_ASCII | IS_LOWER_HEX,
            b'A'..=b'F' => IS_TOKEN | IS_ASCII | IS_UPPER_HEX,
            0x80.. => IS_TOKEN,
            other if is_token_byte(other) => IS_TOKEN | IS_ASCII,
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

/// The first byte for which `is_wanted` holds. `wanted_in_word` sets the top bit of each such byte among eight.
#[inline]
fn find(text: &[u8], wanted_in_word: impl Fn(u64) -> u64, is_wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let (words, rest) = text.as_chunks::<8>();
    for (position, word) in words.iter().enumerate() {
        let found = wanted_in_word(u64::from_le_bytes(*word)) & (0x80 * EVERY_BYTE);
        if found != 0 {
            return Some(position * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    rest.iter().position(|&byte| is_wanted(byte)).map(|position| words.len() * 8 + position)
}

#[inline]
fn find_digit(text: &[u8]) -> Option<usize> {
    let digits = |word: u64| {
        let offsets = word ^ (u64::from(b'0') * EVERY_BYTE);
        !(((offsets & (0x7f * EVERY_BYTE)) + (0x80 - 10) * EVERY_BYTE) | offsets)
    };
    find(text, digits, |byte| byte.is_ascii_digit())
}

#[inline]
fn find_marker(template: &[u8]) -> Option<usize> {
    find(template, markers_in_word, is_marker)
}

pub(crate) fn has_variables(template: &[u8]) -> bool {
    find_marker(template).is_some()
}

/// Whether the text can be stored as its own template, with no variables.
pub fn can_be_whole(text: &[u8]) -> bool {
    first_stray_byte(text).is_none()
}

/// The first byte that is no part of a UTF-8 character.
#[inline]
fn first_stray_byte(text: &[u8]) -> Option<usize> {
    if text.is_ascii() { None } else { str::from_utf8(text).err().map(|error| error.valid_up_to()) }
}

/// Appends the template of `text` and its variables, and reports each token that holds one.
pub fn cut<'a>(
    text: &'a [u8],
    template: &mut Vec<u8>,
    variables: &mut Vec<u8>,
    mut report: impl FnMut(VariableToken<'a>),
) {
    let (mut rest, mut stray) = (text, first_stray_byte(text));
    while let Some(position) = stray {
        let token = token_around(rest, position);
        cut_utf8(&rest[..token.start], template, variables, &mut report);
        template.push(MIXED);
        put_bytes(variables, &rest[token.clone()]);
        report(VariableToken::Mixed(&rest[token.clone()]));
        rest = &rest[token.end..];
        stray = str::from_utf8(rest).err().map(|error| error.valid_up_to());
    }
    cut_utf8(rest, template, variables, &mut report);
}

fn cut_utf8<'a>(
    text: &'a [u8],
    template: &mut Vec<u8>,
    variables: &mut Vec<u8>,
    report: &mut impl FnMut(VariableToken<'a>),
) {
    let mut rest = text;
    while let Some(first_digit) = find_digit(rest) {
        let start =
            rest[..first_digit].iter().rposition(|&byte| CLASSES[usize::from(byte)] == 0).map_or(0, |at| at + 1);
        let mut class = class_of(&rest[start..first_digit]);
        let end = token_end(rest, first_digit, &mut class);
        template.extend_from_slice(&rest[..start]);

        if end - start == UUID_GROUPS[0]
            && let Some((uuid, marker)) = uuid_at(&rest[start..])
        {
            // Alike for every UUID, even one with a group of only digits or only letters.
            for group in uuid.split(|&byte| byte == b'-') {
                put_hex(group, variables);
                report(VariableToken::Shaped(group));
            }
            template.extend_from_slice(&[marker, b'-', marker, b'-', marker, b'-', marker, b'-', marker]);
            rest = &rest[start + uuid.len()..];
            continue;
        }
        let token = &rest[start..end];
        if cut_shaped(token, class, first_digit - start, template, variables) {
            report(VariableToken::Shaped(token));
        } else {
            template.push(MIXED);
            put_bytes(variables, token);
            report(VariableToken::Mixed(token));
        }
        rest = &rest[end..];
    }
    template.extend_from_slice(rest);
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

/// The UUID with which `text` starts, and the marker for its letter case.
fn uuid_at(text: &[u8]) -> Option<(&[u8], u8)> {
    let (mut end, mut class) = (0, u8::MAX);
    for (group, digits) in UUID_GROUPS.into_iter().enumerate() {
        if group > 0 {
            text.get(end).filter(|&&byte| byte == b'-')?;
            end += 1;
        }
        end = Some(token_end(text, end, &mut class)).filter(|&group_end| group_end == end + digits)?;
    }
    Some((&text[..end], hex_marker(class)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The template with printable markers, after checking that it gives the text back.
    fn template_of(text: &str) -> String {
        let (mut template, mut variables, mut back) = (Vec::new(), Vec::new(), Vec::new());
        cut(text.as_bytes(), &mut template, &mut variables, |_| {});
        fill(&template, &variables, &mut back).unwrap();
        assert_eq!(back, text.as_bytes());
        let printable = |byte: u8| if byte >= DIGITS { b"#hH*"[usize::from(byte - DIGITS)] } else { byte };
        String::from_utf8(template.into_iter().map(printable).collect()).unwrap()
    }

    #[test]
    fn numbers_and_ids_leave_the_template_and_words_stay() {
        assert_eq!(template_of("ssh2 from 10.0.007.1:0 took 15ms"), "ssh# from #.#.#.#:# took #ms");
        assert_eq!(template_of("0x1F at 9f2c01b, DEAD1 dead 0x"), "0xH at h, H dead #x");
        assert_eq!(template_of("req-12345678-beef-0000-4a1b-0123456789ab."), "req-h-h-h-h-h.");
        assert_eq!(template_of("pod x7k2p, été2 été 1234567890123456789"), "pod *, * été h");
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
