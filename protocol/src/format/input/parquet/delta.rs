//! Turns the two delta encodings of strings into the plain one.
//!
//! The library takes memory for as many values as such a page claims, and a value may repeat all of the one before it.
//! Here the size is known, and is checked, before any value is made.

use grainlog_types::Result;

use super::cursor::Cursor;
use super::damaged;

/// A page's strings, each as the start of the one before and some bytes of its own.
pub(super) struct Strings<'a> {
    /// Empty if the page shares nothing between its strings.
    shared_lengths: Vec<u32>,
    own_lengths: Vec<u32>,
    own_bytes: Cursor<'a>,
}

impl<'a> Strings<'a> {
    /// What [`Self::read`] takes for each value.
    pub(super) const BYTES_PER_VALUE: usize = 2 * size_of::<u32>();

    /// `DELTA_BYTE_ARRAY` has prefixes, and `DELTA_LENGTH_BYTE_ARRAY` has none.
    pub(super) fn read(bytes: &'a [u8], has_prefixes: bool, most_values: usize) -> Result<Self> {
        let mut rest = Cursor(bytes);
        let shared_lengths = if has_prefixes { read_lengths(&mut rest, most_values)? } else { Vec::new() };
        let own_lengths = read_lengths(&mut rest, most_values)?;
        if has_prefixes && shared_lengths.len() != own_lengths.len() {
            return Err(bad_page());
        }
        Ok(Self { shared_lengths, own_lengths, own_bytes: rest })
    }

    /// The most that [`Self::write_plain`] adds.
    pub(super) fn plain_size(&self) -> usize {
        let lengths = self.shared_lengths.iter().chain(&self.own_lengths);
        lengths.fold(self.own_lengths.len() * size_of::<u32>(), |size, length| size.saturating_add(*length as usize))
    }

    /// Each value follows its length, unless the column gives them all one `width`.
    pub(super) fn write_plain(mut self, width: Option<usize>, out: &mut Vec<u8>) -> Result<()> {
        let mut last = 0..0;
        for (position, own) in self.own_lengths.iter().enumerate() {
            let shared = self.shared_lengths.get(position).map_or(0, |length| *length as usize);
            let length = shared + *own as usize;
            if shared > last.len() || width.is_some_and(|width| width != length) {
                return Err(bad_page());
            }
            if width.is_none() {
                out.extend_from_slice(&(length as u32).to_le_bytes());
            }
            out.extend_from_within(last.start..last.start + shared);
            out.extend_from_slice(self.own_bytes.take(*own as usize)?);
            last = out.len() - length..out.len();
        }
        Ok(())
    }
}

/// `DELTA_BINARY_PACKED`: a head with the first number, and then blocks of differences. A block has its least
/// difference, a width in bits for each of its miniblocks, and the miniblocks, which hold what to add to the least.
fn read_lengths(bytes: &mut Cursor, most_values: usize) -> Result<Vec<u32>> {
    // A page of NULLs may have no head.
    if bytes.0.is_empty() {
        return Ok(Vec::new());
    }
    let (block_values, miniblocks, count) = (bytes.count()?, bytes.count()?, bytes.count()?);
    let mut length = bytes.signed()? as u32;
    let miniblock_values = block_values.checked_div(miniblocks).filter(|values| *values > 0 && count <= most_values);
    let miniblock_values = miniblock_values.ok_or_else(bad_page)?;
    let mut lengths = Vec::with_capacity(count);
    lengths.extend((count > 0).then_some(length));
    while lengths.len() < count {
        let least = bytes.signed()? as u32;
        for width in bytes.take(miniblocks)?.iter().map(|width| usize::from(*width)) {
            let values = miniblock_values.min(count - lengths.len());
            // A miniblock with no values has a width, which may be anything, and no bytes.
            if values == 0 {
                break;
            }
            if width > u32::BITS as usize {
                return Err(bad_page());
            }
            // The last miniblock is padded to its full size.
            let packed = bytes.take(miniblock_values.saturating_mul(width).div_ceil(8))?;
            lengths.extend((0..values).map(|position| {
                length = length.wrapping_add(least).wrapping_add(unpack(packed, position * width, width));
                length
            }));
        }
    }
    Ok(lengths)
}

fn unpack(packed: &[u8], first_bit: usize, width: usize) -> u32 {
    let bytes = &packed[first_bit / 8..(first_bit + width).div_ceil(8)];
    let bits = bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte));
    (bits >> (first_bit % 8) & ((1 << width) - 1)) as u32
}

fn bad_page() -> grainlog_types::Error {
    damaged("a page's lengths do not agree")
}
