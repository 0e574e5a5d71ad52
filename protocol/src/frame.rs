//! The checksummed frames that carry a compressed block. A block may span frames, and ends with one.
//!
//! | bytes | field |
//! | --- | --- |
//! | 16 | CityHash128 v1.0.2 of all that follows, as two u64 |
//! | 1 | method |
//! | 4 | size of the payload and these nine bytes |
//! | 4 | size once decompressed |
//! | … | payload |

use std::io::{self, BufRead, Cursor, Read};

use cityhash_rs::cityhash_102_128;
use grainlog_types::{Error, ErrorCode, Result};

use crate::wire::{Input, Limit};

const UNCOMPRESSED: u8 = 0x02;
const LZ4: u8 = 0x82;
const ZSTANDARD: u8 = 0x90;

const HEADER_BYTES: usize = 9;
/// The plain bytes in each frame that we write, as in ClickHouse.
const FRAME_BYTES: usize = 1 << 20;
/// LZ4 spends a byte on every 255 of a match, so no payload grows more than this.
const LZ4_MAX_RATIO: usize = 255;

fn checksum(frame: &[u8]) -> [u8; 16] {
    cityhash_102_128(frame).rotate_left(64).to_le_bytes()
}

/// Writes LZ4 frames, which every client can read.
pub fn write_frames(plain: &[u8], out: &mut Vec<u8>) {
    for piece in plain.chunks(FRAME_BYTES) {
        write_frame(LZ4, &lz4_flex::block::compress(piece), piece.len(), out);
    }
}

fn write_frame(method: u8, payload: &[u8], plain_size: usize, out: &mut Vec<u8>) {
    let size = (payload.len() + HEADER_BYTES) as u32;
    let frame = [&[method][..], &size.to_le_bytes(), &(plain_size as u32).to_le_bytes(), payload].concat();
    out.extend_from_slice(&checksum(&frame));
    out.extend_from_slice(&frame);
}

/// The plain bytes of a run of frames. It takes a frame from its source only when more bytes are asked for.
pub struct FrameReader<R> {
    source: R,
    plain: Cursor<Vec<u8>>,
}

impl<R: BufRead> FrameReader<R> {
    /// `source` must be at the start of a frame.
    pub fn new(source: R) -> Self {
        Self { source, plain: Cursor::default() }
    }

    pub(crate) fn is_at_end_of_frame(&self) -> bool {
        self.plain.position() >= self.plain.get_ref().len() as u64
    }

    fn read_frame(&mut self) -> Result<Vec<u8>> {
        let mut input = Input::new(&mut self.source, Limit::FRAME);
        let expected = input.fixed()?;
        let header: [u8; HEADER_BYTES] = input.fixed()?;
        let [method, s0, s1, s2, s3, p0, p1, p2, p3] = header;
        let size = u32::from_le_bytes([s0, s1, s2, s3]) as usize;
        let plain_size = u32::from_le_bytes([p0, p1, p2, p3]) as usize;
        if ![UNCOMPRESSED, LZ4, ZSTANDARD].contains(&method) {
            return Err(cannot_decompress(format!("its method {method:#04x} is unknown")));
        }
        let payload_size = size.checked_sub(HEADER_BYTES).ok_or_else(|| cannot_decompress("it is too short"))?;
        input.spend(plain_size.saturating_sub(payload_size), 1)?;
        let mut frame = header.to_vec();
        input.append_items(payload_size, 1, &mut frame)?;
        if checksum(&frame) != expected {
            return Err(Error::new(ErrorCode::ChecksumDoesntMatch, "A compressed frame does not match its checksum"));
        }
        decompress(method, &frame[HEADER_BYTES..], plain_size)
    }
}

fn decompress(method: u8, payload: &[u8], plain_size: usize) -> Result<Vec<u8>> {
    let wrong_size = || cannot_decompress("it does not hold as many bytes as it claims");
    let plain = match method {
        LZ4 if plain_size > payload.len().saturating_mul(LZ4_MAX_RATIO) => return Err(wrong_size()),
        LZ4 => lz4_flex::block::decompress(payload, plain_size).map_err(cannot_decompress)?,
        ZSTANDARD => {
            let mut plain = Vec::new();
            let decoder = zstd::Decoder::with_buffer(payload).map_err(cannot_decompress)?;
            decoder.take(plain_size as u64 + 1).read_to_end(&mut plain).map_err(cannot_decompress)?;
            plain
        }
        _ => payload.to_vec(),
    };
    if plain.len() == plain_size { Ok(plain) } else { Err(wrong_size()) }
}

fn cannot_decompress(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::CannotDecompress, format!("Cannot decompress a frame: {cause}"))
}

impl<R: BufRead> BufRead for FrameReader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.is_at_end_of_frame() && !self.source.fill_buf()?.is_empty() {
            self.plain = Cursor::new(self.read_frame().map_err(io::Error::other)?);
        }
        self.plain.fill_buf()
    }

    fn consume(&mut self, bytes: usize) {
        self.plain.consume(bytes);
    }
}

impl<R: BufRead> Read for FrameReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.plain.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(mut frames: &[u8], bytes: usize) -> Result<Vec<u8>> {
        Input::new(&mut FrameReader::new(&mut frames), Limit::BLOCK).items(bytes, 1)
    }

    fn frame(method: u8, payload: &[u8], plain_size: usize) -> Vec<u8> {
        let mut out = Vec::new();
        write_frame(method, payload, plain_size, &mut out);
        out
    }

    #[test]
    fn bytes_span_frames_of_every_method() {
        let long: Vec<u8> = (0..FRAME_BYTES + 5).map(|n| (n % 251) as u8).collect();
        let mut frames =
            [frame(UNCOMPRESSED, b"ab", 2), frame(ZSTANDARD, &zstd::encode_all(&b"cd"[..], 1).unwrap(), 2)].concat();
        write_frames(&long, &mut frames);
        assert_eq!(read(&frames, long.len() + 4).unwrap(), [b"abcd", &long[..]].concat());
    }

    #[test]
    fn every_flipped_bit_is_noticed() {
        let mut frames = Vec::new();
        write_frames(b"connection refused", &mut frames);
        for bit in 0..frames.len() * 8 {
            let mut damaged = frames.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(read(&damaged, 18).is_err(), "bit {bit}");
        }
        frames[0] ^= 1;
        assert_eq!(read(&frames, 18).unwrap_err().code, ErrorCode::ChecksumDoesntMatch);
    }

    #[test]
    fn a_false_size_is_refused() {
        let zstandard = zstd::encode_all(&b"abc"[..], 1).unwrap();
        for (method, payload) in [(UNCOMPRESSED, &b"abc"[..]), (LZ4, b"\x30abc"), (ZSTANDARD, &zstandard)] {
            assert_eq!(read(&frame(method, payload, 3), 3).unwrap(), b"abc");
            for claimed in [2, 4, 1 << 29] {
                assert_eq!(read(&frame(method, payload, claimed), 1).unwrap_err().code, ErrorCode::CannotDecompress);
            }
            assert_eq!(read(&frame(method, payload, 1 << 31), 1).unwrap_err().code, ErrorCode::TooManyBytes);
        }
    }
}
