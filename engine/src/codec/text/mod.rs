//! A page of strings: a list of entries, each a template and its fields or, in a plain page, just bytes.
//!
//! ```text
//! flags u8
//! if NUMERALS: the rest is as `numerals` has it
//! if SHARED: the number of entries varint, and each row's entry, as words. Otherwise each row has an entry of its own.
//! if TEMPLATED: each entry's template id, as words
//! if PACKED: the entries' packed fields end to end, after their length in bytes varint. Then the number of entries that
//!     have a payload varint. Their templates say which those are. Otherwise every entry has one, or none does.
//! if PAYLOADS (the entries' loose fields, or their bytes):
//!     the length of each payload, as words
//!     their total varint, and the payloads end to end: as they are, as an LZ4 block, or as a Zstandard frame
//! ```

mod filter;
mod numerals;
mod read;
mod write;

pub(crate) use filter::TemplateFindings;
pub(crate) use numerals::Numeral;
pub(crate) use read::TextPage;
pub(crate) use write::encode;

const TEMPLATED: u8 = 1;
const PAYLOADS: u8 = 2;
const SHARED: u8 = 4;
const LZ4: u8 = 8;
const ZSTD: u8 = 16;
const PACKED: u8 = 32;
const NUMERALS: u8 = 64;
