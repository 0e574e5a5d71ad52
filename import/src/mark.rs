//! The bytes of the mark that a table has for each file. All numbers are little-endian, and the hash is XXH3's of 64 bits.
//!
//! ```text
//! key:    a serial number u32, the length of the head u32, the hash of the head u64
//! value:  a header, which a mark may lack, and then a point for each of the last runs, oldest first
//! header: 8 × FF, proof_bytes u16, is_unfinished u8, the file's identity u64, its path, the checkpoints of two bytes each.
//!         The path and the checkpoints each follow their length in bytes, as u16.
//! point:  the offset at which the run stopped u64, the hash of all before that u64
//! ```
//!
//! The head is the text up to the end of the first line with a time, and at most a KiB. It only finds the marks that are
//! worth checking. Files with one head differ in their serial.

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;

use xxhash_rust::xxh3::xxh3_64;

use crate::digest::Point;
use crate::inputs::Origin;

pub(crate) const MAX_HEAD_BYTES: usize = 1024;
const HEADER: [u8; 8] = [0xff; 8];
/// A longer path is left out.
const MAX_PATH_BYTES: usize = 512;

/// The keys that the marks of a file which starts as `text` does can have, in order.
pub(crate) fn possible_keys(text: &[u8]) -> Vec<RangeInclusive<u128>> {
    let mut firsts: Vec<_> = (0..=text.len().min(MAX_HEAD_BYTES)).map(|length| first_key(&text[..length])).collect();
    firsts.sort_unstable();
    firsts.into_iter().map(|first| first..=first | u128::from(u32::MAX)).collect()
}

/// The key with the serial number 0.
pub(crate) fn first_key(head: &[u8]) -> u128 {
    u128::from(xxh3_64(head)) << 64 | (head.len() as u128) << 32
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct MarkValue {
    /// Two files that agree in fewer bytes than this may do so by chance.
    pub(crate) proof_bytes: u16,
    /// Whether the text between the last two points ended in the middle of a line, and gave provisional rows.
    pub(crate) is_unfinished: bool,
    pub(crate) origin: Origin,
    /// As [`Digest::checkpoints`](crate::digest::Digest::checkpoints), up to the last point.
    pub(crate) checkpoints: Vec<u16>,
    pub(crate) points: Vec<Point>,
}

impl MarkValue {
    /// A damaged value has no points, and so matches no file.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        let (header, points) = match bytes.strip_prefix(&HEADER) {
            Some(rest) => Self::split_header(rest).unwrap_or_default(),
            None => (Self::default(), bytes),
        };
        let points = points.as_chunks().0.iter().map(|point| u128::from_le_bytes(*point));
        Self { points: points.map(|both| Point { offset: both as u64, hash: (both >> 64) as u64 }).collect(), ..header }
    }

    fn split_header(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (proof_bytes, rest) = bytes.split_first_chunk()?;
        let (is_unfinished, rest) = rest.split_first()?;
        let (identity, rest) = rest.split_first_chunk()?;
        let (path, rest) = split_counted(rest)?;
        let (checkpoints, rest) = split_counted(rest)?;
        let header = Self {
            proof_bytes: u16::from_le_bytes(*proof_bytes),
            is_unfinished: *is_unfinished != 0,
            origin: Origin { path: OsStr::from_bytes(path).into(), identity: u64::from_le_bytes(*identity) },
            checkpoints: checkpoints.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect(),
            points: Vec::new(),
        };
        Some((header, rest))
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let Self { proof_bytes, is_unfinished, origin, checkpoints, points } = self;
        let path = Some(origin.path.as_os_str().as_bytes()).filter(|path| path.len() <= MAX_PATH_BYTES);
        let checkpoints: Vec<_> = checkpoints.iter().flat_map(|checkpoint| checkpoint.to_le_bytes()).collect();
        let mut bytes = [&HEADER[..], &proof_bytes.to_le_bytes(), &[u8::from(*is_unfinished)]].concat();
        bytes.extend(origin.identity.to_le_bytes());
        for counted in [path.unwrap_or_default(), &checkpoints] {
            bytes.extend((counted.len() as u16).to_le_bytes().iter().chain(counted));
        }
        bytes.extend(points.iter().flat_map(|point| [point.offset, point.hash]).flat_map(u64::to_le_bytes));
        bytes
    }
}

fn split_counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u16::from_le_bytes(*length).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest::Digest;

    /// Tables keep their marks from one release to the next.
    #[test]
    fn the_bytes_of_a_mark_never_change() {
        let key = first_key(b"abc");
        assert_eq!(key, 0x78af_5f94_892f_3950_0000_0003_0000_0000);
        assert!(possible_keys(b"abc and more").iter().any(|keys| keys.contains(&(key + 1))));

        let mut digest = Digest::default();
        digest.advance(b"abc");
        let point = [3u64.to_le_bytes(), 0x78af_5f94_892f_3950u64.to_le_bytes()].concat();
        let bare = MarkValue { points: vec![digest.point()], ..MarkValue::default() };
        assert_eq!(MarkValue::from_bytes(&point), bare);

        let origin = Origin { path: "/a".into(), identity: 7 };
        let full = MarkValue { proof_bytes: 258, is_unfinished: true, origin, checkpoints: vec![9], ..bare };
        let bytes = [&HEADER[..], b"\x02\x01\x01\x07\0\0\0\0\0\0\0\x02\0/a\x02\0\x09\0", &point].concat();
        assert_eq!((full.to_bytes(), MarkValue::from_bytes(&bytes)), (bytes.clone(), full));
        assert!((HEADER.len()..bytes.len()).all(|cut| MarkValue::from_bytes(&bytes[..cut]).points.is_empty()));

        digest.advance(&[0; 45]);
        let text = [&b"abc"[..], &[0; 45]].concat();
        assert_eq!(digest.checkpoints(), [16, 20, 24, 28, 32, 40, 48].map(|end| xxh3_64(&text[..end]) as u16));
    }
}
