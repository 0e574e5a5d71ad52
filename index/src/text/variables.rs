//! The stored form of a [template](super::template)'s variables: writing it, reading it, and searching it as it is.

use memchr::memmem::Finder;

use super::marker::{DIGITS, LOWER_HEX, MAX_DIGITS, UPPER_HEX, is_marker, markers_in_word};
use crate::{ByteReader, Damage, put_varint};

const fn hex_pairs(digits: &[u8; 16]) -> [[u8; 2]; 256] {
    let (mut pairs, mut byte) = ([[0; 2]; 256], 0);
    while byte < 256 {
        pairs[byte] = [digits[byte >> 4], digits[byte & 0xf]];
        byte += 1;
    }
    pairs
}

static LOWER_PAIRS: [[u8; 2]; 256] = hex_pairs(b"0123456789abcdef");
static UPPER_PAIRS: [[u8; 2]; 256] = hex_pairs(b"0123456789ABCDEF");

/// 1, 11, 111 and so on: what the bijective number of that many zeros is.
static FIRST_NUMBERS: [u64; 21] = {
    let (mut firsts, mut digits) = ([0; 21], 1);
    while digits < firsts.len() {
        firsts[digits] = firsts[digits - 1] * 10 + 1;
        digits += 1;
    }
    firsts
};

#[inline]
pub(super) fn put_digits(digits: &[u8], out: &mut Vec<u8>) {
    put_varint(out, digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0') + 1));
}

#[inline]
pub(super) fn put_hex(digits: &[u8], out: &mut Vec<u8>) {
    put_varint(out, digits.len() as u64);
    out.extend(packed_pairs(digits));
    out.extend(digits.as_chunks::<2>().1.iter().map(|&high| nibble(high) << 4));
}

#[inline]
fn nibble(digit: u8) -> u8 {
    (digit & 0xf) + 9 * (digit >> 6)
}

/// An odd last digit is left out.
#[inline]
fn packed_pairs(digits: &[u8]) -> impl Iterator<Item = u8> {
    digits.as_chunks().0.iter().map(|&[high, low]| nibble(high) << 4 | nibble(low))
}

/// The inverse of [`cut`](super::template::cut): appends the text.
///
/// Pieces are a few bytes long. So eight are always appended and the surplus taken back, which needs no call.
pub fn fill(mut template: &[u8], variables: &[u8], out: &mut Vec<u8>) -> Result<(), Damage> {
    let mut variables = ByteReader::new(variables);
    while let Some(marker) = copy_to_marker(&mut template, out) {
        match marker {
            DIGITS => fill_digits(variables.varint()?, out),
            LOWER_HEX | UPPER_HEX => {
                let pairs = if marker == LOWER_HEX { &LOWER_PAIRS } else { &UPPER_PAIRS };
                let count = variables.size()?;
                let (fours, rest) = variables.take(count.div_ceil(2))?.as_chunks();
                for &[a, b, c, d] in fours {
                    let pair = |byte: u8| u64::from(u16::from_le_bytes(pairs[usize::from(byte)]));
                    out.extend_from_slice(&(pair(a) | pair(b) << 16 | pair(c) << 32 | pair(d) << 48).to_le_bytes());
                }
                rest.iter().for_each(|&byte| out.extend_from_slice(&pairs[usize::from(byte)]));
                out.truncate(out.len() - count % 2);
            }
            _ => out.extend_from_slice(variables.bytes()?),
        }
    }
    Ok(())
}

#[inline]
fn copy_to_marker(template: &mut &[u8], out: &mut Vec<u8>) -> Option<u8> {
    while let Some(word) = template.first_chunk::<8>() {
        out.extend_from_slice(word);
        let before = markers_in_word(u64::from_le_bytes(*word)).trailing_zeros() as usize / 8;
        if let Some(&marker) = word.get(before) {
            out.truncate(out.len() - word.len() + before);
            *template = &template[before + 1..];
            return Some(marker);
        }
        *template = &template[word.len()..];
    }
    while let Some(&byte) = template.split_off_first() {
        if is_marker(byte) {
            return Some(byte);
        }
        out.push(byte);
    }
    None
}

#[inline]
fn fill_digits(number: u64, out: &mut Vec<u8>) {
    const EIGHT_DIGITS: u64 = 100_000_000;
    let most = number.checked_ilog10().map_or(0, |log| log as usize + 1);
    let count = most - usize::from(number < FIRST_NUMBERS[most]);
    let value = number - FIRST_NUMBERS[count];
    if count > 16 {
        put_last_digits(value / EIGHT_DIGITS / EIGHT_DIGITS, count - 16, out);
    }
    if count > 8 {
        put_last_digits(value / EIGHT_DIGITS % EIGHT_DIGITS, (count - 8).min(8), out);
    }
    put_last_digits(value % EIGHT_DIGITS, count.min(8), out);
}

/// The last `count` of a value's eight digits. It is halved three times, with all halves divided at once in one word.
#[inline]
fn put_last_digits(value: u64, count: usize, out: &mut Vec<u8>) {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    let digits = (tens | (twos - 10 * tens) << 8) + u64::from_le_bytes([b'0'; 8]);
    out.extend_from_slice(&digits.unbounded_shr(8 * (8 - count as u32)).to_le_bytes());
    out.truncate(out.len() - 8 + count);
}

/// The stored bytes of each of a value's variables.
#[derive(Clone)]
pub(super) struct Variables<'m, 'a> {
    markers: &'m [u8],
    rest: &'a [u8],
}

impl<'m, 'a> Variables<'m, 'a> {
    pub(super) fn new(markers: &'m [u8], variables: &'a [u8]) -> Self {
        Self { markers, rest: variables }
    }
}

impl<'a> Iterator for Variables<'_, 'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let mut reader = ByteReader::new(self.rest);
        let (marker, number) = (*self.markers.split_off_first()?, reader.varint().ok()? as usize);
        let after_number = match marker {
            DIGITS => 0,
            LOWER_HEX | UPPER_HEX => number.div_ceil(2),
            _ => number,
        };
        self.rest.split_off(..self.rest.len() - reader.rest().len() + after_number)
    }
}

