//! The table writer: the one way by which rows reach a table, whatever brought them.
//!
//! A sender opens an [`OpenWrite`], whose rows go through three steps.
//!
//! 1. **Hold.** The table's rules run (`ruled`), its expressions are computed (`bound_table`), and the rows wait in
//!    memory (`held`, `allowance`).
//! 2. **Store.** Every table admits its rows, and only then is each table's share appended to its log, as one record.
//!    What materialized views make of the rows goes into that record too (`view_book`, `feeding`).
//! 3. **Commit.** The logs are fsynced, and the rows become visible.
//!
//! An INSERT brings columns that fit its table already. Other senders have no schema, and `schemaless` lets the
//! `ingest` crate find and make their tables and columns.

mod allowance;
mod audit_log;
mod bound_table;
mod counters;
mod feeding;
mod given;
mod held;
mod open_write;
mod rejected_lines;
mod ruled;
mod schemaless;
mod sparse;
mod view_book;

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock, Weak};

use grainlog_engine::{Engine, Error as EngineError, Mark, ReadProgress, RowPolicy, SYSTEM_DATABASE, Table};
use grainlog_types::{Block, Error, ErrorCode, Field, Result};
use serde::{Deserialize, Serialize};

pub use self::allowance::ATOMIC_INPUT_BYTES;
use self::allowance::{Allowance, SenderMemory};
pub use self::audit_log::AuditEvent;
use self::audit_log::AuditLog;
pub(crate) use self::audit_log::{AUDIT_LOG, AuditRow, audit_contents};
pub(crate) use self::bound_table::BoundTable;
pub use self::bound_table::TableVersion;
use self::counters::Counters;
pub use self::counters::{TableCounts, Written};
pub(crate) use self::feeding::{QueryMeans, ViewRunner};
pub(crate) use self::given::{convert, takes_default_for_null, writable_column};
pub use self::open_write::OpenWrite;
use self::rejected_lines::RejectedLines;
pub(crate) use self::rejected_lines::{REJECTED_LINES, rejected_line_fields};
pub use self::schemaless::RowStream;
use self::view_book::ViewBook;
pub(crate) use self::view_book::{Destination, Views};
use crate::block_size::bytes_of;
use crate::error::bad_arguments;
use crate::memory::{QueryMemory, ServerMemory};
use crate::rule::RuleBook;
use crate::table::log_schema;
use crate::{Latencies, Rights, User};

/// Whose rows a write holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sender {
    /// Whose rights it has.
    pub user: Arc<User>,
    /// Where it came from, for the audit log.
    pub address: Option<IpAddr>,
}

impl Sender {
    /// One on a port that is open to all.
    pub fn anonymous(address: Option<IpAddr>) -> Self {
        Self { user: Arc::new(User::new("", Rights::Ingest)), address }
    }

    fn event(&self, action: &str, detail: &str, database: &str, table: &str) -> AuditEvent {
        let event = AuditEvent::new(&self.user.name, self.address, action, detail);
        AuditEvent { database: database.to_owned(), table: table.to_owned(), ..event }
    }
}

type UserByName = dyn Fn(&str) -> Option<User> + Send + Sync;

/// What all writes to one engine share.
pub struct TableWriter {
    engine: Arc<Engine>,
    memory: Arc<SenderMemory>,
    counters: Counters,
    pub(crate) rejected_lines: RejectedLines,
    pub(crate) audit_log: AuditLog,
    pub(crate) rules: RuleBook,
    views: ViewBook,
    view_runner: Weak<dyn ViewRunner>,
    users: OnceLock<Box<UserByName>>,
    /// What the views count towards when no INSERT has brought the rows.
    query_memory: Arc<ServerMemory>,
}

impl TableWriter {
    pub(crate) fn new(
        engine: Arc<Engine>,
        view_runner: Weak<dyn ViewRunner>,
        query_memory: Arc<ServerMemory>,
    ) -> Arc<Self> {
        let (rejected_lines, audit_log) = (RejectedLines::new(engine.clone()), AuditLog::new(engine.clone()));
        let (memory, counters, rules, views) = Default::default();
        Arc::new(Self {
            engine,
            memory,
            counters,
            rejected_lines,
            audit_log,
            rules,
            views,
            view_runner,
            users: OnceLock::new(),
            query_memory,
        })
    }

    /// For rows that must be stored together: a shipper's request, or a piece of a file. `source` names the sender in
    /// `system.rejected_lines`.
    pub fn open_request(self: &Arc<Self>, sender: Sender, database: &str, source: String) -> OpenWrite {
        OpenWrite::new(self.clone(), sender, database, source, Allowance::for_request(self.memory.clone()))
    }

