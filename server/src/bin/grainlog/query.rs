//! `grainlog query`: one statement on a data folder, with no server.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use console::Term;
use grainlog_client::{OutputClauses, describe_removal};
use grainlog_engine::{DEFAULT_DATABASE, ReadCounts, ReadProgress};
use grainlog_import::open_folder;
use grainlog_protocol::{Format, FormatOptions, ResultWriter, Statistics, printable};
use grainlog_server::sharing_for;
use grainlog_sql::{Outcome, Query, Rows};

use crate::running::{on_query_thread, open_existing_folder};

#[derive(clap::Args)]
pub(crate) struct QueryOptions {
    /// The statement, or - to read it from standard input
    #[arg(value_name = "SQL")]
    sql: String,
    /// The data folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The database in which to start
    #[arg(long, short, default_value = DEFAULT_DATABASE)]
    database: String,
    /// The format of the result [default: Table on a terminal, otherwise TabSeparated]
    #[arg(long, short, value_parser = |name: &str| Format::named(name).map_err(|error| error.message))]
    format: Option<Format>,
}

/// `prints_json` is set as soon as that is known, since the statement may name the format.
pub(crate) fn run(mut options: QueryOptions, prints_json: &mut bool) -> Result<()> {
    *prints_json = options.format.is_some_and(Format::is_json);
    if options.sql == "-" {
        options.sql = io::read_to_string(io::stdin())?.trim_start_matches('\u{feff}').to_owned();
    }
    *prints_json = OutputClauses::of(&options.sql).format.map_or(*prints_json, Format::is_json);
    on_query_thread(move || answer(options))
}

fn answer(QueryOptions { sql, data, database, format }: QueryOptions) -> Result<()> {
    let is_empty = data.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    let creates = sql.split_whitespace().next().is_some_and(|verb| verb.eq_ignore_ascii_case("CREATE"));
    let open = if is_empty || creates { open_folder } else { open_existing_folder };
    let mut session = open(&data, "ask it with `grainlog client`")?.session(&database)?;
    let (progress, started) = (Arc::<ReadProgress>::default(), Instant::now());
    match session.execute(Query { sql: sql.clone(), ..Query::default() }, progress.clone())? {
        Outcome::Done { written } => {
            if let Some(removal) = describe_removal(&sql, written.rows) {
                // With standard error closed there is nobody to tell.
                _ = writeln!(io::stderr(), "{removal}.");
            }
            Ok(())
        }
        Outcome::Insert(_) => {
            Err(anyhow!("An INSERT's rows must be in the statement. For files, use `grainlog import`"))
        }
        Outcome::Rows(rows) => print(rows, format, &progress, started),
    }
}

fn print(rows: Rows, format: Option<Format>, progress: &ReadProgress, started: Instant) -> Result<()> {
    let mut out = io::stdout().lock();
    let is_terminal = out.is_terminal();
    let usual = format.unwrap_or(if is_terminal { Format::TABLE } else { Format::TAB_SEPARATED });
    let format = rows.format().map_or(Ok(usual), Format::named)?;
    let (mut options, mut pending) = (FormatOptions::from_settings(|name| Some(rows.setting(name))), Vec::new());
    options.width = Term::stdout().size_checked().map(|(_, columns)| columns.into());
    let mut writer =
        ResultWriter::start(format, options, rows.fields(), &mut pending)?.with_sharing(sharing_for(&rows));
    // Formats for programs leave control characters as they are, and a terminal would obey them.
    let mut show = |bytes: Vec<u8>| match is_terminal {
        true => out.write_all(printable(&String::from_utf8_lossy(&bytes), &['\n', '\t']).as_bytes()),
        false => out.write_all(&bytes),
    };
    for block in rows {
        writer.write(&block?, &mut pending)?;
        show(std::mem::take(&mut pending))?;
    }
    let ReadCounts { read_rows, read_bytes, .. } = progress.counts();
    writer.finish(Statistics { elapsed: started.elapsed(), read_rows, read_bytes }, &mut pending)?;
    show(pending)?;
    Ok(out.flush()?)
}
