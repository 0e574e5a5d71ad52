//! Where `grainlog search`, its kin and the MCP tools send their queries: to a session in this process, or to a server.
//!
//! Neither lets a statement change a table, whatever its user may do.

mod client;
mod session;

use std::ops::ControlFlow;

use grainlog_oncall::Source;
use grainlog_types::{Block, Field, Result};

pub use self::client::ClientSource;
pub use self::session::SessionSource;

/// Takes the next block of a result, and says whether it wants another.
pub type TakeBlock<'a> = dyn FnMut(&[Field], Block) -> Result<ControlFlow<()>> + 'a;

/// A source that need not hold a whole result.
pub trait StreamingSource: Source {
    /// Runs a statement until it ends or `take` has enough, and gives its columns.
    fn stream(&mut self, sql: &str, take: &mut TakeBlock<'_>) -> Result<Vec<Field>>;
}

fn whole_result(source: &mut impl StreamingSource, sql: &str) -> Result<(Vec<Field>, Vec<Block>)> {
    let mut blocks = Vec::new();
    let fields = source.stream(sql, &mut |_, block| {
        blocks.push(block);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok((fields, blocks))
}
