//! Proving where the best K rows can be.

mod kth_min;
mod order;

pub use kth_min::KthMin;
pub use order::{Order, RankedKey};
