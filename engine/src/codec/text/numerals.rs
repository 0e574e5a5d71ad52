//! A page of strings that are all decimal numerals, as a Map's values often are. They are stored as the numbers that
//! they spell, and so cost what a column of numbers would.
//!
//! ```text
//! each string's form, as words: 0 if it is empty, and otherwise one more than its number of decimals
//! each string's digits, without its point, as signed words
//! ```

use grainlog_index::{ByteReader, Damage, word};

use crate::codec::words::{self, Words};
use crate::column::Strings;

/// So many always fit an i64.
const MAX_DIGITS: usize = 18;

/// A string that can be spelled again from these two numbers.
#[derive(Clone, Copy)]
pub(crate) struct Numeral {
    form: u64,
    digits: i64,
}

impl Numeral {
    /// `None` for any other spelling, such as `007`, `+1`, `1.`, `.5` or `-0`.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        if unsigned.len() > MAX_DIGITS {
            return None;
        }
        let (whole, decimals) = match unsigned.iter().position(|&byte| byte == b'.') {
            _ if text.is_empty() => return Some(Self { form: 0, digits: 0 }),
            Some(point) => (&unsigned[..point], Some(&unsigned[point + 1..]).filter(|rest| !rest.is_empty())?),
            None => (unsigned, &[][..]),
        };
        if matches!(whole, [] | [b'0', _, ..]) {
            return None;
        }
        let add = |sum: i64, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0'));
        let size = whole.iter().chain(decimals).try_fold(0, add)?;
        let digits = if unsigned.len() < text.len() { Some(-size).filter(|_| size > 0)? } else { size };
        Some(Self { form: decimals.len() as u64 + 1, digits })
    }

    /// Whether they are all numerals with too few digits to be ids that turn up in one place only.
    pub(crate) fn are_all_small(texts: &Strings) -> bool {
        texts.iter().all(|text| Self::parse(text).is_some_and(|numeral| numeral.digits.unsigned_abs() < 1 << 24))
    }

    fn spell(self, out: &mut Vec<u8>) {
        let Some(decimals) = self.form.checked_sub(1).map(|decimals| MAX_DIGITS.min(decimals as usize)) else { return };
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.digits.unsigned_abs()).as_bytes();
        out.extend((self.digits < 0).then_some(b'-'));
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals));
        out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        if decimals > 0 {
            out.push(b'.');
            out.resize(out.len() + decimals - fraction.len(), b'0');
            out.extend_from_slice(fraction);
        }
    }
}

/// Row `i` holds `distinct[positions[i]]`.
pub(super) fn encode(distinct: &[Numeral], positions: &[u64], out: &mut Vec<u8>) {
    let rows = || positions.iter().map(|&position| distinct[position as usize]);
    words::encode(&rows().map(|numeral| numeral.form).collect::<Vec<_>>(), false, out);
    // An empty string repeats a neighbour's digits, which widens no range.
    let filler = distinct.iter().find(|numeral| numeral.form > 0).map_or(0, |numeral| numeral.digits);
    let digits = rows().map(|numeral| word::from_i64(if numeral.form > 0 { numeral.digits } else { filler }));
    words::encode(&digits.collect::<Vec<_>>(), false, out);
}

pub(super) struct Numerals<'a> {
    forms: Words<'a>,
    digits: Words<'a>,
}

impl<'a> Numerals<'a> {
    pub(super) fn parse(mut reader: ByteReader<'a>, rows: usize) -> Result<Self, Damage> {
        Ok(Self { forms: Words::parse(&mut reader, rows)?, digits: Words::parse(&mut reader, rows)? })
    }

    /// Appends the strings of `rows`, which rise.
    pub(super) fn read(&self, rows: &[u32], out: &mut Strings) {
        for (form, digits) in self.forms.to_vec::<u64>(rows).into_iter().zip(self.digits.to_vec::<u64>(rows)) {
            Numeral { form, digits: word::to_i64(digits) }.spell(&mut out.data);
            out.end_string();
        }
    }

    /// Keeps the rows that are just this string.
    pub(super) fn retain_equal(&self, text: &[u8], rows: &mut Vec<u32>) {
        let Some(Numeral { form, digits }) = Numeral::parse(text) else { return rows.clear() };
        if form > 0 {
            self.digits.retain_range(word::from_i64(digits)..=word::from_i64(digits), false, rows);
        }
        self.forms.retain_range(form..=form, false, rows);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_a_numeral_only_if_it_is_spelled_back_the_same() {
        let spelled = |text: &[u8]| {
            let mut out = Vec::new();
            Numeral::parse(text)?.spell(&mut out);
            Some(out)
        };
        for text in ["", "0", "-7", "10.50", "0.005", "-0.10", "0.00", "999999999999999999", "-0.0000000000000001"] {
            assert_eq!(spelled(text.as_bytes()), Some(text.into()));
        }
        for text in ["-", ".", "007", "+1", "1.", ".5", "-0", "-0.0", "1.2.3", "1e3", " 1", "9999999999999999999"] {
            assert_eq!(spelled(text.as_bytes()), None, "{text}");
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let text: Vec<_> = (0..random.usize(..6)).map(|_| b"00179.-"[random.usize(..7)]).collect();
            assert!(spelled(&text).is_none_or(|back| back == text));
        }
    }
}
