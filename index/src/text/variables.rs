//! A variable as [`cut`](super::template::cut) writes it: a varint **head** and then a **body** of bytes.

use super::marker::{BASE64, DIGITS, LOWER_HEX, LOWER_UUID, UPPER_HEX, UPPER_UUID};
use super::{base64, uuid};
use crate::{ByteReader, Damage, put_varint};

/// So that a hex number fits a `u64` with room to spare.
const MAX_HEX_DIGITS: u64 = 14;
const EIGHT_DIGITS: u64 = 100_000_000;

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
pub(super) static FIRST_NUMBERS: [u64; 21] = {
    let (mut firsts, mut digits) = ([0; 21], 1);
    while digits < firsts.len() {
        firsts[digits] = firsts[digits - 1] * 10 + 1;
        digits += 1;
    }
    firsts
};

/// For the least number with so many leading zeros: the first of its length, the first of the next, and its digits.
static BY_LEADING_ZEROS: [[u64; 3]; 65] = {
    let (mut table, mut zeros) = ([[0; 3]; 65], 0);
    while zeros < table.len() {
        let mut digits = 0;
        while FIRST_NUMBERS[digits + 1] <= (1u64 << 63).unbounded_shr(zeros as u32) {
            digits += 1;
        }
        table[zeros] = [FIRST_NUMBERS[digits], FIRST_NUMBERS[digits + 1], digits as u64];
        zeros += 1;
    }
    table
};

/// The digits in bijective base 10, in which leading zeros count.
#[inline]
pub(super) fn decimal_head(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0') + 1)
}

#[inline]
pub(super) fn put_digits(digits: &[u8], out: &mut Vec<u8>) {
    put_varint(out, decimal_head(digits));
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
pub(super) fn packed_pairs(digits: &[u8]) -> impl Iterator<Item = u8> {
    digits.as_chunks().0.iter().map(|&[high, low]| nibble(high) << 4 | nibble(low))
}

#[inline]
pub(super) fn put_uuid(text: &[u8], out: &mut Vec<u8>) {
    uuid::GROUPS.into_iter().for_each(|group| out.extend(packed_pairs(&text[group])));
}

#[derive(Clone, Copy)]
pub(super) struct Variable<'a> {
    pub(super) marker: u8,
    /// A decimal number, or the length of anything else. A UUID has none.
    pub(super) head: u64,
    pub(super) body: &'a [u8],
}

/// A decimal or a hex variable.
#[derive(Clone, Copy)]
pub(super) struct Number {
    value: u64,
    pub(super) digits: u8,
    /// Whether it has more digits than its value needs.
    pub(super) is_padded: bool,
}

impl Number {
    /// What a field with these least digits stores for it. `None` if that would be spelled otherwise.
    #[inline]
    pub(super) fn with_least_digits(self, least: u8) -> Option<u64> {
        match least {
            0 => Some(self.value + FIRST_NUMBERS[usize::from(self.digits)]),
            _ => (self.digits == least || (self.digits > least && !self.is_padded)).then_some(self.value),
        }
    }
}

impl<'a> Variable<'a> {
    #[inline(always)]
    pub(super) fn read(marker: u8, bytes: &mut ByteReader<'a>) -> Result<Self, Damage> {
        let head = if matches!(marker, LOWER_UUID | UPPER_UUID) { 0 } else { bytes.varint()? };
        Self::read_after(marker, head, bytes)
    }

    /// With the bytes that were read.
    #[inline(always)]
    pub(super) fn read_with_bytes(marker: u8, bytes: &mut ByteReader<'a>) -> Result<(Self, &'a [u8]), Damage> {
        let before = bytes.rest();
        Ok((Self::read(marker, bytes)?, &before[..before.len() - bytes.rest().len()]))
    }

    #[inline(always)]
    pub(super) fn read_after(marker: u8, head: u64, bytes: &mut ByteReader<'a>) -> Result<Self, Damage> {
        let len = match marker {
            DIGITS => 0,
            LOWER_HEX | UPPER_HEX => head.div_ceil(2),
            LOWER_UUID | UPPER_UUID => 16,
            BASE64 => base64::stored_len(head),
            _ => head,
        };
        Ok(Self { marker, head, body: bytes.take(len as usize)? })
    }

    pub(super) fn has_length(self) -> bool {
        !matches!(self.marker, DIGITS | LOWER_UUID | UPPER_UUID)
    }

    #[inline(always)]
    pub(super) fn number(self) -> Option<Number> {
        let (value, digits, is_padded) = match self.marker {
            DIGITS => {
                let (value, digits) = value_and_digits(self.head);
                (value, digits, digits > 1 && value < FIRST_NUMBERS[digits] - FIRST_NUMBERS[digits - 1])
            }
            LOWER_HEX | UPPER_HEX if self.head <= MAX_HEX_DIGITS => {
                let value =
                    self.body.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)) >> (self.head % 2 * 4);
                (value, self.head as usize, self.head > 1 && self.body[0] < 0x10)
            }
            _ => return None,
        };
        Some(Number { value, digits: digits as u8, is_padded })
    }

    /// Appends its text.
    #[inline(always)]
    pub(super) fn spell(self, out: &mut Vec<u8>) {
        match self.marker {
            DIGITS => {
                let (value, digits) = value_and_digits(self.head);
                spell_decimal(value, digits, out);
            }
            LOWER_HEX | UPPER_HEX => {
                spell_pairs(self.marker == UPPER_HEX, self.body, out);
                out.truncate(out.len() - self.head as usize % 2);
            }
            LOWER_UUID | UPPER_UUID => spell_uuid(self.marker == UPPER_UUID, self.body, out),
            BASE64 => base64::spell(self.head, self.body, out),
            _ => out.extend_from_slice(self.body),
        }
    }
}

