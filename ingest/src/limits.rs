//! How long one record may be, in any format.

pub(crate) const MAX_RECORD_BYTES: usize = 1 << 20;
/// The reason with which a longer one is rejected.
pub(crate) const TOO_LONG: &str = "The line is longer than 1 MiB";
