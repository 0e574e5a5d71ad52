//! The tool `sql`.

use std::ops::ControlFlow;

use grainlog_client::only_reads;
use grainlog_types::{Block, Error, ErrorCode, Field, Result};
use serde::Serialize;

use super::arguments::SqlArguments;
use super::reply::{Reply, shortened_json};
use crate::lines::JsonCells;
use crate::source::StreamingSource;

const USUAL_ROWS: usize = 100;

#[derive(Serialize)]
struct Column<'a> {
    name: &'a str,
    r#type: String,
}

pub(super) fn run(source: &mut dyn StreamingSource, arguments: SqlArguments) -> Result<String> {
    // The source refuses to change a table, but a server lets even a reader stop queries with KILL.
    if !only_reads(&arguments.sql) {
        let message = "This tool only reads. Send one statement: a SELECT, SHOW, DESCRIBE or EXPLAIN";
        return Err(Error::new(ErrorCode::Readonly, message));
    }
    let (mut reply, mut has_columns) = (Reply::new(arguments.limit.unwrap_or(USUAL_ROWS))?, false);
    let fields = source.stream(&arguments.sql, &mut |fields, block| {
        if !std::mem::replace(&mut has_columns, true) {
            add_columns(fields, &mut reply)?;
        }
        add_rows(fields, &block, &mut reply)
    })?;
    if !has_columns {
        add_columns(&fields, &mut reply)?;
    }
    reply.finish("rows")
}

fn add_columns(fields: &[Field], reply: &mut Reply) -> Result<()> {
    let columns: Vec<_> =
        fields.iter().map(|field| Column { name: &field.name, r#type: field.ty.to_string() }).collect();
    reply.describe("columns", &columns)
}

fn add_rows(fields: &[Field], block: &Block, reply: &mut Reply) -> Result<ControlFlow<()>> {
    let cells = JsonCells::of(fields, block)?;
    for row in 0..block.rows {
        let values = cells.in_row(row).map(|json| shortened_json(&json)).collect::<Result<Vec<_>>>()?;
        if reply.push(format!("[{}]", values.join(","))).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}
