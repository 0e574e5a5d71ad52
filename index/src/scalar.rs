//! The two forms of a value that indexes know: a 64-bit word, or bytes.

use crate::Damage;

/// One value that is not NULL. Within a column, the derived order is the order of the values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar<'a> {
    /// A number, a Bool, a date or a time, as [`word`] maps it.
    Word(u64),
    /// A String, a UUID, or the stored form of a nested value.
    Bytes(&'a [u8]),
}

/// What a column's scalars mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Words from [`word::from_i64`].
    Signed,
    /// Words that are the numbers themselves.
    Unsigned,
    /// Words from [`word::from_f64`].
    Float,
    /// Byte strings.
    Bytes,
}

impl Scalar<'_> {
    /// As [`word::widen`]. Bytes stay as they are.
    #[inline]
    pub fn widened(self, from: Domain, to: Domain) -> Self {
        if let Self::Word(narrow) = self { Self::Word(word::widen(narrow, from, to)) } else { self }
    }
}

impl Domain {
    /// Fails unless values that were stored in this domain can be read in the other.
    #[inline]
    pub fn check_widens_to(self, wanted: Self) -> Result<(), Damage> {
        let widens =
            matches!((self, wanted), (Self::Unsigned | Self::Signed, Self::Unsigned | Self::Signed | Self::Float));
        if self == wanted || widens {
            Ok(())
        } else {
            Err(Damage("a column is stored with another type than its table's"))
        }
    }
}

/// Maps numbers to words that sort as the numbers do, so that one comparison serves every numeric type.
pub mod word {
    use super::Domain;

    const SIGN: u64 = 1 << 63;

    /// Every NaN. It lies above infinity, and so outside any range that a comparison selects.
    pub const NAN: u64 = u64::MAX;

    /// Flips the sign bit, which puts negative numbers first.
    #[inline]
    pub fn from_i64(value: i64) -> u64 {
        value as u64 ^ SIGN
    }

    /// The inverse of [`from_i64`].
    #[inline]
    pub fn to_i64(word: u64) -> i64 {
        (word ^ SIGN) as i64
    }

    /// -0 gets the word just below that of 0, so that it reads back with its sign.
    #[inline]
    pub fn from_f64(value: f64) -> u64 {
        let bits = value.to_bits();
        match value.is_nan() {
            true => NAN,
            false if bits & SIGN == 0 => bits | SIGN,
            false => !bits,
        }
    }

    /// The inverse of [`from_f64`].
    #[inline]
    pub fn to_f64(word: u64) -> f64 {
        f64::from_bits(if word & SIGN == 0 { !word } else { word ^ SIGN })
    }

    /// The word of the same number in a wider domain. A column widens only if all its numbers stay exact there.
    #[inline]
    pub fn widen(word: u64, from: Domain, to: Domain) -> u64 {
        match (from, to) {
            (Domain::Unsigned, Domain::Signed) => from_i64(word as i64),
            (Domain::Signed, Domain::Unsigned) => to_i64(word) as u64,
            (Domain::Unsigned, Domain::Float) => from_f64(word as f64),
            (Domain::Signed, Domain::Float) => from_f64(to_i64(word) as f64),
            _ => word,
        }
    }

    /// Makes the words of -0 and 0 equal, as the numbers are.
    #[inline]
    pub(crate) fn without_negative_zero(float: u64) -> u64 {
        if float == !SIGN { SIGN } else { float }
    }
}

#[cfg(test)]
mod tests {
    use super::word;

    #[test]
    fn words_sort_as_numbers_do() {
        let floats = [f64::NEG_INFINITY, -1.5, -f64::MIN_POSITIVE, -0.0, 0.0, 1e-300, 2.0, f64::INFINITY, f64::NAN];
        assert!(floats.map(word::from_f64).is_sorted_by(|a, b| a < b));
        assert!(floats[..8].iter().all(|&x| word::to_f64(word::from_f64(x)).to_bits() == x.to_bits()));
        assert!(word::to_f64(word::NAN).is_nan());
        assert!([i64::MIN, -1, 0, 1, i64::MAX].map(word::from_i64).is_sorted_by(|a, b| a < b));
    }
}
