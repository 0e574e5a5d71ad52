//! How large the catalog and a table may grow. Each bound keeps a sender's mistake from exhausting the process.

/// The memory that all tables' unflushed rows may take together. One table is flushed at a third of it. More would mean
/// fewer merges, but more rows without indexes, and a longer replay after a crash.
pub(crate) const DEFAULT_UNFLUSHED_BYTES: usize = 192 << 20;
/// Each table that is being written holds a file open, and is looked at by every background step.
pub(crate) const MAX_TABLES: usize = 5000;
pub(crate) const MAX_DATABASES: usize = 1000;
/// A table's declared columns, hidden ones included. Each is written again with every manifest.
pub const MAX_COLUMNS: usize = 2000;
/// The columns that ingest may add to a table, beside its time and its `_extra` map. Each is always in memory.
pub const MAX_KEYS: usize = 100_000;
/// Each partition of a write becomes a file. Those whose time is far from the present do not count, as they can share one.
pub(crate) const MAX_WRITE_PARTITIONS: usize = 10_000;
/// A table forgets its oldest mark past this many. Each is written again with every manifest.
pub(crate) const MAX_MARKS: usize = 50_000;
/// A table forgets its oldest receipt past this many, which is 400 writes a second for ten minutes. They too are
/// written again with every manifest.
pub(crate) const MAX_RECEIPTS: usize = 250_000;
/// Each part is a memory mapping, and Linux by default gives a process 65,530.
pub(crate) const MAX_PARTS: usize = 20_000;
