//! The bloom index: one filter for each granule of a run, stored transposed.
//!
//! The filters are all of one size, and slot `i` holds bit `i` of each. So the AND of a key's slots is the mask of the
//! granules that may hold it, and a lookup costs the same for 64 granules as for one. All of a key's slots lie in one
//! block, which a probe reads in place. A slot of one bit stands for all of the run's granules.
//!
//! ```text
//! blocks u32, slots in a block u32, bits in a slot u8, slots for a key u8, mask of granules that every probe hits u64
//! blocks × slots × mask of granules, with each block starting on a byte
//! the small keys, if there are any, as `small_keys` has them
//! ```

use hashbrown::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::small_keys::{self, SMALL_KEYS};
use crate::bytes::word_at_bit;
use crate::{ByteReader, Damage, Scalar, Section};

const HEADER_BYTES: usize = 18;
/// A full run's block is then 4 KiB, so a probe faults in and verifies two pages at most.
const MAX_BLOCK_SLOTS: usize = 512;
/// Beyond this a block's uneven load, not its size, sets the rate of false hits.
const MAX_BITS_PER_KEY: f64 = 40.0;
/// Every granule's filter is as large as the fullest one needs, so a single huge row could make 64 huge filters. Past
/// this size for all of them, the fullest just give more false hits.
const MAX_FILTER_BYTES: usize = 32 << 20;

/// A filter with one key for so many rows takes too little room to be worth making coarser.
const ROWS_PER_CHEAP_KEY: usize = 4;

/// 2^64 over the golden ratio: multiplying by it spreads the low bits of a word into the high ones.
pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
/// How many of a granule's latest hashes are remembered, to drop repeats. One that gets through only adds size.
const RECENT_HASHES: usize = 1 << 13;

