//! The two delta encodings of strings.
//!
//! The library takes memory for as many values as such a page claims, and a value may repeat all of the one before it.
//! So the lengths are read and checked here, and the library is given them in a form that has only one reading.

use grainlog_types::Result;

use super::cursor::{Cursor, unpack};
use super::damaged;
use crate::wire::Output;

/// A page's strings, each as the start of the one before and some bytes of its own.
pub(super) struct Strings<'a> {
    /// `None` in the encoding that shares nothing between its strings.
    shared_lengths: Option<Vec<u32>>,
    own_lengths: Vec<u32>,
    own_bytes: Cursor<'a>,
}

impl<'a> Strings<'a> {
    /// What each value's two lengths take: here, as they are written again, and in the library.
    pub(super) const BYTES_PER_VALUE: usize = 3 * 2 * size_of::<u32>();

    /// `DELTA_BYTE_ARRAY` has prefixes, and `DELTA_LENGTH_BYTE_ARRAY` has none.
    pub(super) fn read(bytes: &'a [u8], has_prefixes: bool, most_values: usize) -> Result<Self> {
        let mut rest = Cursor(bytes);
        let shared_lengths = has_prefixes.then(|| read_lengths(&mut rest, most_values)).transpose()?;
        let own_lengths = read_lengths(&mut rest, most_values)?;
        if shared_lengths.as_ref().is_some_and(|shared| shared.len() != own_lengths.len()) {
            return Err(bad_page());
        }
        Ok(Self { shared_lengths, own_lengths, own_bytes: rest })
    }

    /// The bytes of all the strings once they are written out, and of the longest.
    pub(super) fn sizes(&self) -> Result<(usize, usize)> {
        let (mut total, mut longest, mut last, mut unclaimed) = (0usize, 0, 0, Cursor(self.own_bytes.0));
        for (position, own) in self.own_lengths.iter().enumerate() {
            let shared = self.shared_lengths.as_ref().map_or(0, |lengths| lengths[position] as usize);
            if shared > last {
                return Err(bad_page());
            }
            last = shared + unclaimed.take(*own as usize)?.len();
            (total, longest) = (total.saturating_add(last), longest.max(last));
        }
        Ok((total, longest))
    }

    /// Writes the strings again, in the encoding in which they came.
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        self.shared_lengths.iter().chain([&self.own_lengths]).for_each(|lengths| write_lengths(lengths, out));
        out.extend_from_slice(self.own_bytes.0);
    }
}

/// As [`read_lengths`] reads them, with one miniblock in each block and 32 bits for each difference.
fn write_lengths(lengths: &[u32], out: &mut Vec<u8>) {
    const BLOCK_VALUES: usize = 128;
    let (&first, rest) = lengths.split_first().unwrap_or((&0, &[]));
    // The first number has its sign in the lowest bit.
    for number in [BLOCK_VALUES as u64, 1, lengths.len() as u64, u64::from(first) << 1] {
        out.put_varint(number);
    }
    let mut last = first;
    for block in rest.chunks(BLOCK_VALUES) {
        out.extend_from_slice(&[0, u32::BITS as u8]);
        let end = out.len() + BLOCK_VALUES * size_of::<u32>();
        for &length in block {
            out.extend_from_slice(&length.wrapping_sub(std::mem::replace(&mut last, length)).to_le_bytes());
        }
        out.resize(end, 0);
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

fn bad_page() -> grainlog_types::Error {
    damaged("a page's lengths do not agree")
}
