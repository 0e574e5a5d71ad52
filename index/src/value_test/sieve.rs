//! The first look at a row under a long IN list: one bit, found with no branch, that rules out nearly every miss.

use crate::skip::GOLDEN;

/// So that about one miss in this many gets through to the search of the sorted list.
const BITS_PER_MEMBER: usize = 256;
/// Larger would fall out of the second-level cache.
const MAX_BITS: usize = 1 << 22;

pub(crate) struct Sieve {
    bits: Vec<u64>,
    shift: u32,
}

impl Sieve {
    pub(crate) fn new(keys: impl Iterator<Item = u64>, count: usize) -> Self {
        let bits = count.saturating_mul(BITS_PER_MEMBER).clamp(64, MAX_BITS).next_power_of_two();
        let mut sieve = Self { bits: vec![0; bits / 64], shift: u64::BITS - bits.ilog2() };
        for key in keys {
            let position = sieve.position(key);
            sieve.bits[position / 64] |= 1 << (position % 64);
        }
        sieve
    }

    #[inline]
    fn position(&self, key: u64) -> usize {
        (key.wrapping_mul(GOLDEN) >> self.shift) as usize
    }

    #[inline]
    pub(crate) fn may_hold(&self, key: u64) -> bool {
        let position = self.position(key);
        self.bits[position / 64] >> (position % 64) & 1 == 1
    }
}
