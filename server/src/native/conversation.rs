//! A native connection after its handshake: one statement after another.
//!
//! A statement's failure is sent as an Exception, and the connection goes on. An `Err` from a method here means that
//! the two sides are out of step, and closes it.

use std::convert::Infallible;
use std::sync::Arc;

use grainlog_engine::{ColumnRole, ReadProgress};
use grainlog_forward::RoutedImport;
use grainlog_protocol::{
    ClientPacket, Data, Format, Granules, PackedData, ProfileInfo, Progress, Query, Revision, ServerPacket, TableColumn,
};
use grainlog_sql::{Database, Insert, Outcome, Rights, Rows, Written, bytes_of};
use grainlog_types::{Error, ErrorCode, Field, Result};

use super::handshake::Login;
use super::link::{Link, Pause};
use crate::execution::{contain_panic, write_block};

pub(super) struct Conversation<'a> {
    link: &'a Link,
    login: Login,
    imports: RoutedImport,
}

/// How far a statement has come once its SQL has run.
enum StatementStage {
    Ended(Written),
    AwaitsBlocks(Box<Insert>),
}

impl<'a> Conversation<'a> {
    pub(super) fn new(link: &'a Link, database: &Arc<Database>, login: Login) -> Self {
        Self { link, imports: RoutedImport::new(database.clone(), login.user.sending_from(login.peer)), login }
    }

    pub(super) fn run(mut self) -> Result<Infallible> {
        loop {
            // An unfinished import holds memory that shippers share, so its client may not stay idle.
            let pause = if self.imports.is_within_write() { Pause::WithinRequest } else { Pause::BetweenRequests };
            let packet = self.link.lock().receive(pause)?;
            if !matches!(packet, ClientPacket::Import(_)) {
                self.imports.abandon();
            }
            self.login.user.check_current().map_err(|error| match packet {
                // A driver pings before each query, and quietly connects again if the connection has just closed.
                ClientPacket::Ping => Error::new(ErrorCode::NetworkError, error.message),
                _ => error,
            })?;
            match packet {
                ClientPacket::Query(query) => self.answer(query)?,
                ClientPacket::Import(request) => {
                    let allowed = self.login.user.require(Rights::Ingest, "import files");
                    let answer = allowed.and_then(|()| contain_panic(|| self.imports.answer(request)));
                    self.send(&answer.map_or_else(ServerPacket::Exception, ServerPacket::Import))?;
                }
                ClientPacket::Ping => self.send(&ServerPacket::Pong)?,
                // A table that is missing fails the query that follows, with a better message.
                ClientPacket::TablesStatus(tables) => self.send(&ServerPacket::TablesStatus(tables))?,
                // The query that it was meant for has ended already.
                ClientPacket::Cancel => {}
                ClientPacket::Data { .. } | ClientPacket::Scalar(_) => {
                    return Err(unexpected("Data came with no query"));
                }
            }
        }
    }

    fn answer(&mut self, query: Query) -> Result<()> {
        self.link.lock().codec.compressed = query.compressed;
        if self.skip_external_tables()? {
            let error = Error::new(ErrorCode::NotImplemented, "External tables are not implemented");
            return self.send(&ServerPacket::Exception(error));
        }
        let (link, progress) = (self.link, Arc::new(ReadProgress::default()));
        let (stage, mut running) = link.watched(progress.clone(), || contain_panic(|| self.execute(query, progress)));
        match stage {
            Ok(StatementStage::Ended(written)) => {
                let mut channel = link.lock();
                channel.queue(&ServerPacket::Progress(running.next_progress(written)));
                let counts = running.counts();
                let granules = Granules { read: counts.granules_read, total: counts.granules_total };
                // It is sent even when empty: a client that has sent Cancel learns from it that it was too late.
                channel.queue(&ServerPacket::ProfileEvents((granules.total > 0).then_some(granules)));
                channel.send(&ServerPacket::EndOfStream)
            }
            Ok(StatementStage::AwaitsBlocks(_)) if running.withdrawn => self.send(&ServerPacket::EndOfStream),
            Ok(StatementStage::AwaitsBlocks(insert)) => self.receive_insert(*insert),
            Err(error) if running.withdrawn && error.code == ErrorCode::QueryWasCancelled => {
                self.send(&ServerPacket::EndOfStream)
            }
            Err(error) => self.send(&ServerPacket::Exception(error)),
        }
    }

    /// Reads the Data packets that follow every Query, and returns whether they held any table.
    fn skip_external_tables(&self) -> Result<bool> {
        let mut any = false;
        loop {
            match self.receive()? {
                ClientPacket::Data { data, .. } if data.is_end() => return Ok(any),
                ClientPacket::Data { .. } => any = true,
                // A query reads one only through `__getScalar`, which is an unknown function here.
                ClientPacket::Scalar(_) => {}
                _ => return Err(unexpected("A query must be followed by an empty Data packet")),
            }
        }
    }

