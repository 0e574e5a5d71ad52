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
            return Err(Error::new(ErrorCode::NotImplemented, format!("Query stage {stage} is not implemented")));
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
    Interface,
    Trace,
}

/// The client info serves clusters, quotas and tracing. Grainlog has none of them, so it needs only the layout.
fn client_info(revision: Revision) -> impl Iterator<Item = Info> {
    use Info::*;
    const ALWAYS: Revision = Revision::FILE;
    const FIELDS: [(Revision, &[Info]); 10] = [
        (ALWAYS, &[Text, Text, Text]), // the first query's user, id and address
        (Revision::QUERY_START_TIME, &[Time]),
        (ALWAYS, &[Interface]),
        (ALWAYS, &[Text, Text, Text]),       // the client's user, host and name
        (ALWAYS, &[Number, Number, Number]), // its major version, minor version and revision
        (ALWAYS, &[Text]),                   // quota key
        (Revision::DISTRIBUTED_DEPTH, &[Number]),
        (ALWAYS, &[Number]), // patch version
        (Revision::TRACE_CONTEXT, &[Trace]),
        (Revision::PARALLEL_REPLICAS, &[Number, Number, Number]),
    ];
    FIELDS.into_iter().filter(move |(since, _)| revision >= *since).flat_map(|(_, fields)| fields).copied()
}

fn write_client_info(revision: Revision, out: &mut Vec<u8>) {
    out.push(INITIAL_QUERY);
    for field in client_info(revision) {
        match field {
            Info::Text | Info::Number | Info::Trace => out.push(0),
            Info::Time => out.put_u64(0),
            Info::Interface => out.push(INTERFACE_TCP),
        }
    }
}

fn skip_client_info(input: &mut Input, revision: Revision) -> Result<()> {
    if input.byte()? == NO_CLIENT_INFO {
        return Ok(());
    }
    for field in client_info(revision) {
        match field {
            Info::Text => _ = input.string()?,
            Info::Number => _ = input.varint()?,
            Info::Time => _ = input.u64()?,
            Info::Interface if input.byte()? == INTERFACE_TCP => {}
            Info::Interface => {
                return Err(Error::new(ErrorCode::NotImplemented, "Queries that a server relays are not implemented"));
            }
            Info::Trace if input.byte()? == 0 => {}
            // The ids of the trace and the span, the state, and the flags.
            Info::Trace => _ = (input.fixed::<24>()?, input.string()?, input.byte()?),
        }
    }
    Ok(())
}
