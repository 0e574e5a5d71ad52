//! KILL QUERY.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use grainlog_types::Result;

use crate::bind::matching_rows;
use crate::context::Context;
use crate::statement::{Effect, listed};
use crate::syntax::ast::Ast;
use crate::system::{self, Listing};

/// How often `KILL QUERY … SYNC` looks whether the queries have ended.
const WAITING_ROUND: Duration = Duration::from_millis(5);

/// Cancels the other queries that pass a condition on `system.processes`, as this user sees it.
pub(crate) fn kill_queries(condition: &Ast, waits: bool, context: &Context) -> Result<Effect> {
    let processes = &context.database.processes;
    let mut running = processes.running(&context.user);
    running.retain(|process| !Arc::ptr_eq(&process.progress, &context.progress));
    let (fields, block) = system::processes(&running, Some(&context.user));
    let killed: Vec<_> =
        matching_rows(context, condition, fields, &block)?.set_indices().map(|row| &running[row]).collect();
    killed.iter().for_each(|process| process.progress.cancel());
    while waits && killed.iter().any(|process| processes.is_running(process)) {
        context.progress.check_cancelled()?;
        thread::sleep(WAITING_ROUND);
    }
    Ok(listed(
        Listing::new(&killed)
            .text("kill_status", |_| if waits { "finished" } else { "waiting" })
            .text("query_id", |process| &process.start.id)
            .text("user", |process| &process.start.user.name)
            .text("query", |process| &process.start.text),
    ))
}
