//! What can go wrong in storage, and the code that a client sees for each.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use grainlog_index::Damage;
use grainlog_types::ErrorCode;

use crate::limits::{MAX_PARTS, MAX_WRITE_PARTITIONS};

/// The kind of every error that says only that an object store cannot be used just now. It is never damage.
pub const UNAVAILABLE: io::ErrorKind = io::ErrorKind::NetworkDown;

/// The engine's result.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the engine refused or failed. Converting it to [`grainlog_types::Error`] gives it ClickHouse's code.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each field is shown in its variant's message")]
pub enum Error {
    /// The system failed a call on a file or a folder.
    #[error("Cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: Arc<io::Error> },
    /// Stored bytes are not what was written.
    #[error("The file {} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: &'static str },
    /// The summaries of a memtable do not read back, which only a bug can cause.
    #[error("A table's rows in memory are damaged: {0}")]
    DamagedInMemory(&'static str),
    /// A later release wrote the file.
    #[error("The file {} has format version {version}, which needs a newer Grainlog", path.display())]
    NewerFormat { path: PathBuf, version: u32 },
    /// Another process has the folder open.
    #[error("The folder {} is in use by another Grainlog process", .0.display())]
    Locked(PathBuf),
    /// No database has this name.
    #[error("Database `{0}` does not exist")]
    UnknownDatabase(String),
    /// A database has this name already.
    #[error("Database `{0}` already exists")]
    DatabaseExists(String),
    /// No table has this name, or the table has been dropped.
    #[error("Table `{database}`.`{table}` does not exist")]
    UnknownTable { database: String, table: String },
    /// A table has this name already.
    #[error("Table `{database}`.`{table}` already exists")]
    TableExists { database: String, table: String },
    /// A schema, a write or a read that does not fit the table.
    #[error("{0}")]
    Invalid(String),
    /// Too many databases, tables or columns.
    #[error("{0}")]
    Limit(String),
    /// One write would become too many files.
    #[error(
        "One write may touch at most {MAX_WRITE_PARTITIONS} partitions. Split it, or partition the table more coarsely"
    )]
    TooManyPartitions,
    /// Merges cannot bring the table's parts under the limit.
    #[error(
        "The table has {MAX_PARTS} parts, and takes no more rows. Drop some partitions, or partition it more coarsely"
    )]
    TooManyParts,
    /// The write's [`MarkChange`](crate::MarkChange) did not find the value that it was to replace.
    #[error("Another import is loading the same file into this table")]
    MarkMoved,
    /// The caller stopped the work, or background work gave way to a statement.
    #[error("Query was cancelled")]
    Cancelled,
    /// A condition or an expression of the caller's failed.
    #[error(transparent)]
    Condition(grainlog_types::Error),
}

/// Decoders know only one kind of failure. This one passes through them for bytes that a store did not give, and
/// [`Error::damaged`] tells it from damage again.
pub(crate) const NOT_FETCHED: Damage = Damage("the store did not give its bytes");

/// A failed write, by what it may have left on the disk.
pub(crate) enum WriteFailure {
    /// The disk is as it was.
    Undone(Error),
    /// A restart may find the write, or some of it, so nothing may be built on what came before it.
    InDoubt(Error),
}

impl WriteFailure {
    pub(crate) fn into_error(self) -> Error {
        let (Self::Undone(error) | Self::InDoubt(error)) = self;
        error
    }
}

impl Error {
    pub(crate) fn io_kind(&self) -> Option<io::ErrorKind> {
        if let Self::Io { source, .. } = self { Some(source.kind()) } else { None }
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        matches!(self.io_kind(), Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
    }

    /// Whether it says only that the store cannot be used just now, or not by this node.
    pub fn is_unavailable(&self) -> bool {
        self.io_kind() == Some(UNAVAILABLE)
    }

    pub(crate) fn is_missing_file(&self) -> bool {
        self.io_kind() == Some(io::ErrorKind::NotFound)
    }

    /// For `map_err`: names the action and the file that an I/O error belongs to.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.to_owned(), source: Arc::new(source) }
    }

    /// For `map_err`: names the file that is damaged.
    pub(crate) fn damaged(path: &Path) -> impl FnOnce(Damage) -> Self {
        move |damage @ Damage(reason)| match damage == NOT_FETCHED {
            true => Self::io("read", path)(io::Error::new(UNAVAILABLE, reason)),
            false => Self::Damaged { path: path.to_owned(), reason },
        }
    }
}

impl From<Error> for grainlog_types::Error {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Condition(error) => return error.clone(),
            full if full.is_disk_full() => ErrorCode::NotEnoughSpace,
            away if away.is_unavailable() => ErrorCode::S3Error,
            Error::Io { .. } | Error::Locked(_) => ErrorCode::SystemError,
            Error::Damaged { .. } | Error::DamagedInMemory(_) | Error::NewerFormat { .. } => ErrorCode::CorruptedData,
            Error::UnknownDatabase(_) => ErrorCode::UnknownDatabase,
            Error::DatabaseExists(_) => ErrorCode::DatabaseAlreadyExists,
            Error::UnknownTable { .. } => ErrorCode::UnknownTable,
            Error::TableExists { .. } => ErrorCode::TableAlreadyExists,
            Error::Invalid(_) => ErrorCode::BadArguments,
            Error::Limit(_) | Error::TooManyPartitions => ErrorCode::LimitExceeded,
            Error::TooManyParts => ErrorCode::TooManyParts,
            Error::MarkMoved => ErrorCode::Aborted,
            Error::Cancelled => ErrorCode::QueryWasCancelled,
        };
        Self::new(code, error.to_string())
    }
}
