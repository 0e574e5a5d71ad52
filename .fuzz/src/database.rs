//! A small table for the targets that need one.

use std::sync::Arc;

use grainlog_engine::Engine;
use grainlog_sql::{Database, Outcome, Query};
use grainlog_types::Result;
use tempfile::TempDir;

const SAMPLE: [&str; 3] = [
    "CREATE TABLE t (
        ts DateTime64(3), level LowCardinality(String), status UInt16, took Nullable(Float64), id String,
        message String, tags Array(String), extra Map(String, Int32),
        INDEX a status TYPE set(8), INDEX b id TYPE bloom_filter, INDEX c message TYPE text(tokenizer = 'splitByNonAlpha')
    ) ENGINE = MergeTree ORDER BY ts SETTINGS index_granularity = 32",
    "INSERT INTO t SELECT
        toDateTime(1700000000 + number * number), ['info', 'warn'][number % 2 + 1], [200, 404, 500][number % 3 + 1],
        if(number % 5 = 0, NULL, number * 37 % 101 / 10), concat('r', toString(number)),
        concat(if(number % 9 = 0, 'connection refused after ', 'served the request in '), toString(number), ' ms'),
        [toString(number % 4)], map('k', toInt32(number))
    FROM numbers(96)",
    "SYSTEM FLUSH TABLE t",
];

/// A database whose table `t` is one part.
pub fn sample() -> (TempDir, Arc<Database>) {
    let folder = TempDir::new().unwrap();
    let database = Database::new(Engine::open(folder.path()).unwrap()).unwrap();
    let mut session = database.session("default").unwrap();
    for sql in SAMPLE {
        session.execute(Query { sql: sql.to_owned(), ..Query::default() }, Arc::default()).unwrap();
    }
    (folder, database)
}

/// Runs a statement to its end. One that would change something is parsed and then refused, so inputs stay independent.
pub fn read(database: &Arc<Database>, sql: &str) -> Result<()> {
    let limits = [("max_execution_time", "1"), ("max_memory_usage", "100000000")];
    let settings = limits.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let query = Query { sql: sql.to_owned(), settings, read_only: true, ..Query::default() };
    if let Outcome::Rows(rows) = database.session("default")?.execute(query, Arc::default())? {
        let types: Vec<_> = rows.fields().iter().map(|field| field.ty.arrow_type()).collect();
        for block in rows {
            assert!(block?.columns.iter().map(|column| column.data_type()).eq(&types));
        }
    }
    Ok(())
}
