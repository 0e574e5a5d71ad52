//! Values as text, byte for byte as ClickHouse writes and reads them.

mod escape;
mod number;
mod parse_time;
mod write_time;
mod writer;

pub use escape::unescape;
pub use number::write_float;
pub use parse_time::{parse_date, parse_date_time, parse_instant};
pub use writer::{Style, ValueWriter};
