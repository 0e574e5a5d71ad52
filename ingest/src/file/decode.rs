//! From a file's bytes to its text.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

const BUFFER_BYTES: usize = 128 << 10;

/// How many bytes tell a file's compression.
pub const MAGIC_BYTES: usize = 4;

enum Packing {
    Gzip,
    Zstd,
    Unsupported(&'static str),
}

impl Packing {
    fn of(magic: &[u8]) -> Option<Self> {
        Some(match magic {
            [0x1f, 0x8b, ..] => Self::Gzip,
            // A frame, or a skippable frame as pzstd writes first.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Self::Zstd,
            [b'B', b'Z', b'h', b'1'..=b'9'] => Self::Unsupported("bzip2"),
            [0xfd, b'7', b'z', b'X'] => Self::Unsupported("xz"),
            [0x04, 0x22, 0x4d, 0x18] => Self::Unsupported("LZ4"),
            [b'P', b'K', 3, 4] => Self::Unsupported("a zip archive or a spreadsheet"),
            _ => return None,
        })
    }
}

/// Whether a file whose first [`MAGIC_BYTES`] are these is compressed, even in a way that cannot be read.
pub fn is_compressed(magic: &[u8]) -> bool {
    Packing::of(magic).is_some()
}

/// The first bytes tell the compression, whatever the file's name.
pub fn decompress<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    source.by_ref().take(MAGIC_BYTES as u64).read_to_end(&mut magic)?;
    let packing = Packing::of(&magic);
    let whole = Cursor::new(magic).chain(source);
    match packing {
        None => Ok(Box::new(whole)),
        Some(Packing::Gzip) => Ok(Box::new(MultiGzDecoder::new(whole))),
        Some(Packing::Zstd) => Ok(Box::new(zstd::Decoder::new(whole)?)),
        Some(Packing::Unsupported(name)) => {
            let message =
                format!("It is {name}, which is not read. Unpack it, or pipe its text to `grainlog import -`");
            Err(io::Error::new(ErrorKind::InvalidData, message))
        }
    }
}

/// The encoding that the web knows by this name.
pub fn parse_encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("it is no name of an encoding, such as windows-1252, latin1, shift_jis, gbk or utf-16le")
}

/// A file's text, with no byte order mark and no NULs at its start.
pub struct Text<'a> {
    decoder: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
}

impl<'a> Text<'a> {
    /// `source` gives bytes that are already decompressed. They are in `encoding`, or else UTF-8, unless they start with a
    /// byte order mark.
    pub fn new(source: impl Read + 'a, encoding: Option<&'static Encoding>) -> io::Result<Self> {
        let (mut source, encoding) = (BufReader::new(source), encoding.unwrap_or(UTF_8));
        // A log that was truncated under its writer starts with a hole.
        while encoding.is_ascii_compatible()
            && let nuls @ 1.. = source.fill_buf()?.iter().take_while(|byte| **byte == 0).count()
        {
            source.consume(nuls);
        }
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(Some(encoding)).bom_override(true);
        let decoder = Box::new(builder.build_with_buffer(source, vec![0; BUFFER_BYTES])?);
        Ok(Self { decoder, buffer: vec![0; BUFFER_BYTES] })
    }

    /// What one read gives, or `None` at the end.
    pub fn next_block(&mut self) -> io::Result<Option<&str>> {
        let count = self.decoder.read(&mut self.buffer)?;
        // Into a buffer of four bytes or more, the decoder writes only whole characters.
        let block = simdutf8::basic::from_utf8(&self.buffer[..count]).map_err(io::Error::other)?;
        Ok((count > 0).then_some(block))
    }
}
