//! `grainlog search`.

use std::ffi::OsString;
use std::io::Write;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use grainlog_client::counted;
use grainlog_oncall::Source;
use grainlog_server::lines::{LineSearch, Selection, Surroundings, json_object};

use super::flags::QuestionOptions;
use super::line_printer::LinePrinter;
use super::output::{Styles, remark, results};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// While following, one query covers at most this many new rows, so that a burst needs little memory.
const FOLLOW_STEP: u64 = 100_000;
const CONTEXT_FLAGS: [&str; 3] = ["after_context", "before_context", "context"];

#[derive(clap::Args)]
pub(crate) struct SearchOptions {
    /// How many of the latest lines to print
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u32,
    /// Go on to print matching lines as they arrive
    #[arg(long, conflicts_with = "data", conflicts_with_all = CONTEXT_FLAGS)]
    follow: bool,
    /// Print only how many lines match
    #[arg(long, conflicts_with_all = ["follow", "fields"], conflicts_with_all = CONTEXT_FLAGS)]
    count: bool,
    /// Print only these fields, in this order. A map's key goes by its own name
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = field_name)]
    fields: Vec<String>,
    /// Also print so many lines after each match, from its own source, such as its service and its host
    #[arg(long, short = 'A', value_name = "N")]
    after_context: Option<u32>,
    /// The same, before each match
    #[arg(long, short = 'B', value_name = "N")]
    before_context: Option<u32>,
    /// The same, on both sides
    #[arg(long, short = 'C', value_name = "N")]
    context: Option<u32>,
    #[command(flatten)]
    pub(super) question: QuestionOptions,
}

/// Makes `-C 2` of `-C2`, as grep takes it. Clap would read that as the search, since a search may start with `-`.
pub(crate) fn with_context_flags_apart(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut apart = Vec::<OsString>::new();
    for word in words {
        let may_be_flag = apart.get(1).is_some_and(|command| command == "search")
            && apart.last().is_some_and(|previous| previous != "--password")
            && apart.iter().all(|earlier| earlier != "--");
        match word.to_str().and_then(|word| word.split_at_checked("-C".len())) {
            Some((flag @ ("-A" | "-B" | "-C"), number)) if may_be_flag && number.parse::<u32>().is_ok() => {
                apart.extend([flag.into(), number.into()]);
            }
            _ => apart.push(word),
        }
    }
    apart
}

fn field_name(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("write names with commas between them")
}

impl SearchOptions {
    fn surroundings(&self) -> Option<Surroundings> {
        let [before, after] = [self.before_context, self.after_context].map(|side| side.or(self.context));
        before
            .or(after)
            .map(|_| Surroundings { before: before.unwrap_or(0) as usize, after: after.unwrap_or(0) as usize })
    }
}

pub(super) fn run(options: &SearchOptions) -> Result<()> {
    let (mut source, question) = options.question.open()?;
    let (source, json, limit) = (&mut *source, options.question.json, options.limit as usize);
    let selection = match &options.fields[..] {
        [] if json => Selection::Row,
        [] => Selection::RowAndMain,
        names => Selection::Named(names.to_vec()),
    };
    let (search, mut out) = (LineSearch::start(source, &question, selection)?, results());
    if options.count {
        let count = search.count(source);
        let (count, hints) = search.advised(source, count, |count| *count > 0)?;
        hints.iter().for_each(|hint| remark(hint));
        writeln!(out, "{}", if json { json_object([("count", count.to_string())]) } else { count.to_string() })?;
        return Ok(out.flush()?);
    }
    // One more than is printed tells whether there are more.
    let lines = search.latest(source, limit + 1);
    let (mut lines, hints) = search.advised(source, lines, |lines| !lines.is_empty())?;
    hints.iter().for_each(|hint| remark(hint));
    let has_more = lines.drain(..lines.len().saturating_sub(limit)).count() > 0;
    let main = search.main_columns();
    let printer = LinePrinter { main, json, keeps_order: !options.fields.is_empty(), styles: Styles::of_results() };
    match options.surroundings() {
        Some(surroundings) => printer.write_runs(&search.with_context(source, lines, surroundings)?, &mut out)?,
        None => printer.write_lines(&lines, &mut out)?,
    }
    if options.follow {
        return follow(source, &search, &printer, &mut out);
    }
    if has_more {
        remark(&format!("Stopped at the latest {}. --limit prints more.", counted(limit as u64, "line")));
    }
    Ok(())
}

/// Rows are followed by their order of arrival, so one that comes late, with an old time, is still printed once.
fn follow(source: &mut dyn Source, search: &LineSearch, printer: &LinePrinter<'_>, out: &mut impl Write) -> Result<()> {
    let mut seen = search.arrived();
    loop {
        let arrived = search.arrived_now(source)?.min(seen + FOLLOW_STEP);
        if arrived > seen {
            printer.write_lines(&search.arrived_within(source, seen..arrived)?, out)?;
        }
        if arrived < seen + FOLLOW_STEP {
            thread::sleep(POLL_INTERVAL);
        }
        seen = arrived;
    }
}
