//! `system.audit_log`: who has logged in, and who has changed or removed what.
//!
//! It is a stored table that no statement can change. So it is in backups and in the store, and is read by a scan.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use arrow::array::{ArrayRef, Int64Array, UInt64Array};
use grainlog_engine::{self as engine, Engine, SYSTEM_DATABASE, Table};
use grainlog_types::{Block, ColumnType, ErrorCode, Field, Result, StringColumn};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::given::convert_by_name;
use super::{BoundTable, TableVersion};
use crate::columns::micros;
use crate::syntax::Parser;
use crate::syntax::ast::{IfTaken, TableKind};
use crate::table::schema_of;

pub(crate) const AUDIT_LOG: &str = "audit_log";

/// It has no partitions, so the cap on the disk never takes any of it.
const DECLARATION: &str = "audit_log (ts DateTime64(6), user String, address String, action String, database String, \
    table String, detail String, rows UInt64, repeats UInt64, error String) ENGINE = MergeTree ORDER BY ts \
    TTL toDateTime(ts) + INTERVAL 400 DAY DELETE WHERE action = 'Login' OR error = 'ACCESS_DENIED'";

/// For so long after an event that costs its sender nothing, the same again is only counted.
const REPEAT_WINDOW: Duration = Duration::from_secs(600);
/// Past so many different ones of a user in a window, they are counted by action and error alone.
const MAX_REPEATING_LOGINS: usize = 10_000;
const MAX_REPEATING_FAILURES: usize = 100;
/// While the table cannot be written, as on a full disk. Past this, the newest are lost.
const MAX_WAITING: usize = 50_000;
const MAX_TEXT_BYTES: usize = 8 << 10;

/// What a row of `system.audit_log` says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AuditEvent {
    /// Who did it.
    pub user: String,
    /// The IP address that they came from.
    pub address: String,
    /// `Login`, `Users`, or a statement's kind.
    pub action: String,
    /// What it was done to.
    pub database: String,
    /// Empty for a whole database.
    pub table: String,
    /// A statement's text, or the way of a login.
    pub detail: String,
    /// How many it removed or wrote.
    pub rows: u64,
    /// The name of the error's code. Its message is left out, as that may quote a row.
    pub error: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AuditRow {
    time: SystemTime,
    event: AuditEvent,
    /// How many times it happened.
    repeats: u64,
}

pub(crate) struct AuditLog {
    engine: Arc<Engine>,
    unstored: Mutex<Unstored>,
    /// Held from taking rows until they are durable, so that nobody returns while another is storing their row.
    storing: Mutex<()>,
}

#[derive(Default)]
struct Unstored {
    waiting: Vec<AuditRow>,
    /// By user, and by whether they failed, so that a flood of one kind costs no other its details.
    repeating: HashMap<(String, bool), HashMap<AuditEvent, Repeats>>,
}

struct Repeats {
    since: Instant,
    last: SystemTime,
    /// Those that no row has yet.
    count: u64,
}

impl AuditEvent {
    /// One that has no table, and did not fail.
    pub fn new(user: &str, address: Option<IpAddr>, action: &str, detail: &str) -> Self {
        let address = address.map(|address| address.to_canonical().to_string()).unwrap_or_default();
        Self { user: user.to_owned(), address, action: action.to_owned(), detail: cut(detail), ..Self::default() }
    }

    /// The same, as an attempt that ended with this error.
    pub fn failed(self, code: ErrorCode) -> Self {
        Self { error: code.name().to_owned(), ..self }
    }

    /// A denied statement may name anything, however long.
    fn with_short_names(self) -> Self {
        Self { database: cut(&self.database), table: cut(&self.table), ..self }
    }
}

