//! A part: sorted rows of one partition, in one file that never changes.
//!
//! ```text
//! for each run: each common column's pages; each group's codes; the rare keys' values; each row's rare keys
//! wherever a lexicon fills up, and at the end: its templates and its term index
//! after some runs, and at the end: where their pages start; their directories of rare keys; for each column,
//!     their summaries and indexes
//! for each column: its runs' summaries, a sketch of its distinct values, and its directory
//! the names of the Maps' keys
//! the checksums of all that, and the footer, which locates the rest
//! ```

mod bytes;
mod column_writer;
mod file;
mod footer;
mod groups;
mod lexicon;
mod listed;
mod maps;
mod open;
mod packing;
mod pages;
mod rare_keys;
mod rare_values;
mod read;
mod read_ahead;
mod run_values;
mod v1;
mod value_indexes;
mod wants;
mod writer;

pub(crate) use listed::{Listing, MIXED_FUTURE, MIXED_PAST, Part, PartId, PartitionTest, StoredBounds};
pub(crate) use open::{OpenPart, StringBytes};
pub(crate) use run_values::RunValues;
pub(crate) use v1::V1Domains;
pub(crate) use writer::{PartSpec, PartWriter};
