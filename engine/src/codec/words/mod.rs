//! A list of words, in whichever encoding is smallest for it.
//!
//! ```text
//! 0 constant    word u64
//! 1 plain       base u64, step varint, packed x                 each word is base + step × x
//! 2 rising      base u64, step varint, packed gaps              x is the sum of the gaps so far
//! 3 wandering   base u64, step varint, packed zigzag gaps
//! 4 dictionary  base u64, step varint, count varint, packed distinct x, packed positions among them
//! 5 decimal     digits u8, then a list of the signed words n    each float is n / 10^digits
//! ```
//!
//! The number of the encoding is one byte. If it has the flag `NEAR_ZERO`, the u64 after it is a varint instead. With
//! `NEAR_SIGNED_ZERO` it is the zigzag varint of the signed number that the word stands for.

mod read;
mod write;

use grainlog_index::word;
pub(crate) use read::Words;
pub(crate) use write::{encode, encode_numbers, encode_quickly, encode_skewed_numbers};

const CONSTANT: u8 = 0;
const PLAIN: u8 = 1;
const RISING: u8 = 2;
const WANDERING: u8 = 3;
const DICTIONARY: u8 = 4;
const DECIMAL: u8 = 5;
const NEAR_ZERO: u8 = 0x40;
const NEAR_SIGNED_ZERO: u8 = 0x80;
const FLAGS: u8 = NEAR_ZERO | NEAR_SIGNED_ZERO;

const POWERS_OF_TEN: [f64; 10] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];

#[inline(always)]
fn decimal_word(integer: i64, power: f64) -> u64 {
    word::from_f64(integer as f64 / power)
}

#[cfg(test)]
mod tests {
    use grainlog_index::ByteReader;

    use super::*;

    /// The encoded list, after checking that any choice of rows reads back, and is filtered as its words would be.
    fn round_trip(words: &[u64], is_float: bool, random: &mut fastrand::Rng) -> Vec<u8> {
        let mut bytes = Vec::new();
        encode(words, is_float, &mut bytes);
        let mut reader = ByteReader::new(&bytes);
        let list = Words::parse(&mut reader, words.len()).unwrap();
        assert!(reader.rest().is_empty());
        for one_in in [1, 2, 40] {
            let rows: Vec<_> = (0..words.len() as u32).filter(|_| random.u32(..one_in) == 0).collect();
            assert_eq!(list.to_vec::<u64>(&rows), rows.iter().map(|&row| words[row as usize]).collect::<Vec<_>>());
            let mut end = || words[random.usize(..words.len())].wrapping_add_signed(random.i64(-1..=1));
            let (range, negated, mut kept) = (end()..=end(), random.bool(), rows.clone());
            list.retain_range(range.clone(), negated, &mut kept);
            assert!(
                kept.into_iter().eq(rows.into_iter().filter(|&row| range.contains(&words[row as usize]) != negated))
            );
        }
        bytes
    }

    #[test]
    fn each_kind_of_data_gets_its_encoding() {
        let random = &mut fastrand::Rng::with_seed(1);
        let mut check = |encoding, bits_per_row: usize, is_float, word: &dyn Fn(u64, u64) -> u64| {
            let words: Vec<_> = (0..1024).map(|row| word(row, random.u64(..))).collect();
            let bytes = round_trip(&words, is_float, random);
            assert_eq!(bytes[0] & !FLAGS, encoding);
            assert!(bytes.len() * 8 <= 1024 * bits_per_row, "{encoding} takes {} bytes", bytes.len());
        };
        check(CONSTANT, 1, false, &|_, _| 7);
        check(PLAIN, 11, false, &|row, noise| if row == 500 { 1 << 50 } else { noise % 1000 });
        check(RISING, 8, false, &|row, noise| (1 << 60) + (row * 50 + noise % 50) * 1000);
        check(WANDERING, 7, false, &|row, noise| row * 8 + noise % 20);
        check(DICTIONARY, 3, false, &|_, noise| [200, 404, 503, u64::MAX][noise as usize % 4]);
        check(DECIMAL, 18, true, &|_, noise| word::from_f64((noise % 100_000) as f64 / 1000.0));
    }

    #[test]
    fn any_words_come_back() {
        let random = &mut fastrand::Rng::with_seed(2);
        let floats =
            [0.0, -0.0, 0.1, -2.5, 7.0, 3e15, 1e300, 1e-300, 9.3e18, f64::NAN, f64::INFINITY].map(word::from_f64);
        for _ in 0..1000 {
            let (len, shift, is_float) = (random.usize(1..400), random.u32(..64), random.u8(..4) == 0);
            let pool = &floats[random.usize(..3)..random.usize(4..=floats.len())];
            let mut word = |_| match is_float {
                true => pool[random.usize(..pool.len())],
                false => random.u64(..) >> if random.u8(..20) == 0 { 0 } else { shift },
            };
            let mut words: Vec<_> = (0..len).map(&mut word).collect();
            round_trip(&words, is_float, random);
            words.sort_unstable();
            round_trip(&words, is_float, random);
        }
    }

    #[test]
    fn a_short_list_of_small_numbers_takes_a_few_bytes() {
        let random = &mut fastrand::Rng::with_seed(3);
        for words in [[3, 9], [-3, 9].map(word::from_i64), [word::from_i64(70); 2]] {
            assert!(round_trip(&words, false, random).len() <= 6);
        }
    }
}