fn cut(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

impl Unstored {
    fn add(&mut self, row: AuditRow) {
        match self.waiting.len() < MAX_WAITING {
            true => self.waiting.push(row),
            false => tracing::error!(user = row.event.user, action = row.event.action, "The audit log has lost a row"),
        }
    }

    /// Makes rows of the repeats whose window has ended, or of all.
    fn sum_up(&mut self, wants_all: bool) {
        let mut rows = Vec::new();
        self.repeating.retain(|_, events| {
            events.retain(|event, Repeats { since, last, count }| {
                let has_ended = since.elapsed() >= REPEAT_WINDOW;
                if *count > 0 && (has_ended || wants_all) {
                    rows.push(AuditRow { time: *last, event: event.clone(), repeats: std::mem::take(count) });
                }
                !has_ended
            });
            !events.is_empty()
        });
        rows.into_iter().for_each(|row| self.add(row));
    }
}

impl AuditLog {
    pub(super) fn new(engine: Arc<Engine>) -> Self {
        Self { engine, unstored: Mutex::default(), storing: Mutex::default() }
    }

    /// For a change, which always gets a row of its own.
    pub(crate) fn push(&self, event: AuditEvent) {
        self.unstored.lock().add(AuditRow { time: SystemTime::now(), event: event.with_short_names(), repeats: 1 });
    }

    /// For a login or a failure, which anyone could repeat until the disk was full.
    pub(crate) fn push_repeatable(&self, event: AuditEvent) {
        let (mut event, time, mut unstored) = (event.with_short_names(), SystemTime::now(), self.unstored.lock());
        let has_failed = !event.error.is_empty();
        let repeating = unstored.repeating.entry((event.user.clone(), has_failed)).or_default();
        let most = if has_failed { MAX_REPEATING_FAILURES } else { MAX_REPEATING_LOGINS };
        if repeating.len() >= most && !repeating.contains_key(&event) {
            event = AuditEvent { user: event.user, action: event.action, error: event.error, ..AuditEvent::default() };
        }
        if let Some(repeats) = repeating.get_mut(&event) {
            (repeats.last, repeats.count) = (time, repeats.count + 1);
            return;
        }
        repeating.insert(event.clone(), Repeats { since: Instant::now(), last: time, count: 0 });
        unstored.add(AuditRow { time, event, repeats: 1 });
    }

    /// Hands the rows that wait to `store`, and keeps them if that fails.
    pub(crate) fn drain(&self, with_all_repeats: bool, store: impl FnOnce(&[AuditRow]) -> Result<()>) -> Result<()> {
        let _storing = self.storing.lock();
        let rows = {
            let mut unstored = self.unstored.lock();
            unstored.sum_up(with_all_repeats);
            std::mem::take(&mut unstored.waiting)
        };
        let stored = if rows.is_empty() { Ok(()) } else { store(&rows) };
        stored.inspect_err(|_| {
            let mut unstored = self.unstored.lock();
            std::mem::replace(&mut unstored.waiting, rows).into_iter().for_each(|later| unstored.add(later));
        })
    }

    /// For after a change on the writer. The change stands whatever comes of this, so a failure is only logged.
    pub(crate) fn store_now(&self) {
        if let Err(error) = self.drain(false, |rows| self.append(rows)) {
            tracing::warn!("The audit log's latest rows wait in memory. {error}");
        }
    }

    /// Returns once they are durable.
    pub(crate) fn append(&self, rows: &[AuditRow]) -> Result<()> {
        let table = BoundTable::new(TableVersion::current(AUDIT_LOG, self.table()?))?;
        let (fields, block) = audit_contents(rows);
        let (batch, defaulted) = convert_by_name(&table.version.schema, &fields, block)?;
        let ticket = table.version.table.append(&[table.complete(batch, &defaulted)?])?;
        Ok(table.version.table.commit(ticket)?)
    }

    fn table(&self) -> Result<Arc<Table>> {
        if !self.engine.has_table(&engine::TableName::new(SYSTEM_DATABASE, AUDIT_LOG)) {
            let declaration = Parser::new(DECLARATION, &[]).declaration(TableKind::Table, IfTaken::Fail)?;
            match self.engine.create_table(SYSTEM_DATABASE, AUDIT_LOG, schema_of(&declaration, None)?) {
                Ok(_) | Err(engine::Error::TableExists { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(self.engine.table(SYSTEM_DATABASE, AUDIT_LOG)?)
    }
}

pub(crate) fn audit_contents(rows: &[AuditRow]) -> (Vec<Field>, Block) {
    let text = |name, value: fn(&AuditEvent) -> &str| -> (Field, ArrayRef) {
        let values = StringColumn::from_iter_values(rows.iter().map(|row| value(&row.event)));
        (Field::new(name, ColumnType::String), Arc::new(values))
    };
    let count = |name, value: fn(&AuditRow) -> u64| -> (Field, ArrayRef) {
        (Field::new(name, ColumnType::UInt64), Arc::new(UInt64Array::from_iter_values(rows.iter().map(value))))
    };
    let times: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| micros(row.time))));
    let columns = [
        (Field::new("ts", ColumnType::DateTime64(6, None)), times),
        text("user", |event| &event.user),
        text("address", |event| &event.address),
        text("action", |event| &event.action),
        text("database", |event| &event.database),
        text("table", |event| &event.table),
        text("detail", |event| &event.detail),
        count("rows", |row| row.event.rows),
        count("repeats", |row| row.repeats),
        text("error", |event| &event.error),
    ];
    let (fields, columns) = columns.into_iter().unzip();
    (fields, Block::new(columns))
}
