//! Tests of the crate's public interface. The stock drivers check the same bytes in the top-level `tests/`.
#![allow(clippy::unwrap_used)]

mod blocks;
mod formats;
mod input;
mod packets;
mod random;
mod sizes;
