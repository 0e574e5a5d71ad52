//! The Query packet.

use grainlog_types::text::escape_invalid;
use grainlog_types::{Error, ErrorCode, Result};

use super::settings::{read_parameters, read_settings, write_parameters, write_settings};
use crate::Revision;
use crate::wire::{Input, Output};

/// The other stages give the partial results that the servers of a cluster ask of each other.
const STAGE_COMPLETE: u64 = 2;
const NO_CLIENT_INFO: u8 = 0;
const INITIAL_QUERY: u8 = 1;
const INTERFACE_TCP: u8 = 1;
const INTERFACE_HTTP: u8 = 2;

/// A statement to run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// If it is empty, the server makes one.
    pub id: String,
    /// Its text.
    pub sql: String,
    /// Names and values, which hold for this statement only.
    pub settings: Vec<(String, String)>,
    /// The values of `{name:Type}`, escaped as in TabSeparated.
    pub parameters: Vec<(String, String)>,
    /// Whether this query's blocks travel compressed, in both directions.
    pub compressed: bool,
}

impl Query {
    pub(super) fn write(&self, revision: Revision, out: &mut Vec<u8>) {
        out.put_string(&self.id);
        write_client_info(revision, out);
        write_settings(&self.settings, revision, out);
        if revision >= Revision::INTERSERVER_SECRET {
            out.put_string("");
        }
        out.put_varint(STAGE_COMPLETE);
        out.put_varint(self.compressed.into());
        out.put_string(&self.sql);
        if revision >= Revision::PARAMETERS {
            write_parameters(&self.parameters, out);
        }
    }

    pub(super) fn read(input: &mut Input, revision: Revision) -> Result<Self> {
        let id = input.string()?;
        skip_client_info(input, revision)?;
        let settings = read_settings(input, revision)?;
        if revision >= Revision::INTERSERVER_SECRET {
            input.string()?;
        }
        let stage = input.varint()?;
        if stage != STAGE_COMPLETE {
            let message = format!("Query stage {stage} is not implemented, so Grainlog cannot be one shard of several");
            return Err(Error::new(ErrorCode::NotImplemented, message));
        }
        let compressed = input.varint()? != 0;
        let sql = escape_invalid(&input.bytes()?);
        let parameters = if revision >= Revision::PARAMETERS { read_parameters(input)? } else { Vec::new() };
        Ok(Self { id, sql, settings, parameters, compressed })
    }
}

/// One field of the client info.
#[derive(Clone, Copy)]
enum Info {
    Text,
    Number,
    Time,
    Trace,
}

/// The client info serves clusters, quotas and tracing. Grainlog has none of them, so it needs only the layout. These are
/// its fields before the interface: the first query's user, id, address and time.
fn info_of_first_query(revision: Revision) -> impl Iterator<Item = Info> {
    [Info::Text; 3].into_iter().chain((revision >= Revision::QUERY_START_TIME).then_some(Info::Time))
}

/// The fields after the interface. A ClickHouse that relays a query names the interface by which that query reached it.
fn info_of_client(interface: u8, revision: Revision) -> impl Iterator<Item = Info> {
    use Info::*;
    let (tcp, http) = (interface == INTERFACE_TCP, interface == INTERFACE_HTTP);
    let fields: [(bool, &[Info]); 10] = [
        (tcp, &[Text, Text, Text]),       // the client's user, host and name
        (tcp, &[Number, Number, Number]), // its major version, minor version and revision
        (http, &[Number, Text]),          // the method and the user agent
        (http && revision >= Revision::FORWARDED_FOR, &[Text]),
        (http && revision >= Revision::REFERER, &[Text]),
        (true, &[Text]), // quota key
        (revision >= Revision::DISTRIBUTED_DEPTH, &[Number]),
        (tcp, &[Number]), // patch version
        (revision >= Revision::TRACE_CONTEXT, &[Trace]),
        (revision >= Revision::PARALLEL_REPLICAS, &[Number, Number, Number]),
    ];
    fields.into_iter().filter(|(is_sent, _)| *is_sent).flat_map(|(_, fields)| fields).copied()
}

impl Info {
    fn write_empty(self, out: &mut Vec<u8>) {
        match self {
            Self::Text | Self::Number | Self::Trace => out.push(0),
            Self::Time => out.put_u64(0),
        }
    }

    fn skip(self, input: &mut Input) -> Result<()> {
        match self {
            Self::Text => _ = input.string()?,
            Self::Number => _ = input.varint()?,
            Self::Time => _ = input.u64()?,
            Self::Trace if input.byte()? == 0 => {}
            // The ids of the trace and the span, the state, and the flags.
            Self::Trace => _ = (input.fixed::<24>()?, input.string()?, input.byte()?),
        }
        Ok(())
    }
}

fn write_client_info(revision: Revision, out: &mut Vec<u8>) {
    out.push(INITIAL_QUERY);
    info_of_first_query(revision).for_each(|field| field.write_empty(out));
    out.push(INTERFACE_TCP);
    info_of_client(INTERFACE_TCP, revision).for_each(|field| field.write_empty(out));
}

fn skip_client_info(input: &mut Input, revision: Revision) -> Result<()> {
    if input.byte()? == NO_CLIENT_INFO {
        return Ok(());
    }
    info_of_first_query(revision).try_for_each(|field| field.skip(input))?;
    info_of_client(input.byte()?, revision).try_for_each(|field| field.skip(input))
}
