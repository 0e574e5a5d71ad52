//! Where an import's rows go: a data folder, or a server.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use grainlog_client::{Client, ConnectOptions};
use grainlog_engine::{self as engine, Engine, Maintenance, Mark, MarkChange};
use grainlog_forward::{ForwardedWrite, Receipt, read_marks};
use grainlog_ingest::{Records, Rejection, Tables, arrival_time};
use grainlog_sql::{Database, Sender, User};
use grainlog_types::{ErrorCode, Result};
use parking_lot::Mutex;

/// What became of one piece of a file.
pub(crate) struct Stored {
    /// The lines that could not be parsed, and the rows that their table could not take.
    pub(crate) rejections: Vec<Rejection>,
    pub(crate) receipt: Receipt,
}

pub(crate) struct Destination {
    database_name: String,
    route: Route,
}

enum Route {
    Folder(Arc<Database>, Maintenance),
    Server(Box<ServerLink>),
}

struct ServerLink {
    options: ConnectOptions,
    /// `None` after a failure, so that the next request connects again.
    client: Mutex<Option<Client>>,
}

/// Opens a data folder for a command that needs no server. If a server has it, the error ends in the advice `instead`.
pub fn open_folder(folder: &Path, instead: &str) -> anyhow::Result<Arc<Database>> {
    match Engine::open(folder) {
        Err(error @ engine::Error::Locked(_)) => Err(anyhow!("{error}. If that is a server, {instead}")),
        engine => Ok(Database::new(engine?)?),
    }
}

impl Destination {
    pub(crate) fn open(folder: Option<&Path>, server: &ConnectOptions, follows: bool) -> anyhow::Result<Self> {
        let route = match folder {
            Some(folder) => {
                let database = open_folder(folder, "import through it, with --host and --port in place of --data")?;
                database.session(server.database())?;
                let start = if follows { Maintenance::start } else { Maintenance::start_for_load };
                let maintenance = start(database.engine())?;
                Route::Folder(database, maintenance)
            }
            None => {
                let client = server.connect().map_err(|error| match error.code {
                    ErrorCode::NetworkError => anyhow!("{}\nTo import with no server, pass --data DIR.", error.message),
                    _ => anyhow!(error.message),
                })?;
                Route::Server(Box::new(ServerLink { options: server.clone(), client: Mutex::new(Some(client)) }))
            }
        };
        Ok(Self { database_name: server.database().to_owned(), route })
    }

    /// The marks with any of these keys, in one table or in all.
    pub(crate) fn marks(&self, table: Option<&str>, keys: Vec<RangeInclusive<u128>>) -> Result<Vec<(String, Mark)>> {
        match &self.route {
            Route::Folder(database, _) => {
                Ok(database.writer().marks(&User::default(), &self.database_name, table, &keys))
            }
            Route::Server(server) => server.with_client(|client| read_marks(client, &self.database_name, table, keys)),
        }
    }

    pub(crate) fn make_table(&self, table: &str) -> Result<()> {
        match &self.route {
            Route::Folder(database, _) => {
                database.writer().log_table(&Sender::default(), &self.database_name, table).map(drop)
            }
            Route::Server(server) => server.with_client(|client| {
                let mut write = ForwardedWrite::new(client, &self.database_name, "");
                write.table(table, &[])?;
                write.store(HashMap::new()).map(drop)
            }),
        }
    }

    /// Stores the rows, each table's in one step with its mark.
    pub(crate) fn store(&self, file: &str, records: &Records, marks: HashMap<String, MarkChange>) -> Result<Stored> {
        match &self.route {
            // Nothing waits for the disk here. What a crash loses goes with its mark, and the next run loads it again.
            Route::Folder(database, _) => {
                let mut write = database.writer().open_request(Sender::default(), &self.database_name, file.to_owned());
                let (rejections, spilled) = (records.hand_to(&mut write, arrival_time())?, write.spilled());
                write.store_marked(&marks)?;
                Ok(Stored { rejections, receipt: Receipt::of(&write, spilled) })
            }
            Route::Server(server) => server.with_client(|client| {
                let mut write = ForwardedWrite::new(client, &self.database_name, file);
                Ok(Stored { rejections: records.hand_to(&mut write, arrival_time())?, receipt: write.store(marks)? })
            }),
        }
    }

    /// Returns once every row is durable.
    pub(crate) fn close(self) -> anyhow::Result<()> {
        let Route::Folder(database, maintenance) = self.route else { return Ok(()) };
        drop(maintenance);
        database.engine().flush().context("Cannot store the last rows. Run the same command again")
    }
}

impl ServerLink {
    fn with_client<T>(&self, work: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let mut kept = self.client.lock();
        // The server closes a connection that is idle for long.
        let alive = kept.take().and_then(|mut client| client.is_alive().then_some(client));
        let mut client = alive.map_or_else(|| self.options.connect(), Ok)?;
        let outcome = work(&mut client)?;
        *kept = Some(client);
        Ok(outcome)
    }
}
