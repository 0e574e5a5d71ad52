//! The kinds of message among some rows.
//!
//! The scan counts the rows of each [shape](grainlog_index::shape), from the stored templates. Only the distinct shapes come
//! here, to be clustered. So the counts are exact, and the work here does not grow with the rows.

mod cluster;
mod evidence;
mod merge;
mod vocabulary;

use std::collections::BTreeMap;

use grainlog_types::lexer::quote_name;
use grainlog_types::{Error, ErrorCode, Result};
use serde::Serialize;

pub(crate) use self::cluster::{Cluster, cluster, term_for_shape};
use crate::row::{TextRow, count_in};
use crate::scope::{Question, Table};
use crate::source::Source;

/// Each takes about a kilobyte while it is clustered.
const MAX_SHAPES: usize = 500_000;

/// The commonest patterns of a question's rows.
#[derive(Clone, Debug, Serialize)]
pub struct Patterns {
    /// All that match.
    pub rows: u64,
    /// How many patterns they have, of which some may be left out.
    pub distinct: usize,
    /// The commonest first.
    pub patterns: Vec<Pattern>,
}

/// One kind of message.
#[derive(Clone, Debug, Serialize)]
pub struct Pattern {
    /// With `<*>` for each variable.
    pub pattern: String,
    /// Each of the question's rows counts in one pattern.
    pub rows: u64,
    /// The question's search with [`Self::term`]. In the question's period it finds just those rows.
    pub search: String,
    /// One of the messages.
    pub sample: Option<String>,
    /// If all its rows have one.
    pub level: Option<String>,
    /// One term, which a `-` before it excludes.
    #[serde(skip)]
    pub term: String,
}

/// What the scan says of one shape.
#[derive(Default)]
struct Shape {
    rows: u64,
    levels: Vec<Option<String>>,
}

/// Gives at most `limit` patterns.
pub fn patterns(source: &mut dyn Source, question: &Question, limit: usize) -> Result<Patterns> {
    let table = Table::describe(source, &question.table)?;
    let lacking =
        || Error::new(ErrorCode::BadArguments, format!("{} has no message column to find patterns in", table.sql));
    let message = table.main.message.as_deref().map(quote_name).ok_or_else(lacking)?;
    let matches = question.matches(&table)?;
    let mut shapes = BTreeMap::<String, Shape>::new();
    let level = table.main.level.as_deref().map(quote_name);
    for (shape, rows, level) in count_shapes(source, &message, level.as_deref(), &matches)? {
        let shape = shapes.entry(shape).or_default();
        shape.rows += rows;
        shape.levels.push(level);
    }
    let counted: Vec<_> = shapes.iter().map(|(text, shape)| (text.as_str(), shape.rows)).collect();
    let shapes: Vec<_> = shapes.values().collect();
    let pattern = |Cluster { shapes: members, text, term }: Cluster| {
        let mut levels = members.iter().flat_map(|&member| &shapes[member].levels);
        let level = levels.next().filter(|&first| levels.all(|other| other == first)).cloned().flatten();
        let rows = members.iter().map(|&member| shapes[member].rows).sum();
        Pattern { pattern: text, rows, search: question.narrowed(&term), sample: None, level, term }
    };
    let mut patterns: Vec<_> = cluster(&counted).into_iter().map(pattern).collect();
    patterns.sort_by(|a, b| b.rows.cmp(&a.rows).then_with(|| a.pattern.cmp(&b.pattern)));
    let (rows, distinct) = (patterns.iter().map(|pattern| pattern.rows).sum(), patterns.len());
    patterns.truncate(limit);
    for pattern in &mut patterns {
        pattern.sample = question.with_search(&pattern.search).newest_message(source, &table)?;
    }
    Ok(Patterns { rows, distinct, patterns })
}

/// Each shape with its rows, for each value of `level`. A row with no message has the empty shape.
pub(crate) fn count_shapes(
    source: &mut dyn Source,
    message: &str,
    level: Option<&str>,
    matches: &str,
) -> Result<Vec<(String, u64, Option<String>)>> {
    let level = level.map(|level| format!(", {level}")).unwrap_or_default();
    let sql = format!("SELECT logShape({message}), count(){level} {matches} GROUP BY ALL LIMIT {}", MAX_SHAPES + 1);
    let groups = source.text_rows(&sql)?;
    if groups.len() > MAX_SHAPES {
        let message = format!("The messages have over {MAX_SHAPES} shapes. Narrow the search or the time");
        return Err(Error::new(ErrorCode::TooManyRows, message));
    }
    let group = |row: TextRow| {
        let (rows, mut cells) = (count_in(&row, 1), row.into_iter());
        (cells.next().flatten().unwrap_or_default(), rows, cells.nth(1).flatten())
    };
    Ok(groups.into_iter().map(group).collect())
}
