//! `grainlog search`.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::builder::styling::Style;
use grainlog_client::{Answer, Client, ConnectOptions};
use grainlog_oncall::{TextRow, rows_as_text};
use grainlog_protocol::printable;
use grainlog_search::{SearchError, translate};
use grainlog_server::explorer::{LineField, arrived_in, is_a_view, line_columns, lines_of};
use grainlog_types::Field;
use grainlog_types::lexer::{quote_name, quote_string};
use grainlog_types::main_columns::MainColumns;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// While following, one query covers at most this many new rows, so that a burst needs little memory.
const FOLLOW_STEP: u64 = 100_000;

#[derive(clap::Args)]
pub(crate) struct SearchOptions {
    /// What to find, such as 'level:error -service:cron "connection reset"' [default: every line]
    #[arg(default_value = "", hide_default_value = true, allow_hyphen_values = true, value_parser = no_flag)]
    query: String,
    /// The table to search
    #[arg(long, default_value = "logs")]
    table: String,
    /// Only lines this recent, such as 90s, 15m, 1h or 7d
    #[arg(long, value_name = "AGE", value_parser = seconds_in)]
    since: Option<u32>,
    /// How many of the latest lines to print
    #[arg(long, default_value_t = 100)]
    limit: u32,
    /// Go on to print matching lines as they arrive
    #[arg(long)]
    follow: bool,
    /// Print each line as a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ConnectOptions,
}

/// A query may start with `-`, so a mistyped flag would otherwise pass for one.
fn no_flag(query: &str) -> Result<String, &'static str> {
    if query.starts_with("--") {
        return Err("there is no such flag. To search for this text, put it in double quotes within the query");
    }
    Ok(query.to_owned())
}

fn seconds_in(age: &str) -> Result<u32, &'static str> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
    let seconds = |(unit, length)| age.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(length);
    units.into_iter().find_map(seconds).ok_or("write a whole number and one of s, m, h, d and w, up to 7000w")
}

pub(crate) fn run(options: &SearchOptions) -> Result<()> {
    match search(options) {
        // The reader has all that it wants, as with `| head`.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) => Ok(()),
        result => result,
    }
}

fn search(options: &SearchOptions) -> Result<()> {
    let mut client = options.server.connect().map_err(|error| anyhow!(error.message))?;
    let limit = options.limit;
    let table = quote_name(&options.table);
    let asterisk = client.query(&format!("SELECT * FROM {table} LIMIT 0"))?.fields;
    let (main, row) = line_roles(&mut client, &options.table)?;
    let columns = if options.json { quote_name(&row) } else { line_columns(&row, &main, &asterisk) };
    let select = format!("SELECT {columns} FROM {table}");
    // The server translates it, as only the server has all of a table's keys at hand.
    let mut condition = format!("search({})", quote_string(&options.query));
    if let Err(error) = client.query(&format!("SELECT 1 FROM {table} WHERE {condition} LIMIT 0")) {
        return Err(find_mistake(&mut client, &table, &options.query).unwrap_or_else(|| error.into()));
    }
    let time = main.time.as_deref().map(quote_name);
    if let Some(seconds) = options.since {
        let time = time.as_ref().context("--since needs a DateTime column, and the table has none")?;
        condition += &format!(" AND {time} >= now64(9) - INTERVAL {seconds} SECOND");
    }

    // Rows are followed by their order of arrival, so one that comes late, with an old time, is still printed once.
    let mut seen = rows_arrived(&mut client, &table)?;
    let order = time.map_or("_seq DESC".to_owned(), |time| format!("{time} DESC, _seq DESC"));
    let latest = format!("{select} WHERE {condition} AND _seq < {seen} ORDER BY {order} LIMIT {limit}");
    let latest = client.query(&latest)?;
    print(lines(&latest, &main, options.json)?.iter().rev())?;
    if !options.follow {
        if latest.blocks.iter().map(|block| block.rows).sum::<usize>() == limit as usize {
            eprintln!("These are the latest {limit} lines. --limit prints more.");
        }
        return Ok(());
    }
    loop {
        let arrived = rows_arrived(&mut client, &table)?.min(seen + FOLLOW_STEP);
        if arrived > seen {
            let new = format!("_seq >= {seen} AND _seq < {arrived}");
            let answer = client.query(&format!("{select} WHERE {condition} AND {new} ORDER BY _seq"))?;
            print(lines(&answer, &main, options.json)?.iter())?;
        }
        if arrived < seen + FOLLOW_STEP {
            thread::sleep(POLL_INTERVAL);
        }
        seen = arrived;
    }
}

