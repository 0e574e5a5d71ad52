//! Takes numbers and runs of bytes from the front of a slice.

use grainlog_types::Result;

use super::damaged;
use crate::wire::{Input, Limit, to_count};

/// The bytes that are left.
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Cursor<'a> {
    pub(super) fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| damaged("a length points past the end of its data"))
    }

    pub(super) fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// A varint.
    pub(super) fn unsigned(&mut self) -> Result<u64> {
        Input::new(&mut self.0, Limit::ROW).varint().map_err(|_| damaged("a number has no end"))
    }

    /// A varint that counts something.
    pub(super) fn count(&mut self) -> Result<usize> {
        self.unsigned().map(to_count)
    }

    /// A varint with its sign in the lowest bit.
    pub(super) fn signed(&mut self) -> Result<i64> {
        self.unsigned().map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
    }
}

/// The number in `width` bits of `packed`, which holds the lowest bit first. It has at most 32 bits.
pub(super) fn unpack(packed: &[u8], first_bit: usize, width: usize) -> u32 {
    let bytes = &packed[first_bit / 8..(first_bit + width).div_ceil(8)];
    let bits = bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte));
    (bits >> (first_bit % 8) & ((1 << width) - 1)) as u32
}
