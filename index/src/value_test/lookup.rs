//! How rows are looked up in an IN list. Indexes always use the sorted list itself.

use hashbrown::HashSet;

use super::ValueTest;
use super::sieve::Sieve;
use crate::Scalar;
use crate::skip::hash;

/// A list whose ends are this close gets a bit for each value between them.
const MAX_BITMAP_SPAN: u64 = 1 << 22;
/// More words than this in a list's ranges, and it is no list.
const MAX_WORDS: usize = 1 << 26;

pub(crate) enum Lookup {
    /// One range or one string, which needs nothing more.
    Direct,
    Bitmap {
        first: u64,
        bits: Vec<u64>,
    },
    Sieve(Sieve),
    HashedWords(HashSet<u64>),
    HashedBytes(HashSet<Vec<u8>>),
}

impl Lookup {
    /// `is_sorted` chooses the kernels of the sorted list over a hash probe for each row.
    pub(crate) fn new(test: &ValueTest, is_sorted: bool) -> Self {
        match test {
            ValueTest::Words(set) if set.single_range().is_none() => {
                let Some(words) = set.list(MAX_WORDS) else { return Self::Direct };
                let words: Vec<_> = words.collect();
                match words[..] {
                    _ if !is_sorted => Self::HashedWords(words.into_iter().collect()),
                    // Clearing a bitmap must cost less than the rows that it will serve.
                    [first, .., last] if last - first < MAX_BITMAP_SPAN.min(words.len() as u64 * 4096) => {
                        // The word past the last member is left zero, for every value outside to land on.
                        let mut bits = vec![0; (last - first) as usize / 64 + 2];
                        words.iter().for_each(|word| bits[(word - first) as usize / 64] |= 1 << ((word - first) % 64));
                        Self::Bitmap { first, bits }
                    }
                    _ => Self::Sieve(Sieve::new(words.iter().copied(), words.len())),
                }
            }
            ValueTest::Members(members) if members.len() > 1 => match is_sorted {
                true => {
                    Self::Sieve(Sieve::new(members.iter().map(|member| hash(Scalar::Bytes(member))), members.len()))
                }
                false => Self::HashedBytes(members.iter().cloned().collect()),
            },
            _ => Self::Direct,
        }
    }

    #[inline]
    pub(crate) fn passes(&self, test: &ValueTest, value: Scalar<'_>) -> bool {
        match (self, value) {
            (Self::Bitmap { first, bits }, Scalar::Word(word)) => in_bitmap(bits, word.wrapping_sub(*first)),
            (Self::Sieve(sieve), Scalar::Word(word)) => sieve.may_hold(word) && test.passes(value),
            (Self::Sieve(sieve), Scalar::Bytes(_)) => sieve.may_hold(hash(value)) && test.passes(value),
            (Self::HashedWords(words), Scalar::Word(word)) => words.contains(&word),
            (Self::HashedBytes(members), Scalar::Bytes(bytes)) => members.contains(bytes),
            _ => test.passes(value),
        }
    }

    /// Keeps the rows whose word passes, or fails if `negated`. `words[i]` belongs to `rows[i]`.
    pub(crate) fn retain(&self, test: &ValueTest, negated: bool, words: &[u64], rows: &mut Vec<u32>) {
        // Each arm is a loop of its own, with the choice of kernel outside it.
        match (self, test) {
            (Self::Bitmap { first, bits }, _) => {
                retain(words, rows, |word| in_bitmap(bits, word.wrapping_sub(*first)) != negated)
            }
            (Self::Sieve(sieve), ValueTest::Words(set)) => {
                retain(words, rows, |word| (sieve.may_hold(word) && set.contains(word)) != negated)
            }
            (Self::HashedWords(members), _) => retain(words, rows, |word| members.contains(&word) != negated),

            _ => retain(words, rows, |word| test.passes(Scalar::Word(word)) != negated),
        }
    }
}

#[inline]
fn in_bitmap(bits: &[u64], offset: u64) -> bool {
    bits[(offset / 64).min(bits.len() as u64 - 1) as usize] >> (offset % 64) & 1 == 1
}

/// Always storing, and advancing only on a pass, leaves no branch to mispredict.
#[inline]
fn retain(words: &[u64], rows: &mut Vec<u32>, passes: impl Fn(u64) -> bool) {
    let (slots, mut kept) = (&mut rows[..words.len()], 0);
    for (position, &word) in words.iter().enumerate() {
        slots[kept] = slots[position];
        kept += usize::from(passes(word));
    }
    rows.truncate(kept);
}
