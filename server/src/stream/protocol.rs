//! What differs between the protocols of a stream, and line protocol's side of it.

use std::io::{self, Read};
use std::net::SocketAddr;

use grainlog_engine::DEFAULT_DATABASE;
use grainlog_forward::RoutedStream;
use grainlog_ingest::RowWriter;
use grainlog_ingest::line_protocol::Parser;
use grainlog_types::Result;

use crate::access::{Connection, User};

pub(crate) type StreamWriter = RowWriter<RoutedStream>;

pub(crate) trait StreamProtocol: Send + Sync + 'static {
    const NAME: &str;
    type Decoder: Decoder;

    /// Lets a new sender in, as a user unless the port is open to all.
    fn admit(&self, connection: &mut Connection, peer: SocketAddr) -> anyhow::Result<(Option<User>, Self::Decoder)>;
}

/// Turns one sender's bytes into rows.
pub(crate) trait Decoder {
    /// Reads once, and returns the number of bytes. Zero is the end of the stream.
    fn read_from(&mut self, source: &mut impl Read, max_bytes: usize) -> io::Result<usize>;

    /// Writes the rows that are whole, and flushes whenever the writer holds a batch.
    fn write_rows(&mut self, writer: &mut StreamWriter) -> Result<()>;

    /// Whether [`Self::write_rows`] has kept back rows, which later ones may join.
    fn holds_rows(&self) -> bool {
        false
    }

    /// Writes those rows.
    fn release_rows(&mut self, _writer: &mut StreamWriter) -> Result<()> {
        Ok(())
    }

    /// The sender has been silent for so long that an unfinished line may never be finished.
    fn note_silence(&mut self) {}

    /// Frees the memory that a burst took.
    fn shrink(&mut self) {}
}

pub(crate) struct LineProtocol;

impl StreamProtocol for LineProtocol {
    const NAME: &str = "line-protocol";
    type Decoder = Parser;

    fn admit(&self, connection: &mut Connection, peer: SocketAddr) -> anyhow::Result<(Option<User>, Parser)> {
        let user = connection.line_sender(peer)?;
        // A stream may never end, and so never hear that its rows were refused.
        user.rights().require_some_of(DEFAULT_DATABASE)?;
        Ok((Some(user), Parser::default()))
    }
}

impl Decoder for Parser {
    fn read_from(&mut self, source: &mut impl Read, max_bytes: usize) -> io::Result<usize> {
        Parser::read_from(self, source, max_bytes)
    }

    fn write_rows(&mut self, writer: &mut StreamWriter) -> Result<()> {
        let batch_bytes = writer.catalog().batch_bytes();
        while let Some(line) = self.next_line() {
            match line {
                Ok(row) => writer.write(&row)?,
                Err(bad) => writer.catalog().reject_line(bad.measurement(), bad.reason, bad.excerpt),
            }
            if writer.pending_bytes() >= batch_bytes {
                writer.flush()?;
            }
        }
        Ok(())
    }

    fn note_silence(&mut self) {
        Parser::note_silence(self);
    }

    fn shrink(&mut self) {
        Parser::shrink(self);
    }
}
