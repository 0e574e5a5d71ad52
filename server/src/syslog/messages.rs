//! One sender's messages, on their way to the writer.

use std::io::{self, Read};
use std::net::SocketAddr;

use grainlog_engine::DEFAULT_DATABASE;
use grainlog_ingest::Timeline;
use grainlog_ingest::syslog::{Frames, add_message, finish_messages};
use grainlog_ingest::time::TimeOptions;
use grainlog_ingest::{Records, arrival_time};
use grainlog_types::Result;

use super::SyslogOptions;
use crate::access::{Connection, User};
use crate::stream::{Decoder, StreamProtocol, StreamWriter};

/// Many devices leave their own name out of a message.
const SENDER_COLUMN: &str = "_sender";
/// The messages that are kept back may take one of these, beside the batch itself.
const SHARES_OF_BATCH: usize = 4;

pub(crate) struct Messages {
    frames: Frames,
    times: TimeOptions,
    records: Records,
}

impl Messages {
    pub(super) fn new(options: &SyslogOptions, peer: SocketAddr) -> Self {
        let sender = peer.ip().to_canonical().to_string();
        Self {
            frames: Frames::default(),
            times: TimeOptions { zone: options.syslog_timezone, ..TimeOptions::default() },
            records: Records::for_table(&options.syslog_table).labelled(SENDER_COLUMN, &sender),
        }
    }

    pub(super) fn add_datagram(&mut self, bytes: &[u8]) {
        add_message(bytes, &self.times, &mut self.records);
    }
}

impl StreamProtocol for SyslogOptions {
    const NAME: &str = "syslog";
    type Decoder = Messages;

    fn admit(&self, connection: &mut Connection, peer: SocketAddr) -> anyhow::Result<(Option<User>, Messages)> {
        let user = (!self.syslog_anonymous).then(|| connection.certified_sender(peer)).transpose()?;
        user.iter().try_for_each(|user| user.rights().require_table(DEFAULT_DATABASE, &self.syslog_table))?;
        Ok((user, Messages::new(self, peer)))
    }
}

impl Decoder for Messages {
    fn read_from(&mut self, source: &mut impl Read, _max_bytes: usize) -> io::Result<usize> {
        self.frames.read_from(source, &self.times, &mut self.records)
    }

    /// The lines of a stack trace may come in several reads. They wait no longer than they would in the writer.
    fn write_rows(&mut self, writer: &mut StreamWriter) -> Result<()> {
        let is_due = self.records.bytes() >= writer.catalog().batch_bytes() / SHARES_OF_BATCH;
        if is_due { self.release_rows(writer) } else { Ok(()) }
    }

    fn holds_rows(&self) -> bool {
        self.records.row_count() + self.records.rejections().len() > 0
    }

    fn release_rows(&mut self, writer: &mut StreamWriter) -> Result<()> {
        finish_messages(&self.times, &mut self.records);
        Timeline::new(&self.times).complete_dates(&mut self.records, arrival_time());
        self.records.rows().try_for_each(|row| writer.write(&row))?;
        self.records
            .rejections()
            .iter()
            .for_each(|bad| writer.catalog().reject_line(&bad.table, &bad.reason, bad.excerpt.as_bytes()));
        self.records.clear();
        if writer.pending_bytes() >= writer.catalog().batch_bytes() { writer.flush() } else { Ok(()) }
    }
}
