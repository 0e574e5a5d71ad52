//! About how many distinct values a column has: a HyperLogLog, stored as its registers.

use crate::skip::hash;
use crate::{Damage, Scalar};

/// 512 registers are within about 5% of the truth, which is all that ordering joins needs.
const PRECISION: u32 = 9;
const REGISTERS: usize = 1 << PRECISION;

/// Counts distinct values, roughly, in 512 bytes.
#[derive(Clone)]
pub struct DistinctSketch([u8; REGISTERS]);

impl Default for DistinctSketch {
    fn default() -> Self {
        Self([0; REGISTERS])
    }
}

impl DistinctSketch {
    /// The inverse of [`Self::bytes`].
    pub fn open(bytes: &[u8]) -> Result<Self, Damage> {
        bytes.try_into().map(Self).map_err(|_| Damage("a sketch has the wrong length"))
    }

    /// The stored form.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Adding a value again changes nothing.
    pub fn add<'a>(&mut self, values: impl Iterator<Item = Scalar<'a>>) {
        for hash in values.map(hash) {
            let register = &mut self.0[hash as usize % REGISTERS];
            *register = (*register).max(hash.leading_zeros() as u8 + 1);
        }
    }

    /// Adds every value that the other has seen.
    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(register, other)| *register = other.max(*register));
    }

    /// About how many distinct values have been added.
    pub fn estimate(&self) -> u64 {
        let registers = REGISTERS as f64;
        let harmonic: f64 = self.0.iter().map(|&register| 0.5f64.powi(register.into())).sum();
        let estimate = 0.7213 / (1.0 + 1.079 / registers) * registers * registers / harmonic;
        let empty = self.0.iter().filter(|&&register| register == 0).count() as f64;
        // For few values the share of registers still empty says more.
        let is_small = estimate <= 2.5 * registers && empty > 0.0;
        (if is_small { registers * (registers / empty).ln() } else { estimate }).round() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_sketches_merge_to_about_their_union() {
        for distinct in [0, 3, 200, 50_000] {
            let [mut first, mut second] = [(); 2].map(|()| DistinctSketch::default());
            first.add((0..distinct * 2 / 3).map(Scalar::Word));
            second.add((distinct / 3..distinct).map(Scalar::Word));
            first.merge(&DistinctSketch::open(second.bytes()).unwrap());
            assert!(first.estimate().abs_diff(distinct) <= distinct / 8, "{} for {distinct}", first.estimate());
        }
    }
}
