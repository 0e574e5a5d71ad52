//! The period and its baseline, and the queries that count rows in both.

use chrono::{DateTime, TimeDelta, Utc};
use foldhash::HashMap;
use grainlog_types::{Error, ErrorCode, Result};

use super::history::{Counts, SLICES, Weights};
use crate::row::count_in;
use crate::scope::{Period, Question, Table};
use crate::source::Source;

/// If the table has no rows in this share of the baseline at one of its ends, the baseline is cut to the rows.
const EMPTY_END: f64 = 0.05;

/// A period with both its ends.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) from: DateTime<Utc>,
    pub(super) to: DateTime<Utc>,
}

impl Span {
    pub(super) fn seconds(self) -> f64 {
        (self.to - self.from).as_seconds_f64()
    }

    /// That share of it, or all of it from 1 on.
    pub(super) fn first_part(self, share: f64) -> Self {
        let length =
            TimeDelta::try_milliseconds((self.seconds() * share * 1000.0).ceil() as i64).filter(|_| share < 1.0);
        length.map_or(self, |length| Self { to: self.from + length, ..self })
    }

    fn slices(self) -> [Self; SLICES] {
        let step = (self.to - self.from) / SLICES as i32;
        let edge = |slice: usize| if slice == SLICES { self.to } else { self.from + step * slice as i32 };
        std::array::from_fn(|slice| Self { from: edge(slice), to: edge(slice + 1) })
    }
}

impl From<Span> for Period {
    fn from(Span { from, to }: Span) -> Self {
        Self { from: Some(from), to: Some(to) }
    }
}

pub(super) struct Comparison<'a> {
    pub(super) source: &'a mut dyn Source,
    pub(super) question: &'a Question,
    pub(super) table: Table,
    pub(super) period: Span,
    pub(super) baseline: Span,
    pub(super) slices: [Span; SLICES],
    /// How long the period is beside the baseline, leaving out any of it that is still to come.
    pub(super) time_scale: f64,
    /// The answers of [`Self::count`] by their queries, as several steps want the same totals.
    known_counts: HashMap<String, u64>,
}

fn refusal(message: &str) -> Error {
    Error::new(ErrorCode::BadArguments, message)
}

/// The error for a table that has no rows in the baseline.
pub fn empty_baseline() -> Error {
    refusal("The table has no rows in the baseline to compare with. Ask about a later time, or choose another baseline")
}

impl<'a> Comparison<'a> {
    pub(super) fn new(source: &'a mut dyn Source, question: &'a Question, baseline: Option<Period>) -> Result<Self> {
        let (table, now) = (Table::describe(source, &question.table)?, Utc::now());
        let time = table.time()?;
        let from = question.period.from.ok_or_else(|| refusal("To tell what has changed, the time needs a start"))?;
        let period = Span { from, to: question.period.to.unwrap_or(now) };
        let lasted = Span { from, to: if from < now { period.to.min(now) } else { period.to } };
        let Period { from: start, to: end } = baseline.unwrap_or_default();
        let usual_start = |end: DateTime<Utc>| {
            let length = (lasted.to - from).checked_mul(SLICES as i32).unwrap_or(TimeDelta::MAX);
            end.checked_sub_signed(length).unwrap_or(DateTime::<Utc>::MIN_UTC).max(DateTime::UNIX_EPOCH.min(end))
        };
        let end = end.unwrap_or(from);
        let mut baseline = Span { from: start.unwrap_or_else(|| usual_start(end)), to: end };
        if period.from >= period.to {
            return Err(refusal("The time must end after it starts"));
        } else if start.is_some() && baseline.from >= baseline.to {
            return Err(refusal("The baseline must end after it starts"));
        } else if baseline.from < period.to && period.from < baseline.to {
            return Err(refusal("The baseline must not overlap the time that is asked about"));
        }

        // A search may rightly have no rows there. With none at all, nothing was being logged.
        let all_rows = question.with_search("").within(baseline.into()).matches(&table)?;
        let mut end = |direction: &str| {
            let end = source.text_rows(&format!("SELECT {time} {all_rows} ORDER BY {time} {direction} LIMIT 1"))?;
            end.into_iter()
                .flatten()
                .flatten()
                .find_map(|end| end.parse::<DateTime<Utc>>().ok())
                .ok_or_else(empty_baseline)
        };
        let (first, last, least) = (end("ASC")?, end("DESC")?, EMPTY_END * baseline.seconds());
        if (Span { to: first, ..baseline }).seconds() > least {
            baseline.from = first;
        }
        // Rows that came all at once say nothing of how long they stand for.
        if (Span { from: last, ..baseline }).seconds() > least && last - first >= TimeDelta::minutes(1) {
            baseline.to = (last + TimeDelta::seconds(1)).min(baseline.to);
        }
        let (slices, time_scale) = (baseline.slices(), lasted.seconds() / baseline.seconds());
        Ok(Self { source, question, table, period, baseline, slices, time_scale, known_counts: HashMap::default() })
    }

    /// Each slice's length beside the period's.
    pub(super) fn time_weights(&self) -> Weights {
        [1.0 / (self.time_scale * SLICES as f64); SLICES]
    }

    /// FROM and WHERE, for the rows of a search in a span.
    pub(super) fn matches(&self, search: &str, span: Span) -> Result<String> {
        self.question.with_search(search).within(span.into()).matches(&self.table)
    }

    pub(super) fn count(&mut self, search: &str, span: Span) -> Result<u64> {
        let sql = format!("SELECT count() {}", self.matches(search, span)?);
        if let Some(&known) = self.known_counts.get(&sql) {
            return Ok(known);
        }
        let count = self.counts(&sql)?.iter().sum();
        Ok(*self.known_counts.entry(sql).or_insert(count))
    }

    pub(super) fn count_by_slice(&mut self, search: &str) -> Result<Counts> {
        let mut counts = [0; SLICES];
        for (count, slice) in counts.iter_mut().zip(self.slices) {
            *count = self.count(search, slice)?;
        }
        Ok(counts)
    }

    /// The cells of a query's one row.
    pub(super) fn counts(&mut self, sql: &str) -> Result<Vec<u64>> {
        let row = self.source.text_rows(sql)?.pop().unwrap_or_default();
        Ok((0..row.len()).map(|cell| count_in(&row, cell)).collect())
    }
}
