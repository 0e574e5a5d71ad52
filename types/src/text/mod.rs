//! Values as text, byte for byte as ClickHouse writes and reads them, and the times that logs write.

mod address;
mod append;
mod cells;
pub mod dynamic;
mod escape;
mod json;
mod json_escape;
mod json_writer;
mod number;
mod parse_time;
mod utf8;
mod write_time;
mod writer;

pub use address::{parse_ipv4, parse_ipv6, write_ipv6};
pub use append::{BLOCK_BYTES, append_start, append_string, string_bytes};
pub use cells::{Cells, SHOWN_NULL, is_bare, write_list};
pub use escape::{escape, unescape};
pub use json::{JsonMembers, json_scalar_text, json_string};
pub use json_escape::write_json_string;
pub use json_writer::JsonWriter;
pub use number::{Scaled, scale_decimal, scale_float, write_decimal, write_float};
pub use parse_time::{
    DateOrder, LogTime, Stamp, TimeOfDay, TimeOfYear, TimePattern, parse_best_effort, parse_date, parse_instant,
    parse_log_epoch, parse_without_guessing,
};
pub use utf8::{Masked, escape_invalid, lossy, mask, write_valid};
pub use write_time::TimeStyle;
pub use writer::{Style, ValueWriter};
