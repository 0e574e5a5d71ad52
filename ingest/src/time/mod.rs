//! The time of a row, as far as its own text tells.
//!
//! The spellings themselves are in [`grainlog_types::text`].

mod epoch;
mod position;
mod reader;

pub use grainlog_types::text::TimePattern;
pub(crate) use grainlog_types::text::{DateOrder, LogTime, Stamp};

pub(crate) use self::epoch::{is_remote_epoch, recent_epoch_at};
pub(crate) use self::position::{FoundTime, TimePosition};
pub use self::reader::TimeOptions;
pub(crate) use self::reader::{Sender, TimeReader};
