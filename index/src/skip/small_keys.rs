//! The part of a [bloom index](super::bloom) that is exact: a mask of granules for each small key.
//!
//! Nearly half the numbers in a log's text have three digits or fewer, and most granules hold many of those. One bit for
//! each granule is then less than a filter would take, and is sooner set.
//!
//! ```text
//! a bit for each small key, set if any granule holds it
//! the mask of each of those, in as many bits as a slot has
//! ```

use crate::bytes::word_at_bit;
use crate::{Damage, Section};

/// A key below this is small. Hardly any hash is.
pub(super) const SMALL_KEYS: usize = 18 * 64;
const PRESENCE_BYTES: usize = SMALL_KEYS / 8;

/// `masks` has one for each small key.
pub(super) fn put(masks: &[u64], slot_bits: usize, out: &mut Vec<u8>) {
    out.extend(masks.chunks(8).map(|eight| eight.iter().rev().fold(0, |byte, &mask| byte << 1 | u8::from(mask != 0))));
    let start = out.len();
    for (position, mask) in masks.iter().filter(|&&mask| mask != 0).enumerate() {
        let bit = position * slot_bits;
        out.resize(start + (bit + slot_bits).div_ceil(8), 0);
        out[start + bit / 8..].iter_mut().zip((mask << (bit % 8)).to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
    }
}

/// The mask of a small key, with any bits after it. `start` is where [`put`] began, and there may be nothing there.
pub(super) fn get(filter: Section<'_>, start: usize, slot_bits: usize, key: usize) -> Result<u64, Damage> {
    if start == filter.len {
        return Ok(0);
    }
    let presence = filter.read(start, PRESENCE_BYTES)?;
    if presence[key / 8] >> (key % 8) & 1 == 0 {
        return Ok(0);
    }
    let before = presence[..key / 8].iter().map(|byte| byte.count_ones()).sum::<u32>();
    let bit = (before + (presence[key / 8] & !(u8::MAX << (key % 8))).count_ones()) as usize * slot_bits;
    Ok(word_at_bit(filter.read(start + PRESENCE_BYTES + bit / 8, (bit % 8 + slot_bits).div_ceil(8))?, bit % 8))
}
