//! The protocol's numbers and strings.
//!
//! A *varint* is an unsigned LEB128 number, and a *string* is a varint length and that many bytes. Numbers of fixed
//! width are little-endian.

use std::io::{self, BufRead, ErrorKind};

use grainlog_types::{Error, ErrorCode, Result};

/// The most memory that one packet or block may take once decoded.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    what: &'static str,
    bytes: usize,
}

impl Limit {
    /// Small, because it is read before the peer has said who it is.
    pub(crate) const HELLO: Self = Self { what: "A handshake", bytes: 64 << 10 };
    /// Room for the rows of a large `INSERT … VALUES`.
    pub(crate) const PACKET: Self = Self { what: "A packet", bytes: 256 << 20 };
    /// The Python driver sends up to a million rows in one block.
    pub(crate) const BLOCK: Self = Self { what: "A block", bytes: 1 << 30 };
    pub(crate) const ROW: Self = Self { what: "A row", bytes: 64 << 20 };
    /// Most clients cut frames at 1 MiB, but the Python driver puts a whole block in one.
    pub(crate) const FRAME: Self = Self { what: "A compressed frame", ..Self::BLOCK };
    /// Room for about 100,000 columns.
    pub(crate) const SCHEMA: Self = Self { what: "A schema", bytes: 64 << 20 };
    pub(crate) const FOOTER: Self = Self { what: "A Parquet footer", bytes: 256 << 20 };
    /// Most writers cut pages at 1 MiB, but some at 100 MiB, and a row needs a page of each column.
    pub(crate) const PAGES: Self = Self { what: "The Parquet pages that are decoded at once", bytes: 512 << 20 };

    pub(crate) fn bytes(self) -> usize {
        self.bytes
    }

    pub(crate) fn check(self, bytes: usize) -> Result<()> {
        if bytes > self.bytes { Err(self.error()) } else { Ok(()) }
    }

    #[cold]
    pub(crate) fn error(self) -> Error {
        let Self { what, bytes } = self;
        let size = if bytes < 1 << 20 { format!("{} KiB", bytes >> 10) } else { format!("{} MiB", bytes >> 20) };
        Error::new(ErrorCode::TooManyBytes, format!("{what} may hold at most {size}"))
    }
}

/// How much of a [`Limit`] has been used.
pub(crate) struct Allowance {
    limit: Limit,
    spent: usize,
}

impl Allowance {
    pub(crate) fn new(limit: Limit) -> Self {
        Self { limit, spent: 0 }
    }

    /// Counts `count` items of `size` bytes against the limit, and returns their total size.
    pub(crate) fn spend(&mut self, count: usize, size: usize) -> Result<usize> {
        let bytes = count.saturating_mul(size);
        self.spent = self.spent.saturating_add(bytes);
        self.limit.check(self.spent).map(|()| bytes)
    }
}

/// Reads from a peer that is not trusted.
///
/// A length that it claims is checked against the limit at once, and memory is taken only as the bytes arrive.
pub(crate) struct Input<'a> {
    source: &'a mut dyn BufRead,
    allowance: Allowance,
}

impl<'a> Input<'a> {
    pub(crate) fn new(source: &'a mut dyn BufRead, limit: Limit) -> Self {
        Self { source, allowance: Allowance::new(limit) }
    }

    /// As [`Allowance::spend`].
    pub(crate) fn spend(&mut self, count: usize, size: usize) -> Result<usize> {
        self.allowance.spend(count, size)
    }

    pub(crate) fn spent(&self) -> usize {
        self.allowance.spent
    }

    pub(crate) fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes).map_err(network_error)?;
        Ok(bytes)
    }

    pub(crate) fn byte(&mut self) -> Result<u8> {
        self.fixed().map(u8::from_le_bytes)
    }

    pub(crate) fn u64(&mut self) -> Result<u64> {
        self.fixed().map(u64::from_le_bytes)
    }

    pub(crate) fn varint(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(malformed("A number is longer than ten bytes"))
    }

    /// A varint that counts something.
    pub(crate) fn count(&mut self) -> Result<usize> {
        self.varint().map(to_count)
    }

    /// The bytes of `count` items of `size` bytes each.
    pub(crate) fn items(&mut self, count: usize, size: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append_items(count, size, &mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn append_items(&mut self, count: usize, size: usize, out: &mut Vec<u8>) -> Result<()> {
        let mut missing = self.spend(count, size)?;
        while missing > 0 {
            let available = match self.source.fill_buf() {
                Ok([]) => return Err(network_error(ErrorKind::UnexpectedEof.into())),
                Ok(available) => available,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Err(network_error(error)),
            };
            let taken = available.len().min(missing);
            out.extend_from_slice(&available[..taken]);
            self.source.consume(taken);
            missing -= taken;
        }
        Ok(())
    }

    /// Bytes that are not UTF-8 become U+FFFD.
    pub(crate) fn string(&mut self) -> Result<String> {
        // Without this, an endless list of tiny strings would take many times the limit.
        self.spend(1, size_of::<String>())?;
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    /// A string that may be binary.
    pub(crate) fn bytes(&mut self) -> Result<Vec<u8>> {
        let length = self.count()?;
        self.items(length, 1)
    }
}

/// A count too large for this machine is also beyond every limit, so it may saturate.
pub(crate) fn to_count(number: u64) -> usize {
    usize::try_from(number).unwrap_or(usize::MAX)
}

pub(crate) fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::IncorrectData, message)
}

/// The error for a failed read or write of a connection.
pub fn network_error(error: io::Error) -> Error {
    // A bad compressed frame reaches here through `BufRead`, and keeps its own code.
    error.downcast().unwrap_or_else(|error: io::Error| {
        let message = match error.kind() {
            ErrorKind::UnexpectedEof => "The other side closed the connection".to_owned(),
            ErrorKind::WouldBlock | ErrorKind::TimedOut => "The other side did not answer in time".to_owned(),
            _ => error.to_string(),
        };
        Error::new(ErrorCode::NetworkError, message)
    })
}

pub(crate) trait Output {
    fn put_varint(&mut self, number: u64);
    fn put_u64(&mut self, number: u64);
    fn put_string(&mut self, text: impl AsRef<[u8]>);
}

impl Output for Vec<u8> {
    #[inline]
    fn put_varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    fn put_u64(&mut self, number: u64) {
        self.extend_from_slice(&number.to_le_bytes());
    }

    fn put_string(&mut self, text: impl AsRef<[u8]>) {
        let bytes = text.as_ref();
        self.put_varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_round_trip() {
        for number in [0, 1, 127, 128, 300, u64::from(u32::MAX), u64::MAX] {
            let mut bytes = Vec::new();
            bytes.put_varint(number);
            assert_eq!(Input::new(&mut &bytes[..], Limit::HELLO).varint(), Ok(number));
        }
        let endless = Input::new(&mut &[0xFF; 11][..], Limit::HELLO).varint();
        assert_eq!(endless.unwrap_err().code, ErrorCode::IncorrectData);
    }

    #[test]
    fn a_length_past_the_limit_is_refused_before_its_bytes() {
        let mut bytes = Vec::new();
        bytes.put_varint(u64::MAX);
        let error = Input::new(&mut &bytes[..], Limit::HELLO).string().unwrap_err();
        assert_eq!(error, Error::new(ErrorCode::TooManyBytes, "A handshake may hold at most 64 KiB"));
    }
}
