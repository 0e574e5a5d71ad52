//! A query's rows as text, with the work that the engine did for them.

use std::sync::Arc;
use std::time::Instant;

use grainlog_engine::{Fate, GranuleRecord, ReadProgress, Verdict};
use grainlog_oncall::{TextRow, rows_as_text};
use grainlog_sql::{Query, Rows};
use grainlog_types::severity::Severity;
use grainlog_types::{Block, Error, ErrorCode, Field, Result};
use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::column::ColumnHeading;
use crate::explorer::{LineField, lines_of};

/// A reply is held whole, here and in the page.
const MAX_ROWS: usize = 1_000_000;
const MAX_BYTES: usize = 256 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct QueryQuestion {
    sql: String,
    database: String,
    /// The names of settings.
    switched_off: Vec<String>,
    max_rows: usize,
    with_granules: bool,
    /// The query selects a table's line list, and the answer is to have lines in place of rows.
    #[serde(default)]
    as_lines: bool,
    /// The answer may be drawn as lines, some of which may be levels.
    #[serde(default)]
    with_severities: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct QueryAnswer {
    columns: Vec<ColumnHeading>,
    /// The positions of the columns that follow from the keys of a GROUP BY.
    group_keys: Vec<usize>,
    rows: Vec<TextRow>,
    lines: Vec<Vec<LineField>>,
    is_cut_short: bool,
    milliseconds: f64,
    granules_read: u64,
    granules_total: u64,
    granules_disqualified: u64,
    granules_qualified: u64,
    granules_ambivalent: u64,
    granules_pruned: u64,
    /// For each part, a letter for each of its granules.
    granules: Vec<String>,
    /// The name of each severity, and a regular expression for its spellings.
    severities: Vec<(&'static str, String)>,
}

pub(super) fn run(caller: &Caller, question: QueryQuestion) -> Result<QueryAnswer> {
    let QueryQuestion { sql, database, switched_off, max_rows, with_granules, as_lines, with_severities } = question;
    let settings = switched_off.into_iter().map(|name| (name, "0".to_owned())).collect();
    let progress = Arc::new(if with_granules { ReadProgress::recording() } else { ReadProgress::default() });
    let started = Instant::now();
    let result = caller.read(Query { sql, database, settings, ..Query::default() }, &progress)?;
    if let Some(format) = result.format() {
        let message = format!("The explorer shows a table. Leave out `FORMAT {format}`, and export the result");
        return Err(Error::new(ErrorCode::BadArguments, message));
    }
    let columns = result.fields().iter().map(ColumnHeading::of).collect();
    let group_keys = result.group_keys().to_vec();
    let (mut rows, mut lines) = (Vec::new(), Vec::new());
    let is_cut_short;
    if as_lines {
        let bytes_of = |field: &LineField| size_of_val(field) + field.name.len() + field.text.len();
        (lines, is_cut_short) = collect(result, max_rows, lines_of, bytes_of)?;
    } else {
        (rows, is_cut_short) = text_rows(result, max_rows)?;
    }
    let milliseconds = started.elapsed().as_secs_f64() * 1000.0;
    let counts = progress.counts();
    Ok(QueryAnswer {
        columns,
        group_keys,
        rows,
        lines,
        is_cut_short,
        milliseconds,
        granules_read: counts.granules_read,
        granules_total: counts.granules_total,
        granules_disqualified: counts.granules_disqualified,
        granules_qualified: counts.granules_qualified,
        granules_ambivalent: counts.granules_ambivalent,
        granules_pruned: counts.granules_pruned_by_threshold,
        granules: progress.granule_records().into_iter().map(|part| part.into_iter().map(letter).collect()).collect(),
        severities: Severity::ALL.iter().filter(|_| with_severities).map(|it| (it.name(), it.regex())).collect(),
    })
}

/// The page's `granules/letters.js` reads these.
fn letter(GranuleRecord { verdict, fate }: GranuleRecord) -> char {
    match (verdict, fate) {
        (_, Fate::OnAnotherNode) => 'n',
        (Verdict::Disqualified, _) => 'd',
        (Verdict::Qualified, Fate::Unread) => 'q',
        (Verdict::Qualified, Fate::PrunedByThreshold) => 'P',
        (Verdict::Qualified, Fate::Read) => 'R',
        (Verdict::Ambivalent, Fate::Unread) => 'a',
        (Verdict::Ambivalent, Fate::PrunedByThreshold) => 'p',
        (Verdict::Ambivalent, Fate::Read) => 'r',
    }
}

/// Also gives whether rows were left out.
pub(super) fn text_rows(result: Rows, max_rows: usize) -> Result<(Vec<TextRow>, bool)> {
    collect(result, max_rows, rows_as_text, |cell| size_of_val(cell) + cell.as_ref().map_or(0, String::len))
}

/// `split` makes rows of a block, and `bytes_of` gives the memory that one of their cells takes.
fn collect<Cell>(
    result: Rows,
    max_rows: usize,
    split: impl Fn(&[Field], &Block) -> Result<Vec<Vec<Cell>>>,
    bytes_of: impl Fn(&Cell) -> usize,
) -> Result<(Vec<Vec<Cell>>, bool)> {
    let max_rows = max_rows.min(MAX_ROWS);
    let fields = result.fields().to_vec();
    let (mut rows, mut bytes) = (Vec::new(), 0);
    for block in result {
        let block = block?;
        let wanted = block.slice(0, block.rows.min(max_rows - rows.len()));
        for row in split(&fields, &wanted)? {
            bytes += row.iter().map(&bytes_of).sum::<usize>();
            if bytes > MAX_BYTES {
                return Ok((rows, true));
            }
            rows.push(row);
        }
        if wanted.rows < block.rows {
            return Ok((rows, true));
        }
    }
    Ok((rows, false))
}
