//! Signed numbers as unsigned ones that are small whenever the signed ones are, for varints and bit packing.

/// Maps numbers near zero, of either sign, to small ones.
#[inline]
pub(crate) fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

/// The inverse of [`zigzag`].
#[inline]
pub(crate) fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