    fn execute(&mut self, query: Query, progress: Arc<ReadProgress>) -> Result<StatementStage> {
        let Query { id, sql, settings, parameters, .. } = query;
        let client = Some(self.login.peer.ip());
        let query = grainlog_sql::Query { sql, id, settings, parameters, client, ..Default::default() };
        Ok(match self.login.session.execute(query, progress)? {
            Outcome::Done { written } => StatementStage::Ended(written),
            Outcome::Insert(insert) => match self.format(insert.format()) {
                Ok(_) => StatementStage::AwaitsBlocks(Box::new(insert)),
                Err(error) => return Err(insert.fail(error)),
            },
            Outcome::Rows(rows) => {
                self.send_rows(rows)?;
                StatementStage::Ended(Written::default())
            }
        })
    }

    /// Rows always travel as blocks, and the client applies any FORMAT clause itself. So a format that we do not know is
    /// no error: `clickhouse-client` may know it. It is one for `grainlog client`, which knows only our formats, and
    /// relies on the server to tell a mistyped one from a column's alias.
    fn format(&self, name: Option<&str>) -> Result<Option<Format>> {
        name.map(Format::named).filter(|format| format.is_ok() || self.login.is_own_client).transpose()
    }

    fn send_rows(&self, rows: Rows) -> Result<()> {
        let discard = self.format(rows.format())? == Some(Format::NULL);
        let fields: Arc<[_]> = rows.fields().into();
        self.link.lock().stream(&ServerPacket::Data(Data::header(fields.clone())))?;
        let mut info = ProfileInfo::default();
        for block in rows {
            let block = block?;
            info.rows += block.rows as u64;
            info.blocks += 1;
            info.bytes += bytes_of(&block) as u64;
            if !discard {
                self.link.lock().stream(&ServerPacket::Data(Data { fields: fields.clone(), block }))?;
            }
        }
        self.link.lock().queue(&ServerPacket::ProfileInfo(info));
        Ok(())
    }

    fn receive_insert(&self, insert: Insert) -> Result<()> {
        let codec = self.link.lock().codec;
        self.link.lock().queue(&ServerPacket::TableColumns(describe_columns(&insert, codec.revision)));
        self.send(&ServerPacket::Data(Data::header(insert.fields().into())))?;
        let acknowledges = codec.acknowledges_blocks();
        // After a failure the remaining blocks are still read, so that both sides stay in step.
        let mut insert = Ok(insert);
        loop {
            let data = match self.receive()? {
                ClientPacket::Data { data, .. } if data.is_end() => break,
                ClientPacket::Data { data, .. } => data,
                ClientPacket::Cancel => {
                    // It is an error only if there is more to say: that some rows were stored, or that a block was bad.
                    let cancelled = Error::new(ErrorCode::QueryWasCancelled, "The INSERT was cancelled");
                    let error = insert.map_or_else(|error| error, |insert| insert.fail(cancelled.clone()));
                    return self.send(&if error == cancelled {
                        ServerPacket::EndOfStream
                    } else {
                        ServerPacket::Exception(error)
                    });
                }
                _ => return Err(unexpected("An INSERT's blocks must end with an empty one")),
            };
            insert = insert.and_then(|mut insert| {
                contain_panic(|| data.unpack_in_pieces(&mut |data| write_block(&mut insert, data.into())))?;
                Ok(insert)
            });
            match &insert {
                // Our own client waits for each answer, so it can be spared the rest of a long pipe.
                Err(error) if self.login.is_own_client => return self.send(&ServerPacket::Exception(error.clone())),
                _ if acknowledges => self.send(&ServerPacket::ProfileEvents(None))?,
                _ => {}
            }
        }
        let written = match insert.and_then(|insert| contain_panic(|| insert.finish())) {
            Ok(written) => written,
            Err(error) => return self.send(&ServerPacket::Exception(error)),
        };
        let mut channel = self.link.lock();
        let progress = Progress { written_rows: written.rows, written_bytes: written.bytes, ..Progress::default() };
        if acknowledges {
            channel.queue(&ServerPacket::Progress(progress));
            channel.queue(&ServerPacket::ProfileEvents(None));
        }
        channel.send(&ServerPacket::EndOfStream)
    }

    fn receive(&self) -> Result<ClientPacket<PackedData>> {
        self.link.lock().receive(Pause::BetweenRequests)
    }

    fn send(&self, packet: &ServerPacket) -> Result<()> {
        self.link.lock().send(packet)
    }
}

/// ClickHouse describes every column. But a client fails on a type that it does not know, even in a column that the
/// INSERT never touches, so those are left out.
fn describe_columns(insert: &Insert, revision: Revision) -> String {
    let columns = insert.columns_with_inputs().map(|column| TableColumn {
        field: Field::new(&column.name, column.ty.clone()),
        default: match &column.role {
            ColumnRole::Default(expression) => Some(("DEFAULT", expression)),
            ColumnRole::Materialized(expression) => Some(("MATERIALIZED", expression)),
            ColumnRole::Plain | ColumnRole::Hidden(_) | ColumnRole::Alias(_) | ColumnRole::Ephemeral(_) => None,
        },
    });
    TableColumn::describe(&columns.collect::<Vec<_>>(), revision)
}

fn unexpected(message: &str) -> Error {
    Error::new(ErrorCode::UnexpectedPacketFromClient, message)
}
