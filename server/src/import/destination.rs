//! Where an import's rows go: a data folder, or a server.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use grainlog_client::{Client, ConnectOptions};
use grainlog_engine::{self as engine, Engine, Maintenance, Mark, MarkChange};
use grainlog_ingest::Records;
use grainlog_sql::Database;
use grainlog_types::{ErrorCode, Result};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::request::{self, MarksRequest, Request, RowsRequest, Stored};

pub(super) struct Destination {
    database_name: String,
    place: Place,
}

enum Place {
    Folder(Arc<Database>, Maintenance),
    Server(Box<Server>),
}

struct Server {
    options: ConnectOptions,
    /// `None` after a failure, so that the next request connects again.
    client: Mutex<Option<Client>>,
}

/// `instead` says what to do if a server has the folder.
pub(super) fn open_folder(folder: &Path, instead: &str) -> anyhow::Result<Arc<Database>> {
    match Engine::open(folder) {
        Err(error @ engine::Error::Locked(_)) => Err(anyhow!("{error}. If that is a server, {instead}")),
        engine => Ok(Database::new(engine?)?),
    }
}

impl Destination {
    pub(super) fn open(folder: Option<&Path>, server: &ConnectOptions) -> anyhow::Result<Self> {
        let place = match folder {
            Some(folder) => {
                let database = open_folder(folder, "import through it, with --host and --port in place of --data")?;
                database.session(server.database())?;
                let maintenance = Maintenance::start(database.engine())?;
                Place::Folder(database, maintenance)
            }
            None => {
                let client = server.connect().map_err(|error| match error.code {
                    ErrorCode::NetworkError => anyhow!("{}\nTo import with no server, pass --data DIR.", error.message),
                    _ => anyhow!(error.message),
                })?;
                Place::Server(Box::new(Server { options: server.clone(), client: Mutex::new(Some(client)) }))
            }
        };
        Ok(Self { database_name: server.database().to_owned(), place })
    }

    /// The marks of files that start with `head`, in one table or in all.
    pub(super) fn marks(&self, table: Option<&str>, head: &[u8]) -> Result<Vec<(String, Mark)>> {
        let (database, table) = (self.database_name.clone(), table.map(str::to_owned));
        let request = MarksRequest { database, table, head: head.to_vec() };
        match &self.place {
            Place::Folder(database, _) => Ok(request.answer(database)),
            Place::Server(server) => server.ask(&Request::Marks(request)),
        }
    }

    pub(super) fn make_table(&self, table: &str) -> Result<()> {
        match &self.place {
            Place::Folder(database, _) => database.writer().log_table(&self.database_name, table).map(drop),
            Place::Server(server) => {
                server.ask(&Request::Table { database: self.database_name.clone(), table: table.to_owned() })
            }
        }
    }

    pub(super) fn store(&self, file: &str, records: &Records, marks: HashMap<String, MarkChange>) -> Result<Stored> {
        let request = RowsRequest { database: self.database_name.clone(), file: file.to_owned(), records, marks };
        match &self.place {
            Place::Folder(database, _) => request.store(database).map(|(stored, _)| stored),
            Place::Server(server) => server.ask(&Request::Rows(request)),
        }
    }

    /// Returns once every row is durable.
    pub(super) fn close(self) -> anyhow::Result<()> {
        let Place::Folder(database, maintenance) = self.place else { return Ok(()) };
        drop(maintenance);
        database.engine().flush().context("Cannot store the last rows. Run the same command again")
    }
}

impl Server {
    fn ask<T: DeserializeOwned>(&self, request: &Request<&Records>) -> Result<T> {
        let request = request::encode(request)?;
        let mut kept = self.client.lock();
        // The server closes a connection that is idle for long.
        let alive = kept.take().and_then(|mut client| client.is_alive().then_some(client));
        let mut client = alive.map_or_else(|| self.options.connect(), Ok)?;
        let answer = client.import(request)?;
        *kept = Some(client);
        request::decode(&answer)
    }
}
