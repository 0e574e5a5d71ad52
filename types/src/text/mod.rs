//! Values as text, byte for byte as ClickHouse writes and reads them, and the times that logs write.

mod append;
mod cells;
mod escape;
mod json;
mod json_writer;
mod number;
mod parse_time;
mod utf8;
mod write_time;
mod writer;

pub use append::{BLOCK_BYTES, append_start, append_string, string_bytes};
pub use cells::{Cells, is_bare, write_list};
pub use escape::unescape;
pub use json::json_string;
pub use json_writer::{JsonWriter, write_json_string};
pub use number::{Scaled, scale_decimal, scale_float, write_decimal, write_float};
pub use parse_time::{
    DateOrder, LogTime, Stamp, TimeOfDay, TimeOfYear, TimePattern, parse_best_effort, parse_date, parse_instant,
    parse_log_epoch, parse_without_guessing,
};
pub use utf8::{Masked, escape_invalid, lossy, mask, write_valid};
pub use writer::{Style, ValueWriter};
