//! `grainlog mcp`.

use std::sync::Arc;

use anyhow::Result;
use grainlog_server::mcp::{Tools, serve_standard_streams};
use grainlog_types::ErrorCode;

use super::flags::SourceOptions;
use super::output::remark;

pub(super) fn run(options: &SourceOptions) -> Result<()> {
    let tables = options.open()?;
    // A wrong password will stay wrong, but a server may be up by the time of the first call.
    match tables.source(None, Arc::default()) {
        Err(error) if error.code == ErrorCode::NetworkError => remark(&error.message),
        checked => drop(checked?),
    }
    serve_standard_streams(Tools::new(move |database, stop| tables.source(database, stop)))
}
