//! What the targets share.

#[cfg(feature = "database")]
mod database;
pub mod formats;
pub mod logs;

#[cfg(feature = "database")]
pub use database::{read, sample};
