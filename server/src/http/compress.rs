//! The ways in which a reply may be compressed.

use std::io::{self, Write};

use axum::http::header::ACCEPT_ENCODING;
use axum::http::{HeaderMap, HeaderValue};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use grainlog_protocol::write_frames;
use lz4_flex::frame::FrameEncoder;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReplyEncoding {
    Zstandard,
    /// The standard frame format.
    Lz4,
    Gzip,
    Deflate,
    /// The native protocol's checksummed frames, which `compress=1` asks for.
    Frames,
}

/// In the order in which a reply prefers them.
const NAMES: [(&str, ReplyEncoding); 4] = [
    ("zstd", ReplyEncoding::Zstandard),
    ("lz4", ReplyEncoding::Lz4),
    ("gzip", ReplyEncoding::Gzip),
    ("deflate", ReplyEncoding::Deflate),
];

impl ReplyEncoding {
    pub(crate) fn accepted(headers: &HeaderMap) -> Option<Self> {
        let offers = headers.get(ACCEPT_ENCODING)?.to_str().ok()?;
        let is_offered = |name: &str| {
            offers.split(',').any(|offer| {
                let (offered, weight) = offer.split_once(';').unwrap_or((offer, ""));
                offered.trim().eq_ignore_ascii_case(name) && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
            })
        };
        NAMES.iter().find(|(name, _)| is_offered(name)).map(|(_, encoding)| *encoding)
    }

    /// Its name in `Content-Encoding`.
    pub(crate) fn name(self) -> Option<HeaderValue> {
        NAMES.iter().find(|(_, encoding)| *encoding == self).map(|(name, _)| HeaderValue::from_static(name))
    }
}

/// Compresses a reply piece by piece, at the fastest level.
pub(crate) enum Compressor {
    Zstandard(zstd::Encoder<'static, Vec<u8>>),
    Lz4(Box<FrameEncoder<Vec<u8>>>),
    Gzip(GzEncoder<Vec<u8>>),
    Deflate(ZlibEncoder<Vec<u8>>),
    Frames,
}

impl Compressor {
    pub(crate) fn new(encoding: ReplyEncoding) -> io::Result<Self> {
        Ok(match encoding {
            ReplyEncoding::Zstandard => Self::Zstandard(zstd::Encoder::new(Vec::new(), 1)?),
            ReplyEncoding::Lz4 => Self::Lz4(FrameEncoder::new(Vec::new()).into()),
            ReplyEncoding::Gzip => Self::Gzip(GzEncoder::new(Vec::new(), Compression::fast())),
            ReplyEncoding::Deflate => Self::Deflate(ZlibEncoder::new(Vec::new(), Compression::fast())),
            ReplyEncoding::Frames => Self::Frames,
        })
    }

    /// What can be sent so far.
    pub(crate) fn compress(&mut self, plain: &[u8], is_last: bool) -> io::Result<Vec<u8>> {
        Ok(std::mem::take(match self {
            Self::Zstandard(encoder) => feed(encoder, plain, is_last, zstd::Encoder::do_finish)?.get_mut(),
            Self::Lz4(encoder) => feed(&mut **encoder, plain, is_last, |encoder| Ok(encoder.try_finish()?))?.get_mut(),
            Self::Gzip(encoder) => feed(encoder, plain, is_last, GzEncoder::try_finish)?.get_mut(),
            Self::Deflate(encoder) => feed(encoder, plain, is_last, ZlibEncoder::try_finish)?.get_mut(),
            Self::Frames => {
                let mut frames = Vec::new();
                write_frames(plain, &mut frames);
                return Ok(frames);
            }
        }))
    }
}

fn feed<'a, W: Write>(
    encoder: &'a mut W,
    plain: &[u8],
    is_last: bool,
    finish: impl FnOnce(&mut W) -> io::Result<()>,
) -> io::Result<&'a mut W> {
    encoder.write_all(plain)?;
    if is_last { finish(encoder) } else { encoder.flush() }?;
    Ok(encoder)
}
