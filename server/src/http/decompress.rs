//! The ways in which a request's body may be compressed.

use std::io::{self, BufRead, Cursor, Read};

use axum::http::HeaderMap;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use grainlog_protocol::FrameReader;
use grainlog_types::{Error, ErrorCode, Result};
use lz4_flex::frame::FrameDecoder;

/// How Snappy's frame format opens. No bare block can, as that would start by copying from before its own start.
const SNAPPY_FRAMES_MAGIC: &[u8] = b"\xff\x06\x00\x00sNaPpY";
/// A bare block of Snappy is decompressed whole.
const MAX_SNAPPY_BLOCK_BYTES: usize = 64 << 20;

/// How a request's body is compressed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RequestEncoding {
    Zstandard,
    /// The standard frame format.
    Lz4,
    Gzip,
    /// With zlib's header, as HTTP defines it, or without, as many senders write it.
    Deflate,
    /// One bare block, as Vector and Loki's clients write it, or frames, as OpenTelemetry's Collector may.
    Snappy,
    /// The native protocol's checksummed frames, which `decompress=1` announces.
    Frames,
}

impl RequestEncoding {
    pub(crate) fn of_request(headers: &HeaderMap) -> Result<Option<Self>> {
        Self::in_header(headers, "Content-Encoding")
    }

    pub(super) fn in_header(headers: &HeaderMap, header: &str) -> Result<Option<Self>> {
        let Some(name) = headers.get(header) else { return Ok(None) };
        Ok(Some(match String::from_utf8_lossy(name.as_bytes()).to_ascii_lowercase().as_str() {
            "" | "identity" | "none" => return Ok(None),
            "zstd" => Self::Zstandard,
            "lz4" => Self::Lz4,
            "gzip" | "x-gzip" => Self::Gzip,
            "deflate" | "zlib" => Self::Deflate,
            "snappy" | "x-snappy-framed" => Self::Snappy,
            name => {
                let message = format!("`{header}: {name}` is not implemented. Use zstd, lz4, snappy, gzip or deflate");
                return Err(Error::new(ErrorCode::NotImplemented, message));
            }
        }))
    }

    pub(super) fn decoder<'a>(self, source: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Zstandard => Box::new(zstd::Decoder::with_buffer(source)?),
            Self::Lz4 => Box::new(Lz4Frames { decoder: FrameDecoder::new(Unfinished(source)), is_within_frame: false }),
            Self::Gzip => Box::new(MultiGzDecoder::new(source)),
            Self::Deflate => match opens_with(source, 2, is_zlib_header)? {
                (true, source) => Box::new(ZlibDecoder::new(source)),
                (false, source) => Box::new(DeflateDecoder::new(source)),
            },
            Self::Snappy => {
                match opens_with(source, SNAPPY_FRAMES_MAGIC.len(), |start| start == SNAPPY_FRAMES_MAGIC)? {
                    (true, source) => Box::new(snap::read::FrameDecoder::new(source)),
                    (false, source) => Box::new(Cursor::new(snappy_block(source)?)),
                }
            }
            Self::Frames => Box::new(FrameReader::new(source)),
        })
    }
}

/// Tests the first `length` bytes, and gives the source back whole.
fn opens_with<R: BufRead>(mut source: R, length: usize, test: fn(&[u8]) -> bool) -> io::Result<(bool, impl BufRead)> {
    let mut start = Vec::new();
    source.by_ref().take(length as u64).read_to_end(&mut start)?;
    Ok((test(&start), Cursor::new(start).chain(source)))
}

/// RFC 1950: the method is 8, and the two bytes are a multiple of 31.
fn is_zlib_header(start: &[u8]) -> bool {
    matches!(*start, [method, flags] if method & 0x0f == 8 && u16::from_be_bytes([method, flags]).is_multiple_of(31))
}

fn snappy_block(source: impl Read) -> io::Result<Vec<u8>> {
    let mut block = Vec::new();
    source.take(snap::raw::max_compress_len(MAX_SNAPPY_BLOCK_BYTES) as u64).read_to_end(&mut block)?;
    if snap::raw::decompress_len(&block)? > MAX_SNAPPY_BLOCK_BYTES {
        let message = format!("A block of Snappy may hold at most {} MiB", MAX_SNAPPY_BLOCK_BYTES >> 20);
        return Err(io::Error::other(Error::new(ErrorCode::TooManyBytes, message)));
    }
    Ok(snap::raw::Decoder::new().decompress_vec(&block)?)
}

/// Several frames in a row: the decoder stops at the end of each.
struct Lz4Frames<R: Read> {
    decoder: FrameDecoder<Unfinished<R>>,
    is_within_frame: bool,
}

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() && (self.is_within_frame || !self.decoder.get_mut().0.fill_buf()?.is_empty()) {
            let bytes = self.decoder.read(buffer)?;
            self.is_within_frame = bytes > 0;
            if self.is_within_frame {
                return Ok(bytes);
            }
        }
        Ok(0)
    }
}

/// The LZ4 decoder takes the end of its input between two blocks for the end of a frame. This makes it an error.
struct Unfinished<R>(R);

impl<R: Read> Read for Unfinished<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::other("it ends in the middle of an LZ4 frame")),
            bytes => Ok(bytes),
        }
    }
}
