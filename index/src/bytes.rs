//! Reading stored bytes without trusting them.

use std::ops::Range;

/// Stored bytes are not what was written. The caller adds the name of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage(pub &'static str);

impl Damage {
    /// The usual damage: a stored number points past the bytes that there are.
    pub const OUT_OF_BOUNDS: Self = Self("a length or a position is out of bounds");
}

/// Bytes that are verified as they are read, so that a probe pays only for what it touches.
pub trait Storage: Sync {
    /// Fails if the range is out of bounds, or its bytes do not match their checksum.
    fn read(&self, range: Range<usize>) -> Result<&[u8], Damage>;
}

#[cfg(test)]
impl Storage for Vec<u8> {
    fn read(&self, range: Range<usize>) -> Result<&[u8], Damage> {
        self.get(range).ok_or(Damage::OUT_OF_BOUNDS)
    }
}

/// A range of a [`Storage`], not yet read.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    /// Usually a part's file.
    pub storage: &'a dyn Storage,
    /// Where the section starts in the storage.
    pub start: usize,
    /// In bytes.
    pub len: usize,
}

impl<'a> Section<'a> {
    #[cfg(test)]
    pub(crate) fn whole(bytes: &'a Vec<u8>) -> Self {
        Self { storage: bytes, start: 0, len: bytes.len() }
    }

    /// Some of its bytes. `offset` counts from the start of the section.
    #[inline]
    pub fn read(&self, offset: usize, len: usize) -> Result<&'a [u8], Damage> {
        let fits = offset.checked_add(len).is_some_and(|end| end <= self.len);
        if !fits || self.start.checked_add(self.len).is_none() {
            return Err(Damage::OUT_OF_BOUNDS);
        }
        self.storage.read(self.start + offset..self.start + offset + len)
    }

    /// All its bytes, which are then all verified.
    #[inline]
    pub fn read_all(&self) -> Result<&'a [u8], Damage> {
        self.read(0, self.len)
    }
}

/// Appends an unsigned LEB128 number.
#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends a length and then the bytes.
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// At least 57 bits from this one on, least significant first. Past the last byte there are zeros.
#[inline(always)]
pub(crate) fn word_at_bit(bytes: &[u8], bit: usize) -> u64 {
    #[cold]
    fn near_the_end(bytes: &[u8], start: usize) -> u64 {
        bytes.iter().skip(start).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
    let whole = bytes.get(bit / 8..bit / 8 + size_of::<u64>()).and_then(<[u8]>::first_chunk);
    whole.map_or_else(|| near_the_end(bytes, bit / 8), |whole| u64::from_le_bytes(*whole)) >> (bit % 8)
}

/// A cursor whose reads fail, and never panic, past the end. Fixed-width numbers are little-endian.
#[derive(Clone, Copy)]
pub struct ByteReader<'a>(&'a [u8]);

impl<'a> ByteReader<'a> {
    /// Starts at the first byte.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The bytes that are not yet read.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// The next `len` bytes.
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Damage> {
        self.0.split_off(..len).ok_or(Damage::OUT_OF_BOUNDS)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Damage> {
        let (head, rest) = self.0.split_first_chunk().ok_or(Damage::OUT_OF_BOUNDS)?;
        self.0 = rest;
        Ok(*head)
    }

    /// The next byte.
    #[inline]
    pub fn u8(&mut self) -> Result<u8, Damage> {
        self.array().map(u8::from_le_bytes)
    }

    /// The next four bytes.
    #[inline]
    pub fn u32(&mut self) -> Result<u32, Damage> {
        self.array().map(u32::from_le_bytes)
    }

    /// The next eight bytes.
    #[inline]
    pub fn u64(&mut self) -> Result<u64, Damage> {
        self.array().map(u64::from_le_bytes)
    }

    /// The inverse of [`put_varint`].
    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64, Damage> {
        let (mut value, mut shift) = (0, 0);
        while shift < 64 {
            let byte = self.u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
            shift += 7;
        }
        Err(Damage("a number is too long"))
    }

    /// A varint that counts or locates something in memory.
    #[inline]
    pub fn size(&mut self) -> Result<usize, Damage> {
        usize::try_from(self.varint()?).map_err(|_| Damage::OUT_OF_BOUNDS)
    }

    /// The inverse of [`put_bytes`].
    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8], Damage> {
        let len = self.size()?;
        self.take(len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_round_trip_and_a_cut_one_is_damage() {
        for value in [0, 127, 128, 1 << 35, u64::MAX] {
            let mut bytes = Vec::new();
            put_varint(&mut bytes, value);
            assert_eq!(ByteReader::new(&bytes).varint(), Ok(value));
            assert!(ByteReader::new(&bytes[..bytes.len() - 1]).varint().is_err());
        }
    }
}