    /// For rows that may be stored a few at a time, as those of line protocol and syslog are.
    pub fn open_stream(self: &Arc<Self>, sender: Sender, database: &str, source: String) -> RowStream {
        RowStream::new(OpenWrite::new(
            self.clone(),
            sender,
            database,
            source,
            Allowance::for_stream(self.memory.clone()),
        ))
    }

    /// For an INSERT, whose rows count towards its query's memory.
    pub(crate) fn open_insert(
        self: &Arc<Self>,
        user: Arc<User>,
        database: &str,
        memory: Arc<QueryMemory>,
        progress: Arc<ReadProgress>,
    ) -> OpenWrite {
        let allowance = Allowance::for_insert(QueryMeans { memory, progress });
        OpenWrite::new(self.clone(), Sender { user, address: None }, database, String::new(), allowance)
    }

    /// Lets a team's views follow the limits that their makers have now. Only the first call counts.
    pub fn find_users_with(&self, find: impl Fn(&str) -> Option<User> + Send + Sync + 'static) {
        self.users.get_or_init(|| Box::new(find));
    }

    pub(crate) fn views(&self) -> Result<Arc<Views>> {
        self.views.current(&self.engine)
    }

    /// The table for schemaless ingest. A missing one is made, with the one column `ts` and the default retention.
    pub fn log_table(&self, sender: &Sender, database: &str, name: &str) -> Result<Arc<Table>> {
        refuse_system(database)?;
        sender.user.require_table(database, name)?;
        let created = match self.engine.table(database, name) {
            Err(EngineError::UnknownTable { .. }) => {
                let schema = log_schema(self.engine.retention().new_tables)?;
                self.engine.create_table(database, name, schema).inspect(|_| {
                    self.audit_log.push(sender.event("Create", "Made by its first rows", database, name));
                    self.audit_log.store_now();
                })
            }
            found => found,
        };
        let table = match created {
            Err(EngineError::TableExists { .. }) => self.engine.table(database, name)?,
            created => created?,
        };
        if table.schema().row_policy == RowPolicy::Refuse {
            return Err(bad_arguments(format!("`{name}` is a view. Send the rows to a table")));
        }
        Ok(table)
    }

    /// The marks of one table, or of all in the database, each with its table's name. Only those are given whose key
    /// lies in one of `keys`, which are sorted and do not overlap.
    pub fn marks(
        &self,
        user: &User,
        database: &str,
        table: Option<&str>,
        keys: &[RangeInclusive<u128>],
    ) -> Vec<(String, Mark)> {
        // A mark tells of a file. Its key is a hash of the file's start, and then a serial number. So a user who may not
        // read all rows gets the marks of only those files that they have.
        let may_ask = |range: &RangeInclusive<u128>| user.sees_all_rows() || range.start() >> 32 == range.end() >> 32;
        let is_wanted = |key| {
            let first_that_may_hold_it = keys.partition_point(|range| *range.end() < key);
            keys.get(first_that_may_hold_it).is_some_and(|range| range.contains(&key) && may_ask(range))
        };
        let names = table.map_or_else(|| self.engine.table_names(), |table| vec![(database.into(), table.into())]);
        let names = names.into_iter().filter(|(owner, name)| owner == database && user.sees(owner, name));
        let tables = names.filter_map(|(_, name)| Some((self.engine.table(database, &name).ok()?, name)));
        tables
            .flat_map(|(table, name)| table.marks(is_wanted).into_iter().map(move |mark| (name.clone(), mark)))
            .collect()
    }

    /// The database, the name and the counts of each table that has any. What belongs to no table has an empty name.
    pub fn table_counts(&self) -> Vec<(String, String, TableCounts)> {
        self.counters.all()
    }

    /// How long this node has taken to store each write and make it durable. A stream's batch counts until it is logged.
    pub fn latencies(&self) -> Latencies {
        *self.counters.latencies.lock()
    }

    /// Forgets the tables that no longer exist, and their counts.
    pub(crate) fn forget_dropped_tables(&self) {
        self.views.forget();
        self.counters.retain(&self.engine.table_names());
    }
}

/// Appends a block to a table that is not listed yet, and so has no rules and no views. Columns are matched by name.
pub(crate) fn fill_unlisted(table: &BoundTable, fields: &[Field], block: Block) -> Result<Written> {
    let (batch, defaulted) = given::convert_by_name(&table.version.schema, fields, block)?;
    let written = Written { rows: batch.block.rows as u64, bytes: bytes_of(&batch.block) as u64 };
    table.version.table.append(&[table.complete(batch, &defaulted)?])?;
    Ok(written)
}

/// No statement or sender may change the database `system`.
pub(crate) fn refuse_system(database: &str) -> Result<()> {
    match database {
        SYSTEM_DATABASE => Err(Error::new(ErrorCode::Readonly, "The database `system` can only be read")),
        _ => Ok(()),
    }
}
