//! The stored structures of format version 2.
//!
//! Bincode writes fields in order and variants by position, with no names. So nothing here may change once it is
//! released, and nothing here may use a type that can. What version 1 had right is taken from there.

use serde::{Deserialize, Deserializer, Serialize};

pub(crate) use super::v1::{Catalog, IndexKind, Mark, TimeSpan, Ttl};

/// A table's file `manifest`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) schema: TableSchema,
    pub(crate) key_files: KeyFiles,
    pub(crate) parts: Vec<ListedPart>,
    /// Each column's id and its domain in the parts of version 1, while there are any.
    pub(crate) v1_domains: Vec<(u32, u8)>,
    pub(crate) first_wal: u64,
    pub(crate) first_wal_seq: u64,
    pub(crate) marks: Vec<Mark>,
    #[serde(deserialize_with = "unless_at_the_end")]
    pub(crate) row_policy: RowPolicy,
}

/// For a last field that a body may end before. The body is under a checksum, so nothing else makes the field fail.
fn unless_at_the_end<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(body: D) -> Result<T, D::Error> {
    Ok(T::deserialize(body).unwrap_or_default())
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) enum RowPolicy {
    #[default]
    Keep,
    Sum(Vec<u32>),
    SumAllBut(Vec<u32>),
    Discard,
    Refuse,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ColumnSchema {
    pub(crate) id: u32,
    pub(crate) name: String,
    /// In ClickHouse's spelling, such as `Nullable(DateTime64(3, 'UTC'))`.
    pub(crate) type_name: String,
    pub(crate) role: ColumnRole,
    pub(crate) indexes: Vec<IndexKind>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ColumnRole {
    Plain,
    Default(String),
    Materialized(String),
    Hidden(String),
    Alias(String),
    Ephemeral(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ListedPart {
    pub(crate) id: u64,
    pub(crate) rows: u32,
    pub(crate) times: Option<TimeSpan>,
    /// `None` for a part of version 1 that has not been opened yet.
    pub(crate) listing: Option<Listing>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) granules: u64,
    pub(crate) bytes_on_disk: u64,
    pub(crate) partition: Vec<u8>,
    pub(crate) level: u32,
    pub(crate) format_version: u32,
    pub(crate) string_bytes: u64,
    pub(crate) largest_granule_string_bytes: u64,
    pub(crate) bounds: Vec<Bounds>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Bounds {
    pub(crate) column: u32,
    pub(crate) nulls: u32,
    pub(crate) nans: u32,
    pub(crate) range: Option<(u64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TableSchema {
    /// Each with its position among all columns. The keys fill the other positions.
    pub(crate) declared: Vec<(u32, ColumnSchema)>,
    pub(crate) partition_by: Vec<u32>,
    pub(crate) order_by: Vec<u32>,
    pub(crate) granule_rows: u32,
    pub(crate) ttl: Option<Ttl>,
    pub(crate) definition: String,
    pub(crate) next_column: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct KeyFiles {
    /// Oldest first. A key takes its place in the order from the first that has it, and its type from the last.
    pub(crate) files: Vec<ListedKeyFile>,
    /// No file has had a higher number.
    pub(crate) last_number: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ListedKeyFile {
    pub(crate) number: u64,
    pub(crate) keys: u32,
}

/// A table's file `<number>.keys`, or the keys at the start of a record of its log.
#[derive(Serialize, Deserialize)]
pub(crate) struct Keys {
    pub(crate) kinds: Vec<KeyKind>,
    pub(crate) keys: Vec<Key>,
}

/// What many keys have in common.
#[derive(Serialize, Deserialize)]
pub(crate) struct KeyKind {
    /// In ClickHouse's spelling, such as `Nullable(Int64)`.
    pub(crate) type_name: String,
    pub(crate) indexes: Vec<IndexKind>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Key {
    pub(crate) id: u32,
    pub(crate) name: String,
    /// A position in `kinds`.
    pub(crate) kind: u32,
}

/// A file `<number>.backup`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Backup {
    pub(crate) taken_at: u64,
    pub(crate) copied_bytes: u64,
    pub(crate) catalog: Catalog,
    pub(crate) tables: Vec<BackedUpTable>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BackedUpTable {
    pub(crate) id: u64,
    pub(crate) rows: u64,
    /// In whichever version the table had it.
    pub(crate) manifest_file: Vec<u8>,
    pub(crate) files: Vec<BackedUpFile>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BackedUpFile {
    pub(crate) file: TableFile,
    pub(crate) hash: u128,
    pub(crate) len: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum TableFile {
    Wal(u64),
    Torn(u64),
    Part(u64),
    Keys(u64),
}
