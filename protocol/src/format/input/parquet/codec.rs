//! Decompresses a page, to no more than the size that its header gives.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use grainlog_types::Result;

use super::damaged;

/// Numbered as `CompressionCodec` in `parquet.thrift`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Codec(pub(super) usize);

impl Codec {
    pub(super) const NONE: Self = Self(0);
    const SNAPPY: Self = Self(1);
    const GZIP: Self = Self(2);
    const LZ4: Self = Self(5);
    const ZSTANDARD: Self = Self(6);
    const LZ4_RAW: Self = Self(7);

    /// Fills all of `plain`, or fails.
    pub(super) fn decompress(self, packed: &[u8], plain: &mut [u8]) -> Result<()> {
        let size = match self {
            // A writer may leave out the compressed form of no bytes.
            _ if plain.is_empty() => Some(0),
            Self::SNAPPY => snap::raw::Decoder::new().decompress(packed, plain).ok(),
            Self::GZIP => read_all(MultiGzDecoder::new(packed), plain),
            Self::ZSTANDARD => zstd::bulk::decompress_to_buffer(packed, plain).ok(),
            Self::LZ4_RAW => lz4_flex::decompress_into(packed, plain).ok(),
            // Writers have meant three things by this codec, which is why LZ4_RAW took its place.
            Self::LZ4 => hadoop_lz4(packed, plain)
                .or_else(|| read_all(lz4_flex::frame::FrameDecoder::new(packed), plain))
                .or_else(|| lz4_flex::decompress_into(packed, plain).ok()),
            _ => return Err(damaged("its compression is none of Snappy, gzip, LZ4 and Zstandard")),
        };
        if size == Some(plain.len()) { Ok(()) } else { Err(damaged("a page does not decompress to its stated size")) }
    }
}

fn read_all(mut decoder: impl Read, plain: &mut [u8]) -> Option<usize> {
    decoder.read_exact(plain).ok()?;
    // The checksum is at the end.
    let excess = io::copy(&mut decoder.take(1), &mut io::sink()).ok()?;
    Some(plain.len() + excess as usize)
}

/// Blocks, each after its plain and its compressed size as big-endian u32.
fn hadoop_lz4(mut packed: &[u8], plain: &mut [u8]) -> Option<usize> {
    let mut filled = 0;
    while !packed.is_empty() {
        let mut size = || Some(u32::from_be_bytes(*packed.split_off(..4)?.first_chunk()?) as usize);
        let (plain_size, packed_size) = (size()?, size()?);
        let written = lz4_flex::decompress_into(packed.split_off(..packed_size)?, &mut plain[filled..]).ok();
        filled += written.filter(|written| *written == plain_size)?;
    }
    Some(filled)
}
