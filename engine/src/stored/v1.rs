//! The stored structures of format version 1.
//!
//! Bincode writes fields in order and variants by position, with no names. So nothing here may ever change, and nothing
//! here may use a type from elsewhere. A new version gets a file of its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The file `catalog`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Catalog {
    /// Each table's id, by its database and then by its name.
    pub(crate) databases: BTreeMap<String, BTreeMap<String, u64>>,
    pub(crate) next_table: u64,
}

/// A table's file `manifest`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) schema: TableSchema,
    pub(crate) parts: Vec<ListedPart>,
    pub(crate) first_wal: u64,
    pub(crate) first_wal_seq: u64,
    pub(crate) marks: Vec<Mark>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ListedPart {
    pub(crate) id: u64,
    pub(crate) rows: u32,
    pub(crate) times: Option<TimeSpan>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TimeSpan {
    pub(crate) first: i64,
    pub(crate) last: i64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) key: u128,
    pub(crate) value: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TableSchema {
    pub(crate) columns: Vec<ColumnSchema>,
    pub(crate) partition_by: Vec<u32>,
    pub(crate) order_by: Vec<u32>,
    pub(crate) granule_rows: u32,
    pub(crate) ttl: Option<Ttl>,
    pub(crate) definition: String,
    pub(crate) next_column: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ttl {
    pub(crate) column: u32,
    pub(crate) seconds: u64,
    pub(crate) whole_parts_only: bool,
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
}

#[derive(Serialize, Deserialize)]
pub(crate) enum IndexKind {
    Set { max_values: u32 },
    Bloom { false_positive_rate: f64 },
    Token,
    Automatic,
}

/// The end of a part's file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Footer {
    pub(crate) data_len: u64,
    pub(crate) partition: Vec<u8>,
    pub(crate) level: u32,
    pub(crate) runs: Vec<Run>,
    pub(crate) columns: Vec<ColumnExtents>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) granule_rows: Vec<u32>,
    pub(crate) granule_bytes: Vec<u64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub(crate) start: u64,
    pub(crate) len: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ColumnExtents {
    pub(crate) id: u32,
    pub(crate) summaries: Extent,
    pub(crate) runs: Vec<RunExtents>,
    pub(crate) lexicons: Vec<LexiconExtents>,
    /// By kind: 1 is the sketch of distinct values.
    pub(crate) statistics: Vec<(u8, Extent)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RunExtents {
    pub(crate) pages: Extent,
    pub(crate) summaries: Extent,
    /// By kind: 1 is a set, 2 a bloom filter of values, and 3 one of variables.
    pub(crate) indexes: Vec<(u8, Extent)>,
    pub(crate) lexicon: u32,
    pub(crate) lexicon_granule: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LexiconExtents {
    pub(crate) templates: Extent,
    pub(crate) terms: Option<Extent>,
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
}
