use std::path::Path;
use std::sync::Arc;

use grainlog_engine::Engine;
use grainlog_sql::{Database, Outcome, Query, Rows, Session};
use grainlog_types::text::{Style, ValueWriter};
use grainlog_types::{Error, Result};
use tempfile::TempDir;

pub(crate) struct Fixture {
    pub session: Session,
    pub database: Arc<Database>,
    folder: TempDir,
}

fn open(folder: &Path) -> Arc<Database> {
    Database::new(Engine::open(folder).unwrap()).unwrap()
}

pub(crate) fn query(sql: &str) -> Query {
    Query { sql: sql.to_owned(), ..Query::default() }
}

pub(crate) fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

pub(crate) fn pick<'a>(random: &mut fastrand::Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Each row as a line of TabSeparated.
pub(crate) fn lines(rows: Rows) -> Result<Vec<String>> {
    let fields = rows.fields().to_vec();
    let mut lines = Vec::new();
    for block in rows {
        let block = block?;
        assert!(block.rows > 0 && block.columns.len() == fields.len());
        let mut cells = vec![Vec::new(); block.rows];
        for (column, field) in block.columns.iter().zip(&fields) {
            assert_eq!((column.data_type(), column.len()), (&field.ty.arrow_type(), block.rows), "{}", field.name);
            assert!(field.ty.is_nullable() || column.null_count() == 0, "{}", field.name);
            let writer = ValueWriter::new(column.as_ref(), &field.ty, Style::Escaped)?;
            for (row, cells) in cells.iter_mut().enumerate() {
                let mut text = Vec::new();
                writer.write(row, &mut text);
                cells.push(String::from_utf8(text).unwrap());
            }
        }
        lines.extend(cells.iter().map(|cells| cells.join("\t")));
    }
    Ok(lines)
}

#[track_caller]
pub(crate) fn run_in(session: &mut Session, sql: &str) -> Vec<String> {
    let Outcome::Rows(rows) = session.execute(query(sql), Arc::default()).unwrap() else { panic!("{sql} has no rows") };
    lines(rows).unwrap()
}

impl Fixture {
    pub(crate) fn new() -> Self {
        Self::in_folder(TempDir::new().unwrap())
    }

    fn in_folder(folder: TempDir) -> Self {
        let database = open(folder.path());
        Self { session: database.session("default").unwrap(), database, folder }
    }

    pub(crate) fn with(statements: &[&str]) -> Self {
        let mut fixture = Self::new();
        statements.iter().for_each(|sql| _ = fixture.run(sql));
        fixture
    }

    pub(crate) fn reopen(self) -> Self {
        let Self { session, database, folder } = self;
        drop((session, database));
        Self::in_folder(folder)
    }

    pub(crate) fn start(&mut self, query: Query) -> Result<Outcome> {
        self.session.execute(query, Arc::default())
    }

    pub(crate) fn send(&mut self, query: Query) -> Result<Vec<String>> {
        match self.start(query)? {
            Outcome::Rows(rows) => lines(rows),
            Outcome::Done { .. } => Ok(Vec::new()),
            Outcome::Insert(_) => panic!("the statement waits for rows"),
        }
    }

    #[track_caller]
    pub(crate) fn rows(&mut self, sql: &str) -> Rows {
        let Outcome::Rows(rows) = self.start(query(sql)).unwrap() else { panic!("{sql} has no rows") };
        rows
    }

    pub(crate) fn plan_bytes(&mut self, sql: &str) -> Result<Vec<u8>> {
        Ok(bincode::serde::encode_to_vec(self.session.plan(&query(sql))?, bincode::config::standard()).unwrap())
    }

    pub(crate) fn run_plan(&mut self, bytes: &[u8]) -> Result<Vec<String>> {
        let (plan, _) = bincode::serde::decode_from_slice(bytes, bincode::config::standard()).unwrap();
        lines(self.session.execute_plan(plan, &Query::default(), Arc::default())?)
    }

    #[track_caller]
    pub(crate) fn run(&mut self, sql: &str) -> Vec<String> {
        match self.send(query(sql)) {
            Ok(lines) => lines,
            Err(error) => panic!("{sql:.300}: {error}"),
        }
    }

    #[track_caller]
    pub(crate) fn error(&mut self, sql: &str) -> Error {
        self.send(query(sql)).expect_err(&format!("{sql:.300}"))
    }

    /// Runs a query, and gives these columns of its row in `system.query_log`.
    pub(crate) fn logged(&mut self, sql: &str, columns: &str) -> String {
        let id = fastrand::u64(..).to_string();
        _ = self.send(Query { id: id.clone(), ..query(sql) });
        self.run(&format!("SELECT {columns} FROM system.query_log WHERE query_id = '{id}'")).concat()
    }
}