/// In the marker's radix, with zeros before it up to `least_digits`.
#[inline(always)]
pub(super) fn spell_number(marker: u8, value: u64, least_digits: u8, out: &mut Vec<u8>) {
    let least = usize::from(least_digits);
    if marker == DIGITS && value < EIGHT_DIGITS && least <= 8 {
        let digits = eight_digits(value);
        return put_last_digits(digits, least.max(8 - digits.trailing_zeros() as usize / 8), out);
    }
    spell_long_number(marker, value, least, out);
}

#[inline(never)]
fn spell_long_number(marker: u8, value: u64, least: usize, out: &mut Vec<u8>) {
    if marker == DIGITS {
        return spell_decimal(value, value.checked_ilog10().map_or(1, |log| log as usize + 1).max(least).min(20), out);
    }
    let digits = ((value | 1).ilog2() as usize / 4 + 1).max(least).min(16);
    spell_pairs(marker == UPPER_HEX, &(value << (64 - 4 * digits)).to_be_bytes(), out);
    out.truncate(out.len() - 16 + digits);
}

#[inline]
fn spell_pairs(is_upper: bool, bytes: &[u8], out: &mut Vec<u8>) {
    let pairs = if is_upper { &UPPER_PAIRS } else { &LOWER_PAIRS };
    let (fours, rest) = bytes.as_chunks();
    for &[a, b, c, d] in fours {
        let pair = |byte: u8| u64::from(u16::from_le_bytes(pairs[usize::from(byte)]));
        out.extend_from_slice(&(pair(a) | pair(b) << 16 | pair(c) << 32 | pair(d) << 48).to_le_bytes());
    }
    rest.iter().for_each(|&byte| out.extend_from_slice(&pairs[usize::from(byte)]));
}

fn spell_uuid(is_upper: bool, bytes: &[u8], out: &mut Vec<u8>) {
    const PLACES: [usize; 16] = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
    let (pairs, mut text) = (if is_upper { &UPPER_PAIRS } else { &LOWER_PAIRS }, [b'-'; uuid::CHARACTERS]);
    for (place, &byte) in PLACES.into_iter().zip(bytes.first_chunk::<16>().unwrap_or(&[0; 16])) {
        text[place..place + 2].copy_from_slice(&pairs[usize::from(byte)]);
    }
    out.extend_from_slice(&text);
}

/// The inverse of [`decimal_head`].
#[inline]
fn value_and_digits(number: u64) -> (u64, usize) {
    // Numbers of one length in bits differ by one digit at most.
    let [first, next, digits] = BY_LEADING_ZEROS[number.leading_zeros() as usize];
    (
        number - std::hint::select_unpredictable(number < next, first, next),
        digits as usize + usize::from(number >= next),
    )
}

#[inline(always)]
fn spell_decimal(value: u64, digits: usize, out: &mut Vec<u8>) {
    if digits > 16 {
        put_last_digits(eight_digits(value / EIGHT_DIGITS / EIGHT_DIGITS), digits - 16, out);
    }
    if digits > 8 {
        put_last_digits(eight_digits(value / EIGHT_DIGITS % EIGHT_DIGITS), (digits - 8).min(8), out);
    }
    put_last_digits(eight_digits(value % EIGHT_DIGITS), digits.min(8), out);
}

/// A value's eight digits, one in each byte. It is halved three times, with all halves divided at once in one word.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}

#[inline(always)]
fn put_last_digits(digits: u64, count: usize, out: &mut Vec<u8>) {
    let digits = digits + u64::from_le_bytes([b'0'; 8]);
    out.extend_from_slice(&digits.unbounded_shr(8 * (8 - count as u32)).to_le_bytes());
    out.truncate(out.len() - 8 + count);
}

#[cfg(test)]
mod tests {
    use super::super::marker::MAX_DIGITS;
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back_with_their_zeros() {
        let mut random = fastrand::Rng::with_seed(1);
        for (length, kind) in (1..=MAX_DIGITS).flat_map(|length| (0..200).map(move |kind| (length, kind))) {
            for (marker, radix, put) in [(DIGITS, 10, put_digits as fn(&[u8], &mut Vec<u8>)), (LOWER_HEX, 16, put_hex)]
            {
                let digit = |_| [b'0', b'9'].get(kind).copied().unwrap_or_else(|| random.digit(radix) as u8);
                let digits: Vec<_> = (0..length).map(digit).collect();
                let (mut stored, mut back) = (Vec::new(), Vec::new());
                put(&digits, &mut stored);
                let variable = Variable::read(marker, &mut ByteReader::new(&stored)).unwrap();
                variable.spell(&mut back);
                assert_eq!(back, digits);
                for (least, number) in (1..=20).zip(std::iter::repeat(variable.number())) {
                    let Some(number) = number else { continue };
                    back.clear();
                    spell_number(marker, number.value, least, &mut back);
                    assert!(least > 16 || number.with_least_digits(least).is_some() == (back == digits));
                }
            }
        }
        // No writer makes these, and they must not panic.
        [0, u64::MAX].into_iter().for_each(|head| Variable { marker: DIGITS, head, body: &[] }.spell(&mut Vec::new()));
    }
}
