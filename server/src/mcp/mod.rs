//! The Model Context Protocol, by which an agent searches and asks. The SDK speaks it, and this module has the tools.
//!
//! Each call has a session of its own, so none can leave a setting behind for the next, and nothing is kept between
//! requests.

mod arguments;
mod call;
mod catalog;
mod logs;
mod reply;
mod sql;
mod tools;

use std::io;

use anyhow::Context;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::runtime::Builder;

pub use self::tools::Tools;
use crate::STACK_BYTES;

/// Serves one client on standard input and output, until it closes its end.
pub fn serve_standard_streams(tools: Tools) -> anyhow::Result<()> {
    let runtime = Builder::new_current_thread().thread_stack_size(STACK_BYTES).enable_time().build()?;
    let served = runtime.block_on(async {
        match tools.serve(rmcp::transport::stdio()).await {
            Ok(service) => Ok(service.waiting().await.map(drop).map_err(io::Error::other)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error).context("Standard input does not speak the Model Context Protocol"),
        }
    });
    // A read of standard input cannot be interrupted, and dropping the runtime would wait for it.
    runtime.shutdown_background();
    served
}