/// The table's main columns, and the name of its `_row`.
fn line_roles(client: &mut Client, table: &str) -> Result<(MainColumns, String)> {
    let sql = format!(
        "SELECT time_column, message_column, level_column, row_column FROM system.tables \
         WHERE database = currentDatabase() AND name = {}",
        quote_string(table)
    );
    let mut names = text_rows(&client.query(&sql)?)?.into_iter().flatten();
    let mut next = || names.next().flatten().filter(|name| !name.is_empty());
    let main = MainColumns { time: next(), message: next(), level: next() };
    match names.next().flatten().context("The table has just been dropped")? {
        row if row.is_empty() => Err(anyhow!(is_a_view(table).message)),
        row => Ok((main, row)),
    }
}

fn text_rows(Answer { fields, blocks, .. }: &Answer) -> Result<Vec<TextRow>> {
    Ok(blocks.iter().map(|block| rows_as_text(fields, block)).collect::<Result<Vec<_>, _>>()?.concat())
}

fn rows_arrived(client: &mut Client, table: &str) -> Result<u64> {
    let answer = client.query(&format!("SELECT {}", arrived_in(table)))?;
    Ok(answer.to_tab_separated()?.trim().parse()?)
}

/// Translates a search that the server has refused, to show where its mistake is.
fn find_mistake(client: &mut Client, table: &str, query: &str) -> Option<anyhow::Error> {
    let columns = text_rows(&client.query(&format!("DESCRIBE {table}")).ok()?).ok()?;
    let field =
        |column: &TextRow| Some(Field::new(column.first()?.as_deref()?, column.get(1)?.as_deref()?.parse().ok()?));
    translate(query, &columns.iter().filter_map(field).collect::<Vec<_>>()).err().map(|error| point_at(&error, query))
}

fn point_at(error: &SearchError, query: &str) -> anyhow::Error {
    let (indent, width) = (" ".repeat(error.characters.start), error.characters.len());
    anyhow!("{}\n  {}\n  {indent}{}", error.message, query.replace(char::is_control, " "), "^".repeat(width))
}

fn print<'a>(lines: impl Iterator<Item = &'a String>) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(out, "{line}"))?;
    out.flush()
}

fn lines(answer: &Answer, main: &MainColumns, as_json: bool) -> Result<Vec<String>> {
    if as_json {
        return Ok(text_rows(answer)?.into_iter().flatten().flatten().collect());
    }
    let is_styled = io::stdout().is_terminal();
    let mut lines = Vec::new();
    for block in &answer.blocks {
        lines.extend(lines_of(&answer.fields, block)?.iter().map(|fields| line(fields, main, is_styled)));
    }
    Ok(lines)
}

/// The time, the level and the message, and then the other fields as `name=value`.
fn line(fields: &[LineField], main: &MainColumns, is_styled: bool) -> String {
    let (dim, bold) = if is_styled { (Style::new().dimmed(), Style::new().bold()) } else { Default::default() };
    let leading = [(&main.time, dim), (&main.level, bold), (&main.message, Style::new())];
    let cells = fields.iter().map(|field| (&field.name, field.text.as_str()));
    let mut pieces: Vec<_> = cells
        .map(|(name, value)| match leading.iter().position(|(role, _)| role.as_ref() == Some(name)) {
            Some(place) => (place, leading[place].1, value.to_owned()),
            None if value.is_empty() || value.contains([' ', '"']) => (leading.len(), dim, format!("{name}={value:?}")),
            None => (leading.len(), dim, format!("{name}={value}")),
        })
        .collect();
    pieces.sort_by_key(|(place, ..)| *place);
    let styled = pieces.iter().map(|(_, style, text)| format!("{style}{}{style:#}", printable(text, &['\n', '\t'])));
    styled.collect::<Vec<_>>().join(" ")
}
