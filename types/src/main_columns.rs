//! Which of a table's columns hold a row's time, its message and its level. `docs/ingest.md` gives the rule to users.
//!
//! A table may have several times, so they are ranked. Whoever has a further need, such as a column that may be
//! written, takes the first in the ranking that meets it.

use std::cmp::Reverse;

use crate::{ColumnType, Field};

/// The time column of a table that is made on the fly.
pub const TIME_NAME: &str = "ts";
/// Its message column.
pub const MESSAGE_NAME: &str = "message";
/// Its level column.
pub const LEVEL_NAME: &str = "level";

/// Each list is in order of preference, and matches in any letter case.
const TIME_NAMES: [&str; 5] = [TIME_NAME, "timestamp", "time", "event_time", "@timestamp"];
const MESSAGE_NAMES: [&str; 8] = [MESSAGE_NAME, "msg", "_msg", "body", "log", "line", "content", "text"];
const LEVEL_NAMES: [&str; 8] =
    [LEVEL_NAME, "log.level", "log_level", "loglevel", "levelname", "severity", "severity_text", "severitytext"];

/// The names of the columns that a log line is made of, where the table has them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MainColumns {
    /// When it was written: the best of the times that have hours.
    pub time: Option<String>,
    /// Its text.
    pub message: Option<String>,
    /// Its severity, as a name or a number.
    pub level: Option<String>,
}

impl MainColumns {
    /// `clues` is as for [`rank_times`]. `declared` are those of `columns` that ingest did not make. They come first, so
    /// that one sender's `message` does not hide the `Body` of all other rows.
    pub fn of(columns: &[Field], declared: &[Field], clues: impl Fn(usize) -> TimeClues) -> Self {
        let mut times = rank_times(columns, clues).into_iter().map(|position| &columns[position]);
        let name = |column: &Field| column.name.clone();
        Self {
            time: times.find(|column| !column.ty.is_date()).map(name),
            message: message_column(declared).or_else(|| message_column(columns)).map(name),
            level: level_column(declared).or_else(|| level_column(columns)).map(name),
        }
    }
}

/// What a table's definition says about one of its dates or times.
#[derive(Clone, Copy, Debug, Default)]
pub struct TimeClues {
    /// `PARTITION BY` reads it.
    pub is_in_partition: bool,
    /// The TTL counts a row's age from it. A column that holds the expiry itself is a deadline, and does not count.
    pub starts_ttl: bool,
    /// `ORDER BY` reads it.
    pub is_in_key: bool,
    /// It has a `DEFAULT` expression.
    pub has_default: bool,
    /// It is `MATERIALIZED`.
    pub is_computed: bool,
}

/// The positions of the dates and times among `columns`, the likeliest to say when a row happened first. The others
/// may be birthdays or deadlines. `clues` is asked about each, by its position.
pub fn rank_times(columns: &[Field], clues: impl Fn(usize) -> TimeClues) -> Vec<usize> {
    let temporal = (0..columns.len()).filter(|&position| columns[position].ty.is_temporal());
    let mut times: Vec<_> = temporal.map(|position| (position, clues(position))).collect();
    let first_written = times.iter().find(|(position, clues)| !columns[*position].ty.is_date() && !clues.is_computed);
    let first_written = first_written.map(|(position, _)| *position);
    // If ingest passed over such a column, every row would be from 1970, and expire at once.
    let needs_a_time =
        |clues: TimeClues| !clues.has_default && !clues.is_computed && (clues.is_in_partition || clues.starts_ttl);
    let some_need_a_time =
        times.iter().any(|&(position, clues)| !columns[position].ty.is_date() && needs_a_time(clues));
    // The sort is stable, so equals stay in the table's order.
    times.sort_by_key(|&(position, clues)| {
        let Field { name, ty } = &columns[position];
        let has_hours = !ty.is_date();
        let must_be_filled = Some(position) == first_written && needs_a_time(clues);
        // A sender's key may add a Nullable column of any name, which must not take the place of the table's time.
        let usual_name = TIME_NAMES.iter().position(|usual| name.eq_ignore_ascii_case(usual));
        let usual_name = usual_name.filter(|_| has_hours && !ty.is_nullable());
        Reverse((
            name == TIME_NAME && !(ty.is_nullable() && some_need_a_time && !needs_a_time(clues)),
            must_be_filled,
            usual_name.map(Reverse),
            has_hours && clues.is_in_partition,
            clues.starts_ttl,
            has_hours && clues.is_in_key,
            clues.is_in_partition,
            clues.is_in_key,
            has_hours,
            !clues.is_computed,
        ))
    });
    times.into_iter().map(|(position, _)| position).collect()
}

/// The column that holds a row's text. It goes by names and types alone, so a subquery or a join has one too.
pub fn message_column(columns: &[Field]) -> Option<&Field> {
    first_named(columns, &MESSAGE_NAMES, is_text)
}

/// The column that holds a row's level, found as its text is.
pub fn level_column(columns: &[Field]) -> Option<&Field> {
    first_named(columns, &LEVEL_NAMES, |ty| is_text(ty) || ty.is_integer() || ty.is_float())
}

/// The column of a type that suits, with the earliest of `names` in any letter case.
pub fn first_named<'a>(columns: &'a [Field], names: &[&str], suits: impl Fn(&ColumnType) -> bool) -> Option<&'a Field> {
    let named = |name: &&str| columns.iter().find(|column| column.name.eq_ignore_ascii_case(name) && suits(&column.ty));
    names.iter().find_map(named)
}

/// Whether a time, a message or a level is known by this name.
pub fn has_usual_name(name: &str) -> bool {
    TIME_NAMES.iter().chain(&MESSAGE_NAMES).chain(&LEVEL_NAMES).any(|usual| name.eq_ignore_ascii_case(usual))
}

fn is_text(ty: &ColumnType) -> bool {
    *ty.base() == ColumnType::String
}