/// Every way in which one token, in any letter case, can lie among stored variables.
pub(super) struct StoredToken {
    packed: Vec<Finder<'static>>,
    spelled: Vec<u8>,
    is_whole: bool,
}

impl StoredToken {
    /// `None` for the empty token.
    pub(super) fn new(token: &[u8]) -> Option<Self> {
        let form = |put: fn(&[u8], &mut Vec<u8>), text: &[u8]| {
            let mut bytes = Vec::new();
            put(text, &mut bytes);
            Finder::new(&bytes).into_owned()
        };
        let mut packed = Vec::new();
        let numbers: Vec<_> = token.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect();
        if let [digits] = numbers[..]
            && digits.len() <= MAX_DIGITS
        {
            packed.push(form(put_digits, digits));
        }
        let hex = if let [b'0', b'x' | b'X', hex @ ..] = token { hex } else { token };
        if hex.iter().all(u8::is_ascii_hexdigit) {
            packed.push(form(put_hex, hex));
        }
        (!token.is_empty()).then(|| Self { packed, spelled: token.to_vec(), is_whole: true })
    }

    /// Any token that starts with two or more letters from A to F, which a hex id could hold. `None` for another start.
    pub(super) fn starting_with(start: &[u8]) -> Option<Self> {
        let is_hex_letters = start.iter().all(|byte| matches!(byte, b'a'..=b'f' | b'A'..=b'F'));
        (start.len() >= 2 && is_hex_letters).then(|| {
            let pairs: Vec<_> = packed_pairs(start).collect();
            Self { packed: vec![Finder::new(&pairs).into_owned()], spelled: start.to_vec(), is_whole: false }
        })
    }

    pub(super) fn is(&self, token: &[u8]) -> bool {
        let compared = if self.is_whole { Some(token) } else { token.get(..self.spelled.len()) };
        compared.is_some_and(|compared| compared.eq_ignore_ascii_case(&self.spelled))
    }

    /// A flag for each value whose variables may hold the token. They lie end to end, and each stops at its `ends`.
    pub(super) fn holders(&self, variables: &[u8], ends: &[u32]) -> Vec<u8> {
        let mut flags = vec![0; ends.len()];
        // One search passes over many values, since each alone is too short for vectors.
        let mut mark = |find: &dyn Fn(&[u8]) -> Option<usize>| {
            let (mut start, mut value) = (0, 0);
            while let Some(found) = variables.get(start..).and_then(find) {
                value += ends[value..].iter().take_while(|&&end| end as usize <= start + found).count();
                let Some(&end) = ends.get(value) else { return };
                (flags[value], start) = (1, end as usize);
            }
        };
        self.packed.iter().for_each(|form| mark(&|bytes| form.find(bytes)));
        let first = self.spelled[0];
        mark(&|bytes| {
            memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), bytes)
                .find(|&at| bytes.get(at..at + self.spelled.len()).is_some_and(|found| self.is(found)))
        });
        flags
    }
}

#[cfg(test)]
mod tests {
    use super::super::template::{VariableToken, cut};
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back_with_their_zeros() {
        let mut random = fastrand::Rng::with_seed(1);
        for (length, kind) in (1..=MAX_DIGITS).flat_map(|length| (0..200).map(move |kind| (length, kind))) {
            let digit = |_| [b'0', b'9'].get(kind).copied().unwrap_or_else(|| random.u8(b'0'..=b'9'));
            let digits: Vec<_> = (0..length).map(digit).collect();
            let (mut stored, mut back) = (Vec::new(), Vec::new());
            put_digits(&digits, &mut stored);
            fill(&[DIGITS], &stored, &mut back).unwrap();
            assert_eq!(back, digits);
        }
        // No writer makes these, and they must not panic.
        [0, u64::MAX].into_iter().for_each(|number| fill_digits(number, &mut Vec::new()));
    }

    #[test]
    fn a_token_is_found_among_the_variables_in_any_case() {
        let pieces =
            ["0", "7", "1234567890", "0x", "0X", "a", "F", "g", " ", "é", " 12345678-beef-0000-4a1b-0123456789ab "];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let (mut variables, mut tokens) = (Vec::new(), Vec::new());
            cut(text.as_bytes(), &mut Vec::new(), &mut variables, |token| tokens.push(token));
            for VariableToken::Shaped(token) | VariableToken::Mixed(token) in tokens {
                for needle in [token.to_ascii_lowercase(), token.to_ascii_uppercase()] {
                    // A neighbour's bytes may join with these to look like the token.
                    let before = &variables[..random.usize(..=variables.len())];
                    let ends = [0, before.len(), before.len() + variables.len()].map(|end| end as u32);
                    let flags = StoredToken::new(&needle).unwrap().holders(&[before, &variables].concat(), &ends);
                    assert_eq!((flags[0], flags[2]), (0, 1), "{text}");
                }
            }
        }
        let mut variables = Vec::new();
        cut(b"order 1234567", &mut Vec::new(), &mut variables, |_| {});
        assert_eq!(StoredToken::new(b"1234568").unwrap().holders(&variables, &[variables.len() as u32]), [0]);
    }
}