/// A value's key in bloom filters and sketches. Stored ones depend on it, so it must never change.
#[inline]
pub(crate) fn hash(value: Scalar<'_>) -> u64 {
    match value {
        // SplitMix64's output function.
        Scalar::Word(word) => {
            let mix = |word: u64, shift: u32, factor: u64| (word ^ word >> shift).wrapping_mul(factor);
            mix(mix(mix(word.wrapping_add(GOLDEN), 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1)
        }
        Scalar::Bytes(bytes) => xxh3_64(bytes),
    }
}

struct Shape {
    blocks: usize,
    block_slots: usize,
    slot_bits: usize,
    key_slots: u8,
}

impl Shape {
    fn block_bytes(&self) -> usize {
        (self.block_slots * self.slot_bits).div_ceil(8)
    }

    #[inline]
    fn block(&self, hash: u64) -> usize {
        (((hash >> 32) * self.blocks as u64) >> 32) as usize
    }

    #[inline]
    fn slots(&self, mut hash: u64) -> impl Iterator<Item = usize> {
        let block_slots = self.block_slots as u64;
        (0..self.key_slots).map(move |_| {
            hash = hash.wrapping_mul(GOLDEN);
            (((hash >> 32) * block_slots) >> 32) as usize
        })
    }
}

/// Builds the bloom index of one run, a granule at a time.
#[derive(Default)]
pub struct BloomBuilder {
    /// Each granule's hashes, less nearly all repeats, one granule after another.
    hashes: Vec<u64>,
    granule_ends: Vec<usize>,
    /// By the low bits of a hash, its latest position in `hashes`, plus one.
    recent: Vec<u32>,
    /// The granules that every probe hits.
    saturated: u64,
    /// The granules that hold each small key. Empty until there is one.
    small: Vec<u64>,
}

impl BloomBuilder {
    /// Adds a value to the open granule.
    #[inline]
    pub fn add(&mut self, value: Scalar<'_>) {
        self.add_hash(hash(value));
    }

    #[inline]
    pub(crate) fn add_hash(&mut self, hash: u64) {
        if hash < SMALL_KEYS as u64 {
            self.small.resize(SMALL_KEYS, 0);
            self.small[hash as usize] |= self.open_granule();
            return;
        }
        if self.recent.is_empty() {
            self.recent.resize(RECENT_HASHES, 0);
        }
        let slot = &mut self.recent[hash as usize % RECENT_HASHES];
        let granule_start = self.granule_ends.last().map_or(0, |&end| end);
        if *slot as usize <= granule_start || self.hashes[*slot as usize - 1] != hash {
            self.hashes.push(hash);
            *slot = self.hashes.len() as u32;
        }
    }

    /// Makes every probe hit the open granule.
    pub(crate) fn add_everything(&mut self) {
        self.saturated |= self.open_granule();
    }

    #[inline]
    fn open_granule(&self) -> u64 {
        1 << (self.granule_ends.len() % 64)
    }

    /// Closes the open granule, and opens the next.
    pub fn end_granule(&mut self) {
        self.granule_ends.push(self.hashes.len());
    }

    fn granules(&self) -> impl Iterator<Item = &[u64]> {
        let starts = std::iter::once(&0).chain(&self.granule_ends);
        starts.zip(&self.granule_ends).map(|(&start, &end)| &self.hashes[start..end])
    }

    /// Whether an eighth of the first granule's keys are in the last one too. A run of a few granules proves nothing.
    pub fn has_common_keys(&self) -> bool {
        let (mut granules, count) = (self.granules(), self.granule_ends.len());
        let (Some(first), Some(last), 8..) = (granules.next(), granules.last(), count) else { return false };
        let last: HashSet<_> = last.iter().collect();
        first.iter().filter(|hash| last.contains(hash)).count() * 8 > first.len()
    }

    /// Makes one filter of all the granules, if theirs would be large and that saves a third. The rate of false hits is
    /// the same, but a true one costs a search the whole run of `rows`.
    pub fn merge_if_smaller(&mut self, rows: usize) {
        if self.hashes.len() * ROWS_PER_CHEAP_KEY < rows || !self.small.is_empty() || self.saturated != 0 {
            return;
        }
        let distinct: HashSet<_> = self.hashes.iter().copied().collect();
        if distinct.len() * 3 <= self.hashes.len() * 2 {
            self.granule_ends = vec![distinct.len()];
            self.hashes = distinct.into_iter().collect();
        }
    }

    /// The filter with at most this rate of false hits in any granule.
    pub fn finish(self, false_positive_rate: f64) -> Vec<u8> {
        // The textbook size, and a tenth more for keeping each key within a block.
        let most_keys = self.granules().map(<[u64]>::len).max().unwrap_or(0);
        self.finish_with_bits(most_keys, 1.1 * -false_positive_rate.log2() / std::f64::consts::LN_2)
    }

    /// A filter for no stated rate. Values that repeat a lot, as ids do, can each afford more bits.
    pub fn finish_automatic(self, rows: usize) -> Vec<u8> {
        let bits_per_key = (6.0 * rows as f64 / self.hashes.len().max(1) as f64).clamp(11.0, 20.0);
        // False hits grow as about the fourth power of a granule's keys. So with this mean of them, the granules have
        // the rate of these bits on average, and a few full ones do not make all the filters large.
        let powers: f64 = self.granules().map(|hashes| (hashes.len() as f64).powi(4)).sum();
        let keys = (powers / self.granule_ends.len().max(1) as f64).sqrt().sqrt();
        self.finish_with_bits(keys as usize, bits_per_key)
    }

    fn finish_with_bits(self, granule_keys: usize, bits_per_key: f64) -> Vec<u8> {
        let bits_per_key = bits_per_key.clamp(1.0, MAX_BITS_PER_KEY);
        // One load must hold a slot, wherever in a byte it starts.
        let slot_bits = Some(self.granule_ends.len()).filter(|&granules| granules <= 56).unwrap_or(64);
        // A few more keys' worth, because a tiny filter strays far from its expected rate.
        let slots = (((granule_keys + 2) as f64 * bits_per_key) as usize).min(MAX_FILTER_BYTES * 8 / slot_bits.max(1));
        let blocks = slots.div_ceil(MAX_BLOCK_SLOTS);
        let shape = Shape {
            blocks,
            block_slots: slots.div_ceil(blocks),
            slot_bits,
            key_slots: (bits_per_key * 0.6).ceil() as u8,
        };
        let block_bytes = shape.block_bytes();
        let mut out = Vec::with_capacity(HEADER_BYTES + blocks * block_bytes);
        out.extend((blocks as u32).to_le_bytes());
        out.extend((shape.block_slots as u32).to_le_bytes());
        out.extend([slot_bits as u8, shape.key_slots]);
        out.extend(self.saturated.to_le_bytes());
        out.resize(HEADER_BYTES + blocks * block_bytes, 0);
        for (granule, hashes) in self.granules().enumerate() {
            for &hash in hashes {
                let block = &mut out[HEADER_BYTES + shape.block(hash) * block_bytes..];
                shape
                    .slots(hash)
                    .map(|slot| slot * slot_bits + granule)
                    .for_each(|bit| block[bit / 8] |= 1 << (bit % 8));
            }
        }
        small_keys::put(&self.small, slot_bits, &mut out);
        out
    }
}

/// The mask of the granules that may hold any of the hashes.
/// It stops once all the `wanted` granules are among them.
pub(crate) fn probe(filter: Section<'_>, hashes: &[u64], wanted: u64) -> Result<u64, Damage> {
    let mut header = ByteReader::new(filter.read(0, HEADER_BYTES)?);
    let shape = Shape {
        blocks: header.u32()? as usize,
        block_slots: header.u32()? as usize,
        slot_bits: header.u8()?.into(),
        key_slots: header.u8()?,
    };
    if !(1..=MAX_BLOCK_SLOTS).contains(&shape.block_slots) || !(1..=64).contains(&shape.slot_bits) {
        return Err(Damage("a bloom filter has an impossible shape"));
    }
    let block_bytes = shape.block_bytes();
    let (mut any, granules) = (header.u64()?, u64::MAX >> (64 - shape.slot_bits));
    let is_for_whole_run = shape.slot_bits == 1;
    for &hash in hashes {
        if hash < SMALL_KEYS as u64 {
            let start = HEADER_BYTES + shape.blocks * block_bytes;
            any |= granules & small_keys::get(filter, start, shape.slot_bits, hash as usize)?;
        } else {
            let block = filter.read(HEADER_BYTES + shape.block(hash) * block_bytes, block_bytes)?;
            any |= shape.slots(hash).fold(granules, |all, slot| all & word_at_bit(block, slot * shape.slot_bits));
        }
        if is_for_whole_run && any != 0 {
            return Ok(u64::MAX);
        }
        if any & wanted == wanted {
            break;
        }
    }
    Ok(any)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_full_granule_does_not_make_the_filter_huge() {
        let mut builder = BloomBuilder::default();
        (0..200_000).for_each(|key| builder.add(Scalar::Word(key)));
        (0..63).for_each(|_| builder.end_granule());
        builder.add_everything();
        builder.end_granule();
        let filter = builder.finish(1e-9);
        assert_eq!(filter.len(), HEADER_BYTES + MAX_FILTER_BYTES);
        let hits = |key| probe(Section::whole(&filter), &[hash(Scalar::Word(key))], u64::MAX).unwrap();
        assert_eq!([7, 199_999, u64::MAX].map(hits), [1 << 63 | 1, 1 << 63 | 1, 1 << 63]);
    }

    #[test]
    fn granules_that_share_their_keys_can_share_a_filter() {
        let build = |step: u64| {
            let mut builder = BloomBuilder::default();
            for granule in 0..10 {
                (0..1000).for_each(|key| builder.add(Scalar::Word(granule * step + key)));
                builder.end_granule();
            }
            builder.merge_if_smaller(10_000);
            builder.finish(0.0001)
        };
        let (shared, apart) = (build(10), build(1000));
        assert!(shared.len() * 8 < apart.len());
        let hits = |filter, key| probe(Section::whole(filter), &[7777, hash(Scalar::Word(key))], 1 << 9).unwrap();
        assert_eq!([hits(&shared, 1089), hits(&shared, 1090), hits(&apart, 1089)], [u64::MAX, 0, 1 << 1]);
    }

    #[test]
    fn small_keys_are_exact() {
        let holds = |granule: u64, key: u64| (key * 7 + granule).is_multiple_of(11) && !key.is_multiple_of(5);
        for granules in [1, 2, 3, 13, 56, 57, 64] {
            let mut builder = BloomBuilder::default();
            for granule in 0..granules {
                (0..SMALL_KEYS as u64).filter(|&key| holds(granule, key)).for_each(|key| builder.add_hash(key));
                builder.end_granule();
            }
            let filter = builder.finish(0.1);
            for key in 0..SMALL_KEYS as u64 {
                let mask: u64 = (0..granules).map(|granule| u64::from(holds(granule, key)) << granule).sum();
                // A slot of one bit stands for every granule.
                let mask = if granules == 1 { mask * u64::MAX } else { mask };
                assert_eq!(probe(Section::whole(&filter), &[key], u64::MAX), Ok(mask));
            }
        }
    }

    #[test]
    fn no_key_is_missed_and_false_hits_keep_to_the_rate() {
        for (granules, keys, rate) in [(64, 300, 0.01), (20, 1000, 0.001), (3, 4, 0.025)] {
            let mut builder = BloomBuilder::default();
            for granule in 0..granules {
                (0..keys).for_each(|key| builder.add(Scalar::Word(granule * keys + key)));
                builder.end_granule();
            }
            let filter = builder.finish(rate);
            let hits = |key| probe(Section::whole(&filter), &[hash(Scalar::Word(key))], u64::MAX).unwrap();
            assert!((0..granules * keys).all(|key| hits(key) >> (key / keys) & 1 == 1));
            let false_hits: u32 = (0..10_000).map(|key| hits(u64::MAX - key).count_ones()).sum();
            assert!(f64::from(false_hits) < 1.2 * rate * 10_000.0 * granules as f64, "{false_hits} at {rate}");
        }
    }
}
