//! The skip indexes that work on whole values: minmax, set and bloom.

mod bloom;
mod minmax;
mod set;
mod small_keys;

pub use bloom::BloomBuilder;
pub(crate) use bloom::{GOLDEN, hash, probe as probe_bloom};
pub use minmax::{MAX_BOUND_BYTES, Summary, SummaryTable, SummaryTableBuilder, cut_bounds};
pub use set::SetBuilder;
pub(crate) use set::probe as probe_set;

/// A mask of granules is stored in as many little-endian bytes as its run needs.
fn mask_from_bytes(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(whole) => u64::from_le_bytes(*whole),
        None => bytes.iter().rev().fold(0, |mask, &byte| mask << 8 | u64::from(byte)),
    }
}
